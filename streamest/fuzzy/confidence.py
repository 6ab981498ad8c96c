"""Confidence intervals from crisp least squares, to set beside the fuzzy intervals, which are not such."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.fuzzy.curve import Curve
from streamest.fuzzy.least_squares import minimise

_MOST_REFITS = 200
_FLAT = 1e-7  # a direction in which unit slopes have a singular value below this is not determined,
_PART = 1e-4  # nor is any parameter with this much of a part in it
_BLOCK = 200_000  # residuals in one batch of refits


class Confidence(NamedTuple):
    """Intervals have a (lower, upper) row for each parameter, infinite where the data do not determine it."""

    estimate: Floats
    wald: Floats
    jackknife: Floats
    level: float


def confidence(curve: Curve, y: Floats, starts: Floats, level: float) -> Confidence:
    """Wald intervals, and Duncan's (1978) from jackknife pseudovalues. Both use Student's t on n − p.

    Beyond 200 measurements the jackknife leaves out each of 200 random groups in turn.
    """
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise UserError(f"the confidence level must be between 0 and 1, not {level}")
    ends, errors = minimise(curve, y, starts, 1000)
    estimate, count = ends[:, errors.argmin()], len(starts)
    if len(y) <= count:
        unknown = np.tile([-np.inf, np.inf], (count, 1))
        return Confidence(estimate, unknown, unknown, level)

    standard_error = np.sqrt(errors.min() / (len(y) - count)) * sensitivity(curve, estimate)
    determined = np.isfinite(standard_error)

    groups = min(len(y), _MOST_REFITS)
    group = np.random.default_rng(0).permutation(len(y)) % groups
    refits = [
        minimise(curve, y, np.tile(estimate[:, None], len(out)), 200, 1.0 * (group != out[:, None]))[0]
        for out in np.array_split(np.arange(groups), min(groups, 1 + groups * len(y) // _BLOCK))
    ]
    pseudovalues = groups * estimate[:, None] - (groups - 1) * np.hstack(refits)

    def around(centre: Floats, error: Floats, size: int) -> Floats:
        reach = np.where(determined, error, np.inf) * stdtrit(size - count, (1 + level) / 2)
        return np.stack([centre - reach, centre + reach], axis=1)

    jackknife = around(pseudovalues.mean(axis=1), pseudovalues.std(axis=1, ddof=1) / groups**0.5, groups)
    return Confidence(estimate, around(estimate, standard_error, len(y)), jackknife, level)


def sensitivity(curve: Curve, theta: Floats) -> Floats:
    """Each parameter's standard error for unit noise. It is infinite where others can stand in for it."""
    slopes = curve.gradient(theta[:, None, None])[:, 0]
    norms = np.maximum(np.linalg.norm(slopes, axis=1), 1e-150)
    directions, sizes, _ = np.linalg.svd(slopes / norms[:, None], full_matrices=False)
    flat = sizes < _FLAT
    errors = np.linalg.norm(directions[:, ~flat] / sizes[~flat], axis=1) / norms
    return np.where((np.abs(directions[:, flat]) < _PART).all(axis=1), errors, np.inf)
