"""Keeping a replay's scored measurements, and each monitor's scores and alarms."""

import io
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.estimate import CODES
from streamest.engine.engine import Engine
from streamest.engine.messages import Answer
from streamest.engine.published import Alarm
from streamest.engine.scoring import NO_SUMS, SCORED, Score, score_of, sums_of

_BLOCK = 1 << 16
_MOST_ALARMS = 1000  # of one monitor


class Scoreboard:
    """w needs two passes, so the scored rows wait in temporary files and memory stays flat.

    A monitor has a row for each sample that it judged, with its score as both `y` and `value`.
    """

    def __init__(self) -> None:
        self._files: defaultdict[str, IO[bytes]] = defaultdict(tempfile.TemporaryFile)
        self._rows: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._alarms: defaultdict[str, dict[tuple[float, str, str], Alarm]] = defaultdict(dict)

    def follow(self, engine: Engine) -> None:
        self._engine = engine
        self._measurements, self._notices = engine.watch_measurements(), engine.watch_alarms()
        self._monitors = {name for name, wiring in engine.config.estimators.items() if not wiring.target}

    def see(self, answers: list[Answer]) -> None:
        """Call with the answers to each event."""
        for measurement in self._measurements:
            self._add(measurement.estimator, measurement[2:])
        for answer in answers if self._monitors else ():
            if answer.estimator in self._monitors and (score := answer.estimate.value) is not None:
                code = CODES[answer.estimate.quality]
                self._add(answer.estimator, (answer.time, score, score, math.nan, math.nan, code, math.nan))
        for name, key, _, news in self._notices:
            kept = self._alarms[name]
            for alarm in news.alarms if news and name in self._monitors else ():
                if (place := (alarm.began, key, alarm.cause)) in kept or len(kept) < _MOST_ALARMS:
                    kept[place] = alarm
        self._measurements.clear()
        self._notices.clear()

    def see_block(self, name: str, times: Ints, y: Floats, answers: list[Floats], codes: Ints) -> None:
        """Rows that were each answered before their own measurement. `answers` is value, lower and upper."""
        measured = ~np.isnan(y)
        rows = np.empty(np.count_nonzero(measured), SCORED)
        if len(rows):
            for field, column in zip(SCORED.names or (), (times, y, *answers, codes), strict=False):
                rows[field] = column[measured]
            self._engine.oversight(name)[""].see_block(rows, self._engine.now)
            self._flushed(name).write(rows.tobytes())

    def rows(self, name: str) -> Iterator[Records]:
        """An estimator's `SCORED` rows, in blocks."""
        file = self._flushed(name)
        file.seek(0)
        while block := file.read(_BLOCK * SCORED.itemsize):
            yield np.frombuffer(block, SCORED)

    def score(self, name: str) -> Score:
        count, total = np.sum([(0, 0), *((len(rows), rows["y"].sum()) for rows in self.rows(name))], axis=0)
        return score_of(sum((sums_of(rows, total / count) for rows in self.rows(name)), NO_SUMS))

    def qualities(self, name: str) -> Ints:
        """The count of its rows with each quality's code."""
        counts = (np.bincount(rows["quality"], minlength=len(CODES)) for rows in self.rows(name))
        return sum(counts, np.zeros(len(CODES), np.int64))

    def alarms(self, name: str) -> list[tuple[str, Alarm]]:
        """A monitor's first alarms, each with its key, as they stood at the end."""
        return [(place[1], alarm) for place, alarm in sorted(self._alarms[name].items())]

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _add(self, name: str, row: tuple[float, ...]) -> None:
        self._rows[name].append(row)
        if len(self._rows[name]) >= _BLOCK // 16:
            self._flushed(name)

    def _flushed(self, name: str) -> IO[bytes]:
        file = self._files[name]
        file.seek(0, io.SEEK_END)
        file.write(np.array(self._rows.pop(name, []), SCORED).tobytes())
        return file
