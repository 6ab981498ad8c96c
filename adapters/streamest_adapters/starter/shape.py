"""The shape of readings: whether they vary, and whether they lie along a curve with branches."""

import numpy as np
from scipy.spatial import KDTree

from streamest.core.arrays import Floats

FEWEST_SAMPLES = 30


def varies(values: Floats) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1


def has_branches(x: Floats, y: Floats) -> bool:
    """Whether x moves in small steps, and y differs at like x by far more than its noise."""
    if len(x) < FEWEST_SAMPLES or np.abs(np.diff(x)).mean() > 0.5 * x.std():
        return False
    # Means of a few samples keep the branches and lose much of the noise.
    size = _reach(x, most=len(x) // 100)
    x, y = (values[: len(values) // size * size].reshape(-1, size).mean(axis=1) for values in (x, y))
    noise, gap = (np.quantile(np.abs(np.diff(values, 2)), 0.7) for values in (y, y[np.argsort(x)]))
    return bool(gap > max(1.6 * noise, 0.15 * y.std()))


def retraces(x: Floats, y: Floats) -> bool:
    """Whether x and the way it came predict a later y well, and much better than x alone does."""
    reach = _reach(x, most=len(x) // 25)
    trail, y = np.c_[x[2 * reach :], x[reach:-reach], x[: -2 * reach]], y[2 * reach :]
    by_trail, by_position = _later_error(trail, y), _later_error(trail[:, :1], y)
    return bool(by_trail < min(0.6 * by_position, 0.3 * np.abs(y - y.mean()).mean()))


def _reach(x: Floats, most: int) -> int:
    """About how many samples x takes to move by a tenth of its spread."""
    reach = 1
    while 2 * reach <= most and np.abs(x[reach:] - x[:-reach]).mean() < 0.1 * x.std():
        reach *= 2
    return reach


def _later_error(features: Floats, y: Floats) -> float:
    """The mean error over the second half, when each sample takes the y of its nearest in the first."""
    half = len(y) // 2
    _, nearest = KDTree(features[:half]).query(features[half:])
    return float(np.abs(y[half:] - y[nearest]).mean())
