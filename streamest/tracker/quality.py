"""From the experts' opinions to an answer: its value, its bounds, and the reason for its quality.

The bounds reach a calibrated multiple of the expected error. An answer is good if they are narrow beside y's
scale, and if little of that error is *untested*: due to doubts that few rehearsals stand behind.
"""

import math
from typing import NamedTuple

from streamest.core import reasons
from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.online.conformal import Calibration, quantile
from streamest.tracker.answer import Answer
from streamest.tracker.consulting import consult
from streamest.tracker.experts import DYNAMIC_MODEL, ROUTE, SURFACE, Combined, combine, standing
from streamest.tracker.hypotheses.matching import Matched, match
from streamest.tracker.motion import LOOK
from streamest.tracker.one_step import foretell
from streamest.tracker.prequential import (
    CARRIED,
    ERROR,
    QUANTILE,
    SAMPLE,
    VALUE,
    carried_offset,
    gain,
    is_teaching,
)
from streamest.tracker.route.polyline import has_lapped, steepness, wrapped
from streamest.tracker.state import Filter

WIDEST_GOOD = 0.7  # of y's scale: bounds that reach further say too little
_MOST_UNTESTED = 0.08  # of y's scale
_RIVALRY = 0.3  # the share of the distance to other branches that counts as untested
_LEAST_MULTIPLE = 0.82  # of Laplace's, after a turn that no lap made
_LOST = 0.5  # spans from what was taught


class Blind(NamedTuple):
    """The estimate from x alone."""

    answer: Answer
    change: float  # since the last sample
    off_route: float
    on_route: bool  # whether the route is the expert to ask about what lies ahead


@kernel
def _untried_multiple(calibration: Calibration) -> float:
    """The quantile of Laplace's distribution."""
    return -math.log(1 - calibration.coverage)


@kernel
def multiple(calibration: Calibration) -> float:
    """Of the expected error, that the bounds reach."""
    calibrated = quantile(calibration)
    return _untried_multiple(calibration) if math.isnan(calibrated) else calibrated


@kernel
def answer_blind(model: Filter, x: Floats, ticks: float) -> Blind:
    route, belief, rehearsals = model.route, model.belief, model.rehearsals
    shape, state, receipt = route.shape[0], rehearsals.state[0], rehearsals.receipt
    for column in range(len(receipt)):
        receipt[column] = state.samples if column == SAMPLE else math.nan
    unlearned = not shape.extent or (is_teaching(state) and not has_lapped(shape))
    reason = reasons.WARMING if unlearned else reasons.OFF_THE_MAP
    nothing = Blind(Answer(math.nan, math.nan, math.nan, reason), 0.0, math.nan, False)
    if not shape.extent:
        return nothing

    matched = match(belief, route, x, is_teaching(state), state.samples - state.taught_sample)
    outside, off_route, objection = consult(model, x, ticks, matched)
    combined = combine(rehearsals.records, shape, receipt, len(x) == 1)
    if not math.isfinite(combined.value + combined.error) or outside > _LOST:
        return nothing
    # The hypotheses' own changes are free of the steps that a shift of weight between laps makes.
    by_route, change = rehearsals.records[ROUTE].weight, wrapped(combined.value - state.value, shape.y_period)
    change, state.value = by_route * matched.change + (1 - by_route) * change, combined.value
    on_route = belief.state[0].adrift_weight < 0.5 and (len(x) == 1 or matched.residual < _beside(model))
    return Blind(_judge(model, matched, combined, objection), change, off_route, on_route)


@kernel
def _beside(model: Filter) -> float:
    """The distance from the route beyond which its y may be further out than the route's typical error."""
    route, record = model.route, model.rehearsals.records[ROUTE]
    noise = model.belief.state[0].slack if record.weight > 0.5 else 0.0
    return float(route.shape[0].extent * (noise + 4 * record.typical / (steepness(route) + 1e-300)))


