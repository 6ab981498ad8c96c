"""Replaying a table. Each row arrives at its own time, and a delayed signal so much later."""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.durations import SECOND
from streamest.core.estimate import Estimate
from streamest.engine.blocks import suits_blocks, take_rows
from streamest.engine.config import Source
from streamest.engine.engine import Engine
from streamest.engine.messages import Answer
from streamest.engine.payloads import Sample
from streamest.engine.stamps import LAST_TIME
from streamest_adapters.replay.columns import Columns
from streamest_adapters.replay.results import Results
from streamest_adapters.replay.scores import Scoreboard
from streamest_adapters.tables import Chunk


class _Rows(NamedTuple):
    chunk: Chunk
    times: Ints
    arrivals: Ints
    readings: dict[str, Floats]  # by source
    results: Results


class TableReplay:
    def __init__(self, columns: Columns, scoreboard: Scoreboard) -> None:
        self.engine, self._columns, self._scoreboard = Engine(columns.config), columns, scoreboard
        scoreboard.follow(self.engine)
        config = columns.config
        self._sources = sorted(config.sources, key=config.makes_steps)
        self._periodic = any(wiring.every for wiring in config.estimators.values())
        periods = [plan.wiring.refit_every for plan in self.engine.fleet.plans.values() if plan.needs_refit]
        self._refit_period, self._refitted = min(periods, default=math.inf), -LAST_TIME
        self._delayed: list[tuple[int, int, str, str, Sample]] = []
        self._order = count()
        self._unwritten: dict[tuple[str, str], Estimate] = {}

    def run(self) -> Iterator[tuple[dict[str, Any], float]]:
        """Blocks of `--out` columns, each with the share of the table that is done."""
        for rows in self._blocks():
            self._take(rows)
            chunk, key = rows.chunk, self._columns.key
            names: dict[str, Any] = {"t": rows.times // SECOND if chunk.spelled is None else chunk.spelled}
            yield names | ({"key": chunk.texts[key]} if key else {}) | rows.results.columns(), chunk.done
        self._deliver_delayed(math.inf)
        self.engine.finish()
        self._hear([])

    def _blocks(self) -> Iterator[_Rows]:
        for chunk, times, arrivals in self._columns.chunks():
            readings = {source: self._columns.readings(chunk, source) for source in self._sources}
            yield _Rows(chunk, times, arrivals, readings, Results(self.engine.config.estimators, len(chunk)))

    def _take(self, rows: _Rows) -> None:
        fleet, (source, *others) = self.engine.fleet, self._sources
        refits = math.isfinite(self._refit_period)
        interleaved = others or self._columns.key or self._columns.delays[source] or refits
        if interleaved or not suits_blocks(feed := fleet.feeds[source, ""]):
            self._take_each(rows, slice(0, len(rows.times)))
            return
        intake, readings = fleet.intakes[source], rows.readings[source]
        for stretch, stepped, values, answers in take_rows(feed, intake, rows.times, readings, rows.arrivals):
            if not stepped:
                self._take_each(rows, stretch)
            for name, estimates in answers.items():
                y = values[:, feed.slots[fleet.plans[name].wiring.target]]
                codes = rows.results.put_block(name, stretch, estimates)
                self._scoreboard.see_block(name, "", rows.times[stretch], y, [*estimates[:3]], codes)

    def _take_each(self, rows: _Rows, stretch: slice) -> None:
        engine, columns, texts = self.engine, self._columns, rows.chunk.texts
        times, arrivals = rows.times[stretch].tolist(), rows.arrivals[stretch].tolist()
        stamps = times if rows.chunk.spelled is None else rows.chunk.spelled[stretch].to_list()
        senders: list[tuple[str, Source, Any, Any]] = []
        for name in self._sources:
            readings = rows.readings[name][stretch]
            has_reading = ~np.isnan(readings).all(axis=1)
            senders.append((name, engine.config.sources[name], readings.tolist(), has_reading.tolist()))
        for at, (time, arrival) in enumerate(zip(times, arrivals, strict=True)):
            row = stretch.start + at
            key = (texts[columns.key][row] or "") if columns.key else ""
            self._deliver_delayed(arrival)
            for name, source, values, present in senders:
                if present[at]:
                    quality = source.quality and texts[source.quality.path][row]
                    sample = Sample(time, stamps[at], values[at], quality, in_array=True)
                    own_key = key if source.keyed else ""
                    if delay := columns.delays[name]:
                        heapq.heappush(
                            self._delayed, (arrival + delay, next(self._order), name, own_key, sample)
                        )
                    else:
                        self._hear(engine.take_row(name, own_key, sample, arrival))
            self._end_row(arrival)
            for name, plan in engine.fleet.plans.items():
                if estimate := self._unwritten.pop((name, key if plan.keyed else ""), None):
                    rows.results.put(name, row, estimate)

    def _end_row(self, arrival: int) -> None:
        if self._periodic:
            self._hear(self.engine.advance(arrival + 1))
        if abs(arrival - self._refitted) >= self._refit_period:
            self._refitted = arrival
            for adoption in self.engine.adoptions():
                self._hear(self.engine.apply(adoption))

    def _deliver_delayed(self, until: float) -> None:
        while self._delayed and self._delayed[0][0] <= until:
            due, _, source, key, sample = heapq.heappop(self._delayed)
            self._hear(self.engine.take_row(source, key, sample, due))

    def _hear(self, answers: list[Answer]) -> None:
        self._scoreboard.see(answers)
        for answer in answers:
            self._unwritten[answer.estimator, answer.key] = answer.estimate
