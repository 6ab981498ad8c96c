"""A new tree and a new survey, made from a copy of the store while the old ones keep answering."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints, Records
from streamest.core.compiled import entry, unchecked
from streamest.piecewise.growth import Fit, grow, target_spread
from streamest.piecewise.slices import SHORT, Work, pieces
from streamest.piecewise.splitting import redundancy_of
from streamest.piecewise.store import STRAY, SUSPECT, USABLE
from streamest.piecewise.territory import GROUND, LIKENESS, Territory, fence, survey
from streamest.piecewise.tree import ROOT, VISIT, Tree, evaluate, evaluation_cost
from streamest.piecewise.wild import audit

_MOST_GROWN = 3  # a tree that wild samples misled is grown again without them
_PROBES = 64
_IDLE_WEIGHT = 0.05
_FAINT = 0.25  # the effect, as a share of the noise, at which an input has half weight


class Rebuilt(NamedTuple):
    fit: Fit
    territory: Territory
    cells: Ints  # of the samples in the copy
    standings: Ints
    relevance: Floats
    inertia: float  # the redundancy of the slowest input


def rebuild(columns: Floats, born: Ints, standing: Ints, curved: Ints) -> Work[Rebuilt]:
    yield SHORT  # the caller has just made the copies
    believed = standing != SUSPECT
    axes, within = yield from fence(columns)
    yield 5
    usable = believed & within if (believed & within).any() else within
    for _ in range(_MOST_GROWN):
        slots, in_order, inertia = yield from _in_order(columns, born, usable)
        fit = yield from grow(in_order, curved, inertia)
        relevance = yield from _relevance(fit.tree, in_order)
        yield SHORT
        metrics = _metrics(fit.tree, relevance)
        wild, misled = yield from audit(
            fit.tree, in_order, metrics[LIKENESS], target_spread(fit.tree, fit.sums[ROOT])
        )
        usable[slots[wild]] = believed[slots[wild]] = False
        if not misled:
            break
    territory, cells = yield from survey(columns, axes, metrics, usable, inertia)
    yield 100 + len(born) / 30  # with the caller's work of putting it all in place
    standings = np.where(usable, USABLE, np.where(believed, STRAY, SUSPECT))
    return Rebuilt(fit, territory, cells, standings, relevance, inertia)


def _in_order(columns: Floats, born: Ints, usable: Bools) -> Work[tuple[Ints, Floats, float]]:
    """The slots and columns of the `usable` samples, oldest first, and the slowest input's redundancy."""
    yield 5 + len(born) / 100
    slots = np.flatnonzero(usable)
    slots = slots[np.argsort(born[slots], kind="stable")]  # which is quick on the sorted runs that they form
    in_order, redundancies = np.empty((len(columns), len(slots))), []
    for column, row in zip(columns, in_order, strict=True):
        yield 4 + len(slots) / 250
        row[:] = column[slots]
        redundancies.append(redundancy_of(row - row.sum() / len(row)))
    return slots, in_order, max(redundancies[:-1])


def _metrics(tree: Tree, relevance: Floats) -> Floats:
    """An input that moves the target by much less than the noise counts for less in a distance.

    It may seem idle only because it moves with the others, so the search for voids discounts it no further
    than the number of inputs demands.
    """
    noise, squares = float(tree.nodes["error"][ROOT]), relevance**2
    weight = squares / (squares + ((_FAINT * noise) ** 2 + 1e-300))
    weight = weight / heaviest if (heaviest := max(weight)) else np.ones(len(weight))
    floors = np.empty((2, 1))
    floors[GROUND], floors[LIKENESS] = min(max(2 / len(weight), _IDLE_WEIGHT), 1), _IDLE_WEIGHT
    return np.asarray(np.maximum(weight, floors) * tree.frames["per_unit"][ROOT])


def _relevance(tree: Tree, columns: Floats) -> Work[Floats]:
    """How much the tree's value changes, on average, when one input is taken from another sample."""
    inputs, count = len(columns) - 1, min(columns.shape[1], _PROBES)
    relevance, x = np.zeros(inputs), np.empty(inputs)
    visits, clipped = np.empty(len(tree.nodes), VISIT), np.empty(len(tree.curved))
    for piece, cost in pieces(count, (inputs + 1) * evaluation_cost(tree)):
        yield cost
        _probe(tree, columns, piece.start, min(piece.stop, count), count, relevance, x, visits, clipped)
    return relevance


@unchecked
@entry
def _probe(
    tree: Tree,
    columns: Floats,
    first: int,
    end: int,
    count: int,
    relevance: Floats,
    x: Floats,
    visits: Records,
    clipped: Floats,
) -> None:
    """Add to the `relevance` the probes from `first` to `end`, of `count` evenly spaced in time."""
    samples, apart = columns.shape[1], max(1, count * 3 // 8)  # far apart in time
    for probe in range(first, end):
        own, other = probe * samples // count, (probe - apart) % count * samples // count
        for j in range(len(x)):
            x[j] = columns[j, own]
        value = evaluate(tree, x, visits, clipped)[0]
        for j in range(len(x)):
            x[j] = columns[j, other]
            relevance[j] += abs(evaluate(tree, x, visits, clipped)[0] - value) / count
            x[j] = columns[j, own]
