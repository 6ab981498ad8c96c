"""The past of one estimator, for one unit, in memory that does not grow."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from streamest.engine.published import EstimateMessage
from streamest.estimate import Quality
from streamest_adapters.plots.buckets import Buckets

SPANS = {"10 s": 10, "1 min": 60, "10 min": 600, "1 h": 3600, "24 h": 86400}
_SLICES = 600
_MOST_WAITING = 2000  # rows, which are cheaper to reduce together
_CODES = {quality: code for code, quality in enumerate(Quality)}


@dataclass
class Episode:
    """Estimates in a row with one quality that is not good."""

    began: float
    quality: Quality
    reason: str = ""  # the latest
    count: int = 0


class Trace:
    def __init__(self) -> None:
        self.episodes: deque[Episode] = deque(maxlen=3)
        self._quality = Quality.GOOD
        self._buckets = {span: Buckets(span / _SLICES, _SLICES + 1) for span in SPANS.values()}
        self._estimates: list[tuple[float | None, ...]] = []
        self._measurements: list[tuple[float, float]] = []

    def add_estimate(self, time: float, expires: float, estimate: EstimateMessage) -> None:
        quality = estimate.quality
        self._estimates.append(
            (time, expires, estimate.value, estimate.lower, estimate.upper, _CODES[quality])
        )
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
        self._reduce()
        for buckets in self._buckets.values():
            buckets.expire(now)

    def over(self, span: int) -> Buckets:
        self._reduce()
        return self._buckets[span]

    def _reduce(self) -> None:
        estimates, measurements = np.array(self._estimates, np.float64).T, np.array(self._measurements).T
        estimates[~np.isfinite(estimates)] = np.nan
        self._estimates, self._measurements = [], []
        for buckets in self._buckets.values():
            if estimates.size:
                times, until, value, lower, upper, codes = estimates
                buckets.add_estimates(times, until, value, lower, upper, codes.astype(np.int64))
            if measurements.size:
                buckets.add_measurements(*measurements)
