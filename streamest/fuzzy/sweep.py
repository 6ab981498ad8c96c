"""The exact minimum of S(t) = Σ|Dᵢ(t) − Dⱼ(t)| over all pairs, where each Dᵢ is a quadratic in t.

S is piecewise quadratic and not convex. A piece ends wherever two of the Dᵢ cross, so the sweep sorts those
crossings, and at each one flips that pair's part in the running coefficients. It takes O(n² log n) time.
"""

import numpy as np

from streamest.core.arrays import Floats

_RECHECKED = 32
_ROUNDING = 16 * np.finfo(np.float64).eps


def spread(errors: Floats, t: Floats) -> tuple[Floats, Floats]:
    """S at each t, and a bound on its rounding error. `errors` has the rows t², t and 1 of the Dᵢ."""
    count, powers = errors.shape[1], np.vander(t, 3)
    weights = 2 * np.arange(count) + 1 - count
    return np.sort(powers @ errors) @ weights, _ROUNDING * count * np.abs(powers) @ np.abs(errors).sum(axis=1)


def candidates(errors: Floats, low: float) -> Floats:
    """A few t above `low` among which S is least, unless that is at `low` itself."""
    edges, pieces = _pieces(_pairs(errors), low)
    with np.errstate(divide="ignore", invalid="ignore"):
        lowest = np.where(pieces[0] > 0, -pieces[1] / (2 * pieces[0]), -np.inf)
    # Each piece offers its vertex if it opens upwards and holds it, and otherwise its left edge.
    t = np.where((edges[:-1] < lowest) & (lowest < edges[1:]), lowest, edges[:-1])
    # Running sums lose digits, most of all far out. Counting that against t puts the nearest tie first.
    doubt = _ROUNDING * errors.shape[1] * np.abs(errors).sum(axis=1)
    heights = np.polyval(pieces, t) + np.polyval(doubt, np.abs(t))
    heights[edges[:-1] == edges[1:]] = np.inf  # where crossings coincide, the last piece speaks for all
    return t[np.argpartition(heights, min(_RECHECKED, len(t) - 1))[:_RECHECKED]]


def _pairs(errors: Floats) -> Floats:
    """The coefficients of each |Dᵢ − Dⱼ| far to the left."""
    i, j = np.triu_indices(errors.shape[1], 1)
    pairs = errors[:, i] - errors[:, j]
    pairs[np.abs(pairs) <= _ROUNDING * np.abs(errors[:, i])] = 0
    pairs *= np.sign(np.where(pairs[0] != 0, pairs[0], np.where(pairs[1] != 0, -pairs[1], pairs[2])))
    return pairs


def _roots(a: Floats, b: Floats, c: Floats) -> Floats:
    """Where each at² + bt + c turns negative, and where it turns back, as two rows. Infinity is never."""
    with np.errstate(divide="ignore", invalid="ignore"):
        half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2  # this form cancels nothing
        one, other = c / half, np.where(a != 0, half / a, np.inf)
    # A double root changes no sign.
    return np.where(b * b > 4 * a * c, [np.minimum(one, other), np.maximum(one, other)], np.inf)


def _pieces(pairs: Floats, low: float) -> tuple[Floats, Floats]:
    """The edges of the pieces from `low` to infinity, and the coefficients of S on each."""
    roots = _roots(*pairs)
    signs = np.where((roots[0] <= low) & (low < roots[1]), -1.0, 1.0)
    ahead = np.flatnonzero((low < roots) & (roots < np.inf))
    ahead = ahead[np.argsort(roots.flat[ahead])]
    pieces = np.empty((3, len(ahead) + 1))
    pieces[:, 0] = (pairs * signs).sum(axis=1)
    pieces[:, 1:] = pairs.take(ahead, axis=1, mode="wrap")
    pieces[:, 1:] *= np.where(ahead < len(signs), -2.0, 2.0)
    return np.r_[low, roots.flat[ahead], np.inf], np.cumsum(pieces, axis=1, out=pieces)
