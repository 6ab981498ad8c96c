"""Finding a plant's operating modes: where it dwells, with little time spent between.

The samples are cut in two, again and again, at the deepest valley in their density along any tag, principal
component or slow feature. A likelihood would also cut up a tag that merely drifts; a valley does not.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.monitor.drift import is_wandering

MOST_MODES = 8
PASSAGE = -1  # the label of a sample on its way from one mode to another

_LEAST_ROWS, _LEAST_SHARE = 40, 0.025  # of a mode
_DEPTH = 15.0  # how many times denser than the valley both its sides must be: two bells about 6σ apart
_DWELL = 10  # samples that a visit to a mode lasts, on average
_STATES = 3  # a tag with more levels is a measurement that has been rounded
_SLOW_FEATURES = 3
_TRIES = 10  # of the cuts through one mode
_JUMP = 4.0  # deviations of a tag's usual movement
_WILKS = 3.0  # two bells 6σ apart give 10, and two visits to one mode about 1
_ARRIVED = 3.0  # deviations from a mode's centre, within which a passage is over
_MAD = 1.4826  # a normal deviation, in median absolute deviations


class _Cut(NamedTuple):
    depth: float
    above: Bools


def resolutions(x: Floats) -> Floats:
    """The least step between each tag's values, or 0 for a tag that never moved."""
    steps = np.diff(np.sort(x, axis=0), axis=0)
    least = np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.asarray(np.where(np.isfinite(least), least, 0))


def find_modes(x: Floats, follows: Bools) -> tuple[Ints, int]:
    """Each sample's mode, numbered as they first came, and the most samples that a passage took."""
    smooth, labels = _unrounded(x), np.zeros(len(x), np.int64)
    least = max(_LEAST_ROWS, int(_LEAST_SHARE * len(x)))
    wandering, uncut = smooth[:, is_wandering(smooth)], [0]
    while uncut and (new := labels.max() + 1) <= MOST_MODES:
        rows = np.flatnonzero(labels == (mode := uncut.pop(0)))
        for cut in _cuts(smooth[rows], least)[:_TRIES]:
            proposed = labels.copy()
            proposed[rows[cut.above]] = new
            if not _is_drift(smooth[rows], cut.above, _unmoved(wandering, proposed)[rows]):
                labels, uncut = proposed, [*uncut, mode, new]
                break
    if labels.max() >= MOST_MODES:  # these are set points that can be anywhere, and the next will be new
        labels[:] = 0
    labels = np.argsort(np.argsort(np.unique(labels, return_index=True)[1]))[labels]
    return _without_passages(smooth, labels, follows)


def _unrounded(x: Floats) -> Floats:
    """Spread rounded values over their step, or each step would be a valley."""
    levels = 1 + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0)
    step = resolutions(x) * np.where(levels > _STATES, 1, 1 / (10 * _DEPTH))
    return np.asarray(x + step * np.random.default_rng(0).uniform(-0.5, 0.5, x.shape))


def _cuts(x: Floats, least: int) -> list[_Cut]:
    """The different ones, deepest first."""
    if len(x) < 2 * least + 2 or not (moving := np.ptp(x, axis=0) > 0).any():
        return []
    z = x[:, moving] - x[:, moving].mean(axis=0)
    z /= np.abs(z).max(axis=0)
    z /= z.std(axis=0)
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    real = variances > 1e-9
    components = z @ (axes[:, real] / np.sqrt(variances[real]))
    moves = np.diff(components, axis=0)
    slow = components @ np.linalg.eigh(moves.T @ moves)[1][:, :_SLOW_FEATURES]
    cuts = (_valley(view, least) for view in np.c_[z, components, slow].T)
    deepest_first = sorted(filter(None, cuts), key=lambda cut: -cut.depth)
    return list({(cut.above ^ cut.above[0]).tobytes(): cut for cut in deepest_first}.values())


def _unmoved(x: Floats, labels: Ints) -> Floats:
    """The columns that go through every change of mode with no jump."""
    sums = np.cumsum(x - x.mean(axis=0), axis=0)
    moves = np.abs(sums[2 * _DWELL :] - 2 * sums[_DWELL:-_DWELL] + sums[: -2 * _DWELL])
    changes = np.diff(labels)[_DWELL : len(x) - _DWELL] != 0
    return x[:, moves[changes].max(axis=0, initial=0) <= _JUMP * _MAD * np.median(moves, axis=0)]


def _is_drift(x: Floats, above: Bools, drifting: Floats) -> bool:
    """Whether tags that drift explain the cut, as between two visits to one mode in different weather.

    Wilks's test: given those tags, the others then tell little of which side a sample is on.
    """
    side = above - above.mean()

    def unexplained(columns: Floats) -> float:
        z = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-300)
        return float(np.var(side - z @ np.linalg.lstsq(z, side, rcond=None)[0]))

    return bool(drifting.size) and unexplained(drifting) < _WILKS * unexplained(x)


def _valley(values: Floats, least: int) -> _Cut | None:
    """The density about a value is the count of its neighbours in order, over the width that they span."""
    ordered, few = np.sort(values), least // 4
    widths = ordered[least - 1 :] - ordered[: 1 - least]
    # For a valley that starts at each sample: the narrowest peak wholly below it, and wholly above it.
    starts = np.arange(least - 1 - few // 2, len(ordered) - least - few // 2)
    below = np.minimum.accumulate(widths)[np.maximum(starts - least + 1, 0)]
    above = np.minimum.accumulate(widths[::-1])[::-1][np.minimum(starts + few, len(widths) - 1)]
    depths = (ordered[starts + few] - ordered[starts]) / few / (np.maximum(below, above) / least + 1e-300)
    start = starts[depths.argmax()]
    side = values > (ordered[start] + ordered[start + few]) / 2
    smaller, visits = min(side.sum(), (~side).sum()), 1 + np.count_nonzero(np.diff(side)) // 2
    is_mode = depths.max() >= _DEPTH and smaller >= max(least, _DWELL * visits)
    return _Cut(depths.max(), side) if is_mode else None


def _without_passages(x: Floats, labels: Ints, follows: Bools) -> tuple[Ints, int]:
    """From each change of mode, go back and forth until the plant is within its mode's usual spread."""
    centres = np.array([np.median(x[labels == mode], axis=0) for mode in range(labels.max() + 1)])
    spreads = np.median(np.abs(x - centres[labels]), axis=0) ** 2 + 1e-6 * x.var(axis=0) + 1e-300
    passing = np.zeros(len(x), bool)
    for change in np.flatnonzero((np.diff(labels) != 0) & follows[1:]):
        for row, other, way in ((change, change + 1, -1), (change + 1, change, 1)):
            mode = labels[row]
            towards = (x - centres[mode]) @ ((centres[labels[other]] - centres[mode]) / spreads)
            edge = _ARRIVED * _MAD * np.median(np.abs(towards[labels == mode]))
            while 0 <= row < len(x) and labels[row] == mode and towards[row] > edge:
                passing[row] = True
                row += way
    edges = np.flatnonzero(np.diff(np.r_[False, passing, False]))
    return np.where(passing, PASSAGE, labels), int(np.diff(edges)[::2].max(initial=0))
