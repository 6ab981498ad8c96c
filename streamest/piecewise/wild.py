"""Tells wild measurements from real surprises: as each comes, and again when a new tree can look back.

A measurement far from its estimate is a suspect until witnesses say the same: those just before it, or the
nearest in space. The more often measurements are wild, the more witnesses it takes, or wild ones would vouch
for each other.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Record, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.piecewise.answering import Finding, calm_share, rank_neighbours
from streamest.piecewise.model import Model
from streamest.piecewise.neighbours import LANES, NEIGHBOUR, find_nearest
from streamest.piecewise.slices import SHORT, Work, pieces
from streamest.piecewise.store import STRAY, SUSPECT, USABLE
from streamest.piecewise.territory import is_stray, squared_distances
from streamest.piecewise.tree import Tree, evaluation_cost, values_at

WILD = 10.0  # an error this many times the one expected is suspect,
_WILD_SPREAD = 0.25  # if it is also this share of the target's standard deviation,
_WILD_SPREAD_ABROAD = 3.0  # or this one, where the estimate was an extrapolation
_FEWEST_SCORED = 3  # before which no error is expected
_FALSE_ALIBIS = 0.003  # the share of wild measurements that may find their witnesses by chance
_MOST_WITNESSES = 4
_COMMON = 0.02  # the rate from which wild values come too close together for the error level to recover
_DISSENTERS = 2  # neighbours that may disagree, since at the edge of a cliff only some are on the same side
_CALM = 0.7  # the least `calm_share` before a step; errors that were already rising are some other change
STEP_MEMORY = 250  # measurements, within which a step may be undone, and no other is taken
_RATE_MEMORY = 500  # measurements
# Looking back, a wild residual is so many times the median of all, and of its nearest neighbours'.
_OVER_ALL, _OVER_NEIGHBOURS = 8.0, 5.0
_FOR_A_MEDIAN = 512  # residuals are enough
_JURY = 8  # neighbours


@kernel
def judge(model: Model, x: Floats, target: float, error: float, scale: float, known_ground: bool) -> int:
    """The standing of a new measurement, whose estimate missed by `error` where `scale` was expected."""
    progress = model.progress[0]
    if is_stray(model.territory, x):
        return STRAY
    if progress.wild_rate > _COMMON and progress.surprises < 2:
        scale *= calm_share(model)  # or one that got in would raise the limit for the next
    limit = max(WILD * scale, progress.spread * (_WILD_SPREAD if known_ground else _WILD_SPREAD_ABROAD))
    if (abs(error) <= limit and not _undoes_step(progress, error)) or progress.scored < _FEWEST_SCORED:
        # A surprise that the next measurement does not repeat was wild.
        was_wild = progress.surprises == 1
        progress.wild_rate += (was_wild - progress.wild_rate) / min(progress.learned, _RATE_MEMORY)
        progress.surprises = progress.agreeing = 0
        return USABLE
    progress.agreeing = (
        progress.agreeing + 1 if progress.surprises and _agree(progress.surprise, error, error) else 0
    )
    if not progress.surprises:
        progress.sudden = calm_share(model) > _CALM
    progress.surprises, progress.surprise = progress.surprises + 1, error
    witnesses = _witnesses_needed(progress.wild_rate)
    if progress.agreeing >= witnesses or _neighbours_vouch(model, x, target, error, witnesses):
        return USABLE
    return SUSPECT


@kernel
def _witnesses_needed(wild_rate: float) -> int:
    """The least k for which k wild witnesses, among those asked, are as unlikely as a false alibi may be."""
    witnesses = 1
    while ((1 + _DISSENTERS) * wild_rate) ** witnesses > _FALSE_ALIBIS and witnesses < _MOST_WITNESSES:
        witnesses += 1
    return witnesses


@kernel
def _agree(one: float, other: float, error: float) -> bool:
    return abs(one - other) < abs(error) / 3


@kernel
def _neighbours_vouch(model: Model, x: Floats, target: float, error: float, witnesses: int) -> bool:
    """Whether enough of the nearest samples have much the same target. Those are then suspects no longer."""
    store, nearest = model.store, model.scratch.nearest
    asked, agreeing = min(rank_neighbours(model, x), witnesses + _DISSENTERS), 0
    for place in range(asked):
        agreeing += _agree(store.columns[len(x), nearest[place].slot], target, error)
    for place in range(asked if agreeing >= witnesses else 0):
        slot = nearest[place].slot
        if store.samples[slot].standing == SUSPECT and _agree(store.columns[len(x), slot], target, error):
            store.samples[slot].standing = USABLE
    return agreeing >= witnesses


@kernel
def _undoes_step(progress: Record, error: float) -> bool:
    recent = progress["learned"] < progress["stepped_at"] + STEP_MEMORY
    return bool(recent and _agree(error, -progress["last_step"], error))


@kernel
def is_step(model: Model, x: Floats, error: float, finding: Finding) -> bool:
    """Whether surprises in a row show a step in the plant, and not a cliff that slow inputs have come upon.

    They must come out of calm, the tree must fit well here, and earlier samples must lie on both sides of `x`
    along every input.
    """
    progress, store, nearest = model.progress[0], model.store, model.scratch.nearest
    if not progress.agreeing or progress.learned < progress.stepped_at + STEP_MEMORY:
        return bool(progress.agreeing and _undoes_step(progress, error))
    if not (progress.sudden and finding.known_ground) or abs(error) <= WILD * finding.local_error:
        return False
    found = rank_neighbours(model, x)
    for j in range(len(x)):
        below = above = False
        for place in range(found):
            slot = nearest[place].slot
            if store.samples[slot].born < progress.learned - progress.surprises:
                below |= store.columns[j, slot] <= x[j]
                above |= store.columns[j, slot] >= x[j]
        if not (below and above):
            return False
    return found == len(nearest)


class Audit(NamedTuple):
    wild: Bools
    misled: bool  # whether they make up most of the tree's squared error


def audit(tree: Tree, columns: Floats, metric: Floats, spread: float) -> Work[Audit]:
    """Find the wild samples among those that `tree` was grown from, whose targets have this `spread`.

    Where the tree merely fits badly, the neighbours have large residuals too, or the same target.
    """
    samples = columns.shape[1]
    yield 15
    wild, residuals = np.zeros(samples, np.bool_), np.empty(samples)
    leaves, least = tree.nodes[tree.nodes["left"] == 0], _WILD_SPREAD * spread
    if len(leaves) > 1 and leaves["samples"] @ leaves["error"] ** 2 <= least**2:
        return Audit(wild, False)
    for piece, cost in pieces(samples, 0.02 + evaluation_cost(tree), SHORT - 10):
        yield 10 + cost
        residuals[piece] = np.abs(columns[-1, piece] - values_at(tree, columns[:-1, piece].T.copy()))
    yield SHORT
    few = residuals[:: 1 + samples // _FOR_A_MEDIAN]
    limit = max(least, _OVER_ALL * np.sort(few)[len(few) // 2])
    # The worst is always tried, so that the first rebuild compiles all that later ones need.
    tried = residuals > limit
    tried[residuals.argmax()] = True
    x, distances, minima = np.empty(len(metric)), np.empty(samples), np.empty(LANES)
    nearest = np.empty(1 + _JURY, NEIGHBOUR)
    for slot in tried.nonzero()[0].tolist():
        yield 4 + columns.size / 4000
        alone = _stands_alone(columns, residuals, slot, metric, x, distances, minima, nearest)
        wild[slot] = alone and residuals[slot] > limit and samples > _JURY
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
        other = nearest[place].slot
        same_target = _agree(columns[len(x), other], columns[len(x), slot], residuals[slot])
        alike += same_target or _OVER_NEIGHBOURS * residuals[other] > residuals[slot]
    return alike <= _JURY // 2
