"""A new tree and a new survey, made from a copy of the store while the old ones keep answering."""

from typing import NamedTuple

import numpy as np

from streamest.arrays import Bools, Floats, Ints, Records
from streamest.piecewise.growth import Fit, grow
from streamest.piecewise.slices import Work, pieces
from streamest.piecewise.splitting import redundancy_of
from streamest.piecewise.store import STRAY, SUSPECT, USABLE
from streamest.piecewise.territory import GROUND, LIKENESS, Territory, fence, survey
from streamest.piecewise.tree import ROOT, Tree, values_at
from streamest.piecewise.wild import audit

_MOST_GROWN = 3  # a tree that wild samples misled is grown again without them
_PROBES = 64
_IDLE_WEIGHT = 0.05


class Rebuilt(NamedTuple):
    fit: Fit
    territory: Territory
    samples: Records  # those of the copy, with their new cells and standings
    relevance: Floats
    inertia: float  # the redundancy of the slowest input


def rebuild(columns: Floats, samples: Records, curved: Ints) -> Work[Rebuilt]:
    yield columns.size / 500  # the copy
    samples = samples.copy()
    believed = samples["standing"] != SUSPECT
    axes, within = yield from fence(columns)
    usable = believed & within if (believed & within).any() else within
    samples["standing"] = np.where(usable, USABLE, np.where(believed, STRAY, SUSPECT))
    for _ in range(_MOST_GROWN):
        slots, in_order, inertia = yield from _in_order(columns, samples, usable)
        fit = yield from grow(in_order, curved, inertia)
        yield fit.sums.size / 500
        relevance = yield from _relevance(fit.tree, in_order)
        metrics = _metrics(fit.tree, relevance)
        wild, misled = yield from audit(fit.tree, in_order, metrics[LIKENESS])
        usable[slots[wild]], samples["standing"][slots[wild]] = False, SUSPECT
        if not misled:
            break
    territory, samples["cell"] = yield from survey(columns, axes, metrics, usable, inertia)
    yield 100 + len(samples) / 30  # the caller's work of putting it all in place
    return Rebuilt(fit, territory, samples, relevance, inertia)


def _in_order(columns: Floats, samples: Records, usable: Bools) -> Work[tuple[Ints, Floats, float]]:
    """The slots and columns of the `usable` samples, oldest first, and the redundancy of the slowest input."""
    slots = np.flatnonzero(usable)
    slots = slots[np.argsort(samples["born"][slots])]
    yield 30 + len(slots) / 30
    in_order, redundancies = np.empty((len(columns), len(slots))), np.empty(len(columns))
    for piece, cost in pieces(len(columns), len(slots) / 100):
        rows = in_order[piece] = columns[piece].take(slots, axis=1)
        redundancies[piece] = redundancy_of(rows - rows.mean(axis=1, keepdims=True))
        yield 25 + cost
    return slots, in_order, float(redundancies[:-1].max())


def _metrics(tree: Tree, relevance: Floats) -> Floats:
    """An input that moves the target by much less than the noise counts for less in a distance.

    It may seem idle only because it moves with the others, so the search for voids discounts it no further
    than the number of inputs demands.
    """
    weight = relevance**2 / (relevance**2 + (tree.nodes["error"][ROOT] / 4) ** 2 + 1e-300)
    weight = weight / weight.max() if weight.any() else np.ones(len(weight))
    floors = np.empty((2, 1))
    floors[GROUND], floors[LIKENESS] = np.clip(2 / len(weight), _IDLE_WEIGHT, 1), _IDLE_WEIGHT
    return np.asarray(np.maximum(weight, floors) * tree.frames["per_unit"][ROOT])


def _relevance(tree: Tree, columns: Floats) -> Work[Floats]:
    """How much the tree's value changes, on average, when one input is taken from another sample."""
    inputs, samples = len(columns) - 1, columns.shape[1]
    count = min(samples, _PROBES)
    probes = np.ascontiguousarray(columns[:inputs, np.arange(count) * samples // count].T)
    others = np.roll(probes, max(1, count * 3 // 8), axis=0)
    values, relevance = values_at(tree, probes), np.empty(inputs)
    for piece, cost in pieces(inputs, count * (0.1 + inputs / 150)):
        changed = np.where(np.eye(inputs, dtype=bool)[piece, None], others, probes)
        moved = values_at(tree, changed.reshape(-1, inputs)).reshape(-1, count) - values
        relevance[piece] = np.abs(moved).mean(axis=1)
        yield 20 + cost
    return relevance
