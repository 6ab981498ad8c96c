"""One estimate: the tree's value, its corrections, a guess at the error, and whether the ground is known."""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.core.reasons import CONTRADICTED, GOOD, NEW_RANGE, VOID
from streamest.online.conformal import quantile
from streamest.online.least_squares import dot, forward_substitute
from streamest.piecewise.domain import FAR_OUT, LIKENESS, beyond_range, grade_of, has_proved_harmless, in_void
from streamest.piecewise.drift import LAST, LONG_MEAN, PLANE, QUICK, RECENT_MEAN, SETTLED, believed_jump
from streamest.piecewise.error_level import error_level, explained_share, freshness, is_contradicted
from streamest.piecewise.method import QUANTILE, SCALE, VALUE
from streamest.piecewise.model import (
    BASE,
    CLIPPED,
    CORRECTIONS,
    COUNT,
    FIRST_CORRECTION,
    GRADE,
    MINIMA,
    MOVE,
    NEAR_RESIDUALS,
    NEAR_TARGETS,
    PROCESS,
    PROCESS_VALUE,
    SCORES,
    SPARE,
    STACKED,
    TO_CELLS,
    TO_SAMPLES,
    TREND,
    Model,
)
from streamest.piecewise.neighbours import find_nearest, squared_distances, weight_at
from streamest.piecewise.tree.nodes import ROOT, evaluate, leaf_of, residual_of

_FARTHEST = 1e6  # in standard deviations, so that squares stay finite
_OVERSHOOT = 0.25  # how far a value may pass the target's range, as a share of that range
# While the neighbours earn no weight, they are only tried now and then. In measurements:
_ALWAYS_TRIED, _TRIAL, _TRIAL_EVERY = 1000, 80, 4000
_EVEN_SHARE = 0.25  # of the expected error, which is the same in every sub-area
_MOST_LEVERAGE = 25.0  # that widens the bounds
_LEAST_VOID_LEVERAGE = 0.25
_TREES_OWN_WEIGHT = 1.0  # among the neighbours


class Finding(NamedTuple):
    reason: int
    known_ground: bool
    far_out: bool  # whether an input is a whole range beyond its range
    culprit: int  # the input in a new range
    sub_area: int
    leverage: float
    local_error: float  # the tree's


@kernel
def answer(model: Model, x: Floats, receipt: Floats) -> Finding:
    """Fill in the `receipt`. Leaves the scores of `x` and its distances to the cells in the scratch."""
    progress, distances = model.progress[0], model.scratch.distances
    local_error, leverage = fill_value(model, x, receipt, True), _leverage(model)
    unevenness = _unevenness(progress, local_error, leverage)
    receipt[SCALE] = _expected_error(progress, unevenness, receipt[MOVE])
    receipt[QUANTILE], receipt[COUNT] = quantile(model.calibration), progress.learned

    kept = min(progress.learned, progress.window)
    beyond, culprit = beyond_range(model.domain.axes, x)
    void = in_void(model.domain, model.store.columns, kept, x, distances[TO_CELLS], distances[TO_SAMPLES])
    # Inputs that always moved together can come apart by too little to leave the cells.
    by_chance = (3 * len(x) + 30) / max(model.tree.nodes[ROOT].samples, 1.0)  # far out in the tail of χ²/n
    apart = math.sqrt(leverage / max(_LEAST_VOID_LEVERAGE, by_chance))
    grade = grade_of(max(beyond, void, apart))
    receipt[GRADE], known = grade, has_proved_harmless(progress.record, grade)
    reason = CONTRADICTED if is_contradicted(progress.errors) else GOOD
    if not known:
        reason = NEW_RANGE if beyond > 1 else VOID
    return Finding(
        reason, known, beyond > FAR_OUT, culprit, leaf_of(model.tree.nodes, x), leverage, local_error
    )


