"""A new tree and a new survey, made from a copy of the store while the old ones keep answering."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints, Records
from streamest.core.compiled import entry, unchecked
from streamest.piecewise.domain import AXIS, GROUND, LIKENESS, Domain
from streamest.piecewise.model import new_scratch
from streamest.piecewise.outliers import reweigh
from streamest.piecewise.slices import LONG, Work, pieces
from streamest.piecewise.store import oldest_first
from streamest.piecewise.survey import survey
from streamest.piecewise.tree.growth import Fit, grow, target_spread
from streamest.piecewise.tree.nodes import ROOT, VISIT, Tree, evaluate, evaluation_size
from streamest.piecewise.tree.splitting import redundancy_of

_MISLED = 0.25  # a tree is grown again if the new weights would change this share of its squared error,
_MOST_GROWN = 3  # up to so many times in all
_WIDEST_MARGIN = 3.0  # of an idle input, in those of the most relevant
_PROBES = 64
_IDLE_WEIGHT = 0.05
_FAINT = 0.25  # the effect, as a share of the noise, at which an input has half weight


class Rebuilt(NamedTuple):
    fit: Fit
    domain: Domain
    cells: Ints  # of the samples in the copy
    weights: Floats
    relevance: Floats
    redundancy: float  # of the slowest input


def rebuild(columns: Floats, born: Ints, weights: Floats, curved: Ints) -> Work[Rebuilt]:
    yield columns.size  # the caller has just made the copies
    axes, weights = np.zeros(len(columns), AXIS), weights if weights.any() else np.ones(len(weights))
    for _ in range(_MOST_GROWN):
        slots, in_order, redundancy = yield from _in_order(columns, born, weights > 0)
        fit = yield from grow(in_order, weights[slots], curved, redundancy)
        relevance = yield from _relevance(fit.tree, in_order)
        yield fit.tree.coefficients.size
        metrics, spread = _metrics(fit.tree, relevance), target_spread(fit.tree, fit.sums[ROOT])
        scratch = new_scratch(fit.tree, len(born))
        fresh, residuals = yield from reweigh(fit.tree, columns, metrics[LIKENESS], spread, scratch)
        yield len(born)
        squares = np.square(residuals.clip(-1e140, 1e140))
        misled, weights = np.abs(fresh - weights) @ squares > _MISLED * weights @ squares, fresh
        if not misled:
            break
    per_unit = fit.tree.frames["per_unit"][ROOT]
    axes["idleness"][:-1] = (
        1 / np.maximum(metrics[LIKENESS] / np.where(per_unit > 0, per_unit, 1), 1 / _WIDEST_MARGIN) - 1
    )
    domain, cells = yield from survey(columns, axes, metrics, weights > 0, redundancy)
    yield LONG / 2 + len(born)  # with the caller's work of putting it all in place
    return Rebuilt(fit, domain, cells, weights, relevance, redundancy)


def _in_order(columns: Floats, born: Ints, usable: Bools) -> Work[tuple[Ints, Floats, float]]:
    """The slots and columns of the `usable` samples, oldest first, and the slowest input's redundancy."""
    yield len(born)
    slots = oldest_first(np.where(usable, born, -1))
    in_order, redundancies = np.empty((len(columns), len(slots))), []
    for column, row in zip(columns, in_order, strict=True):
        yield len(slots)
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
    """The standard deviation that each input gives the tree's value, by taking it from another sample."""
    inputs, count = len(columns) - 1, min(columns.shape[1], _PROBES)
    relevance, x = np.zeros(inputs), np.empty(inputs)
    visits, clipped = np.empty(len(tree.nodes), VISIT), np.empty(len(tree.curved))
    for piece, size in pieces(count, (inputs + 1) * evaluation_size(tree)):
        yield size
        _probe(tree, columns, piece.start, piece.stop, count, relevance, x, visits, clipped)
    return np.sqrt(relevance / 2)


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
    """Add the squared changes of the probes from `first` to `end`, of `count` evenly spaced in time."""
    samples, apart = columns.shape[1], max(1, count * 3 // 8)  # far apart in time
    for probe in range(first, end):
        own, other = probe * samples // count, (probe - apart) % count * samples // count
        for j in range(len(x)):
            x[j] = columns[j, own]
        value = evaluate(tree, x, visits, clipped)[0]
        for j in range(len(x)):
            x[j] = columns[j, other]
            relevance[j] += (evaluate(tree, x, visits, clipped)[0] - value) ** 2 / count
            x[j] = columns[j, own]
