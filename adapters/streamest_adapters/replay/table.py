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
from streamest.engine.codecs.codec import Sample
from streamest.engine.config import Source
from streamest.engine.engine import Engine
from streamest.engine.messages import Answer
from streamest.engine.time.stamps import LAST_TIME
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
        periods = [plan.wiring.refit_every for plan in self.engine.plans.values() if plan.needs_refit]
        self._refit_period, self._refitted = min(periods, default=math.inf), -LAST_TIME
        self._delayed: list[tuple[int, int, str, str, Sample]] = []
        self._order = count()
        self._unwritten: dict[tuple[str, str], Estimate] = {}
        # Where each estimator's latest step belongs, in case it waits for the rest of its scan.
        self._stepped: dict[tuple[str, str], tuple[int, Results, int]] = {}

    def run(self) -> Iterator[tuple[dict[str, Any], float]]:
        """Blocks of `--out` columns, each with the share of the table that is done."""
        finished = None  # a block is held back, since the next may bring its last answers
        for rows in self._blocks():
            self._take(rows)
            if finished:
                yield self._written(finished)
            finished = rows
        self._deliver_delayed(math.inf)
        self._hear(self.engine.finish())
        if finished:
            yield self._written(finished)

    def _written(self, rows: _Rows) -> tuple[dict[str, Any], float]:
        chunk, key = rows.chunk, self._columns.key
        names: dict[str, Any] = {"t": rows.times // SECOND if chunk.spelled is None else chunk.spelled}
        return names | ({"key": chunk.texts[key]} if key else {}) | rows.results.columns(), chunk.done

    def _blocks(self) -> Iterator[_Rows]:
        for chunk, times, arrivals in self._columns.chunks():
            readings = {source: self._columns.readings(chunk, source) for source in self._sources}
            yield _Rows(chunk, times, arrivals, readings, Results(self.engine.config.estimators, len(chunk)))

    def _take(self, rows: _Rows) -> None:
        engine, (source, *others) = self.engine, self._sources
        if others or self._columns.key or self._columns.delays[source] or math.isfinite(self._refit_period):
            self._take_each(rows, slice(0, len(rows.times)))
            return
        signals = [*engine.config.sources[source].signals]
        for stretch, values, answers in engine.take_rows(
            source, rows.times, rows.readings[source], rows.arrivals
        ):
            if answers is None:
                self._take_each(rows, stretch)
            for name, estimates in (answers or {}).items():
                y = values[:, signals.index(engine.config.estimators[name].target_signals[0])]
                codes = rows.results.put_block(name, stretch, estimates)
                self._scoreboard.see_block(name, rows.times[stretch], y, [*estimates[:3]], codes)

    def _take_each(self, rows: _Rows, stretch: slice) -> None:
        engine, columns, texts = self.engine, self._columns, rows.chunk.texts
        times, arrivals = rows.times[stretch].tolist(), rows.arrivals[stretch].tolist()
        stamps = times if rows.chunk.spelled is None else rows.chunk.spelled[stretch].to_list()
        senders: list[tuple[str, Source, list[str], Any, Any]] = []
        for name in self._sources:
            readings = rows.readings[name][stretch]
            has_reading = ~np.isnan(readings).all(axis=1)
            source = engine.config.sources[name]
            paths = [path for path in source.fields if path in texts]
            senders.append((name, source, paths, readings.tolist(), has_reading.tolist()))
        firsts = {
            name: rows.readings[plan.sources[0]][stretch, plan.first_slot]
            for name, plan in engine.plans.items()
            if plan.sources[0] in rows.readings
        }
        for at, (time, arrival) in enumerate(zip(times, arrivals, strict=True)):
            row = stretch.start + at
            key = (texts[columns.key][row] or "") if columns.key else ""
            self._deliver_delayed(arrival)
            for name, source, paths, values, present in senders:
                if present[at]:
                    fields = {path: texts[path][row] for path in paths} if paths else None
                    sample = Sample(time, stamps[at], values[at], fields, in_array=True)
                    own_key = key if source.keyed else ""
                    if delay := columns.delays[name]:
                        heapq.heappush(
                            self._delayed, (arrival + delay, next(self._order), name, own_key, sample)
                        )
                    else:
                        self._hear(engine.take_row(name, own_key, sample, arrival))
            self._end_row(arrival)
            for name, plan in engine.plans.items():
                owner = name, key if plan.keyed else ""
                if estimate := self._unwritten.pop(owner, None):
                    rows.results.put(name, row, estimate)
                elif name not in firsts or not math.isnan(firsts[name][at]):
                    self._stepped[owner] = time, rows.results, row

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
            owner = answer.estimator, answer.key
            if self._stepped and (step := self._stepped.pop(owner, None)) and step[0] == answer.time:
                step[1].put(answer.estimator, step[2], answer.estimate)
            else:
                self._unwritten[owner] = answer.estimate
