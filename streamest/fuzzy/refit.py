"""The streaming estimator's refit: from a copy of its samples to the JSON that `/model` carries.

It runs in a process of its own, which loads neither numba nor SciPy.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.core.estimator import Summary
from streamest.fuzzy.curve import Curve, checked_bounds
from streamest.fuzzy.descent import JOINT, Effort, Problem
from streamest.fuzzy.formula import Formula
from streamest.fuzzy.joint import Solution, best_descent, crisp_starts, with_true_range
from streamest.fuzzy.least_squares import minimise, valleys
from streamest.fuzzy.ranges import at_corners
from streamest.fuzzy.replicates import VOID, Replicates, gather
from streamest.fuzzy.result import cautions
from streamest.fuzzy.settings import FuzzySettings
from streamest.fuzzy.triangles import cut

_EFFORT = Effort(1e-3, 25)  # one new extreme moves the objective by more, and the next refit carries on
# In standard deviations of the noise: the lasting miss that a fit may have, and the same all to one side.
_ALLOWED, _ALLOWED_LEAN = 1.75, 1.0
_BY_CHANCE = 3.0  # standard errors of a level's median, on top of that
_TOLERANCE = 0.01  # of the target's range, by default
_FEWEST_SAMPLES, _SAMPLES_A_PARAMETER = 10, 3
_LEAN_PRIOR = 10  # the replicates at which half of a level's lean is taken to be usual


@dataclass(frozen=True)
class Refit:
    """A picklable job. `samples` has rows (x, y), oldest first, of which the first is number `first`."""

    settings: FuzzySettings
    samples: Floats
    first: int
    previous: Floats | None  # the triangles in use, from which to start
    search: bool  # whether to look for another valley, if those no longer fit

    def __call__(self) -> Summary:
        formula = Formula(self.settings.model)
        heading = {"model": formula.text, "first_sample": self.first, "samples": len(self.samples)}
        try:
            with np.errstate(all="ignore"):
                return heading | {"fitted": True} | self._fit(formula.names, self._replicates(formula))
        except UserError as error:
            return heading | {"fitted": False, "reason": str(error)}

    def _replicates(self, formula: Formula) -> Replicates:
        level = gather(self.samples[:, 0], self.settings.levels)
        (x, y), level = self.samples[level >= 0].T, level[level >= 0]
        count = len(formula.names)
        if len(x) < (needed := max(_FEWEST_SAMPLES, _SAMPLES_A_PARAMETER * count)) or level.max() + 1 < count:
            raise UserError(f"a fit needs {needed} samples, replicated at {count} or more levels of x")
        bounds = checked_bounds(self.settings.bounds, formula.bounds)
        return Replicates(Curve(formula, x[None], bounds), y, level)

    def _fit(self, names: tuple[str, ...], data: Replicates) -> Summary:
        fits = []
        if self.previous is not None:
            with suppress(UserError):  # undefined at a new level
                fits.append(self._summary(names, data, _solve(data, self.previous[:, 1], [self.previous])))
        if not fits or (self.search and not fits[0]["matches"]):
            fits.append(self._summary(names, data, _solve_afresh(data)))
        return min(fits, key=lambda fit: (not fit["matches"], fit["objective"]))

    def _summary(self, names: tuple[str, ...], data: Replicates, solution: Solution) -> Summary:
        problem, point, converged = solution
        peaks, box = point.triangles[:, 1], cut(point.triangles[:, None], self.settings.alpha)
        residuals, intervals = data.residuals(peaks), box.ends[:, 0]
        value, band = problem.curve.at(peaks), problem.rule(problem.curve, box).values[:, 0]
        if not np.isfinite(residuals.sum() + band.sum()):
            raise UserError("the fitted model is not finite at every sample")

        misses, matches = self._misses(data, residuals, problem.observed[:, 1])
        gaps = (data.x_low[1:] - data.x_high[:-1]) / (data.x_high[-1] - data.x_low[0])
        # With no level to spare, any model passes through them all, and says nothing of what lies between.
        bridged = np.append(gaps <= VOID, False) & (len(data.x) > len(peaks))
        columns = {
            "x": data.x,
            "x_low": data.x_low,
            "x_high": data.x_high,
            "bridged": bridged,
            "replicates": data.counts,
            "observed": problem.observed,
            "value": value,
            "band_lower": band[0],
            "band_upper": band[1],
        } | misses
        return {
            "parameters": dict(zip(names, point.triangles.tolist(), strict=True)),
            "alpha": self.settings.alpha,
            "intervals": dict(zip(names, intervals.tolist(), strict=True)),
            "objective": point.objective,
            "matches": matches,
            "warnings": cautions(names, intervals, problem.curve.bounds, converged),
            "reach": _reach(
                np.abs(residuals) / misses["spread"][data.level], len(peaks), self.settings.coverage
            ),
            "levels": {name: column.tolist() for name, column in columns.items()},
        }

    def _misses(self, data: Replicates, residuals: Floats, medians: Floats) -> tuple[dict[str, Floats], bool]:
        """How the fit misses each level and may miss it, and whether it matches them all."""
        tolerance = self.settings.tolerance or _TOLERANCE * np.ptp(medians)
        tolerance = max(tolerance, 1e-12 * np.abs(medians).max(), 1e-100)
        noise, bias, negligible = (
            data.noise(residuals),
            data.medians(residuals),
            max(tolerance, data.resolution()),
        )
        allowed = np.maximum(_ALLOWED * noise, negligible)
        matches = bool((np.abs(bias) <= allowed + _BY_CHANCE * noise / np.sqrt(data.counts)).all())
        # Skewed noise, or a model that is a little off, always leans. In a few samples, that may be drift.
        usual = data.counts / (data.counts + _LEAN_PRIOR) if matches else 1
        misses = {
            "bias": bias,
            "spread": np.maximum(data.spread(residuals), 1e-3 * tolerance),
            "allowed": allowed,
            "lean": usual * data.means(residuals, 2 * allowed),
            "allowed_lean": np.maximum(_ALLOWED_LEAN * noise, negligible),
        }
        return misses, matches


def _problem(data: Replicates, theta: Floats) -> Problem:
    return Problem(data.at_levels, data.triangles(theta), JOINT, at_corners)


def _solve(data: Replicates, theta: Floats, starts: list[Floats]) -> Solution:
    return with_true_range(best_descent(_problem(data, theta), starts, _EFFORT), [], _EFFORT)


def _solve_afresh(data: Replicates) -> Solution:
    centres = valleys(data.at_levels, data.medians(data.y), patience=60)[:, :2]
    centres = minimise(data.at_levels, data.triangles(centres[:, 0])[:, 1], centres, 10)[0]
    return _solve(data, centres[:, 0], crisp_starts(centres))


def _reach(scores: Floats, parameters: int, coverage: float) -> float | None:
    """The bounds' reach in spreads until new samples have calibrated it, widened as the fit saw these."""
    rank = math.ceil((len(scores) + 1) * coverage)
    if rank > len(scores):
        return None
    return float(np.partition(scores, rank - 1)[rank - 1] * (1 + 2 * parameters / len(scores)))
