"""The streaming estimator's refit: from a copy of its samples to the JSON that `/model` carries."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamest.arrays import Floats, Ints
from streamest.errors import UserError
from streamest.fuzzy.curve import Curve, checked_bounds
from streamest.fuzzy.descent import JOINT, Problem
from streamest.fuzzy.formula import Formula
from streamest.fuzzy.joint import Solution, best_descent, starts_around, with_true_range
from streamest.fuzzy.least_squares import minimise, valleys
from streamest.fuzzy.ranges import at_corners
from streamest.fuzzy.result import cautions
from streamest.fuzzy.settings import FuzzySettings
from streamest.fuzzy.triangles import cut, quantiles

_TOLERANCE = 1e-3  # of the objective, which a single new extreme changes by more
_VOID = 0.3  # the share of the inputs' range beyond which a gap between levels is not bridged
_PRIOR = 6  # how many samples' worth of the pooled scatter steadies each level's own
_SPIKE = 6  # standard deviations from the level's median
_ALLOWED = 1.75  # the lasting miss that a fit may have, in standard deviations of the noise


@dataclass(frozen=True)
class Refit:
    """A picklable job. `samples` has rows (x, y), oldest first, of which the first is number `first`."""

    settings: FuzzySettings
    samples: Floats
    first: int
    previous: Floats | None  # the triangles in use, from which to start
    search: bool  # whether to look for another valley, if those no longer fit

    def __call__(self) -> dict[str, Any]:
        formula = Formula(self.settings.model)
        heading = {"model": formula.text, "first_sample": self.first, "samples": len(self.samples)}
        try:
            with np.errstate(all="ignore"):
                return heading | {"fitted": True} | self._fit(formula)
        except UserError as error:
            return heading | {"fitted": False, "reason": str(error)}

    def _fit(self, formula: Formula) -> dict[str, Any]:
        count, (x, y) = len(formula.names), self.samples.T
        level = gather(x, self.settings.levels)
        x, y, level = x[level >= 0], y[level >= 0], level[level >= 0]
        needed = max(10, 3 * count)
        if len(x) < needed or level.max() + 1 < count:
            raise UserError(
                f"a fit needs {needed} samples, replicated at {count} or more levels of the input"
            )
        data = _Replicates(
            Curve(formula, x[None], checked_bounds(self.settings.bounds, formula.bounds)), y, level
        )
        fits = []
        if self.previous is not None and np.isfinite(data.residuals(self.previous[:, 1])).all():
            warm = data.solve(self.previous[:, 1], [self.previous])
            fits.append(self._summary(formula, data, warm))
        if not fits or (self.search and not fits[0]["matches"]):
            fits.append(self._summary(formula, data, data.solve_afresh()))
        return min(fits, key=lambda fit: (not fit["matches"], fit["objective"]))

    def _summary(self, formula: Formula, data: "_Replicates", solution: Solution) -> dict[str, Any]:
        problem, point, converged = solution
        peaks, intervals = point.triangles[:, 1], cut(point.triangles, self.settings.alpha)
        residuals, counts = data.residuals(peaks), np.bincount(data.level)
        band = problem.rule(problem.curve, cut(point.triangles[:, None], self.settings.alpha)).values[:, 0]
        if not np.isfinite(residuals.sum() + band.sum()):
            raise UserError("the fitted model is not finite at every sample")

        tolerance = self.settings.tolerance or 0.01 * np.ptp(problem.observed[:, 1])
        tolerance = max(tolerance, 1e-9 * np.abs(problem.observed[:, 1]).max(), 1e-100)
        levels, changes = _changes(data.level, residuals)
        # From one replicate to the next, so that neither drift nor a wrong model inflates it.
        noise = _typical(levels, np.abs(changes)) / math.sqrt(2)
        allowed = np.maximum(_ALLOWED * noise, max(tolerance, _resolution(data.level, data.y)))
        bias = quantiles(data.level, residuals, [0.5])[:, 0]
        spread = np.maximum(_typical(data.level, np.abs(residuals)), 1e-3 * tolerance)
        low, high = data.spans[:, 0], data.spans[:, 2]
        # With no level to spare, any model passes through them all, and says nothing of what lies between.
        bridged = (low[1:] - high[:-1] <= _VOID * (high[-1] - low[0])) & (len(low) > len(peaks))
        columns = {
            "x": data.spans[:, 1],
            "x_low": low,
            "x_high": high,
            "bridged": np.append(bridged, False),
            "replicates": counts,
            "observed": problem.observed,
            "value": problem.curve.at(peaks),
            "band_lower": band[0],
            "band_upper": band[1],
            "bias": bias,
            "spread": spread,
            "allowed": allowed,
        }
        return {
            "parameters": dict(zip(formula.names, point.triangles.tolist(), strict=True)),
            "alpha": self.settings.alpha,
            "intervals": dict(zip(formula.names, intervals.ends.tolist(), strict=True)),
            "objective": point.objective,
            "matches": bool((np.abs(bias) <= allowed + 3 * noise / np.sqrt(counts)).all()),
            "warnings": cautions(formula.names, intervals.ends, problem.curve.bounds, converged),
            "reach": _reach(np.abs(residuals) / spread[data.level], len(peaks), self.settings.coverage),
            "levels": {name: column.tolist() for name, column in columns.items()},
        }


def gather(x: Floats, most: int) -> Ints:
    """Each sample's level, counted from the lowest, or −1 for a sample that has no replicate.

    >>> gather(np.array([5.0, 1, 5, 9, 1, 1]), most=8).tolist()
    [1, 0, 1, -1, 0, 0]
    """
    values, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) > max(1, min(most, len(x) // 2)):
        # Half by rank and half by distance, so that neither a crowd nor a sparse tail takes every level.
        distance = (values - values[0]) / (values[-1] - values[0])
        place = (distance + (counts.cumsum() - counts) / len(x)) / 2
        bins = (place * min(most, len(x) // 3)).astype(int)
        level = np.r_[0, (np.diff(bins) > 0) | (np.diff(distance) > _VOID / 2)].cumsum()[level]
    replicated = np.bincount(level) > 1
    return np.where(replicated[level], replicated.cumsum()[level] - 1, -1)


class _Replicates:
    """Samples by level. Each slides along the curve to its level's x, or slope would pass for scatter."""

    def __init__(self, curve: Curve, y: Floats, level: Ints) -> None:
        self.curve, self.y, self.level = curve, y, level
        self.spans = quantiles(level, curve.x[0], [0, 0.5, 1])
        self.at_levels = curve._replace(x=self.spans[None, :, 1])

    def residuals(self, theta: Floats) -> Floats:
        return self.y - self.curve.at(theta)

    def problem(self, theta: Floats) -> Problem:
        """Spikes are left out, as one would be a corner of its triangle for as long as it is kept."""
        residuals = self.residuals(theta)
        apart = np.abs(residuals - quantiles(self.level, residuals, [0.5])[self.level, 0])
        limit = np.maximum(_SPIKE * _typical(self.level, apart), quantiles(self.level, apart, [0.75])[:, 0])
        usual = ~(apart > limit[self.level])
        triangles = quantiles(self.level[usual], residuals[usual], [0, 0.5, 1])
        return Problem(self.at_levels, triangles + self.at_levels.at(theta)[:, None], JOINT, at_corners)

    def solve(self, theta: Floats, starts: list[Floats]) -> Solution:
        solution = best_descent(self.problem(theta), starts, _TOLERANCE)
        return with_true_range(solution, [], _TOLERANCE)

    def solve_afresh(self) -> Solution:
        centres = valleys(self.at_levels, quantiles(self.level, self.y, [0.5])[:, 0], patience=60)
        medians = self.problem(centres[:, 0]).observed[:, 1]
        centres = minimise(self.at_levels, medians, centres[:, :2], 10)[0]
        return self.solve(centres[:, 0], starts_around(self.problem(centres[:, 0]), centres, 0))


