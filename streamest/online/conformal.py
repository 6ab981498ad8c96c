"""Adaptive conformal calibration, after Gibbs and Candès (2021).

A score is an error's size over the estimator's own guess at it. The bounds reach out to a quantile of the
recent scores. The quantile's level rises after each miss and falls after each hit, so that the long-run
coverage is the one asked for even when the errors drift.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.online.ranking import count_below

_MISSES_KEPT = 25  # the scores kept should hold about this many beyond the quantile
_ADAPTATION = 0.1  # one miss raises the level by about this share of the allowed miss rate

_PROGRESS = np.dtype([("seen", np.int64), ("level", np.float64)])


class Calibration(NamedTuple):
    recent: Floats  # a ring, in order of arrival
    ranked: Floats  # the same scores, ascending
    progress: Records
    coverage: float


def new_calibration(coverage: float) -> Calibration:
    size = round(_MISSES_KEPT / min(0.1, 1 - coverage))
    return Calibration(np.zeros(size), np.zeros(size), np.array([(0, coverage)], _PROGRESS), float(coverage))


def recent_scores(calibration: Calibration) -> Floats:
    """A copy, oldest first."""
    seen, size = int(calibration.progress["seen"][0]), len(calibration.recent)
    return calibration.recent[np.arange(max(0, seen - size), seen) % size]


def restore_scores(calibration: Calibration, scores: ArrayLike) -> None:
    """Begin again from stored `recent_scores`. Raises ValueError unless they could be such."""
    given = np.asarray(scores, np.float64)
    if given.ndim != 1 or not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError("the stored calibration scores must be a list of finite numbers, none negative")
    kept = given[-len(calibration.recent) :]
    calibration.recent[: len(kept)], calibration.ranked[: len(kept)] = kept, np.sort(kept)
    calibration.progress[0] = len(kept), calibration.coverage


@kernel
def quantile(calibration: Calibration) -> float:
    """The score that the bounds should reach, or NaN while there are too few scores to say."""
    progress = calibration.progress[0]
    count = min(progress.seen, len(calibration.ranked))
    if (count + 1) * calibration.coverage > count + 1e-9:
        return math.nan
    rank = max(1, math.ceil((count + 1) * progress.level - 1e-9))
    # A level past 1 means that even the largest recent score keeps being exceeded.
    stretch = 1 + max(0.0, progress.level - 1) / (1 - calibration.coverage)
    return float(calibration.ranked[min(rank, count) - 1] * stretch)


@kernel
def observe(calibration: Calibration, score: float, published: float) -> None:
    """Take in a score. `published` is the `quantile` that its estimate went out with."""
    if not 0 <= score < math.inf:  # from a foreign receipt; NaN would break the ranking, and so memory
        return
    progress, allowed = calibration.progress[0], 1 - calibration.coverage
    if not math.isnan(published):
        level = progress.level + _ADAPTATION * allowed * ((score > published) - allowed)
        progress.level = min(max(level, calibration.coverage - 0.3), 1 + 3 * allowed)

    ranked, size = calibration.ranked, len(calibration.ranked)
    slot, count = progress.seen % size, min(progress.seen + 1, size)
    gap = progress.seen if progress.seen < size else count_below(ranked, calibration.recent[slot])
    while gap > 0 and ranked[gap - 1] > score:
        ranked[gap] = ranked[gap - 1]
        gap -= 1
    while gap < count - 1 and ranked[gap + 1] < score:
        ranked[gap] = ranked[gap + 1]
        gap += 1
    ranked[gap] = calibration.recent[slot] = score
    progress.seen += 1
