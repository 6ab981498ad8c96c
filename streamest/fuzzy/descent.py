"""Descent to the triangles whose predicted cuts lie closest to the observed ones.

The objective is the mean over α of f₁ + f₂ = Σ|Yᴸ − least| + Σ|Yᴿ − greatest|. Each step linearises the
predictions and solves the resulting least-absolute-deviations problem, damped as in Levenberg–Marquardt.
Parameters are measured by their effect on the predictions, so their units do not matter.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.fuzzy.curve import Curve
from streamest.fuzzy.deviations import least_deviations
from streamest.fuzzy.ranges import Rule
from streamest.fuzzy.triangles import cut

JOINT = np.linspace(0, 1, 5)

_LEAST_DAMPING, _MOST_DAMPING = 1e-13, 1e9
_POOR, _GOOD = 0.25, 0.7  # the shares of its promised gain that a step keeps, to raise or lower the damping
_STIFFENED, _EASED = 4.0, 0.1  # by these factors
_OUT_OF_REACH = 1e9  # a limit this many units away is left out of a step
_HAIR = 1e-5  # of a unit


class Effort(NamedTuple):
    tolerance: float  # a gain below this share of the objective ends the descent
    steps: int


class Point(NamedTuple):
    triangles: Floats  # (p, 3)
    objective: float
    residuals: Floats  # (2, α, n)
    places: Floats  # as in `Extremes`


class Problem(NamedTuple):
    curve: Curve
    observed: Floats  # (n, 3)
    alphas: Floats
    rule: Rule

    def point(self, triangles: Floats) -> Point:
        triangles = np.sort(self.curve.clip(triangles))
        values, places = self.rule(self.curve, cut(triangles[:, None], self.alphas))
        residuals = np.array(list(cut(self.observed, self.alphas[:, None]))) - values
        objective = float(np.abs(residuals).sum()) / len(self.alphas)
        return Point(triangles, objective if objective < np.inf else np.inf, residuals, places)

    def slopes(self, point: Point) -> Floats:
        """How each prediction changes with each corner of each triangle: (predictions, p, 3)."""
        count = len(point.triangles)
        lower, upper = (end[:, None, :, None] for end in cut(point.triangles[:, None], self.alphas))
        theta = lower + point.places * (upper - lower)
        gradient = self.curve.gradient(theta.reshape(count, -1, theta.shape[-1])).reshape(theta.shape)
        # In a box with no width every place ties. Once it opens, the gradient picks the end.
        shut = np.abs(gradient) * (upper - lower) <= 1e-9 * np.abs(self.observed).max()
        places = np.where(shut, (gradient > 0) == np.arange(2)[:, None, None], point.places)
        alphas = self.alphas[:, None]
        outer = gradient * (1 - alphas)
        slopes = np.array([outer * (1 - places), gradient * alphas, outer * places])
        return slopes.reshape(3, count, -1).T


def descend(problem: Problem, start: Floats, effort: Effort) -> tuple[Point, bool]:
    """A local minimum near the triangles `start`, and whether it was reached within the steps allowed."""
    point, damping = problem.point(start), _LEAST_DAMPING
    rounding = 1e-14 * np.abs(problem.observed).sum()
    for _ in range(effort.steps):
        if not rounding < point.objective < np.inf:
            return point, point.objective < np.inf
        step, kept = _Step(problem, point, 0.1 * effort.tolerance), 1.0
        negligible = effort.tolerance * point.objective + rounding
        while True:
            triangles, foreseen = step.solve(point.residuals, damping)
            promised = point.objective - foreseen
            if promised <= negligible or damping > _MOST_DAMPING:
                if kept < 1 or damping == _LEAST_DAMPING:
                    return _tidy(problem, point, step.units), True
                damping = _LEAST_DAMPING  # damping can hide the slope of a long valley
                continue
            trial = problem.point(triangles)
            if damping == _LEAST_DAMPING and abs(trial.objective - foreseen) <= 0.1 * negligible:
                return _tidy(problem, trial, step.units), True  # the model is as good as linear here
            if 0.5 * promised < trial.objective - foreseen < np.inf:
                # In a curved valley, a second solve with the curvature just met bends the step along it.
                bent = problem.point(step.solve(step.traced_back(trial), damping)[0])
                trial = min(trial, bent, key=lambda tried: tried.objective)
            kept = (point.objective - trial.objective) / promised
            if kept < _POOR:
                damping = max(_STIFFENED * damping, step.damping_against(triangles, promised))
            elif kept > _GOOD:
                damping = max(_EASED * damping, _LEAST_DAMPING)
            if kept > 0:
                point = trial
                break
    return point, False


class _Step:
    """The problem linearised at a point, in units where residuals and slopes are about 1."""

    def __init__(self, problem: Problem, point: Point, tolerance: float) -> None:
        slopes = problem.slopes(point)
        rows, count, _ = slopes.shape
        self.point, self.slopes, self.gap = point, slopes.reshape(rows, -1), tolerance * rows
        self.size = np.abs(point.residuals).mean()
        effect = np.abs(slopes).sum(axis=(0, 2)) / rows
        self.units = np.where(effect > 1e-150 * self.size, self.size / effect, 0.0)[:, None]
        # low ≤ left ≤ peak ≤ right ≤ high, as rows that cost nothing while they hold.
        chain = np.c_[problem.curve.bounds[:, 0], point.triangles, problem.curve.bounds[:, 1]]
        spare = np.where(self.units > 0, np.diff(chain) / self.units, 1.0).ravel()
        limits = np.kron(np.eye(count), np.eye(4, 3, -1) - np.eye(4, 3))
        near = spare < _OUT_OF_REACH
        self.spare = spare[near]
        self.matrix = np.vstack([(slopes * self.units / self.size).reshape(rows, -1), limits[near]])
        self.costs = np.ones((2, len(self.matrix)))
        self.costs[:, rows:] = [[10.0 * rows], [0.0]]

    def solve(self, residuals: Floats, damping: float) -> tuple[Floats, float]:
        """The best triangles, and the objective that the linearisation foresees for them."""
        scaled = np.concatenate([residuals.ravel() / self.size, self.spare])
        move = least_deviations(self.matrix, scaled, self.costs, damping * residuals.size, self.gap)
        move = move.reshape(-1, 3) * self.units
        left = np.abs(residuals.ravel() - self.slopes @ move.ravel()).sum()
        return self.point.triangles + move, float(left / residuals.shape[1])

    def damping_against(self, triangles: Floats, promised: float) -> float:
        """The damping at which a step to `triangles` would cost all that it promised."""
        length = np.nansum(np.square((triangles - self.point.triangles) / self.units))
        return float(2 * promised / self.point.objective / length)

    def traced_back(self, trial: Point) -> Floats:
        """The residuals here that would make the linearisation exact at `trial`."""
        move = (trial.triangles - self.point.triangles).ravel()
        return trial.residuals + (self.slopes @ move).reshape(trial.residuals.shape)


def _tidy(problem: Problem, point: Point, units: Floats) -> Point:
    """An interior method stops a hair short of a zero width or a bound. Close those gaps."""
    triangles, peaks = point.triangles, point.triangles[:, 1:2]
    for mark in (peaks, problem.curve.bounds[:, :1], problem.curve.bounds[:, 1:]):
        triangles = np.where(np.abs(triangles - mark) < _HAIR * units, mark, triangles)
    tidied = problem.point(triangles)
    return tidied if tidied.objective <= point.objective * (1 + 1e-6) else point