def _typical(level: Ints, sizes: Floats) -> Floats:
    """The standard deviation at each level that the upper quartile of `sizes` implies, were they normal."""
    counts = np.bincount(level)
    pooled = quantiles(np.zeros_like(level), sizes, [0.75])[0, 0]
    own = quantiles(level, sizes, [0.75])[:, 0]
    own = np.where(counts < _PRIOR, np.minimum(own, 4 * pooled), own)  # one spike would rule so few
    return np.asarray((counts * own + _PRIOR * pooled) / (counts + _PRIOR) / 1.15)


def _changes(level: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Each change from one replicate to the next, and the level at which it is."""
    order = np.argsort(level, kind="stable")
    same = np.diff(level[order]) == 0
    return level[order][1:][same], np.diff(values[order])[same]


def _resolution(level: Ints, y: Floats) -> float:
    """The step of a sensor that flickers between neighbouring readings, or zero."""
    changes = _changes(level, y)[1]
    step = np.abs(changes[changes != 0]).min(initial=np.inf)
    single = changes[np.abs(changes) < 1.001 * step]
    return float(step) if min((single > 0).sum(), (single < 0).sum()) >= 2 else 0.0


def _reach(scores: Floats, parameters: int, coverage: float) -> float | None:
    """The bounds' reach in spreads until new samples have calibrated it, widened as the fit saw these."""
    rank = math.ceil((len(scores) + 1) * coverage)
    if rank > len(scores):
        return None
    return float(np.partition(scores, rank - 1)[rank - 1] * (1 + 2 * parameters / len(scores)))
