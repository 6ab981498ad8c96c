"""A sample's way through the stages, which call no stage before them, nor one another.

Intake: bytes to samples → Feed: clock and sensors → Channel: aligned row to estimate → Agenda
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.durations import in_words
from streamest.core.estimate import Estimates
from streamest.engine.agenda import Agenda
from streamest.engine.channels.channel import Channel
from streamest.engine.codecs.codec import Sample
from streamest.engine.messages import Message
from streamest.engine.sensors.feed import Feed
from streamest.engine.sensors.intake import Intake
from streamest.engine.time.sequence import Mode, Placed
from streamest.engine.time.stamps import is_epoch

_SHORTEST_BLOCK = 16  # below this, setting up costs more than it saves


class Stretch(NamedTuple):
    """Rows of a block. Those with no `answers` were not taken."""

    rows: slice
    values: Floats  # after scale and offset
    answers: dict[str, Estimates] | None  # by estimator


class Router:
    def __init__(self, readers: dict[Feed, list[Channel]], changed: set[str], agenda: Agenda) -> None:
        self._readers, self._changed, self._relayed = readers, changed, agenda.relayed

    def take_message(
        self, intake: Intake, feed: Feed, samples: list[Sample], message: Message, now: int, last_live: int
    ) -> None:
        mode: Mode = "retained" if message.retained else "backlog" if message.backlog else "answered"
        if mode != "answered" and not feed.has_date(samples[-1], message.retained):
            for sample in samples:
                self._take_undated(intake, feed, sample, message.retained, now, last_live)
            return
        if len(samples) > 1 and (mode != "answered" or feed.source.answer == "last"):
            self._take_unanswered(
                intake, feed, samples[:-1], now, "unanswered" if mode == "answered" else mode
            )
            samples = samples[-1:]
        for sample in samples:
            self.take_sample(
                intake, feed, sample, now, mode, None if sample.in_array else crc32(message.payload)
            )

    def take_sample(
        self, intake: Intake, feed: Feed, sample: Sample, now: int, mode: Mode, mark: int | None = None
    ) -> None:
        intake.convert(sample)
        if sample.when == "past":
            mode = "retained"
        elif sample.when and (latest := feed.clock.latest) is not None:
            if sample.when == "present" and feed.jumps(sample.time, now):
                intake.tally.note("clock_reset", f"the clock moved by {in_words(abs(sample.time - latest))}")
                self._reset_clock(feed, now, sample.time)
                feed.clock.delay.restart(sample.time, now)
            elif sample.when == "latest" or sample.time < latest:
                sample.time = latest
        self.hand_on(feed, feed.take(sample, mark, now, mode), now)

    def hand_on(self, feed: Feed, placed: Iterable[Placed], now: int) -> None:
        self._changed.add(feed.key)
        for sample, mode in placed:
            if mode == "reset":
                self._reset_clock(feed, now, sample.time)
                continue
            for channel in self._readers[feed]:
                if not feed.key:
                    self._changed.add(channel.key)
                try:
                    if mode == "correction":
                        channel.correct(feed, sample, now)
                    else:
                        channel.take(feed, sample, now, mode)
                except Exception as error:  # one estimator's fault must not stop the others
                    channel.fail(error, sample, now)
            if self._relayed:
                self.relay(now)

    def relay(self, now: int) -> None:
        """Hand the estimates that other estimators read to their feeds, like any sender's samples."""
        while self._relayed:
            feed, sample, mode = self._relayed.pop(0)
            self.hand_on(feed, feed.take(sample, None, now, mode), now)

    def takes_blocks(self, feed: Feed) -> bool:
        return feed.source.stamped and all(channel.plan.takes_blocks for channel in self._readers[feed])

    def take_block(
        self, intake: Intake, feed: Feed, times: Ints, raw: Floats, arrivals: Ints, live: bool
    ) -> Iterator[Stretch]:
        """Send each stretch of ordinary rows through the stages at once, leaving all as one by one would.

        The caller takes any other stretch sample by sample, before asking for more.
        """
        values, ordinary = intake.convert_block(raw)
        ordinary &= feed.ordinary(times, values)
        ordinary[-1] = False  # so that an answer stands for whatever follows
        channels, done = self._readers[feed], 0
        edges = np.flatnonzero(np.diff(ordinary)) + 1
        for start, end in edges.reshape(-1, 2).tolist():
            end -= 1
            while end - start >= _SHORTEST_BLOCK:
                yield Stretch(slice(done, start), values[done:start], None)
                done = start
                if feed.is_settled_at(int(times[start - 1])) and all(
                    channel.is_settled for channel in channels
                ):
                    rows, done = slice(start, end), end
                    feed.take_block(times[rows], values[rows], arrivals[rows], live)
                    yield Stretch(rows, values[rows], self._run(channels, times[rows], values[rows]))
                    break
                start += 1
        yield Stretch(slice(done, len(times)), values[done:], None)

    def forget(self, feed: Feed, now: int, time: int | None = None) -> None:
        """Drop all that is dated by that feed's clock, as `Feed.forget` does. Models stay."""
        for channel in self._readers[feed]:
            self._changed.add(channel.key)
            channel.note_clock_reset(feed, now)
        feed.forget(now, time)

    def _run(self, channels: list[Channel], times: Ints, values: Floats) -> dict[str, Estimates]:
        answers = {}
        for channel in channels:
            with channel.tally.noting_errors():
                answers[channel.plan.name] = channel.take_block(times, values)
        return answers

    def _take_unanswered(
        self, intake: Intake, feed: Feed, samples: list[Sample], now: int, mode: Mode
    ) -> None:
        left_over: Iterable[Sample] = samples
        unusual = (sample.fold or sample.when or sample.restated for sample in samples)
        if len(samples) > _SHORTEST_BLOCK and self.takes_blocks(feed) and not any(unusual):
            times = np.array([sample.time for sample in samples])
            raw = np.fromiter(chain.from_iterable([s.values for s in samples]), np.float64).reshape(
                len(times), -1
            )
            stretches = self.take_block(
                intake, feed, times, raw, np.full(len(times), now), mode == "unanswered"
            )
            left_over = chain.from_iterable(samples[each.rows] for each in stretches if each.answers is None)
        for sample in left_over:
            self.take_sample(intake, feed, sample, now, mode)

    def _take_undated(
        self, intake: Intake, feed: Feed, sample: Sample, retained: bool, now: int, last_live: int
    ) -> None:
        intake.convert(sample)
        self._changed.add(feed.key)
        # A switch in a backlog was set at some time in the outage, and governs the samples behind it.
        used = feed.take_states(sample, now if retained else last_live, now)
        for channel in self._readers[feed]:
            self._changed.add(channel.key)
            with channel.tally.noting_errors():
                used |= not retained and channel.take_undated(feed, sample, now)
                if used and math.isinf(channel.alarm) and channel.wiring.every:
                    channel.reschedule(now)
        if not used and retained:
            intake.tally.note("retained", "a retained message has no date, so it is no reading")
        elif not used:
            intake.tally.note("undated_backlog", "a message without a time waited at the broker")

    def _reset_clock(self, feed: Feed, now: int, time: int) -> None:
        # A simulator's stamps count from a start that its other sources share, so their past is void as well.
        neighbours = {other: None for channel in self._readers[feed] for other in channel.feeds}
        for other in neighbours if not feed.clock.delay.real else ():
            is_relative = other.clock.latest is not None and not is_epoch(other.clock.latest)
            if is_relative and other is not feed and other.key == feed.key:
                self.forget(other, now)
        # A sender of targets alone may share the clock, and its stamps going back would only look late.
        # If it does not, its next sample restores its least delay.
        for other in neighbours if feed.clock.delay.real and is_epoch(time) else ():
            if not other.plan.held_slots and is_epoch(other.clock.latest or 0):
                other.clock.delay.shift(max(0, now - time - feed.clock.delay.least))
        self.forget(feed, now, time)
