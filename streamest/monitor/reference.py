"""The samples of sound running that a monitor keeps."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streamest.core.arrays import Bools, Floats
from streamest.core.learned import Learned

MOST_ROWS = 5000
_STRETCH = 100  # samples that are kept or dropped together, so that each still follows the one before
_GAP = 3.0  # in usual intervals: after a longer pause, a sample does not follow from the one before


@dataclass
class Reference:
    """When full it keeps every second stretch, then every fourth, so it spans all that it was shown."""

    rows: list[Floats] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    """Each row's place among all the samples that went by, learned or not."""
    shown: int = 0
    stride: int = 1
    latest: int = -1
    """The number of the last sample shown."""

    def add(self, row: Floats, time: float, skipped: int) -> None:
        self.latest += 1 + skipped
        if self.shown // _STRETCH % self.stride == 0:
            self.rows.append(row.copy())
            self.times.append(time)
            self.numbers.append(self.latest)
        self.shown += 1
        if len(self.rows) > MOST_ROWS:
            self._thin()

    def follows(self) -> Bools:
        """Whether each row came straight after the one before it."""
        intervals = np.diff(self.times)
        paused = (intervals < 0) | (intervals > self.longest_pause())
        return np.append(False, (np.diff(self.numbers) == 1) & ~paused)

    def longest_pause(self) -> float:
        intervals = np.diff(self.times)
        intervals = intervals[intervals > 0]
        return _GAP * float(np.median(intervals)) if len(intervals) else np.inf

    def as_learned(self, tags: int) -> Learned:
        x, extra = np.array(self.rows).reshape(-1, tags), {"numbers": np.array(self.numbers, np.int64)}
        return Learned(x, np.zeros(len(x)), np.array(self.times), self.shown, extra)

    @classmethod
    def of(cls, learned: Learned) -> Self:
        count = len(learned.y)
        numbers = np.asarray(learned.extra.get("numbers"))
        if numbers.shape != (count,) or numbers.dtype.kind != "i":
            numbers = np.arange(count)
        kept = cls(list(learned.x), learned.times.tolist(), numbers.tolist(), learned.measurements)
        kept.latest = max(kept.numbers, default=-1) + 1
        while len(kept.rows) > MOST_ROWS:
            kept._thin()
        return kept

    def _thin(self) -> None:
        self.stride *= 2
        kept = [row for row in range(len(self.rows)) if row // _STRETCH % 2 == 0]
        self.rows = [self.rows[row] for row in kept]
        self.times = [self.times[row] for row in kept]
        self.numbers = [self.numbers[row] for row in kept]
