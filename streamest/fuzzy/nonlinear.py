"""Interval parameters for a nonlinear model, from replicated measurements, after Türkşen."""

import inspect
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from streamest.arrays import Floats
from streamest.errors import UserError
from streamest.estimator import LARGEST
from streamest.fuzzy.curve import Bounds, Curve, Model, checked_bounds
from streamest.fuzzy.descent import JOINT, Problem
from streamest.fuzzy.formula import MOST_PARAMETERS, Formula
from streamest.fuzzy.joint import (
    UNDERSTATED,
    Progress,
    RuleName,
    Solution,
    best_descent,
    starts_around,
    with_true_range,
)
from streamest.fuzzy.least_squares import valleys
from streamest.fuzzy.paper import PaperOptions, deviations, find_compromises
from streamest.fuzzy.ranges import at_corners, not_monotone, true_range
from streamest.fuzzy.result import FuzzyFit, cautions
from streamest.fuzzy.triangles import Interval, Levels, cut, fuzzify

MOST_LEVELS = 10_000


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
    model = Formula(model) if isinstance(model, str) else model
    defaults = model.bounds if isinstance(model, Formula) else _parameters_of(model, bounds)
    names, (x, y) = tuple(defaults), _measurements(x, y)
    levels = fuzzify(x, y)
    curve = Curve(model, np.atleast_2d(levels.x), checked_bounds(bounds, defaults))
    guess = None if start is None else np.array(start, np.float64, ndmin=1)
    with np.errstate(all="ignore"):
        _check_problem(curve, levels, guess)
        centres = valleys(curve, levels.triangles[:, 1], guess)
        compromises, converged = None, True
        if method == "joint":
            problem, point, converged = _fit_jointly(curve, levels, centres, alpha, rule, progress)
            alpha, rule = (
                0.5 if alpha is None else alpha,
                "range" if problem.rule is true_range else "corners",
            )
            triangles, intervals, objective = (
                point.triangles,
                cut(point.triangles, alpha).ends,
                point.objective,
            )
        else:
            rule = "corners" if rule == "auto" else rule
            compromises = find_compromises(curve, levels.triangles, rule, paper, progress)
            middle = compromises.clusters == (1 if compromises.sizes[1] else compromises.sizes.argmax())
            triangles = np.median(compromises.triangles[middle], axis=0)
            intervals = np.median(compromises.intervals[middle], axis=0)
            alpha = float(np.median(compromises.alphas[middle]))
            box = Interval(intervals[:, :1], intervals[:, 1:])
            objective = float(deviations(curve, levels.triangles, rule, box, np.array([alpha])).sum())
        widest = cut(triangles[:, None], 0 if method == "joint" and alpha == 0.5 else alpha)
        bent = not_monotone(curve, widest, UNDERSTATED)
    notes = cautions(names, intervals, curve.bounds, converged)
    if levels.counts.max() == 1:
        notes = [
            "no x has replicates, so there is no scatter to fit",
            *(n for n in notes if "width" not in n),
        ]
    remedy = (
        "its true range was fitted" if rule == "range" else 'the fit understates its range: use rule "range"'
    )
    notes += [f"the model is not monotone in {names[j]}, so {remedy}" for j in bent]
    return FuzzyFit(
        names, triangles, intervals, alpha, objective, rule, notes, levels, x, y, compromises, curve, centres
    )


def _fit_jointly(
    curve: Curve,
    levels: Levels,
    centres: Floats,
    alpha: float | None,
    rule: RuleName,
    progress: Progress | None,
) -> Solution:
    problem = Problem(curve, levels.triangles, JOINT, true_range if rule == "range" else at_corners)
    # Few levels leave shallow local minima, which more levels smooth away.
    starts = starts_around(problem, centres, min(32, 2 + 600 // len(levels.counts)))
    if alpha is not None:
        # One cut fixes two of a triangle's three values. The third stays near the joint fit's.
        starts.insert(0, best_descent(problem, starts[:1]).point.triangles)
        problem = problem._replace(alphas=np.array([alpha], np.float64))
    solution = best_descent(problem, starts, progress=progress)
    return with_true_range(solution, starts) if rule == "auto" else solution


def _check_choices(method: str, rule: str, alpha: float | None) -> None:
    if method not in ("joint", "paper"):
        raise UserError(f'method must be "joint" or "paper", not {method!r}')
    if rule not in get_args(RuleName):
        raise UserError(f"rule must be one of {', '.join(get_args(RuleName))}, not {rule!r}")
    if method == "paper" and alpha is not None:
        raise UserError("the paper's method searches for alpha, so it cannot be given one")
    if method == "joint" and rule == "endpoints":
        raise UserError('the rule "endpoints" gives no range, and is for the paper\'s method only')
    cut([0, 0, 0], alpha or 0)


def _parameters_of(model: Model, bounds: Bounds) -> dict[str, tuple[float, float]]:
    """A function's parameters, unbounded: those after x that have no default, or as many as have bounds."""
    arguments = list(inspect.signature(model).parameters.values())[1:]
    named = [argument for argument in arguments if argument.kind < argument.VAR_POSITIONAL]
    names = [argument.name for argument in named if argument.default is argument.empty]
    if bounds is not None and np.ndim(bounds) == 2 and len(names) < (count := np.shape(bounds)[0]):
        open_ended = any(
            argument.kind == argument.VAR_POSITIONAL
            for argument in inspect.signature(model).parameters.values()
        )
        names = [argument.name for argument in named[:count]]
        names += [f"theta{j + 1}" for j in range(len(names), count) if open_ended]
    if not 1 <= len(names) <= MOST_PARAMETERS:
        raise UserError(f"a model has 1 to {MOST_PARAMETERS} named or bounded parameters, not {len(names)}")
    return dict.fromkeys(names, (-np.inf, np.inf))


def _measurements(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """In long form, without what was not measured."""
    inputs, targets = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if inputs.ndim not in (1, 2) or targets.ndim not in (1, 2) or inputs.shape[-1] != len(targets):
        raise UserError(
            f"x needs a value for each row of y, but their shapes are {inputs.shape} and {targets.shape}"
        )
    measured = ~np.isnan(targets)
    inputs, targets = inputs[..., measured.nonzero()[0]], targets[measured]
    if not len(targets):
        raise UserError("there are no measurements to fit")
    if not (np.abs(inputs) <= LARGEST).all() or not (np.abs(targets) <= LARGEST).all():
        raise UserError(f"x and y must be finite, and within ±{LARGEST:g}")
    return inputs, targets


def _check_problem(curve: Curve, levels: Levels, start: Floats | None) -> None:
    count, size = len(curve.bounds), len(levels.counts)
    if not count <= size <= MOST_LEVELS:
        raise UserError(
            f"{count} parameters need from {count} to {MOST_LEVELS:,} distinct x, but there are {size:,}"
        )
    if start is not None and (start.shape != (count,) or not np.isfinite(start).all()):
        raise UserError(f"start must hold a finite number for each of the {count} parameters")
    if isinstance(curve.model, Formula) and len(curve.model.inputs) != len(curve.x):
        raise UserError(f"x must have a row for each of the inputs {', '.join(curve.model.inputs)}")
    try:
        curve.at(curve.clip(np.ones((count, 2, 3, 1))))
    except (TypeError, ValueError) as error:
        raise UserError(
            f"the model must take arrays of parameters that broadcast against x: {error}"
        ) from error
