"""Triangular fuzzy numbers from replicates, their α-cuts, and the arithmetic of those cuts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats, Ints
from streamest.core.errors import UserError
from streamest.core.samples import LARGEST


class Levels(NamedTuple):
    """The distinct inputs, ascending, and the replicates at each as a row (minimum, median, maximum)."""

    x: Floats
    triangles: Floats
    counts: Ints


def fuzzify(x: ArrayLike, y: ArrayLike) -> Levels:
    """Gather the `y` of equal `x`. The arguments are those of `long_form`.

    >>> fuzzify([2, 1, 2, 2], [7, 4, 5, 10]).triangles.tolist()
    [[4.0, 4.0, 4.0], [5.0, 7.0, 10.0]]
    """
    inputs, targets = long_form(x, y)
    levels, level = np.unique(inputs, axis=None if inputs.ndim == 1 else 1, return_inverse=True)
    triangles = quantiles(level.ravel(), targets, [0, 0.5, 1])
    return Levels(levels, triangles, np.bincount(level.ravel()))


def long_form(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """An x for each y that was measured.

    With several inputs, `x` has a row for each. `y` may have a row of replicates for each x. NaN is none.
    """
    inputs, targets = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if inputs.ndim not in (1, 2) or targets.ndim not in (1, 2) or inputs.shape[-1] != len(targets):
        raise UserError(f"x needs a value for each row of y, not shapes {inputs.shape} and {targets.shape}")
    measured = ~np.isnan(targets)
    inputs, targets = inputs[..., measured.nonzero()[0]], targets[measured]
    if not len(targets):
        raise UserError("there are no measurements to fit")
    if not (np.abs(inputs) <= LARGEST).all() or not (np.abs(targets) <= LARGEST).all():
        raise UserError(f"x and y must be finite, and within ±{LARGEST:g}")
    return inputs, targets


def quantiles(group: Ints, values: Floats, shares: ArrayLike) -> Floats:
    """The quantiles of each group's values, a row for each. Groups count from 0, and none is empty."""
    counts = np.bincount(group)[:, None]
    order = np.argsort(values)
    # Small integers are sorted by radix, which makes this several times quicker than `lexsort`.
    ranked = values[order[np.argsort(group[order].astype(np.min_scalar_type(len(counts))), kind="stable")]]
    place = counts.cumsum(axis=0) - counts + (counts - 1) * np.asarray(shares)
    below, above = ranked[np.floor(place).astype(int)], ranked[np.ceil(place).astype(int)]
    return np.asarray(below + (above - below) * (place % 1))


def cut(numbers: ArrayLike, alpha: ArrayLike) -> "Interval":
    """The α-cuts of triangles or trapezoids, whose corners lie along the last axis.

    >>> cut([1, 2, 6], 0.5)
    Interval(lower=array(1.5), upper=array(4.))
    """
    corners, height = np.asarray(numbers, np.float64), np.asarray(alpha, np.float64)
    if not ((height >= 0) & (height <= 1)).all():
        raise UserError(f"alpha must be between 0 and 1, not {height}")
    lower = corners[..., 1] - (1 - height) * (corners[..., 1] - corners[..., 0])
    upper = corners[..., -2] + (1 - height) * (corners[..., -1] - corners[..., -2])
    return Interval(np.asarray(lower), np.asarray(upper))


def triangles_with_cut(intervals: Floats, alpha: float, bounds: Floats) -> Floats:
    """One cut fixes only two of a triangle's three values. Take the most symmetric that the bounds allow.

    >>> triangles_with_cut(np.array([[1.0, 3]]), 0.5, np.array([[-9.0, 9]])).tolist()
    [[0.0, 2.0, 4.0]]
    """
    (lower, upper), (low, high) = intervals.T, bounds.T
    peak = (lower + upper) / 2
    if 0 < alpha < 1:
        peak = np.clip(peak, (upper - (1 - alpha) * high) / alpha, (lower - (1 - alpha) * low) / alpha)
    stretch = 1 / (1 - alpha) if alpha < 1 else 0
    left, right = peak - (peak - lower) * stretch, peak + (upper - peak) * stretch
    return np.sort(np.clip([left, peak, right], low, high).T)


@dataclass(frozen=True, slots=True)
class Interval:
    """Closed intervals, elementwise, which unpack as `lower, upper`. Their arithmetic holds for either sign.

    >>> (cut([-2, 1, 3], 0) * cut([4, 5, 6], 0) + 1).ends.tolist()
    [-11.0, 19.0]
    """

    lower: Floats
    upper: Floats

    __array_ufunc__ = None  # so that `array * interval` comes here too

    @property
    def ends(self) -> Floats:
        """The lower and upper ends along a last axis."""
        return np.stack([self.lower, self.upper], axis=-1)

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.lower, self.upper))

    def __neg__(self) -> "Interval":
        return Interval(-self.upper, -self.lower)

    def __add__(self, other: "Interval | ArrayLike") -> "Interval":
        lower, upper = _interval(other)
        return Interval(self.lower + lower, self.upper + upper)

    def __sub__(self, other: "Interval | ArrayLike") -> "Interval":
        return self + -_interval(other)

    def __mul__(self, other: "Interval | ArrayLike") -> "Interval":
        products = [mine * theirs for mine in self for theirs in _interval(other)]
        return Interval(np.min(products, axis=0), np.max(products, axis=0))

    def __truediv__(self, other: "Interval | ArrayLike") -> "Interval":
        lower, upper = _interval(other)
        if np.any((lower <= 0) & (upper >= 0)):
            raise ZeroDivisionError("the divisor's interval holds zero, so the quotient is unbounded")
        return self * Interval(1 / upper, 1 / lower)

    def __rsub__(self, other: ArrayLike) -> "Interval":
        return -self + other

    def __rtruediv__(self, other: ArrayLike) -> "Interval":
        return _interval(other) / self

    __radd__ = __add__
    __rmul__ = __mul__


def _interval(value: Interval | ArrayLike) -> Interval:
    if isinstance(value, Interval):
        return value
    crisp = np.asarray(value, np.float64)
    return Interval(crisp, crisp)
