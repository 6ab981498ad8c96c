"""The maximum compatibility fit of a table of intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.core.samples import LARGEST
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.solution import TolFit

MOST_COEFFICIENTS = 200


def fit_tol(
    x_lower: ArrayLike,
    x_upper: ArrayLike,
    y_lower: ArrayLike,
    y_upper: ArrayLike,
    *,
    weak: ArrayLike = False,
    limits: ArrayLike | None = None,
) -> TolFit:
    """Fit y = x·β to intervals, by maximising Tol(β) = minᵢ (eᵢ − |yᵢ − xᵢ·β| − rᵢ·|β|).

    xᵢ and yᵢ are row i's midpoints, and rᵢ and eᵢ its radii. For an intercept, give a column of ones.
    `weak`, for all rows or for each, asks only that some input in the row's box land in its output interval,
    which turns the sign of rᵢ·|β|. `limits` is a (low, high) pair for each coefficient; None is no limit.

    >>> fit = fit_tol([1.0], [2.0], [2.0], [3.0])
    >>> round(fit.tol, 4), fit.verdict
    (-0.3333, 'empty')
    >>> fit_tol([1.0], [2.0], [2.0], [3.0], weak=True).hull.round(4).tolist()
    [[1.0, 3.0]]
    """
    lower, upper = ends = _ends(x_lower, x_upper, y_lower, y_upper)
    m, rows = lower[:OUTPUT].shape
    with np.errstate(invalid="ignore", over="ignore"):
        mid, radius = (upper + lower) * 0.5, (upper - lower) * 0.5
    if not (radius.min() >= 0 and max(upper.max(), -lower.min()) <= LARGEST):
        _refuse_faults(ends)
    if weak is not False:
        weak = np.asarray(weak)
        if weak.dtype != bool or weak.shape not in ((), (rows,)):
            raise UserError(f"weak must be True, False, or one of them for each of the {rows} rows")
        radius[:OUTPUT] *= np.where(weak, -1.0, 1.0)
    return TolFit(Intervals(mid, radius), None if limits is None else _limits(limits, m))


def _ends(x_lower: ArrayLike, x_upper: ArrayLike, y_lower: ArrayLike, y_upper: ArrayLike) -> Floats:
    """The lower and the upper ends, each with a row for every input and then one for the output."""
    xs = [np.asarray(x, np.float64) for x in (x_lower, x_upper)]
    ys = [np.asarray(y, np.float64) for y in (y_lower, y_upper)]
    shape = xs[0].shape
    if (
        len(shape) not in (1, 2)
        or 0 in shape
        or xs[1].shape != shape
        or any(y.shape != shape[:1] for y in ys)
    ):
        shapes = ", ".join(str(ends.shape) for ends in (*xs, *ys))
        raise UserError(f"x's ends must be n × m and y's of length n, with n, m ≥ 1, but they are {shapes}")
    m = xs[0].size // shape[0]
    if m > MOST_COEFFICIENTS:
        raise UserError(f"a fit takes at most {MOST_COEFFICIENTS} coefficients, but x has {m} columns")
    ends = np.empty((2, m + 1, shape[0]))
    for end, x, y in zip(ends, xs, ys, strict=True):
        end[:OUTPUT], end[OUTPUT] = x.T, y
    return ends


def _refuse_faults(ends: Floats) -> None:
    sane = np.abs(ends).max(axis=0) <= LARGEST
    for row, column in np.argwhere(~(sane & (ends[0] <= ends[1])).T):
        name = "y" if column == ends.shape[1] - 1 else f"column {column} of x"
        fault = (
            "its lower end is above its upper" if sane[column, row] else f"it must lie within ±{LARGEST:g}"
        )
        raise UserError(f"row {row}, {name} is {ends[:, column, row].tolist()}: {fault}")


def _limits(limits: ArrayLike, coefficients: int) -> Floats:
    pairs = np.array(limits, np.float64)
    if pairs.shape != (coefficients, 2):
        raise UserError(f"limits must be a (low, high) pair for each of the {coefficients} coefficients")
    pairs = np.where(np.isnan(pairs), (-math.inf, math.inf), pairs)
    refused = (pairs[:, 0] > pairs[:, 1]) | (pairs[:, 0] > LARGEST) | (pairs[:, 1] < -LARGEST)
    if refused.any():
        raise UserError(
            f"the limits {pairs[refused][0].tolist()} leave coefficient {refused.argmax()} no value"
        )
    return pairs
