"""Noticing that a target has shifted, before the model has learned the shift and is `good` again.

No residual can tell a sensor that has gained a bias from a plant that has changed. An operator can.
"""

import math
from dataclasses import dataclass

from streamest.online.cusum import cusum

# In deviations of the last good answer. Two measurements that are 6.5 off raise it, or seven that are 4 off.
_ALLOWANCE, _LARGEST_STEP, _THRESHOLD = 3.0, 3.5, 7.0
_ROUNDING = 1e-9  # of the value: bounds are taken to be no narrower


@dataclass(slots=True)
class Shift:
    """Page's CUSUM of the residuals on one side, in the deviation that the bounds implied when it began."""

    statistic: float = 0.0
    deviation: float = 0.0  # signed, as the residuals are
    size: float = 0.0  # the first of them
    began: int = 0
    standing: float = 0.0  # the sum of the shifts that nobody has acknowledged

    def observe(self, y: float, value: float, deviation: float, was_good: bool, now: int) -> bool:
        """True for the measurement that confirms a shift."""
        residual, before = y - value, self.statistic
        if not before:
            deviation = max(deviation, _ROUNDING * abs(value), math.ulp(0))
            if not (was_good and abs(residual) > _ALLOWANCE * deviation):
                return False
            self.deviation, self.size, self.began = math.copysign(deviation, residual), residual, now
        excess = residual / self.deviation - _ALLOWANCE
        self.statistic = cusum.py_func(before, excess, _LARGEST_STEP, _THRESHOLD)  # type: ignore[attr-defined]
        return before < _THRESHOLD <= self.statistic
