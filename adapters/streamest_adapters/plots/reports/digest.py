"""An estimator's scored rows, however many, reduced in two passes to what a report can draw."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.durations import SECOND
from streamest.core.estimate import Quality
from streamest.engine.time.stamps import is_epoch
from streamest_adapters.plots.buckets import Buckets
from streamest_adapters.plots.style import evenly

_SLICES, _BINS, _MOST_STRETCHES = 1200, 61, 60
_LEAST_STRETCH = 50  # measurements, below which a share is mostly noise
# `valued` rows have an estimate, `bounded` ones have bounds, and `held` ones lie within them.
_SUMS = np.dtype([(name, float) for name in ("rows", "valued", "bounded", "held", "x", "square", "width")])


class Digest:
    """x is in seconds from `first_time`. If the rows' times go back, it counts the measurements instead."""

    def __init__(self, blocks: Callable[[], Iterator[Records]], count: int) -> None:
        self._survey(blocks(), count)
        width = self.length / _SLICES
        self.estimates, self.residuals = Buckets(width, _SLICES + 2), Buckets(width, _SLICES + 2)
        self.histogram = np.zeros((len(Quality), _BINS))
        self.by_quality = np.zeros(len(Quality), _SUMS)
        self.by_stretch = np.zeros(max(1, min(_MOST_STRETCHES, count // _LEAST_STRETCH)), _SUMS)
        self.mean_rmse, done = 0.0, 0
        for rows in blocks():
            numbers = np.arange(done, done + len(rows))
            x = (rows["time"] - self.first_time) / SECOND if self.timed else numbers.astype(np.float64)
            self._add(rows, x, numbers * len(self.by_stretch) // count)
            self.mean_rmse = math.hypot(self.mean_rmse, np.linalg.norm(rows["y"] - self._mean) / count**0.5)
            done += len(rows)

    @property
    def dated(self) -> bool:
        return self.timed and is_epoch(self.first_time)

    def axis(self, counted: str) -> tuple[str, tuple[float, float, float, float]]:
        """The label of x, and the start, end, origin and scale of a view of it all."""
        origin, scale = (self.first_time / SECOND if self.timed else 0), (1000 if self.dated else 1)
        label = "time (s)" if self.timed else counted
        label = f"time (UTC), from {datetime.fromtimestamp(origin, UTC):%Y-%m-%d}" if self.dated else label
        return label, (0, self.length, origin, scale)

    def _survey(self, blocks: Iterator[Records], count: int) -> None:
        first, last, setback, self._mean = 2**63, -(2**63), 0.0, 0.0
        misses, gaps = [], []
        for rows in blocks:
            times = rows["time"]
            newest = np.maximum(np.maximum.accumulate(times), last)
            setback = max(setback, (newest.astype(np.float64) - times).max())
            first, last = min(first, int(times.min())), int(newest[-1])
            self._mean += rows["y"].sum() / count
            misses.append(np.abs(rows["y"] - rows["value"])[evenly(len(rows))])
            gaps.append(np.diff(np.unique(times[:5000])))
        self.first_time, self.timed = first, setback < (last - first) / 20
        intervals, sizes = np.concatenate(gaps), np.concatenate(misses)
        self._interval = float(np.median(intervals)) / SECOND if self.timed and len(intervals) else 1.0
        self.length = ((last - first) / SECOND if self.timed else count - 1) + self._interval
        sizes = sizes[np.isfinite(sizes)]
        reach = (1.5 * float(np.quantile(sizes, 0.98)) if len(sizes) else 0) or 1
        self.edges = np.linspace(-reach, reach, _BINS + 1)

    def _add(self, rows: Records, x: Floats, stretches: Ints) -> None:
        y, value, lower, upper = (rows[name] for name in ("y", "value", "lower", "upper"))
        codes, until, residual = rows["quality"].astype(np.int64), x + 5 * self._interval, y - value
        self.estimates.add_estimates(x, until, value, lower, upper, codes)
        self.estimates.add_measurements(x, y)
        self.residuals.add_bounds(x, until, value, lower, upper, codes)
        self.residuals.add_measurements(x, residual)

        valued, bounded, held = ~np.isnan(value), ~np.isnan(lower + upper), (lower <= y) & (y <= upper)
        bins = np.searchsorted(self.edges[1:-1], residual[valued])
        np.add.at(self.histogram, (codes[valued], bins), 1)
        terms = {"rows": None, "valued": valued, "bounded": bounded, "held": held, "x": x}
        terms |= {"square": np.nan_to_num(residual**2), "width": np.nan_to_num(upper - lower)}
        for sums, groups in ((self.by_quality, codes), (self.by_stretch, stretches)):
            for name, term in terms.items():
                sums[name] += np.bincount(groups, term, len(sums))
