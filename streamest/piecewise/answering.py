"""One estimate: the tree's value, its corrections, a guess at the error, and whether the ground is known."""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats
from streamest.compiled import kernel
from streamest.conformal import quantile
from streamest.piecewise.blend import (
    BROAD_DETAIL,
    CORRECTIONS,
    LAST_TARGET,
    LEVELS,
    NEAR_TARGETS,
    ROOT_ONLY,
    SHARP_DETAIL,
    TREND,
)
from streamest.piecewise.drift import DIRECT, QUICK, SETTLED, SLOW
from streamest.piecewise.method import KNOWN, QUANTILE, SCALE, VALUE, VOID
from streamest.piecewise.model import (
    BASE,
    CLIPPED,
    FIRST_CORRECTION,
    LEVEL_RATES,
    MINIMA,
    POINT,
    SCORES,
    TO_CELLS,
    TO_SAMPLES,
    Model,
)
from streamest.piecewise.neighbours import find_nearest, weights_at
from streamest.piecewise.store import USABLE
from streamest.piecewise.sums import dot
from streamest.piecewise.territory import LIKENESS, locate, squared_distances
from streamest.piecewise.tree import ROOT, evaluate, leaf_of

_OVERSHOOT = 0.25  # how far a value may pass the target's range, as a share of that range
# While the neighbours earn no weight, they are tried once in so many calls: a prime, unlike a lab's period.
_TRIAL_EVERY = 23
_ALWAYS_TRIED = 1000  # measurements, at the start


class Finding(NamedTuple):
    ground: int  # KNOWN, NEW_RANGE or VOID
    culprit: int  # the input in a new range
    sub_area: int
    leverage: float
    settled: float  # the settled drift at this point


@kernel
def answer(model: Model, x: Floats, receipt: Floats, detailed: bool) -> Finding:
    """Fill in the `receipt`. Leaves the scores of `x` and its distances to the cells in the scratch."""
    progress, tree, scratch = model.progress[0], model.tree, model.scratch
    z, corrections, weights = scratch.vectors[SCORES], receipt[FIRST_CORRECTION:], progress.blend.weights
    z[0] = 1.0
    for j in range(len(x)):
        z[1 + j] = min(max((x[j] - tree.frames[ROOT, j].centre) * tree.frames[ROOT, j].per_unit, -1e6), 1e6)
    mapped, local_error, unsplit = evaluate(tree, x, scratch.visits, scratch.vectors[CLIPPED])
    settled = dot(model.planes[SETTLED], z, len(z))
    base = _sane(model, mapped + settled)

    for plane in (SLOW, QUICK):
        corrections[plane] = _sane(model, base + dot(model.planes[plane], z, len(z))) - base
    corrections[DIRECT] = _sane(model, dot(model.planes[DIRECT], z, len(z))) - base
    for level in range(len(LEVEL_RATES)):
        corrections[LEVELS + level] = progress.levels[level]
    corrections[ROOT_ONLY] = _sane(model, unsplit + settled) - base
    corrections[TREND] = progress.trend
    corrections[LAST_TARGET] = progress.last_target - base
    corrections[SHARP_DETAIL] = corrections[BROAD_DETAIL] = corrections[NEAR_TARGETS] = 0.0
    on_trial = progress.learned < _ALWAYS_TRIED or progress.calls % _TRIAL_EVERY == 0
    earns_weight = weights[SHARP_DETAIL] + weights[BROAD_DETAIL] + weights[NEAR_TARGETS] > 0
    if detailed and (on_trial or earns_weight):
        _add_detail(model, x, base - settled, corrections)

    kept, to_cells, to_samples = (
        min(progress.learned, progress.window),
        scratch.distances[TO_CELLS],
        scratch.distances[TO_SAMPLES],
    )
    ground, culprit = locate(model.territory, model.store.columns, kept, x, to_cells, to_samples)
    leverage = 0.0
    for j in range(len(z)):
        leverage += z[j] * dot(model.precision[j], z, len(z))
    # Inputs that always moved together have come apart, by too little to leave the cells.
    if ground == KNOWN and leverage > max(0.25, (3 * len(x) + 30) / tree.nodes[ROOT].samples):
        ground = VOID

    overall = progress.leaf_error
    unevenness = 0.25 + 0.75 * local_error / overall if overall else 1.0
    value = _sane(model, base + dot(weights, corrections, CORRECTIONS))
    receipt[VALUE] = value if tree.nodes[ROOT].samples else math.nan
    receipt[SCALE] = unevenness * math.sqrt(1 + min(max(leverage, 0.0), 25.0)) * error_level(model)
    receipt[QUANTILE], receipt[BASE] = quantile(model.calibration), base
    return Finding(ground, culprit, leaf_of(tree.nodes, x), leverage, settled)


@kernel
def error_level(model: Model) -> float:
    """The size of error to expect now. Never 0, even for a target that has been constant."""
    progress = model.progress[0]
    least = 1e-9 * progress.spread + 1e-14 * abs(progress.last_target) + 1e-140
    if not progress.scored:
        return float(progress.spread + least)
    return float(
        0.7 * progress.typical_error + 0.3 * min(progress.usual_error, 3 * progress.typical_error) + least
    )


@kernel
def _sane(model: Model, value: float) -> float:
    target = model.territory.axes[len(model.territory.axes) - 1]
    margin = _OVERSHOOT * (target.high - target.low)
    return float(min(max(value, target.low - margin), target.high + margin))


@kernel
def rank_neighbours(model: Model, x: Floats) -> int:
    count, distances = min(model.progress[0].learned, len(model.store.samples)), model.scratch.distances
    squared_distances(
        model.store.columns, np.int64(0), model.territory.metrics[LIKENESS], x, distances[TO_SAMPLES][:count]
    )
    return find_nearest(distances[TO_SAMPLES], count, distances[MINIMA], model.scratch.nearest)


@kernel
def _add_detail(model: Model, x: Floats, mapped: float, corrections: Floats) -> None:
    """Averages of the neighbours' residuals and targets, each shrunk a little towards the tree."""
    scratch, columns = model.scratch, model.store.columns
    inside = rank_neighbours(model, x) - 1
    if inside < 1:
        return
    # The small term keeps the weights continuous at a point that was sampled many times over.
    edge, softening = scratch.nearest[inside].distance, 1e-6
    point, sharp_total, broad_total = scratch.vectors[POINT], 1.0, 0.5
    for place in range(inside):
        slot = scratch.nearest[place].slot
        if model.store.samples[slot].standing != USABLE:
            continue
        for j in range(len(x)):
            point[j] = columns[j, slot]
        residual = (
            columns[len(x), slot] - evaluate(model.tree, point, scratch.visits, scratch.vectors[CLIPPED])[0]
        )
        sharp, broad = weights_at(scratch.nearest[place].distance + softening, edge + softening)
        sharp_total += sharp
        broad_total += broad
        corrections[SHARP_DETAIL] += sharp * residual
        corrections[BROAD_DETAIL] += broad * residual
        corrections[NEAR_TARGETS] += sharp * (columns[len(x), slot] - mapped)
    corrections[SHARP_DETAIL] /= sharp_total
    corrections[BROAD_DETAIL] /= broad_total
    corrections[NEAR_TARGETS] /= sharp_total
