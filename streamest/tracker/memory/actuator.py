"""The three experts on the memory state of a single input: static, dynamic, and nearest neighbours.

The static model is the dynamic one without its rates. One Cholesky factor holds both, and also gives the
leverage φᵀA⁻¹φ of a state φ, which says how unlike the taught ones it is.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.online.least_squares import dot, forward_substitute
from streamest.tracker.experts import DYNAMIC_MODEL, NEIGHBOURS, STATIC_MODEL, opine
from streamest.tracker.memory import neighbours
from streamest.tracker.memory.neighbours import Neighbours, new_neighbours
from streamest.tracker.memory.operators import (
    DYNAMIC,
    PLACE,
    STATIC,
    STROKE,
    MemoryModel,
    copy_state,
    move,
    new_memory_model,
    rescale,
    settle,
)
from streamest.tracker.motion import looks
from streamest.tracker.regression import fit
from streamest.tracker.route.polyline import PER_AXIS, RAW, TICK, Route, cell, slot

_USUAL_LEVERAGE = 6.0  # for each feature. Over the taught states the mean is at most 1.
_WARM_UP = 0.8  # spans, until the stops have forgotten that their start was not known
_LEVERED = 0.25  # residuals that a linear model may be out by, for each root of leverage beyond that
_STATE_GAP = 0.5  # y's deviations that it may change by, for each unit of distance between two states


class Actuator(NamedTuple):
    model: MemoryModel
    neighbours: Neighbours
    scratch: Floats


def new_actuator() -> Actuator:
    return Actuator(new_memory_model(DYNAMIC), new_neighbours(), np.zeros(DYNAMIC + 1))


@kernel
def teach_actuator(actuator: Actuator, route: Route) -> None:
    """Learn the nodes that are complete: all but the newest."""
    model, shape, frame = actuator.model, route.shape[0], actuator.model.frame[0]
    afresh, state = rescale(model, route.scales[0], route.scales[1], shape), model.taught
    if afresh:
        neighbours.clear(actuator.neighbours)
    for number in range(frame.cursor, shape.newest):
        row, u, v = route.nodes.rows[slot(route, number)], state[PLACE], state[DYNAMIC]
        known = state[0] > 0
        move(state, frame, row[RAW], row[TICK] - cell(route, number - 1, TICK))
        state[DYNAMIC] = (row[RAW + PER_AXIS] - frame.v_centre) / frame.v_span
        frame.travelled += abs(state[PLACE] - u) if known else 0.0
        if frame.travelled < _WARM_UP:
            continue
        fit(model.regression, state, looks(math.sqrt((state[PLACE] - u) ** 2 + (state[DYNAMIC] - v) ** 2)))
        neighbours.queue(actuator.neighbours, state, state[DYNAMIC])
        if model.regression.totals[0].unsolved > min(STROKE, model.regression.totals[0].mass / 2 + DYNAMIC):
            _digest(actuator)
    frame.cursor = max(frame.cursor, shape.newest)
    if afresh:
        copy_state(state, model.live)
        move(model.live, frame, cell(route, shape.newest, RAW), shape.ticks)


@kernel
def _digest(actuator: Actuator) -> None:
    """Begin to use what has been learned since the last stroke."""
    settle(actuator.model)
    neighbours.absorb(actuator.neighbours)


@kernel
def consult_actuator(
    actuator: Actuator, route: Route, x: float, noise: float, ticks: float, teaching: bool, opinions: Floats
) -> tuple[float, float]:
    """Move on to `x`, and give the three opinions.

    Also gives the state's distance from the taught ones, and the mean leverage of its rates.
    """
    model, frame, whitened = actuator.model, actuator.model.frame[0], actuator.scratch
    if not frame.span:
        return 0.0, 0.0
    move(model.live, frame, x, ticks)
    if not teaching and model.regression.totals[0].unsolved > DYNAMIC:
        _digest(actuator)
    if not model.regression.totals[0].solutions:
        return 0.0, 0.0
    mean, deviation, distance = neighbours.estimate(actuator.neighbours, model.live, noise)
    novelty = _STATE_GAP * route.shape[0].y_deviation * distance
    opine(opinions, NEIGHBOURS, frame.v_centre + frame.v_span * mean, frame.v_span * deviation, novelty)

    copy_state(model.live, whitened)
    forward_substitute(model.regression.factor, whitened, DYNAMIC)
    weights, residual = model.regression.factor[DYNAMIC], frame.v_span * frame.residual
    for expert, size in ((STATIC_MODEL, STATIC), (DYNAMIC_MODEL, DYNAMIC)):
        leverage = max(dot(whitened, whitened, size) - _USUAL_LEVERAGE * size, 0.0)
        novelty = residual * _LEVERED * math.sqrt(leverage)
        value = frame.v_centre + frame.v_span * dot(weights, whitened, size)
        opine(opinions, expert, value, residual, novelty)
    return distance, dot(whitened[STATIC:], whitened[STATIC:], DYNAMIC - STATIC) / (DYNAMIC - STATIC)
