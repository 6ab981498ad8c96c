"""Tells wild measurements from real surprises: as each comes, and again when a new tree can look back.

A measurement far from its estimate is a suspect until witnesses say the same: those just before it, or the
nearest in space. The more often measurements are wild, the more witnesses it takes, or wild ones would vouch
for each other.
"""

from typing import NamedTuple

import numpy as np

from streamest.arrays import Bools, Floats, Records
from streamest.compiled import entry, kernel, unchecked
from streamest.piecewise.answering import rank_neighbours
from streamest.piecewise.model import Model
from streamest.piecewise.neighbours import LANES, NEIGHBOUR, find_nearest
from streamest.piecewise.slices import Work, pieces
from streamest.piecewise.store import STRAY, SUSPECT, USABLE
from streamest.piecewise.territory import is_stray, squared_distances
from streamest.piecewise.tree import Tree, evaluation_cost, values_at

WILD = 10.0  # an error this many times the one expected is suspect,
_WILD_SPREAD = 0.25  # if it is also this share of the target's standard deviation,
_WILD_SPREAD_ABROAD = 3.0  # or this one, where the estimate was an extrapolation
_FEWEST_SCORED = 3  # before which no error is expected
_FALSE_ALIBIS = 0.002  # the share of wild measurements that may find their witnesses by chance
_MOST_WITNESSES = 4
_RATE_MEMORY = 500  # measurements
# Looking back, a wild residual is so many times the median of all, and of its nearest neighbours'.
_OVER_ALL, _OVER_NEIGHBOURS = 8.0, 5.0
_JURY = 8  # neighbours


@kernel
def judge(model: Model, x: Floats, target: float, error: float, scale: float, known_ground: bool) -> int:
    """The standing of a new measurement, whose estimate missed by `error` where `scale` was expected."""
    progress = model.progress[0]
    if is_stray(model.territory, x):
        return STRAY
    limit = max(WILD * scale, progress.spread * (_WILD_SPREAD if known_ground else _WILD_SPREAD_ABROAD))
    if abs(error) <= limit or progress.scored < _FEWEST_SCORED:
        # A surprise that the next measurement does not repeat was wild.
        was_wild = progress.surprises == 1
        progress.wild_rate += (was_wild - progress.wild_rate) / min(progress.learned, _RATE_MEMORY)
        progress.surprises = progress.agreeing = 0
        return USABLE
    progress.agreeing = progress.agreeing + 1 if progress.surprises and _agree(progress.surprise, error, error) else 0
    progress.surprises, progress.surprise = progress.surprises + 1, error
    witnesses = _witnesses_needed(progress.wild_rate)
    if progress.agreeing >= witnesses or _neighbours_vouch(model, x, target, error, witnesses):
        return USABLE
    return SUSPECT


@kernel
def _witnesses_needed(wild_rate: float) -> int:
    """The least k for which rateᵏ is no more than the share of false alibis allowed."""
    witnesses = 1
    while wild_rate**witnesses > _FALSE_ALIBIS and witnesses < _MOST_WITNESSES:
        witnesses += 1
    return witnesses


@kernel
def _agree(one: float, other: float, error: float) -> bool:
    return abs(one - other) < abs(error) / 2


@kernel
def _neighbours_vouch(model: Model, x: Floats, target: float, error: float, witnesses: int) -> bool:
    """Whether the nearest samples all have much the same target. If so, they are no longer suspects either."""
    store, nearest = model.store, model.scratch.nearest
    if rank_neighbours(model, x) < witnesses:
        return False
    for place in range(witnesses):
        if not _agree(store.columns[len(x), nearest[place].slot], target, error):
            return False
    for place in range(witnesses):
        store.samples[nearest[place].slot].standing = USABLE
    return True


class Audit(NamedTuple):
    wild: Bools
    misled: bool  # whether they make up most of the tree's squared error


def audit(tree: Tree, columns: Floats, metric: Floats) -> Work[Audit]:
    """Find the wild samples among those that `tree` was grown from.

    Where the tree merely fits badly, the neighbours have large residuals too.
    """
    samples = columns.shape[1]
    wild, residuals = np.zeros(samples, np.bool_), np.empty(samples)
    leaves, least = tree.nodes[tree.nodes["left"] == 0], _WILD_SPREAD * columns[-1].std()
    if samples <= _JURY or leaves["samples"] @ leaves["error"] ** 2 <= least**2:
        return Audit(wild, False)
    for piece, cost in pieces(samples, evaluation_cost(tree)):
        yield cost
        residuals[piece] = np.abs(columns[-1, piece] - values_at(tree, columns[:-1, piece].T.copy()))
    yield 10 + samples / 250
    median = np.partition(residuals, samples // 2)[samples // 2]
    x, distances, minima = np.empty(len(metric)), np.empty(samples), np.empty(LANES)
    nearest = np.empty(1 + _JURY, NEIGHBOUR)
    for slot in np.flatnonzero(residuals > max(least, _OVER_ALL * median)).tolist():
        yield 4 + columns.size / 4000
        wild[slot] = _stands_alone(columns, residuals, slot, metric, x, distances, minima, nearest)
    return Audit(wild, bool(2 * residuals[wild] @ residuals[wild] > residuals @ residuals))


@unchecked
@entry
def _stands_alone(
    columns: Floats,
    residuals: Floats,
    slot: int,
    metric: Floats,
    x: Floats,
    distances: Floats,
    minima: Floats,
    nearest: Records,
) -> bool:
    for j in range(len(x)):
        x[j] = columns[j, slot]
    squared_distances(columns, np.int64(0), metric, x, distances)
    alike = 0  # the sample is among its own nearest
    for place in range(find_nearest(distances, len(distances), minima, nearest)):
        alike += _OVER_NEIGHBOURS * residuals[nearest[place].slot] > residuals[slot]
    return alike <= _JURY // 2
