"""Whether samples lie along a curve with branches, such as a hysteresis loop."""

import numpy as np
from scipy.spatial import KDTree

from streamest.arrays import Floats

FEWEST_SAMPLES = 30


def has_branches(x: Floats, y: Floats) -> bool:
    """Whether x moves in small steps, and y differs at like x by far more than its noise."""
    if len(x) < FEWEST_SAMPLES or np.abs(np.diff(x)).mean() > 0.5 * x.std():
        return False
    noise = np.quantile(np.abs(np.diff(y, 2)), 0.8) / np.sqrt(3)
    gap = np.quantile(np.abs(np.diff(y[np.argsort(x)])), 0.8)
    return bool(gap > max(2 * noise, 0.1 * y.std()))


def retraces(x: Floats, y: Floats) -> bool:
    """Whether x and the way it came predict a later y well, and much better than x alone does."""
    reach = 1
    while reach < len(x) // 50 and np.abs(x[reach:] - x[:-reach]).mean() < 0.1 * x.std():
        reach *= 2
    trail, y = np.c_[x[2 * reach :], x[reach:-reach], x[: -2 * reach]], y[2 * reach :]
    by_trail, by_position = _later_error(trail, y), _later_error(trail[:, :1], y)
    return bool(by_trail < min(0.6 * by_position, 0.3 * np.abs(y - y.mean()).mean()))


def _later_error(features: Floats, y: Floats) -> float:
    """The mean error over the second half, when each sample takes the y of its nearest in the first."""
    half = len(y) // 2
    _, nearest = KDTree(features[:half]).query(features[half:])
    return float(np.abs(y[half:] - y[nearest]).mean())
