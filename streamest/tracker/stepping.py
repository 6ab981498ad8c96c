"""The loop that takes each sample through the default method."""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import entry, kernel
from streamest.tracker.answer import (
    DETAILS,
    INVERSE,
    INVERSE_STATUS,
    LEARN,
    LOCATE,
    LOWER,
    OFF_ROUTE,
    REASON,
    SLOPE,
    TICKS,
    TIME,
    UPPER,
    VALUE,
    WANTED,
    Answer,
    Y,
)
from streamest.tracker.guidance import guide_by_route, guide_by_surface
from streamest.tracker.hypotheses.mixture import weigh_measurement
from streamest.tracker.memory.actuator import teach_actuator
from streamest.tracker.memory.inverse import follow_output, invert, teach_inverse
from streamest.tracker.motion import sense
from streamest.tracker.one_step import measure
from streamest.tracker.prequential import RECEIPT, SAMPLE, note_arrival, outgrow, rehearse
from streamest.tracker.quality import Blind, answer_blind, answer_measured
from streamest.tracker.route.building import add_sample, knows_spans
from streamest.tracker.route.polyline import wrapped
from streamest.tracker.state import Filter

_RENEWAL = 0.5  # spans of teaching, in which the drift since the last is mostly made good


@entry
def advance(model: Filter, xs: Floats, given: Floats, rows: Floats, task: int) -> None:
    """Do a `task` with each sample: `xs` holds their inputs end to end, and `given` a row of the rest.

    This is the one entry, since each would compile the whole filter again.
    """
    inputs = len(model.belief.variances)
    for index in range(len(given)):
        x, y, out = xs[index * inputs : (index + 1) * inputs], given[index, Y], rows[index]
        if task != LEARN:
            _answer(model, x, y, given[index, WANTED], given[index, TICKS], out)
        if math.isnan(y) or task == LOCATE:
            model.one_step.state[0].streak = 0
        if math.isnan(y):
            continue
        if task != LEARN:
            weigh_measurement(model.belief, model.route, y)
        if task != LOCATE:
            _learn(
                model,
                x,
                y,
                given[index, TIME],
                out if task == LEARN else model.rehearsals.receipt,
                task == LEARN,
            )


@kernel
def _answer(model: Filter, x: Floats, y: float, wanted: float, ticks: float, out: Floats) -> None:
    route, state = model.route, model.rehearsals.state[0]
    sense(model.belief.motion, x, route.scales, knows_spans(route))
    state.samples, state.unchecked = (
        state.samples + ticks,
        state.unchecked + model.belief.motion.gait[0].moved,
    )
    blind = answer_blind(model, x, ticks)
    answer = _in_first_turn(model, answer_measured(model, blind))
    out[VALUE], out[LOWER], out[UPPER], out[REASON] = answer
    command, status = math.nan, 0
    if model.inverts:
        follow_output(model.inverse, x[0], answer.value if math.isnan(y) else y, not math.isnan(y))
        command, status = invert(model.inverse, route, x[0], wanted)
    if len(out) > DETAILS:
        _add_details(model, x, blind, answer, out)
        out[INVERSE], out[INVERSE_STATUS] = command, math.nan if math.isnan(wanted) else status


@kernel
def _in_first_turn(model: Filter, answer: Answer) -> Answer:
    """A y that wraps is given from 0 to its period, or round 0 if it has been measured below that."""
    shape = model.route.shape[0]
    if not shape.y_period:
        return answer
    turns = answer.value - shape.y_middle - wrapped(answer.value - shape.y_middle, shape.y_period)
    return Answer(answer.value - turns, answer.lower - turns, answer.upper - turns, answer.reason)


@kernel
def _add_details(model: Filter, x: Floats, blind: Blind, answer: Answer, out: Floats) -> None:
    for column in range(SLOPE, len(out)):
        out[column] = (
            model.rehearsals.receipt[column - DETAILS] if 0 <= column - DETAILS < RECEIPT else math.nan
        )
    out[OFF_ROUTE] = blind.off_route if blind.off_route < math.inf else math.nan
    if blind.on_route:
        out[SLOPE] = guide_by_route(model, answer.value, out[DETAILS + RECEIPT :])
    elif len(x) > 1 and not math.isnan(blind.answer.value):
        out[SLOPE] = guide_by_surface(model, x, answer, out[DETAILS + RECEIPT :])


@kernel
def _learn(model: Filter, x: Floats, y: float, time: float, receipt: Floats, late: bool) -> None:
    route, shape, state = model.route, model.route.shape[0], model.rehearsals.state[0]
    gait = model.builder.motion.gait[0]
    shape.y_middle = 0.0 if y < 0 else shape.y_middle
    added = add_sample(route, model.builder, x, y, time, note_arrival(state, receipt[SAMPLE]))
    outgrow(model.rehearsals, shape)
    if not late:
        measure(model.one_step, shape, y, gait.travel > 0)
    rehearse(model.rehearsals, shape, receipt, y, gait.travel, len(x) > 1)
    state.unchecked /= 1 + gait.moved / _RENEWAL
    if added and len(x) == 1 and shape.extent:
        teach_actuator(model.actuator, route)
        if model.inverts:
            teach_inverse(model.inverse, route)
