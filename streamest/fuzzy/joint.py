"""The deterministic fit: least squares finds the valleys, and the fuzzy objective is descended in each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.fuzzy.curve import NOWHERE_FINITE
from streamest.fuzzy.descent import Effort, Point, Problem, descend
from streamest.fuzzy.ranges import not_monotone, true_range
from streamest.fuzzy.triangles import cut

Progress = Callable[[int, int], object]

_ROUGH, _FULL = Effort(1e-5, 25), Effort(1e-8, 200)


class Solution(NamedTuple):
    problem: Problem
    point: Point
    converged: bool


def best_descent(
    problem: Problem, starts: list[Floats], effort: Effort = _FULL, progress: Progress | None = None
) -> Solution:
    """Descend roughly from each start, and then fully from the best."""
    ends, rough = [], Effort(max(effort.tolerance, _ROUGH.tolerance), _ROUGH.steps)
    for done, start in enumerate(starts):
        ends.append(descend(problem, start, rough)[0] if len(starts) > 1 else problem.point(start))
        if progress:
            progress(done + 1, len(starts) + 1)
    best = min(ends, key=lambda end: end.objective)
    if best.objective == np.inf:
        raise UserError(NOWHERE_FINITE)
    return Solution(problem, *descend(problem, best.triangles, effort))


def crisp_starts(centres: Floats) -> list[Floats]:
    """Triangles of no width at each column of `centres`."""
    return [np.repeat(centre[:, None], 3, axis=1) for centre in centres.T]


def scattered_starts(problem: Problem, centre: Floats, count: int) -> list[Floats]:
    """Triangles about `centre`, shifted as far as the data allow, and about as wide as their scatter."""
    (crisp,), slopes = crisp_starts(centre[:, None]), problem.curve.gradient(centre[:, None, None])[:, 0]
    norms = np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-150)
    units = np.linalg.norm(problem.point(crisp).residuals) / np.sqrt(2 * len(problem.alphas)) / norms
    response = np.linalg.pinv((slopes / norms).T, rtol=1e-3) / np.sqrt(slopes.shape[1])
    random = np.random.default_rng(0)
    shifts = response @ random.normal(size=(count, slopes.shape[1], 1))
    return list(crisp + units * (shifts + random.exponential(size=(count, *crisp.shape)) * [-1, 0, 1]))


def with_true_range(solution: Solution, starts: list[Floats], effort: Effort = _FULL) -> Solution:
    """`solution` if its corners give the range, and otherwise a new fit to the true range."""
    problem, triangles = solution.problem, solution.point.triangles
    if problem.rule is true_range or not not_monotone(
        problem.curve, cut(triangles[:, None], problem.alphas[0])
    ):
        return solution
    return best_descent(problem._replace(rule=true_range), [triangles, *starts], effort)
