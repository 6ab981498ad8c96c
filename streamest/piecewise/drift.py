"""A bank of Kalman filters that follow the plant as it changes, and the hypothesis that it has jumped.

Each filter has an offset, and perhaps a slope along each input, which wander at its own pace. Some follow the
tree's residuals. The others follow the measurements themselves, and are the baselines that the tree must
beat.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.online.cusum import cusum
from streamest.online.kalman import kalman_update
from streamest.online.least_squares import dot


class Filter(NamedTuple):
    """Variances, in units of the measurement's."""

    offset_wander: float  # gained with each sample
    slopes_wander: float  # the same, shared among the slopes, or 0 for a filter that has none
    at_first: float


_WIDEST = 10.0  # a variance grows no further from here
_BANK = (
    Filter(0.1, 0.1, 1.0),  # QUICK, of the residuals
    Filter(0.01, 5e-3, _WIDEST),  # PLANE: a linear model with a bias update
    Filter(1e6, 0.0, 1e6),  # LAST: the last measurement
    Filter(0.13, 0.0, 1e6),  # RECENT_MEAN: an exponential mean, which gives the newest 0.3
    Filter(1e-4, 0.0, 1e6),  # LONG_MEAN: of the last hundred or two
    Filter(2e-3, 6e-3, 0.01),  # SLOW, of the residuals, which finds the drift to be settled
)
FILTERS = len(_BANK)
QUICK, PLANE, LAST, RECENT_MEAN, LONG_MEAN, SLOW = range(FILTERS)
SETTLED = FILTERS  # a further row of `planes`: the drift that is beyond doubt, which the tree never sees

_SLIVER = 10.0  # the factor by which an input's spread must grow for its slope to be forgotten
_IDLE_EVIDENCE = 0.1  # the share of an error that SLOW must explain to add evidence of drift
_JUMP_RATE = 1e-4  # the chance of a jump at any one measurement

JUMP = np.dtype(
    [
        ("samples", np.int64),  # since it would have happened, or 0 while none is suspected
        ("size", np.float64),  # the mean of their errors
        ("evidence", np.float64),  # the log of how much likelier they are after a jump than as outliers
    ]
)


def new_planes(inputs: int) -> Floats:
    return np.zeros((FILTERS + 1, inputs + 1))


def new_covariances(inputs: int) -> Floats:
    return np.array([np.eye(inputs + 1) * each.at_first for each in _BANK])


def reframe(planes: Floats, old: Records, new: Records) -> None:
    """Express the planes in the scores of a new root."""
    slopes = planes[:, 1:] * old["per_unit"]
    # A slope learned over a sliver of an input's new range says nothing about the rest.
    slopes[:, old["per_unit"] > _SLIVER * new["per_unit"]] = 0
    planes[:, 0] += (slopes * (new["centre"] - old["centre"])).sum(axis=1)
    planes[:, 1:] = slopes / np.where(new["per_unit"] > 0, new["per_unit"], np.inf)


@kernel
def follow(
    planes: Floats,
    covariances: Floats,
    z: Floats,
    y: float,
    residual: float,
    weight: float,
    redundancy: float,
    gain: Floats,
) -> None:
    """Update each filter at the scores `z`, which start with 1.

    Where inputs move slowly, the tree's own errors persist too, and would pass for drift. So SLOW counts
    `redundancy` samples as one.
    """
    for which in range(FILTERS):
        pace, covariance, noise = _BANK[which], covariances[which], redundancy if which == SLOW else 1.0
        size = len(z) if pace.slopes_wander else 1
        for i in range(size):
            if covariance[i, i] < _WIDEST:
                covariance[i, i] += (pace.slopes_wander / size if i else pace.offset_wander) / noise
        kalman_update(
            planes[which],
            covariance,
            z[:size],
            residual if which in (QUICK, SLOW) else y,
            noise / weight,
            gain,
        )


@kernel
def weigh_drift(evidence: float, planes: Floats, z: Floats, residual: float, redundancy: float) -> float:
    """The next CUSUM statistic of the share of each residual that SLOW foresaw, which is from −1 to 1."""
    left_over = residual - dot(planes[SLOW], z, len(z))
    explained = (residual**2 - left_over**2) / (residual**2 + left_over**2 + 1e-300)
    return cusum(evidence, (explained - _IDLE_EVIDENCE) / math.sqrt(redundancy), math.inf, math.inf)


@kernel
def weigh_jump(jump: Record, error: float, scale: float, surprising: bool, outlier_rate: float) -> None:
    """Test "the offset has jumped" against "these are outliers", on the `error` of a model with no jump.

    A surprise starts the test, and the first error that is not within a factor of 2 of the jump ends it. The
    likelihood has Cauchy's tails. No sample can be stronger evidence than outliers are rare.
    """
    strongest = -math.log(outlier_rate)
    if jump.samples:
        log_ratio = 2 * math.log((scale + abs(error)) / (scale + abs(error - jump.size)))
        jump.evidence = cusum(jump.evidence, log_ratio, strongest, math.inf)
        jump.samples = jump.samples + 1 if 0.5 < error / jump.size < 2 else 0
    if jump.samples:
        jump.size += (error - jump.size) / jump.samples
    elif surprising:
        jump.samples, jump.size, jump.evidence = 1, error, strongest


@kernel
def believed_jump(jump: Record) -> float:
    """Its size once it is likelier than not, or else 0."""
    return float(jump.size) if jump.samples and jump.evidence > -math.log(_JUMP_RATE) else 0.0
