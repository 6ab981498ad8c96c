"""One estimate: the tree's value, its corrections, a guess at the error, and whether the ground is known."""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.core.reasons import CONTRADICTED, GOOD, VOID
from streamest.online.conformal import quantile
from streamest.online.far_off import stands_apart
from streamest.online.least_squares import dot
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
from streamest.piecewise.method import QUANTILE, SCALE, VALUE
from streamest.piecewise.model import (
    BASE,
    CLIPPED,
    FIRST_CORRECTION,
    LEVEL_RATES,
    MINIMA,
    MOVE,
    POINT,
    SCORES,
    TO_CELLS,
    TO_SAMPLES,
    Model,
)
from streamest.piecewise.neighbours import find_nearest, weights_at
from streamest.piecewise.store import USABLE
from streamest.piecewise.territory import LIKENESS, locate, squared_distances
from streamest.piecewise.tree import ROOT, evaluate, leaf_of

_FARTHEST = 1e6  # in standard deviations, so that squares stay finite
_OVERSHOOT = 0.25  # how far a value may pass the target's range, as a share of that range
# While the neighbours earn no weight, they are tried once in so many calls: a prime, unlike a lab's period.
_TRIAL_EVERY = 31
_ALWAYS_TRIED = 1000  # measurements, at the start
_DOUBT = 3.0  # the strain beyond which the model is contradicted
_EVEN_SHARE = 0.25  # of the expected error, which is the same in every sub-area
_MOST_LEVERAGE = 25.0  # that widens the bounds
_LEAST_VOID_LEVERAGE = 0.25
_RECENT_SHARE = 0.7  # of the error level; the long-run error makes up the rest,
_MOST_USUAL = 3.0  # but counts as no more than this many times the recent one
_USUAL_MOVES = 3.0  # the distance from the last measurement at which it begins to count for less
_SHARP_PRIOR, _BROAD_PRIOR = 1.0, 0.5  # the tree's own weight among the neighbours


class Finding(NamedTuple):
    verdict: int
    known_ground: bool
    culprit: int  # the input in a new range
    sub_area: int
    leverage: float
    local_error: float  # the tree's
    settled: float  # the settled drift at this point


@kernel
def answer(model: Model, x: Floats, receipt: Floats) -> Finding:
    """Fill in the `receipt`. Leaves the scores of `x` and its distances to the cells in the scratch."""
    progress = model.progress[0]
    local_error, settled = fill_value(model, x, receipt, True)
    ground, culprit, leverage = _ground(model, x, model.scratch.vectors[SCORES])
    receipt[SCALE] = _expected_error(model, local_error, leverage, receipt[MOVE])
    receipt[QUANTILE] = quantile(model.calibration)
    contradicted = progress.strain > _DOUBT or stands_apart(progress.screen)
    verdict = CONTRADICTED if ground == GOOD and contradicted else ground
    return Finding(
        verdict, ground == GOOD, culprit, leaf_of(model.tree.nodes, x), leverage, local_error, settled
    )


@kernel
def fill_value(model: Model, x: Floats, receipt: Floats, detailed: bool) -> tuple[float, float]:
    """Put the value and its parts in the `receipt`. Gives the tree's error at `x`, and the settled drift."""
    progress, tree, scratch = model.progress[0], model.tree, model.scratch
    z, corrections, weights = scratch.vectors[SCORES], receipt[FIRST_CORRECTION:], progress.blend.weights
    z[0], squared_move = 1.0, 0.0
    for j in range(len(x)):
        frame, metric = tree.frames[ROOT, j], model.territory.metrics[LIKENESS, j]
        z[1 + j] = min(max((x[j] - frame.centre) * frame.per_unit, -_FARTHEST), _FARTHEST)
        squared_move += min(abs(x[j] - model.store.columns[j, progress.hand]) * metric, _FARTHEST) ** 2
    receipt[MOVE] = math.sqrt(squared_move)
    mapped, local_error, unsplit = evaluate(tree, x, scratch.visits, scratch.vectors[CLIPPED])
    settled = dot(model.planes[SETTLED], z, len(z))
    base = receipt[BASE] = _sane(model, mapped + settled)

    freshness = _freshness(progress, receipt[MOVE])
    for plane in (SLOW, QUICK):
        corrections[plane] = _sane(model, base + dot(model.planes[plane], z, len(z))) - base
    corrections[DIRECT] = _sane(model, dot(model.planes[DIRECT], z, len(z))) - base
    for rate in range(len(LEVEL_RATES)):
        corrections[LEVELS + rate] = progress.levels[rate]
    corrections[LAST_TARGET] = freshness * (progress.last_target - base)
    corrections[TREND] = freshness * progress.trend
    corrections[ROOT_ONLY] = _sane(model, unsplit + settled) - base
    corrections[SHARP_DETAIL] = corrections[BROAD_DETAIL] = corrections[NEAR_TARGETS] = 0.0
    on_trial = progress.learned < _ALWAYS_TRIED or progress.calls % _TRIAL_EVERY == 0
    earns_weight = weights[SHARP_DETAIL] + weights[BROAD_DETAIL] + weights[NEAR_TARGETS] > 0
    if detailed and (on_trial or earns_weight):
        _add_detail(model, x, base - settled, corrections)
    value = _sane(model, base + dot(weights, corrections, CORRECTIONS))
    receipt[VALUE] = value if tree.nodes[ROOT].samples else math.nan
    return local_error, settled