@kernel
def _judge(model: Filter, matched: Matched, combined: Combined, reason: int) -> Answer:
    rehearsals, belief, shape = model.rehearsals, model.belief.state[0], model.route.shape[0]
    state, receipt, records = rehearsals.state[0], rehearsals.receipt, rehearsals.records
    # Where the taught laps part, an expert that knows of only one y is no surer than the route.
    credence = max(standing(records, ROUTE) * (1 - belief.adrift_weight), records[ROUTE].weight)
    rivalry, jolt = credence * matched.y.rivalry, (1 - records[DYNAMIC_MODEL].weight) * _jolt_error(model)
    error, times = (
        combined.error + rivalry + jolt,
        multiple(rehearsals.calibration),
    )
    untried = max(_untried_multiple(rehearsals.calibration), times)
    times = max(times, _LEAST_MULTIPLE * untried * min(matched.upset / _MOST_UNTESTED, 1.0))
    reach = math.hypot(times * error + (untried - times) * (combined.novelty + jolt), untried * state.drift)

    # A turn that no lap made puts the branch in doubt, whichever expert answers.
    untested = (
        combined.novelty
        + combined.unusual
        + _RIVALRY * (rivalry + credence * matched.upset * shape.y_deviation)
        + jolt
    )
    if reason == reasons.GOOD and untested > _MOST_UNTESTED * shape.y_scale + shape.y_noise:
        reason = _greatest_doubt(belief.adrift_weight, matched, combined, rivalry, jolt)
    receipt[VALUE], receipt[CARRIED] = combined.value, carried_offset(state)
    if reason == reasons.GOOD:
        receipt[ERROR], receipt[QUANTILE] = error, quantile(rehearsals.calibration)
        if max(abs(receipt[CARRIED]), _miss_at_rest(model, combined.value)) > belief.y_slack + reach:
            reason = reasons.NEW_GROUND
        elif reach > WIDEST_GOOD * shape.y_scale:
            reason = reasons.DRIFTED if state.drift > error else reasons.UNSURE
    if reason == reasons.UNSURE and len(model.belief.variances) > 1 and records[SURFACE].weight > 0.5:
        reason = reasons.BESIDE_THE_ROUTE

    value = combined.value + gain(state.carried_error, state.carried_square) * receipt[CARRIED]
    lower, upper = min(value, combined.value - reach), max(value, combined.value + reach)
    if reason != reasons.GOOD and credence > 0.5 and not math.isnan(matched.y.value):
        centre = combined.value + wrapped(matched.y.value - combined.value, shape.y_period)
        lower, upper = min(lower, centre + matched.y.low), max(upper, centre + matched.y.high)
    return Answer(value, lower, upper, reason)


@kernel
def _miss_at_rest(model: Filter, value: float) -> float:
    """How far a value is from the last measurement, if x has not moved since."""
    state = model.rehearsals.state[0]
    at_rest = model.belief.motion.gait[0].dwell >= state.samples - state.taught_sample
    last = model.builder.motion.axes[len(model.belief.variances)].last
    return (
        abs(wrapped(value - last, model.route.shape[0].y_period))
        if at_rest and not model.belief.motion.gait[0].travel
        else 0.0
    )


@kernel
def _greatest_doubt(adrift: float, matched: Matched, combined: Combined, rivalry: float, jolt: float) -> int:
    greatest = max(max(combined.novelty, combined.unusual), max(rivalry, jolt))
    if jolt == greatest:
        return reasons.JOLTED
    if matched.backwards and matched.upset > 0:
        return reasons.REVERSED
    if rivalry == greatest:
        return reasons.FORK
    if combined.unusual == greatest and matched.upset < _MOST_UNTESTED:
        return reasons.UNSURE
    return reasons.JUST_FOUND if adrift > matched.upset else reasons.UNLIKE_THE_LAPS


@kernel
def _jolt_error(model: Filter) -> float:
    """What y may be out by because a single input has leapt, or is far noisier than when it was taught."""
    route, motion = model.route, model.belief.motion
    if len(motion.axes) > 1:
        return 0.0
    noise = (motion.axes[0].zigzag / 2 - model.builder.motion.axes[0].zigzag) * route.scales[0].per_span
    # Leaps that keep coming are soon no jolt, but they are still far rougher than the taught motion.
    jolt = max(motion.gait[0].jolt, motion.gait[0].roughness - 2 * model.builder.motion.gait[0].roughness)
    return float(steepness(route) * (max(jolt - LOOK, 0.0) + max(noise, 0.0)))


@kernel
def answer_measured(model: Filter, blind: Blind) -> Answer:
    """The one-step predictor's answer if the last two samples were measured, and else the blind one."""
    shape, state, answer = model.route.shape[0], model.rehearsals.state[0], blind.answer
    familiar = abs(state.miss) < model.belief.state[0].y_slack and not math.isnan(answer.value + blind.change)
    familiar &= answer.reason != reasons.BESIDE_THE_ROUTE
    foretell(model.one_step, shape, state.value if familiar else math.nan, blind.change)
    foretold = model.one_step.state[0]
    if math.isnan(foretold.value) or (shape.newest < 2 and math.isnan(foretold.quantile)):
        return answer
    # The regression knows only the changes of speed that it has seen.
    widest = 4 * shape.y_scale
    jolt = min(steepness(model.route) * model.belief.motion.gait[0].jolt, widest)
    # After a standstill the scores are huge, since the expected error was next to nothing.
    reach = min(multiple(model.one_step.calibration) * foretold.error, widest + foretold.error) + jolt
    reason = reasons.GOOD if reach <= WIDEST_GOOD * shape.y_scale else reasons.UNSURE
    if answer.reason == reasons.OFF_THE_MAP and jolt > shape.y_scale:
        return answer
    if answer.reason in (reasons.BEYOND_THE_RANGE, reasons.BESIDE_THE_ROUTE):
        reason = answer.reason
    elif not familiar or math.isnan(foretold.quantile):
        reason = reasons.NEW_GROUND
    elif jolt > _MOST_UNTESTED * shape.y_scale:
        if answer.upper - answer.lower < 2 * reach:
            return answer
        reason = reasons.JOLTED
    return Answer(foretold.value, foretold.value - reach, foretold.value + reach, reason)
