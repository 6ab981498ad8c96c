"""A shortcut for arrays and tables: a run of ordinary samples goes through each estimator's compiled `run`.

It leaves every model as the samples would have one by one. Whatever needs judgement (a gap in an input, a
stamp out of order, a lag, another source) takes the usual way.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.durations import HOUR
from streamest.core.estimate import Estimates
from streamest.engine.clock import INTERVALS
from streamest.engine.feed import Feed, Mode
from streamest.engine.intake import Intake
from streamest.engine.payloads import Sample

SHORTEST = 8  # below this, setting up costs more than it saves


class Stretch(NamedTuple):
    rows: slice
    stepped: bool
    values: Floats  # after scale and offset
    answers: dict[str, Estimates]  # by estimator


def suits_blocks(feed: Feed) -> bool:
    return bool(feed.source.time) and all(
        plan.own_row and plan.same_source and not (plan.reach or plan.skew or plan.wiring.side_signals)
        for plan in (channel.plan for channel in feed.channels)
    )


def take_rows(
    feed: Feed, intake: Intake, times: Ints, raw: Floats, arrivals: Ints, live: bool = True
) -> Iterator[Stretch]:
    """Step the ordinary stretches of some rows. The caller takes any other before asking for more."""
    values, whole = intake.convert_block(raw)
    for rows, ordinary in _stretches(feed, times, values, whole):
        if ordinary:
            intake.remember_block(feed.key, times[rows], raw[rows])
        answers = _run(feed, times[rows], values[rows], arrivals[rows], live) if ordinary else {}
        yield Stretch(rows, ordinary, values[rows], answers)


def take_unanswered(feed: Feed, intake: Intake, samples: list[Sample], now: int, mode: Mode) -> None:
    """The samples of an array that get no answer."""
    left_over = iter([samples])
    if len(samples) >= SHORTEST and suits_blocks(feed):
        times = np.array([s.time for s in samples])
        raw = np.fromiter(chain.from_iterable([s.values for s in samples]), np.float64).reshape(
            len(times), -1
        )
        stretches = take_rows(feed, intake, times, raw, np.full(len(times), now), mode == "unanswered")
        left_over = (samples[stretch.rows] for stretch in stretches if not stretch.stepped)
    for sample in chain.from_iterable(left_over):
        if intake.admits(feed.key, sample):
            feed.take(sample, now, mode)


def _stretches(feed: Feed, times: Ints, values: Floats, whole: Bools) -> Iterator[tuple[slice, bool]]:
    """Split rows into stretches, each with whether it is ordinary."""
    inputs = [feed.slots[signal] for signal in feed.histories]
    gaps = np.diff(times, prepend=times[0] - 1)
    ordinary = whole & ~np.isnan(values[:, inputs]).any(axis=1) & (gaps > 0) & (gaps <= HOUR)
    edges = [0, *(np.flatnonzero(np.diff(ordinary)) + 1).tolist(), len(times)]
    for start, end in pairwise(edges):
        while ordinary[start] and end - start >= SHORTEST and not _follows_on(feed, int(times[start])):
            yield slice(start, start + 1), False
            start += 1
        if ordinary[start] and end - start >= SHORTEST:
            # The last row takes the usual way, so that an answer stands for whatever follows.
            yield slice(start, end - 1), True
            start = end - 1
        yield slice(start, end), False


def _run(feed: Feed, times: Ints, values: Floats, arrivals: Ints, live: bool) -> dict[str, Estimates]:
    """Step an ordinary stretch. Gives each estimator's answers, which are not published."""
    for time, arrival in zip(
        times[-INTERVALS - 1 :].tolist(), arrivals[-INTERVALS - 1 :].tolist(), strict=True
    ):
        feed.clock.advance(time, arrival, live)
    for signal, history in feed.histories.items():
        history.extend(times, values[:, feed.slots[signal]], int(arrivals[-1]))
    answers = {}
    for channel in feed.channels:
        rows = values[:, [feed.slots[signal] for signal in channel.wiring.inputs]]
        targets = values[:, feed.slots[channel.wiring.target]]
        with channel.tally.noting_errors():
            answers[channel.plan.name] = channel.model.run(rows, targets)
            channel.tally.learned += int(np.count_nonzero(~np.isnan(targets)))
            channel.refit_wanted = True
    return answers


def _follows_on(feed: Feed, time: int) -> bool:
    latest = feed.clock.latest
    settled = not feed.suspect and not any(channel.late.waiting for channel in feed.channels)
    return settled and latest is not None and 0 < time - latest <= HOUR
