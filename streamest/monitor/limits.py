"""Control limits that give a stated rate of false alarms."""

import math
from statistics import NormalDist

import numpy as np

from streamest.core.arrays import Floats
from streamest.monitor.model import CHARTS, DRIFT, DRIFT_WEIGHT, JUMP, NOISE_WEIGHT

_TAIL = 0.05  # the share of the charted values that the tail is fitted to
_BLOCKS = 10
_EXCURSION = 9.0  # the squared length of a long, sound excursion: three deviations


def control_limits(held_out: Floats, tags: int, false_alarms: float) -> Floats:
    """From the charts of samples that the model was not fitted to, each with an equal share of the rate.

    A reference is too short to show so rare a value, so its tail is carried on as an exponential (peaks over
    threshold). A limit that is too low costs more than one as much too high saves, so its standard error is
    added. No limit is below what normal noise would need, were its variance two standard errors above
    the held-out one.
    """
    rate = false_alarms / len(CHARTS)
    blocks = np.array_split(np.arange(len(held_out)), _BLOCKS)
    jackknife = np.array([_rare(np.delete(held_out, block, axis=0), rate) for block in blocks])
    error = math.sqrt(_BLOCKS - 1) * jackknife.std(axis=0)
    ideal = np.array([*[chi_square(tags, rate)] * 3, _mean_square(NOISE_WEIGHT, rate / tags)])
    misfit = max(held_out[:, JUMP].mean() / tags, 1) * (1 + 2 * math.sqrt(2 / len(held_out)))
    # A mean of many innovations keeps the model's own error, which a short reference leaves large.
    ideal[DRIFT] *= 1 + _EXCURSION / (DRIFT_WEIGHT * len(held_out))
    return np.asarray(np.maximum(_rare(held_out, rate) + error, misfit * ideal))


def _mean_square(weight: float, rate: float) -> float:
    """What an exponential mean of squares exceeds at that rate, by the χ² with its first three cumulants."""
    second, third = (weight**power / (1 - (1 - weight) ** power) for power in (2, 3))
    freedom = second**3 / third**2
    return 1 + third / second * (chi_square(freedom, rate) - freedom)


def _rare(values: Floats, rate: float) -> Floats:
    threshold, seen = np.quantile(values, [1 - _TAIL, 1 - rate], axis=0)
    excess = np.maximum(values - threshold, 0).mean(axis=0) / _TAIL
    return np.asarray(np.maximum(threshold + excess * math.log(_TAIL / rate), seen))


def chi_square(freedom: float, rate: float) -> float:
    """The value that is exceeded at that rate, after Wilson and Hilferty (1931).

    >>> round(chi_square(33, 0.001))
    64
    """
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance - NormalDist().inv_cdf(rate) * math.sqrt(variance)) ** 3
