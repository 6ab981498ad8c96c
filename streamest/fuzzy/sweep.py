"""The exact minimum of S(t) = Σ|Dᵢ(t) − Dⱼ(t)| over all pairs, where each Dᵢ is a quadratic in t.

S is piecewise quadratic and not convex. A piece ends wherever two of the Dᵢ cross, so the sweep sorts those
crossings, and at each one flips that pair's part in the running coefficients. It takes O(n² log n) time.
"""

import numpy as np

from streamest.arrays import Floats

_RECHECKED = 32
_ROUNDING = 16 * np.finfo(np.float64).eps


def spread(errors: Floats, t: Floats) -> tuple[Floats, Floats]:
    """S at each t, and a bound on its rounding error. `errors` has the rows t², t and 1 of the Dᵢ."""
    count, powers = errors.shape[1], np.vander(t, 3)
    weights = 2 * np.arange(count) + 1 - count
    return np.sort(powers @ errors) @ weights, _ROUNDING * count * np.abs(powers) @ np.abs(errors).sum(axis=1)


def candidates(errors: Floats, low: float) -> Floats:
    """A few t above `low` among which S is least, unless that is at `low` itself."""
    crossings, pieces = _pieces(errors)
    squared, linear, _ = pieces
    with np.errstate(divide="ignore", invalid="ignore"):
        vertices = -linear / (2 * squared)
    edges = np.r_[-np.inf, crossings, np.inf]
    inside = np.flatnonzero((squared > 0) & (edges[:-1] < vertices) & (vertices < edges[1:]))
    t, piece = np.r_[crossings, vertices[inside]], np.r_[np.arange(len(crossings)), inside]
    t, piece = t[t > low], piece[t > low]
    # Running sums lose digits, most of all far out. Counting that against t puts the nearest tie first.
    doubt = _ROUNDING * errors.shape[1] * np.abs(errors).sum(axis=1)
    heights = np.polyval(pieces[:, piece], t) + np.polyval(doubt, np.abs(t))
    best = np.argsort(heights)[: _RECHECKED * errors.shape[1]]
    distinct, first = np.unique(t[best], return_index=True)
    return distinct[np.argsort(first)[:_RECHECKED]]


def _pieces(errors: Floats) -> tuple[Floats, Floats]:
    """The crossings, ascending, and the coefficients of S before the first and after each."""
    i, j = np.triu_indices(errors.shape[1], 1)
    pairs = errors[:, i] - errors[:, j]
    pairs[np.abs(pairs) <= _ROUNDING * np.abs(errors[:, i])] = 0
    # Give each pair the sign that it has far to the left.
    pairs *= np.sign(np.where(pairs[0] != 0, pairs[0], np.where(pairs[1] != 0, -pairs[1], pairs[2])))
    a, b, c = pairs
    crossing = np.flatnonzero(b * b > 4 * a * c)  # a double root changes no sign
    a, b, c = pairs[:, crossing]
    half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2  # this form cancels nothing
    twice = a != 0
    one, other = c / half, np.where(twice, half, np.inf) / np.where(twice, a, 1)
    roots = np.r_[np.minimum(one, other), np.maximum(one, other)[twice]]
    order = np.argsort(roots)
    flips = pairs[:, np.r_[crossing, crossing[twice]][order]]
    flips *= np.where(order < len(crossing), -2.0, 2.0)
    return roots[order], np.c_[pairs.sum(axis=1), flips].cumsum(axis=1)