@kernel
def fill_value(model: Model, x: Floats, receipt: Floats, detailed: bool) -> float:
    """Put the value and its parts in the `receipt`. Gives the tree's error at `x`."""
    progress, tree, planes, scratch = model.progress[0], model.tree, model.planes, model.scratch
    z, corrections, weights = scratch.vectors[SCORES], receipt[FIRST_CORRECTION:], progress.stack.weights
    receipt[MOVE] = _standardise(model, x, z)
    mapped, local_error = evaluate(tree, x, scratch.visits, scratch.vectors[CLIPPED])
    settled, jump = dot(planes[SETTLED], z, len(z)), believed_jump(progress.jump)
    base = receipt[BASE] = _sane(model, mapped + settled + jump)

    corrections[QUICK] = _sane(model, base + dot(planes[QUICK], z, len(z))) - base
    corrections[PLANE] = _sane(model, dot(planes[PLANE], z, len(z))) - base
    fresh = freshness(progress.pace, receipt[MOVE])
    corrections[LAST], corrections[TREND] = fresh * (planes[LAST, 0] - base), fresh * progress.trend
    # A mean is as good as the tree while the plant stays put. It gives way elsewhere, if the tree is any
    # good.
    standing = 1 - (1 - fresh) * explained_share(progress.errors)
    corrections[RECENT_MEAN] = standing * (planes[RECENT_MEAN, 0] - base)
    corrections[LONG_MEAN] = standing * (planes[LONG_MEAN, 0] - base)
    corrections[PROCESS] = progress.has_process * (
        _sane(model, receipt[PROCESS_VALUE] + settled + jump) - base
    )
    on_trial = progress.learned < _ALWAYS_TRIED or progress.learned % _TRIAL_EVERY < _TRIAL
    corrections[NEAR_RESIDUALS] = corrections[NEAR_TARGETS] = 0.0
    if detailed and (on_trial or weights[NEAR_RESIDUALS] + weights[NEAR_TARGETS] > 0):
        corrections[NEAR_RESIDUALS], corrections[NEAR_TARGETS] = _near(model, x, base - settled - jump)
    stacked = receipt[STACKED] = _sane(model, base + dot(weights, corrections, CORRECTIONS))
    value = stacked + progress.fallback * (base + corrections[LONG_MEAN] - stacked)
    receipt[VALUE] = value if tree.nodes[ROOT].samples else math.nan
    return local_error


@kernel
def _standardise(model: Model, x: Floats, z: Floats) -> float:
    """Fill in the root's scores, after a 1. Gives the distance from the inputs last measured."""
    z[0], squared_move, last = 1.0, 0.0, model.progress[0].hand
    for j in range(len(x)):
        frame, metric = model.tree.frames[ROOT, j], model.domain.metrics[LIKENESS, j]
        z[1 + j] = min(max((x[j] - frame.centre) * frame.per_unit, -_FARTHEST), _FARTHEST)
        squared_move += min(abs(x[j] - model.store.columns[j, last]) * metric, _FARTHEST) ** 2
    return math.sqrt(squared_move)


@kernel
def _leverage(model: Model) -> float:
    """zᵀ(Σ zzᵀ)⁻¹z."""
    z, whitened = model.scratch.vectors[SCORES], model.scratch.vectors[SPARE]
    for j in range(len(z)):
        whitened[j] = z[j]
    forward_substitute(model.factor, whitened, len(z))
    return dot(whitened, whitened, len(z))


@kernel
def _unevenness(progress: Record, local_error: float, leverage: float) -> float:
    """A factor for the errors in this sub-area and at this leverage."""
    relative = local_error / progress.leaf_error if progress.leaf_error else 1.0
    return float((_EVEN_SHARE + (1 - _EVEN_SHARE) * relative) * math.sqrt(1 + min(leverage, _MOST_LEVERAGE)))


@kernel
def _expected_error(progress: Record, unevenness: float, move: float) -> float:
    """The error level, scaled to this place, and higher if the last measurement is old."""
    level = error_level(progress.errors)
    # On a slow plant, the tree too has always just seen the neighbourhood, which flatters its unaided error.
    unaided = max(level, progress.errors.unaided * (2 - min(1.0, 2 / progress.redundancy)))
    return float(unevenness * (unaided + freshness(progress.pace, move) * (level - unaided)))


@kernel
def _sane(model: Model, value: float) -> float:
    target, jump = model.domain.axes[len(model.domain.axes) - 1], believed_jump(model.progress[0].jump)
    margin = _OVERSHOOT * (target.high - target.low)
    return float(min(max(value, target.low - margin + min(jump, 0.0)), target.high + margin + max(jump, 0.0)))


@kernel
def _near(model: Model, x: Floats, mapped: float) -> tuple[float, float]:
    """Averages of the neighbours' residuals, and of their targets less `mapped`, shrunk a little."""
    scratch, store = model.scratch, model.store
    count = min(model.progress[0].learned, len(store.samples))
    distances = scratch.distances[TO_SAMPLES][:count]
    squared_distances(store.columns, np.int64(0), model.domain.metrics[LIKENESS], x, distances)
    inside = find_nearest(distances, count, scratch.distances[MINIMA], scratch.nearest) - 1
    total, residuals, targets = _TREES_OWN_WEIGHT, 0.0, 0.0
    for place in range(inside):
        neighbour = scratch.nearest[place]
        weight = store.samples[neighbour.slot].weight * weight_at(
            neighbour.distance, scratch.nearest[inside].distance
        )
        total += weight
        targets += weight * (store.columns[len(x), neighbour.slot] - mapped)
        residuals += weight * residual_of(
            model.tree, store.columns, neighbour.slot, scratch.visits, scratch.vectors
        )
    return residuals / total, targets / total
