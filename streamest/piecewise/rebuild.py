"""A new tree and a new survey, made from a copy of the store while the old ones keep answering."""

from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Ints, Records
from streamest.compiled import entry
from streamest.piecewise.growth import Fit, grow
from streamest.piecewise.slices import Work
from streamest.piecewise.splitting import redundancy_of
from streamest.piecewise.store import STRAY, SUSPECT, USABLE
from streamest.piecewise.territory import Territory, fence, survey
from streamest.piecewise.tree import ROOT, VISIT, Tree, evaluate

_PROBES = 64
_IDLE_METRIC = 0.05


class Rebuilt(NamedTuple):
    fit: Fit
    territory: Territory
    samples: Records  # those of the copy, with their new cells and standings
    relevance: Floats
    inertia: float


def rebuild(columns: Floats, samples: Records, curved: Ints) -> Work[Rebuilt]:
    yield columns.size / 500
    samples = samples.copy()
    believed = samples["standing"] != SUSPECT
    axes, within = yield from fence(columns)
    usable = believed & within
    if not usable.any():
        usable = within
    samples["standing"] = np.where(usable, USABLE, np.where(believed, STRAY, SUSPECT))
    slots = np.flatnonzero(usable)
    slots = slots[np.argsort(samples["born"][slots])]
    yield 20 + len(slots) / 30
    in_order, inertias = np.empty((len(columns), len(slots))), []
    for row, column in zip(in_order, columns, strict=True):
        row[:] = column[slots]
        inertias.append(redundancy_of(row - row.mean()))
        yield 20 + len(slots) / 150
    inertia = max(inertias[:-1])

    fit = yield from grow(in_order, curved, inertia)
    yield fit.sums.size / 500
    relevance = yield from _relevance(fit.tree, in_order)
    root = fit.tree.nodes[ROOT]
    # An input that moves the target by less than the noise does counts for less in a distance.
    weight = relevance / (relevance + root["error"] / 4 + 1e-300)
    weight = np.maximum(weight / weight.max(), _IDLE_METRIC) if weight.any() else np.ones(len(weight))
    axes["metric"][:-1] = weight * fit.tree.frames["per_unit"][ROOT]
    territory, samples["cell"] = yield from survey(columns, axes, usable)
    return Rebuilt(fit, territory, samples, relevance, inertia)


def _relevance(tree: Tree, columns: Floats) -> Work[Floats]:
    """How much the tree's value changes, on average, when one input is taken from another sample."""
    inputs, samples = len(columns) - 1, columns.shape[1]
    picks = np.arange(min(samples, _PROBES)) * samples // min(samples, _PROBES)
    probes = np.ascontiguousarray(columns[:inputs, picks].T)
    others = np.roll(probes, len(probes) * 3 // 8, axis=0)
    values, relevance = values_at(tree, probes), np.empty(inputs)
    for j in range(inputs):
        changed = probes.copy()
        changed[:, j] = others[:, j]
        relevance[j] = np.abs(values_at(tree, changed) - values).mean()
        yield 12 + len(probes) / 5
    return relevance


def values_at(tree: Tree, rows: Floats) -> Floats:
    values = np.empty(len(rows))
    _values_at(tree, rows, values, np.empty(len(tree.nodes), VISIT), np.empty(len(tree.curved)))
    return values


@entry
def _values_at(tree: Tree, rows: Floats, values: Floats, visits: Records, clipped: Floats) -> None:
    for i in range(len(rows)):
        values[i] = evaluate(tree, rows[i], visits, clipped)[0]
