"""Prequential scoring: each measurement against the estimate that was really published for it.

A correction that helps one sample ahead may harm 24 samples ahead. So the stack weighs the corrections as
they stood in the receipt. The plain mean of the measurements then competes with the whole stack, by
exponential weights, and stands in for it until the inputs have earned their say.
"""

import math

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.online.conformal import observe
from streamest.online.least_squares import dot
from streamest.online.stacking import restack
from streamest.piecewise.domain import add_to_record
from streamest.piecewise.drift import LAST, LONG_MEAN, PLANE, RECENT_MEAN, SLOW, new_covariances
from streamest.piecewise.error_level import LONG, RECENT, count_error, error_level
from streamest.piecewise.method import QUANTILE, SCALE, VALUE
from streamest.piecewise.model import (
    BASE,
    COUNT,
    FIRST_CORRECTION,
    GRADE,
    MOVE,
    NEAR_RESIDUALS,
    NEAR_TARGETS,
    PROCESS,
    STACKED,
    TREND,
    Model,
)

_HURDLE = 0.7  # standard errors, which a correction must pass to earn a weight; the Gaussian process has none
_HURDLE_TO_START_NEIGHBOURS = 2.0  # since they cost more than the rest of a step
_MOST_FOR_TREND = 4.0  # which is carried on across the delay; no other weight passes 1
# The stack remembers half the measurements so far, since a young tree's errors say little of an older one's.
_LEAST_MEMORY, _MOST_MEMORY = 10, 400
_SKILL_RATE, _SKILL_MEMORY = 1.5, 25  # log odds for each error level saved, and measurements
_LARGEST_LOSS = 10.0  # error levels
_CERTAIN = 8.0  # log odds
_OUTLIERS_ERROR = 2.0  # the most error levels that it counts as
_PLAUSIBLE = 10.0  # ranges of the target
_MOST_SCORE = 1e6  # so that the bounds stay finite
_FARTHEST_MOVE = 1e9


def start_scoring(model: Model, mean: float) -> None:
    """Forget all that was learned from errors, for a target with this `mean`."""
    for name in ("drift_evidence", "jump", "errors", "record", "stack", "skill", "fallback", "trend"):
        model.progress[name] = 0
    stack = model.progress["stack"][0]
    stack["hurdle"][:PROCESS], stack["most"], stack["most"][TREND] = _HURDLE, 1.0, _MOST_FOR_TREND
    model.planes[:] = 0
    model.planes[PLANE:SLOW, 0] = mean
    model.covariances[:] = new_covariances(len(model.factor) - 1)


@kernel
def is_plausible(model: Model, receipt: Floats) -> bool:
    """Whether the receipt has a value, and is one that this model could have given."""
    target, least = model.domain.axes[len(model.factor) - 1], model.progress[0].errors.least
    reach = _PLAUSIBLE * (target.high - target.low + least)
    plausible = 0 < receipt[SCALE] < math.inf and 0 <= receipt[MOVE] <= _FARTHEST_MOVE
    for value in (receipt[VALUE], receipt[BASE], receipt[STACKED]):
        plausible &= abs(value - target.low) <= reach
    for correction in receipt[FIRST_CORRECTION:]:
        plausible &= abs(correction) <= reach
    return bool(plausible)


@kernel
def unaided_error(progress: Record, y: float, receipt: Floats) -> float:
    """Of an estimate without the corrections that rest on the latest measurements."""
    lasting = receipt[FIRST_CORRECTION + PROCESS :]
    return float(y - receipt[BASE] - dot(progress.stack.weights[PROCESS:], lasting, len(lasting)))


@kernel
def score(model: Model, y: float, published: Floats, weight: float) -> None:
    progress, errors, pace = model.progress[0], model.progress[0].errors, model.progress[0].pace
    size = abs(y - published[VALUE])
    observe(model.calibration, min(size / published[SCALE], _MOST_SCORE), published[QUANTILE])
    in_usual_errors = size / (errors.usual + errors.least)
    count_error(errors, weight * size + (1 - weight) * min(size, _OUTLIERS_ERROR * error_level(errors)))
    if 0 <= published[COUNT] <= progress.learned:
        pace.delay += (progress.learned - published[COUNT] - pace.delay) / min(errors.scored, 2 * RECENT)
    if weight:
        add_to_record(progress.record, int(published[GRADE]), in_usual_errors)
        pace.move += (published[MOVE] - pace.move) / min(errors.scored, 2 * RECENT)
        unaided = abs(unaided_error(progress, y, published))
        errors.unaided += weight * (unaided - errors.unaided) / min(errors.scored, LONG)
        _restack(progress, y, published, weight)
        _weigh_fallback(progress, y, published, weight)


@kernel
def _restack(progress: Record, y: float, published: Floats, weight: float) -> None:
    stack, level = progress.stack, error_level(progress.errors)
    for near in (NEAR_RESIDUALS, NEAR_TARGETS):
        stack.hurdle[near] = _HURDLE if stack.weights[near] else _HURDLE_TO_START_NEIGHBOURS
    # Dividing by the error turns least squares into least absolute errors, which no bad stretch can outvote.
    importance = weight / (level * max(abs(y - published[VALUE]), level))
    memory = min(_LEAST_MEMORY + progress.errors.scored / 2, _MOST_MEMORY)
    restack(stack, published[FIRST_CORRECTION:], y - published[BASE], importance, 1 - 1 / memory)


@kernel
def _weigh_fallback(progress: Record, y: float, published: Floats, weight: float) -> None:
    level, weights = error_level(progress.errors), progress.stack.weights
    of_mean = abs(y - published[BASE] - published[FIRST_CORRECTION + LONG_MEAN]) / level
    saved = min(of_mean, _LARGEST_LOSS) - min(abs(y - published[STACKED]) / level, _LARGEST_LOSS)
    progress.skill += _SKILL_RATE * weight * saved - progress.skill / _SKILL_MEMORY
    progress.fallback = 1 / (1 + math.exp(progress.skill)) if progress.skill < _CERTAIN else 0.0
    means = weights[LAST] + weights[RECENT_MEAN] + weights[LONG_MEAN]
    progress.inputs_share = (1 - progress.fallback) * (1 - means)
