"""Each sample's robust weight: found when it comes, and again whenever a new tree can look back on it.

It is Hampel's identifier, with neighbours in space. An error of many times the usual loses its weight, unless
most of the nearest samples bear it out. So a cliff or a spike that the tree misses keeps its weight.
"""

import numpy as np

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import entry, kernel, unchecked
from streamest.piecewise.domain import LIKENESS
from streamest.piecewise.model import MINIMA, SPARE, TO_SAMPLES, Model, Scratch
from streamest.piecewise.neighbours import find_nearest, squared_distances
from streamest.piecewise.slices import SHORT, Work, pieces
from streamest.piecewise.tree.nodes import Tree, evaluation_size, residual_of

_FULL_WEIGHT, _NO_WEIGHT = 5.0, 10.0  # in usual errors
_LEAST_SCALE = 0.03  # of the target's standard deviation: a near miss is no outlier, however exact the others
_ABROAD = 12.0  # times that, where the estimate was an extrapolation
_FEWEST_SCORED = 3  # before which no error is expected
_NEIGHBOURS = 9  # with the sample itself
_LEAST_RATE = 0.002  # of outliers
_RATE_MEMORY, _PRESUMED_SOUND = 500, 30  # measurements
_COINCIDENCE = 1e-6  # a run of outliers that is less likely than this is a change in the plant
_FOR_A_MEDIAN = 512  # residuals are enough


@kernel
def robust_weight(error: float, scale: float, spread: float) -> float:
    """From 1 down to 0, for an `error` where `scale` is usual and the target has this `spread`."""
    size = abs(error) / (max(scale, _LEAST_SCALE * spread) + 1e-300)
    return min(max((_NO_WEIGHT - size) / (_NO_WEIGHT - _FULL_WEIGHT), 0.0), 1.0)


@kernel
def outlier_rate(progress: Record) -> float:
    return float(progress.lone_surprises + _LEAST_RATE)


@kernel
def weigh_newest(model: Model, error: float, scale: float, known_ground: bool) -> float:
    """The weight of the sample just stored, whose estimate missed by `error` where `scale` was expected."""
    progress = model.progress[0]
    spread = progress.errors.spread * (1.0 if known_ground else _ABROAD)
    surprising = progress.errors.scored >= _FEWEST_SCORED and robust_weight(error, scale, spread) < 1
    was_lone, memory = progress.surprises == 1 and not surprising, progress.learned + _PRESUMED_SOUND
    progress.lone_surprises += (was_lone - progress.lone_surprises) / min(memory, _RATE_MEMORY)
    progress.surprises = progress.surprises + 1 if surprising else 0
    if not surprising or outlier_rate(progress) ** float(progress.surprises) < _COINCIDENCE:
        return 1.0
    columns, kept = model.store.columns, min(progress.learned + 1, progress.window)
    metric = model.domain.metrics[LIKENESS]
    return _ask_neighbours(
        model.tree, columns, kept, metric, progress.hand, error, scale, spread, model.scratch
    )


def reweigh(
    tree: Tree, columns: Floats, metric: Floats, spread: float, scratch: Scratch
) -> Work[tuple[Floats, Floats]]:
    """Every sample's weight under a new `tree`, and its residual."""
    samples = columns.shape[1]
    weights, residuals = np.empty(samples), np.empty(samples)
    for piece, size in pieces(samples, evaluation_size(tree)):
        yield size
        _fill_residuals(tree, columns, piece.start, residuals[piece], scratch)
    yield SHORT
    few = np.abs(residuals[:: 1 + samples // _FOR_A_MEDIAN])
    scale, done = float(np.sort(few)[len(few) // 2]), 0
    while done < samples:
        yield samples
        done = _weigh_from(done, tree, columns, metric, residuals, scale, spread, weights, scratch)
    return weights, residuals


@unchecked
@entry
def _fill_residuals(tree: Tree, columns: Floats, first: int, residuals: Floats, scratch: Scratch) -> None:
    for i in range(len(residuals)):
        residuals[i] = residual_of(tree, columns, first + i, scratch.visits, scratch.vectors)


@unchecked
@entry
def _weigh_from(
    first: int,
    tree: Tree,
    columns: Floats,
    metric: Floats,
    residuals: Floats,
    scale: float,
    spread: float,
    weights: Floats,
    scratch: Scratch,
) -> int:
    """Up to and including the first sample that needs its neighbours. Gives the next."""
    count = len(weights)
    for slot in range(first, count):
        error, weights[slot] = residuals[slot], 1.0
        if robust_weight(error, scale, spread) < 1:
            weights[slot] = _ask_neighbours(tree, columns, count, metric, slot, error, scale, spread, scratch)
            return slot + 1
    return count


@kernel
def _ask_neighbours(
    tree: Tree,
    columns: Floats,
    count: int,
    metric: Floats,
    slot: int,
    error: float,
    scale: float,
    spread: float,
    scratch: Scratch,
) -> float:
    """The median of the weights that the nearest of the first `count` samples give the one in `slot`.

    A neighbour bears it out by having much the same target, or a large residual of its own.
    """
    x, distances = scratch.vectors[SPARE][: len(metric)], scratch.distances[TO_SAMPLES][:count]
    for j in range(len(x)):
        x[j] = columns[j, slot]
    squared_distances(columns, np.int64(0), metric, x, distances)
    found = find_nearest(distances, count, scratch.distances[MINIMA], scratch.nearest[:_NEIGHBOURS])
    ranked = distances  # which are needed no more
    for place in range(found):
        other = scratch.nearest[place].slot
        apart = min(abs(error), abs(columns[len(x), slot] - columns[len(x), other]))
        residual = residual_of(tree, columns, other, scratch.visits, scratch.vectors)
        weight = robust_weight(apart, max(scale, abs(residual)), spread)
        for rank in range(place):
            ranked[rank], weight = min(ranked[rank], weight), max(ranked[rank], weight)
        ranked[place] = weight
    return float(ranked[(found - 1) // 2])
