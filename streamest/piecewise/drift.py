"""Kalman filters for a plane, offset + slopes·z, whose coefficients wander."""

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import vector_kernel
from streamest.piecewise.sums import dot

# SLOW and QUICK follow the tree's residuals. DIRECT follows the target itself, in case the tree misleads.
SLOW, QUICK, DIRECT = range(3)
FILTERS = 3
SETTLED = FILTERS  # a further plane: the drift that is beyond doubt, which stored targets leave out

_WIDEST = 10.0  # a coefficient's variance at the start and at most, in units of the measurement's


def new_planes(inputs: int) -> Floats:
    return np.zeros((FILTERS + 1, inputs + 1))


def new_covariances(inputs: int) -> Floats:
    return np.eye(inputs + 1) * np.array([0.01, 1, _WIDEST])[:, None, None]


def reframe(planes: Floats, old: Records, new: Records) -> None:
    """Express the planes in the scores of a new root."""
    slopes = planes[:, 1:] * old["per_unit"]
    # A slope learned over a sliver of an input's new range says nothing about the rest.
    slopes[:, old["per_unit"] > 10 * new["per_unit"]] = 0
    planes[:, 0] += (slopes * (new["centre"] - old["centre"])).sum(axis=1)
    planes[:, 1:] = slopes / np.where(new["per_unit"] > 0, new["per_unit"], np.inf)


@vector_kernel
def follow(
    plane: Floats,
    covariance: Floats,
    z: Floats,
    error: float,
    noise: float,
    wander: tuple[float, float],
    gain: Floats,
) -> None:
    """One update. `z` starts with 1, and `wander` is the variance that the offset and each slope gain."""
    size = len(z)
    for i in range(size):
        if covariance[i, i] < _WIDEST:
            covariance[i, i] += wander[1] if i else wander[0]
    for i in range(size):
        gain[i] = dot(covariance[i], z, size)
    share = 1 / (noise + dot(gain, z, size))
    for i in range(size):
        plane[i] += gain[i] * share * error
    root = np.sqrt(share)
    for i in range(size):
        gain[i] *= root
    for i in range(size):
        for k in range(size):
            covariance[i, k] -= gain[i] * gain[k]
