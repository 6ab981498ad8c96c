"""A source's recent samples, which tie its own clock to ours.

Stamps may be relative, or run faster than real time, so the page places samples by when they arrived. An
estimate, or a measurement that came late, goes where the input sample with its stamp went.
"""

import math
from bisect import bisect_right
from collections import deque
from operator import itemgetter

from streamest.core.durations import SECOND
from streamest.engine.codecs.codec import Sample
from streamest.engine.time.stamps import is_epoch

_KEPT = 5000
# A message that is a little late is placed when its stamp says it was due, or jitter would kink each curve.
_JITTER, _SLACK = 0.5, 1.02  # the most seconds, and how much slower than ours the sender's clock may run


class Readings:
    def __init__(self) -> None:
        self._rows: deque[tuple[int, float, list[float]]] = deque(maxlen=_KEPT)  # stamp, our time, values
        self._heard = -math.inf

    def add(self, samples: list[Sample], arrival: float) -> list[float]:
        """Our times for the samples of one message: the last arrived just now, and the others before it."""
        last = max(sample.time for sample in samples)
        length = (last - min(sample.time for sample in samples)) / SECOND
        if self._rows and last > self._rows[-1][0]:
            due = self._heard + _SLACK * (last - self._rows[-1][0]) / SECOND
            arrival = min(arrival, max(due, arrival - _JITTER))
        squeeze = min(1, max(0, arrival - self._heard) / length) if length else 1
        self._heard = arrival
        times = [arrival - squeeze * (last - sample.time) / SECOND for sample in samples]
        for sample, time in zip(samples, times, strict=True):
            if self._rows and sample.time < self._rows[-1][0]:
                self._rows.clear()
            self._rows.append((sample.time, time, sample.values))
        return times

    def time_of_sample(self, stamp: int) -> float | None:
        at = self._count_until(stamp)
        return self._rows[at - 1][1] if at and self._rows[at - 1][0] == stamp else None

    def time_of(self, stamp: int, arrival: float) -> float:
        """Our time for another source's stamp, which arrived at `arrival`."""
        if not self._rows or is_epoch(stamp) != is_epoch(self._rows[-1][0]):
            return arrival
        at = self._count_until(stamp)
        known, time, _ = self._rows[max(0, at - 1)]
        return min(time + (stamp - known) / SECOND, self._rows[at][1] if at < len(self._rows) else arrival)

    def value(self, slot: int, stamp: int | None, lag: int) -> float:
        """A signal as it was held `lag` before `stamp`, or before the latest sample. NaN if out of reach."""
        if not self._rows:
            return math.nan
        at = self._count_until((self._rows[-1][0] if stamp is None else stamp) - lag)
        held = (self._rows[row][2][slot] for row in range(at - 1, -1, -1))
        return next((value for value in held if not math.isnan(value)), math.nan)

    def _count_until(self, stamp: int) -> int:
        if self._rows and stamp >= self._rows[-1][0]:
            return len(self._rows)
        return bisect_right(self._rows, stamp, key=itemgetter(0))
