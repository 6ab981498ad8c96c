"""Interval parameters for a nonlinear model, from replicated measurements, after Türkşen."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.errors import UserError
from streamest.fuzzy.curve import Bounds, Model
from streamest.fuzzy.descent import JOINT, Problem
from streamest.fuzzy.joint import Progress, best_descent, crisp_starts, scattered_starts, with_true_range
from streamest.fuzzy.paper import PaperOptions, deviations, find_compromises
from streamest.fuzzy.ranges import RuleName, at_corners, not_monotone, true_range
from streamest.fuzzy.result import FuzzyFit, study_cautions
from streamest.fuzzy.study import Study, new_study
from streamest.fuzzy.triangles import Interval, cut, triangles_with_cut


def fit_fuzzy(
    model: Model | str,
    x: ArrayLike,
    y: ArrayLike,
    bounds: Bounds = None,
    method: Literal["joint", "paper"] = "joint",
    *,
    alpha: float | None = None,
    start: ArrayLike | None = None,
    rule: RuleName = "auto",
    paper: PaperOptions = PaperOptions(),  # noqa: B008
    progress: Progress | None = None,
) -> FuzzyFit:
    """Fit triangular parameters, so that the model's band follows the scatter of the replicates.

    The `y` at equal `x` become a triangle (minimum, median, maximum). The fit minimises the absolute
    distances between the ends of its cuts and the ends of the model's range over the parameters' cuts.

    Args:
        model: `model(x, *theta)`, which must broadcast; or a built-in's name; or a formula in x.
        x: One value for each of `y`. With several inputs, a row of such values for each.
        y: The measurements, or a row of replicates for each x. NaN was not measured.
        bounds: A (low, high) pair for each parameter, or a mapping for some. They may be infinite.
        method: "joint" fits five cuts at once, deterministically. "paper" is Türkşen's procedure.
        alpha: Fit this one cut alone.
        start: A guess at the parameters, tried as well as the search's own.
        rule: "corners" takes the range from the corners of the parameters' box, and "range" searches inside
            it too. "auto" does so where corners understate it. "endpoints" is the paper's equation 7.
        paper: The size and the seed of the paper's search.
        progress: Called with the work done and the work in all.

    >>> fit = fit_fuzzy("a*x", [1, 2], [[1, 2, 4], [2, 4, 8]])
    >>> fit.parameters.round(6).tolist(), fit.intervals.round(6).tolist()
    ([[1.0, 2.0, 4.0]], [[1.5, 3.0]])
    """
    _check_choices(method, rule, alpha)
    with np.errstate(all="ignore"):
        study = new_study(model, x, y, bounds, start)
        if method == "paper":
            return _follow_paper(study, "corners" if rule == "auto" else rule, paper, progress)
        return _descend(study, alpha, rule, progress)


def _descend(study: Study, alpha: float | None, rule: RuleName, progress: Progress | None) -> FuzzyFit:
    problem = Problem(
        study.curve, study.levels.triangles, JOINT, true_range if rule == "range" else at_corners
    )
    # There are shallow local minima, which more levels and more cuts smooth away.
    scattered = min(10 if alpha is None else 32, 2 + 600 // len(study.levels.counts))
    starts = crisp_starts(study.centres) + scattered_starts(problem, study.centres[:, 0], scattered)
    if alpha is not None:
        problem = problem._replace(alphas=np.array([alpha], np.float64))
    solution = best_descent(problem, starts, progress=progress)
    problem, point, converged = with_true_range(solution, starts) if rule == "auto" else solution
    rule, alpha = "range" if problem.rule is true_range else "corners", 0.5 if alpha is None else alpha
    triangles, intervals = point.triangles, cut(point.triangles, alpha).ends
    if len(problem.alphas) == 1:
        triangles = triangles_with_cut(intervals, alpha, study.curve.bounds)
    bent = not_monotone(study.curve, cut(triangles[:, None], problem.alphas[0]))
    notes = study_cautions(study, intervals, converged, bent, rule)
    return FuzzyFit(study.names, triangles, intervals, alpha, point.objective, rule, notes, None, study)


def _follow_paper(study: Study, rule: RuleName, options: PaperOptions, progress: Progress | None) -> FuzzyFit:
    found = find_compromises(study.curve, study.levels.triangles, rule, options, progress)
    middle = found.clusters == (1 if found.sizes[1] else found.sizes.argmax())
    triangles, intervals = (
        np.median(found.triangles[middle], axis=0),
        np.median(found.intervals[middle], axis=0),
    )
    alpha, box = float(np.median(found.alphas[middle])), Interval(intervals[:, :1], intervals[:, 1:])
    objective = float(deviations(study.curve, study.levels.triangles, rule, box, np.array([alpha])).sum())
    notes = study_cautions(study, intervals, True, not_monotone(study.curve, box), rule)
    return FuzzyFit(study.names, triangles, intervals, alpha, objective, rule, notes, found, study)


def _check_choices(method: str, rule: str, alpha: float | None) -> None:
    if method not in ("joint", "paper"):
        raise UserError(f'method must be "joint" or "paper", not {method!r}')
    if rule not in get_args(RuleName):
        raise UserError(f"rule must be one of {', '.join(get_args(RuleName))}, not {rule!r}")
    if method == "paper" and alpha is not None:
        raise UserError("the paper's method searches for alpha, so it cannot be given one")
    if method == "joint" and rule == "endpoints":
        raise UserError('the rule "endpoints" gives no range, and is for the paper\'s method only')
    if alpha is not None and not 0 <= alpha <= 1:
        raise UserError(f"alpha must be between 0 and 1, not {alpha}")
