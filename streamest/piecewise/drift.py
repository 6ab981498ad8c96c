"""Kalman filters for a plane, offset + slopes·z, whose coefficients wander."""

import math

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import vector_kernel
from streamest.online.least_squares import dot

# SLOW and QUICK follow the tree's residuals. DIRECT follows the target itself, in case the tree misleads.
SLOW, QUICK, DIRECT = range(3)
FILTERS = 3
# Two further planes: the drift that is beyond doubt, which stored targets leave out, and its latest part.
SETTLED, JUST_SETTLED = FILTERS, FILTERS + 1

# Variances, in units of the measurement's: what each filter's coefficients gain a sample, and their limit.
_OFFSET_WANDER = (2e-3, 0.1, 0.01)
_SLOPES_WANDER = (6e-3, 0.1, 5e-3)
_WIDEST = 10.0
_AT_FIRST = (0.01, 1.0, _WIDEST)

_SLIVER = 10.0  # the factor by which an input's spread must grow for its slope to be forgotten


def new_planes(inputs: int) -> Floats:
    return np.zeros((JUST_SETTLED + 1, inputs + 1))


def new_covariances(inputs: int) -> Floats:
    return np.array([np.eye(inputs + 1) * variance for variance in _AT_FIRST])


def reframe(planes: Floats, old: Records, new: Records) -> None:
    """Express the planes in the scores of a new root."""
    slopes = planes[:, 1:] * old["per_unit"]
    # A slope learned over a sliver of an input's new range says nothing about the rest.
    slopes[:, old["per_unit"] > _SLIVER * new["per_unit"]] = 0
    planes[:, 0] += (slopes * (new["centre"] - old["centre"])).sum(axis=1)
    planes[:, 1:] = slopes / np.where(new["per_unit"] > 0, new["per_unit"], np.inf)


@vector_kernel
def follow(
    planes: Floats, covariances: Floats, z: Floats, y: float, residual: float, inertia: float, gain: Floats
) -> float:
    """Update each filter at `z`, which starts with 1. Gives what SLOW, before that, left of the residual.

    Where inputs move slowly, the tree's own errors persist too, and would pass for drift. So SLOW counts
    `inertia` samples as one.
    """
    size, left_over = len(z), residual - dot(planes[SLOW], z, len(z))
    for which in range(FILTERS):
        plane, covariance, noise = planes[which], covariances[which], inertia if which == SLOW else 1.0
        for i in range(size):
            if covariance[i, i] < _WIDEST:
                covariance[i, i] += (_SLOPES_WANDER[which] / size if i else _OFFSET_WANDER[which]) / noise
        for i in range(size):
            gain[i] = dot(covariance[i], z, size)
        scaling = 1 / math.sqrt(noise + max(dot(gain, z, size), 0.0))
        error = (y if which == DIRECT else residual) - dot(plane, z, size)
        for i in range(size):
            gain[i] *= scaling
            plane[i] += gain[i] * scaling * error
        for i in range(size):
            for k in range(size):
                covariance[i, k] -= gain[i] * gain[k]
    return left_over


@vector_kernel
def make_settled(planes: Floats, z: Floats) -> float:
    """Move SLOW into SETTLED. Gives how much that is at `z`."""
    moved = dot(planes[SLOW], z, len(z))
    for j in range(len(z)):
        planes[SETTLED, j] += planes[SLOW, j]
        planes[JUST_SETTLED, j] += planes[SLOW, j]
        planes[QUICK, j] -= planes[SLOW, j]
        planes[SLOW, j] = 0.0
    return moved
