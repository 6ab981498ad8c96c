"""The deterministic fit: least squares finds the valleys, and the fuzzy objective is descended in each."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from streamest.arrays import Floats
from streamest.errors import UserError
from streamest.fuzzy.descent import Point, Problem, descend
from streamest.fuzzy.ranges import not_monotone, true_range
from streamest.fuzzy.triangles import cut

RuleName = Literal["auto", "corners", "range", "endpoints"]
Progress = Callable[[int, int], object]

# Corners that miss less than this share of the range are kept: they are exact, and far quicker.
UNDERSTATED = 0.05


class Solution(NamedTuple):
    problem: Problem
    point: Point
    converged: bool


def best_descent(
    problem: Problem, starts: list[Floats], tolerance: float = 1e-8, progress: Progress | None = None
) -> Solution:
    """Descend roughly from each start, and then fully from the best."""
    ends = []
    for done, start in enumerate(starts):
        ends.append(
            descend(problem, start, max(tolerance, 1e-5), 25)[0] if len(starts) > 1 else problem.point(start)
        )
        if progress:
            progress(done + 1, len(starts) + 1)
    best = min(ends, key=lambda end: end.objective)
    if best.objective == np.inf:
        raise UserError("the model is not finite at every x, for any parameters tried within the bounds")
    return Solution(problem, *descend(problem, best.triangles, tolerance))


def starts_around(problem: Problem, centres: Floats, scattered: int) -> list[Floats]:
    """Crisp triangles at each column of `centres`, and some wide ones about the first."""
    crisp = [np.repeat(centre[:, None], 3, axis=1) for centre in centres.T]
    # How far each parameter can go, alone or with the others making up for it, before the fit feels it.
    slopes = problem.curve.gradient(centres[:, :1, None])[:, 0]
    norms = np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-150)
    size = np.linalg.norm(problem.point(crisp[0]).residuals) / np.sqrt(2 * len(problem.alphas))
    together = np.linalg.pinv((slopes / norms).T, rtol=1e-3) / np.sqrt(slopes.shape[1])
    random = np.random.default_rng(0)
    for _ in range(scattered):
        shift = together @ random.normal(size=(slopes.shape[1], 1))
        widths = random.exponential(size=crisp[0].shape) * [-1, 0, 1]
        crisp.append(crisp[0] + size / norms * (shift + widths))
    return crisp


def bent_parameters(problem: Problem, triangles: Floats) -> list[int]:
    """The parameters in which the model is not monotone, by enough to matter."""
    return not_monotone(problem.curve, cut(triangles[:, None], problem.alphas[:1]), UNDERSTATED)


def with_true_range(solution: Solution, starts: list[Floats], tolerance: float = 1e-8) -> Solution:
    """`solution` if its corners give the range, and otherwise a new fit to the true range."""
    problem, triangles = solution.problem, solution.point.triangles
    if problem.rule is true_range or not bent_parameters(problem, triangles):
        return solution
    return best_descent(problem._replace(rule=true_range), [triangles, *starts], tolerance)
