"""Any number of estimates and measurements, reduced to the extremes in each slice of time.

Unlike every nth sample, extremes lose no spike and no single estimate that was not good. But they say
nothing of what is typical, so each slice also keeps one of its measurements.
"""

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.estimate import Quality

_LOWS = ("answered", "value_low", "lower", "y_low")
_HIGHS = ("until", "value_high", "upper", "y_high")
_SAMPLED = ("measured", "y")
_NEVER = -(2**62)


class Buckets:
    """A ring of the newest `count` slices, each `width` long. Rows may come in any order."""

    def __init__(self, width: float, count: int) -> None:
        self.width = width
        self._numbers = np.full(count, _NEVER)
        self._extremes = {name: np.full(count, np.nan) for name in _LOWS + _HIGHS + _SAMPLED}
        self._qualities = np.zeros((count, len(Quality)), np.int64)

    def add_estimates(
        self, times: Floats, until: Floats, value: Floats, lower: Floats, upper: Floats, codes: Ints
    ) -> None:
        """`until` is when each one expires."""
        columns = {"answered": times, "until": until, "lower": lower, "upper": upper}
        slots, rows = self._add(times, columns | {"value_low": value, "value_high": value})
        np.add.at(self._qualities.ravel(), slots * len(Quality) + codes[rows], 1)

    def add_measurements(self, times: Floats, y: Floats) -> None:
        times, y = times[~np.isnan(y)], y[~np.isnan(y)]
        slots, rows = self._add(times, {"y_low": y, "y_high": y})
        self._extremes["measured"][slots], self._extremes["y"][slots] = times[rows], y[rows]

    def add_bounds(
        self, times: Floats, until: Floats, value: Floats, lower: Floats, upper: Floats, codes: Ints
    ) -> None:
        """Estimates as seen from their own values, to go with residuals."""
        self.add_estimates(times, until, 0 * value, lower - value, upper - value, codes)

    def expire(self, now: float) -> None:
        """No estimate so far stands any longer."""
        np.minimum(self._extremes["until"], now, out=self._extremes["until"])

    def since(self, start: float) -> dict[str, Floats]:
        """The slices in order of time, with NaN for none. `qualities` has a count for each quality."""
        first = max(start // self.width, self._numbers.max() - len(self._numbers) + 1, _NEVER // 2)
        order = np.argsort(self._numbers)
        order = order[self._numbers[order] >= first]
        extremes = {name: column[order] for name, column in self._extremes.items()}
        return extremes | {"qualities": self._qualities[order].astype(np.float64)}

    def _add(self, times: Floats, columns: dict[str, Floats]) -> tuple[Ints, Ints]:
        """Gives the slots of the rows that are recent enough to keep, and those rows."""
        if not len(times):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        numbers, count = np.floor(times / self.width).astype(np.int64), len(self._numbers)
        rows = np.flatnonzero(numbers > numbers.max(initial=self._numbers.max()) - count)
        numbers, slots = numbers[rows], numbers[rows] % count
        reused = slots[self._numbers[slots] != numbers]
        self._numbers[slots], self._qualities[reused] = numbers, 0
        for name, extremes in self._extremes.items():
            extremes[reused] = np.nan
            if name in columns:
                with np.errstate(invalid="ignore"):
                    (np.fmin if name in _LOWS else np.fmax).at(extremes, slots, columns[name][rows])
        return slots, rows