@kernel
def _expected_error(model: Model, local_error: float, leverage: float, move: float) -> float:
    """The error level, scaled to this sub-area and leverage, and higher if the last measurement is old."""
    progress, level = model.progress[0], error_level(model)
    # On a slow plant, the tree too has always just seen the neighbourhood, which flatters its unaided error.
    unaided = max(level, progress.unaided_error * (2 - min(1.0, 2 / progress.inertia)))
    relative = local_error / progress.leaf_error if progress.leaf_error else 1.0
    unevenness = (_EVEN_SHARE + (1 - _EVEN_SHARE) * relative) * math.sqrt(1 + min(leverage, _MOST_LEVERAGE))
    return float(unevenness * (unaided + _freshness(progress, move) * (level - unaided)))


@kernel
def _freshness(progress: Record, move: float) -> float:
    """1 while the last measurement is about as recent and as near as usual, then falling smoothly to 0.

    The weights and the calibration were earned under the usual conditions, and promise nothing beyond them.
    """
    gap = max(float(progress["usual_gap"]), 1.0)
    overdue = max(0.0, progress["unmeasured"] - 2 * gap) / (gap + 4)
    too_far = max(0.0, move / (progress["usual_move"] + 1e-3) - _USUAL_MOVES) / 2
    return float(1 / (1 + overdue**2 + too_far**2))


@kernel
def _ground(model: Model, x: Floats, z: Floats) -> tuple[int, int, float]:
    """The ground, the input in a new range, and the leverage zᵀ(Σ zzᵀ)⁻¹z."""
    progress, distances = model.progress[0], model.scratch.distances
    kept, columns = min(progress.learned, progress.window), model.store.columns
    ground, culprit = locate(model.territory, columns, kept, x, distances[TO_CELLS], distances[TO_SAMPLES])
    leverage = 0.0
    for j in range(len(z)):
        leverage += z[j] * dot(model.precision[j], z, len(z))
    # Inputs that always moved together have come apart, by too little to leave the cells.
    by_chance = (3 * len(x) + 30) / model.tree.nodes[ROOT].samples  # far out in the tail of χ² / samples
    if ground == GOOD and leverage > max(_LEAST_VOID_LEVERAGE, by_chance):
        ground = VOID
    return ground, culprit, max(leverage, 0.0)


@kernel
def error_level(model: Model) -> float:
    """The size of error to expect now. Never 0, even for a target that has been constant."""
    progress = model.progress[0]
    least = 1e-9 * progress.spread + 1e-14 * abs(progress.last_target) + 1e-140
    if not progress.scored:
        return float(progress.spread + least)
    usual = min(progress.usual_error, _MOST_USUAL * progress.typical_error)
    return float(_RECENT_SHARE * progress.typical_error + (1 - _RECENT_SHARE) * usual + least)


@kernel
def calm_share(model: Model) -> float:
    """The error of calm times, as a share of the present level."""
    calm = model.progress[0].calm_error
    return float(min(1.0, calm / error_level(model))) if calm else 1.0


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
    point, sharp_total, broad_total = scratch.vectors[POINT], _SHARP_PRIOR, _BROAD_PRIOR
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
