"""Scoring each measurement against the estimate that stood at its time, and the last measurement then."""

import io
import math
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import chain
from typing import IO, NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.estimate import CODES, GOOD, LOST, Quality
from streamest.engine.engine import Engine
from streamest.engine.messages import Answer, Measurement
from streamest.engine.time.history import Timeline
from streamest.engine.time.stamps import LAST_TIME

SCORED = np.dtype(
    [
        ("time", "i8"),
        ("y", "f8"),
        ("value", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("quality", "i1"),
        ("last", "f8"),
    ]
)
_BLOCK = 1 << 16


class Score(NamedTuple):
    """A missing estimate counts as the measurements' mean. NaN is a figure with nothing to go on."""

    measurements: int
    w: float  # Σ|y − ŷ| / Σ|y − ȳ|
    rmse: float
    coverage: float  # of the measurements whose estimate had bounds
    good: float
    last_w: float  # of repeating the last measurement
    last_rmse: float


class Scoreboard:
    """w needs two passes, so the scored rows wait in temporary files and memory stays flat."""

    def __init__(self) -> None:
        self._files: defaultdict[str, IO[bytes]] = defaultdict(tempfile.TemporaryFile)
        self._rows: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._said: dict[tuple[str, str], Timeline] = {}
        self._last: dict[tuple[str, str], Measurement] = {}

    def follow(self, engine: Engine) -> None:
        self._engine = engine
        self._measurements = engine.watch_measurements()

    def see(self, answers: list[Answer]) -> None:
        """Call with the answers to each event."""
        waiting: defaultdict[tuple[str, str], deque[Measurement]] = defaultdict(deque)
        for measurement in self._measurements:
            waiting[measurement.estimator, measurement.key].append(measurement)
        self._measurements.clear()
        for answer in answers:
            earlier = waiting[answer.estimator, answer.key]
            while earlier and earlier[0].time < answer.time:
                self._score(earlier.popleft())
            if answer.estimate.quality is not Quality.STALE:
                self._remember(answer)
        for measurement in chain(*waiting.values()):
            self._score(measurement)

    def see_block(
        self, name: str, key: str, times: Ints, y: Floats, answers: list[Floats], codes: Ints
    ) -> None:
        """Rows that were each answered before their own measurement. `answers` is value, lower and upper."""
        measured = ~np.isnan(y)
        rows = np.empty(np.count_nonzero(measured), SCORED)
        if len(rows):
            for field, column in zip(SCORED.names or (), (times, y, *answers, codes), strict=False):
                rows[field] = column[measured]
            rows["last"][0], rows["last"][1:] = self._last_value(name, key), rows["y"][:-1]
            self._last[name, key] = Measurement(name, key, int(rows["time"][-1]), float(rows["y"][-1]))
            self._flushed(name).write(rows.tobytes())

    def rows(self, name: str) -> Iterator[Records]:
        """An estimator's `SCORED` rows, in blocks."""
        file = self._flushed(name)
        file.seek(0)
        while block := file.read(_BLOCK * SCORED.itemsize):
            yield np.frombuffer(block, SCORED)

    def score(self, name: str) -> Score:
        count, total = np.sum([(0, 0), *((len(rows), rows["y"].sum()) for rows in self.rows(name))], axis=0)
        if not count:
            return Score(0, *[math.nan] * 6)
        sums = np.sum([_sums(rows, total / count) for rows in self.rows(name)], axis=0)
        spread, miss, square, last_miss, last_square, held, bounded, good = sums
        spread = spread or math.nan
        rmse, last_rmse = math.sqrt(square / count), math.sqrt(last_square / count)
        coverage = held / bounded if bounded else math.nan
        return Score(int(count), miss / spread, rmse, coverage, good / count, last_miss / spread, last_rmse)

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _remember(self, answer: Answer) -> None:
        owner, estimate = (answer.estimator, answer.key), answer.estimate
        if owner not in self._said:
            plan = self._engine.plans[answer.estimator]
            self._said[owner] = Timeline(plan.reach + plan.skew, plan.max_history)
        numbers = [math.nan if n is None else n for n in (estimate.value, estimate.lower, estimate.upper)]
        said = self._said[owner]
        if said.times and answer.time < said.times[-1]:  # the clock was reset
            said.clear()
            self._last.pop(owner, None)
        said.append(
            answer.time,
            (answer.time + answer.valid_for, *numbers, CODES[estimate.quality], self._last_value(*owner)),
        )

    def _score(self, measurement: Measurement) -> None:
        name, key, time, y = measurement
        said = self._said[name, key].latest_between(-LAST_TIME, time) if (name, key) in self._said else ()
        valid_until, *standing = said or (-math.inf,)
        if valid_until < float(time):
            standing = [math.nan, math.nan, math.nan, LOST, self._last_value(name, key)]
        self._rows[name].append((time, y, *standing))
        if len(self._rows[name]) >= _BLOCK // 16:
            self._flushed(name)
        if time >= self._last.get((name, key), measurement).time:
            self._last[name, key] = measurement

    def _last_value(self, name: str, key: str) -> float:
        return last.value if (last := self._last.get((name, key))) else math.nan

    def _flushed(self, name: str) -> IO[bytes]:
        file = self._files[name]
        file.seek(0, io.SEEK_END)
        file.write(np.array(self._rows.pop(name, []), SCORED).tobytes())
        return file


def _sums(rows: Records, mean: float) -> Floats:
    y = rows["y"]
    ours, last = (y - np.nan_to_num(rows[field], nan=mean) for field in ("value", "last"))
    held, bounded = (rows["lower"] <= y) & (y <= rows["upper"]), ~np.isnan(rows["lower"] + rows["upper"])
    terms = (abs(y - mean), abs(ours), ours**2, abs(last), last**2, held, bounded, rows["quality"] == GOOD)
    return np.array([term.sum() for term in terms], np.float64)
