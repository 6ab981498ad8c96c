"""Comparing the answers with measurements that the model is not shown, and so cannot object to itself."""

import math
from statistics import NormalDist

from streamest.online.cusum import cusum

# In standard deviations. A miss of 8 raises the alarm at once, and a bias of 3 within about six measurements.
_ALLOWANCE, _THRESHOLD = 2.0, 6.0
_CEILING = 2 * _THRESHOLD  # so that about five measurements which agree end it
_ROUNDING = 1e-9  # of the value: bounds are taken to be no narrower


class CrossCheck:
    """Page's CUSUM of the misses, each in units of the deviation that its answer's bounds imply."""

    __slots__ = ("_period", "deviations", "statistic")

    def __init__(self, coverage: float, period: float | None) -> None:
        self.statistic, self._period = 0.0, period
        self.deviations = NormalDist().inv_cdf((1 + coverage) / 2)

    @property
    def contradicted(self) -> bool:
        return self.statistic >= _THRESHOLD

    def miss(self, y: float, lower: float, upper: float) -> float:
        """NaN if the answer had no bounds."""
        if self._period:  # the bounds of an angle may lie on both sides of its seam
            upper += self._period * (upper < lower)
            y = lower + (y - lower + self._period / 2) % self._period - self._period / 2
        middle = (lower + upper) / 2
        reach = max((upper - lower) / 2, _ROUNDING * abs(middle), math.ulp(0))
        return self.deviations * min(abs(y - middle), _CEILING * 2 * reach) / reach

    def agrees(self, y: float, lower: float, upper: float) -> bool:
        return not self.miss(y, lower, upper) > _ALLOWANCE

    def observe(self, y: float, lower: float, upper: float) -> None:
        if not math.isnan(miss := self.miss(y, lower, upper)):
            self.statistic = cusum.py_func(self.statistic, miss - _ALLOWANCE, math.inf, _CEILING)  # type: ignore[attr-defined]
