"""The past of one estimator, for one unit, in memory that does not grow."""

from collections import deque
from dataclasses import dataclass
from itertools import chain

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.estimate import CODES, Quality
from streamest.core.samples import LARGEST
from streamest.engine.published import EstimateMessage
from streamest_adapters.plots.buckets import Buckets
from streamest_adapters.plots.monitor import TOP_SCORE

SPANS = {"10 s": 10, "1 min": 60, "10 min": 600, "1 h": 3600, "24 h": 86400}
_SLICES = 600
_MOST_WAITING = 2000  # rows, which are cheaper to reduce together
_RECENT = 10_000  # estimates that a late measurement can still be compared with


@dataclass
class Episode:
    """Estimates in a row with one quality that is not good."""

    began: float
    quality: Quality
    reason: str = ""  # the latest
    count: int = 0


def _slices(span: int) -> Buckets:
    return Buckets(span / _SLICES, _SLICES + 1)


class Trace:
    def __init__(self) -> None:
        self.episodes: deque[Episode] = deque(maxlen=3)
        self._quality = Quality.GOOD
        self._buckets = {span: (_slices(span), _slices(span)) for span in SPANS.values()}
        self._recent = np.array([[-np.inf], [-np.inf], [np.nan]])  # estimates' times, expiries and values
        self._unpaired = np.empty((2, 0))
        self._estimates: list[tuple[float | None, ...]] = []
        self._measurements: list[tuple[float, float]] = []

    def add_estimate(self, time: float, expires: float, estimate: EstimateMessage) -> None:
        quality, value = estimate.quality, estimate.value
        if value is not None and hasattr(estimate, "score"):
            value = min(value, TOP_SCORE)
        self._estimates.append((time, expires, value, estimate.lower, estimate.upper, CODES[quality]))
        if quality is not Quality.GOOD:
            if quality is not self._quality:
                self.episodes.append(Episode(time, quality))
            self.episodes[-1].reason = estimate.reason or ""
            self.episodes[-1].count += 1
        self._quality = quality
        if len(self._estimates) >= _MOST_WAITING:
            self._reduce()

    def add_measurement(self, time: float, y: float) -> None:
        self._measurements.append((time, y))
        if len(self._measurements) >= _MOST_WAITING:
            self._reduce()

    def expire(self, now: float) -> None:
        """No estimate so far stands any longer."""
        self._reduce()
        np.minimum(self._recent[1], now, out=self._recent[1])
        for buckets in chain(*self._buckets.values()):
            buckets.expire(now)

    def over(self, span: int) -> tuple[Buckets, Buckets]:
        """The estimates, and the residuals."""
        self._reduce()
        return self._buckets[span]

    def _reduce(self) -> None:
        estimates = np.array(self._estimates, np.float64).reshape(-1, 6).T
        measurements = np.array(self._measurements, np.float64).reshape(-1, 2).T
        self._estimates, self._measurements = [], []
        estimates[~(np.abs(estimates) <= LARGEST)] = np.nan
        times, until, value, lower, upper, codes = estimates
        said = times, until, value, lower, upper, codes.astype(np.int64)
        residuals = self._pair(estimates[:3], measurements)
        for plain, relative in self._buckets.values():
            plain.add_estimates(*said)
            plain.add_measurements(*measurements)
            relative.add_bounds(*said)
            relative.add_measurements(*residuals)

    def _pair(self, estimates: Floats, measurements: Floats) -> tuple[Floats, Floats]:
        """Times and residuals. A measurement comes ahead of its estimate, so it waits for one."""
        recent = np.c_[self._recent, estimates]
        times, until, value = self._recent = recent[:, np.argsort(recent[0], kind="stable")[-_RECENT:]]
        waiting = np.c_[self._unpaired, measurements]
        ready = waiting[0] <= times[-1]
        self._unpaired = waiting[:, ~ready][:, -_RECENT:]
        at, y = waiting[:, ready]
        standing = np.searchsorted(times, at, "right") - 1
        return at, np.where((standing >= 0) & (at <= until[standing]), y - value[standing], np.nan)
