"""The x that gives a wanted y.

A static memory model of x from y says where to go. A governor stands between it and the actuator, so that
whatever the model says, the command

- moves only when the wanted y does, and the same way;
- moves by at most `_STEEPEST` spans for each span that the wanted y does, and by at most the slew limit;
- stays within the taught range.

The command does not depend on the x that comes back, so no loop can ring. It starts afresh, from the
present x and y, only when x moves away by itself: something else is then driving the actuator.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.tracker.memory.operators import (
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
from streamest.tracker.regression import fit, predict
from streamest.tracker.route.polyline import PER_AXIS, SMOOTH, Route, slot
from streamest.tracker.route.smoothing import WIDEST

STATUSES = ("reachable", "flat", "unreachable", "untrusted")
REACHABLE, FLAT, UNREACHABLE, UNTRUSTED = range(len(STATUSES))

_STEEPEST = 30.0
_TOLERANCE = 0.05  # spans of x: an inverse that is typically further out is not to be trusted
_LEAST_CORRELATION = 0.5  # of x and y, for y to rise or fall with x
_LEVELS = 32  # of y, at each of which the model's error is kept
_LEVEL_MEMORY = 20.0  # looks

_GOVERNOR = np.dtype(
    [
        ("engaged", np.bool_),
        *[
            (name, np.float64) for name in ("wanted", "target", "command")
        ],  # the last; `command` slews to `target`
        ("lag", np.float64),  # how far x may be from the command, if it is following
        ("bias", np.float64),  # x less the model's, by the latest measurements
        ("slew", np.float64),
        ("errors", np.float64, _LEVELS),
        ("masses", np.float64, _LEVELS),
    ]
)


class Inverse(NamedTuple):
    model: MemoryModel  # its live state follows y
    planned: Floats  # the state that follows the wanted y
    governor: Records


def new_inverse(slew: float) -> Inverse:
    governor = np.zeros(1, _GOVERNOR)
    governor["slew"] = slew
    return Inverse(new_memory_model(STATIC), np.zeros(STATIC + 1), governor)


@kernel
def teach_inverse(inverse: Inverse, route: Route) -> None:
    """Learn the nodes that have been smoothed, each as far as y moved, so that saturation bends nothing."""
    model, governor, frame, shape = inverse.model, inverse.governor[0], inverse.model.frame[0], route.shape[0]
    afresh, state = rescale(model, route.scales[1], route.scales[0], shape), model.taught
    for level in range(_LEVELS if afresh else 0):
        governor.errors[level] = governor.masses[level] = 0.0
    for number in range(frame.cursor, shape.newest - WIDEST if frame.span else 0):
        row, u, v = route.nodes.rows[slot(route, number)], state[PLACE], state[STATIC]
        move(state, frame, row[SMOOTH + PER_AXIS], 1.0)
        state[STATIC] = (row[SMOOTH] - frame.v_centre) / frame.v_span
        error, totals = fit(model.regression, state, looks(abs(state[PLACE] - u))), model.regression.totals[0]
        level, weight = _level(state), looks(abs(state[STATIC] - v))
        if totals.mass > STROKE:
            governor.masses[level] = min(governor.masses[level] + weight, _LEVEL_MEMORY)
            governor.errors[level] += (
                weight * (error - governor.errors[level]) / (governor.masses[level] + 1e-9)
            )
        if totals.unsolved > STROKE / 2:
            settle(model)
        frame.cursor = number + 1
    if afresh:
        governor.bias = 0.0
        copy_state(state, inverse.planned)
        copy_state(state, model.live)


@kernel
def follow_output(inverse: Inverse, x: float, y: float, measured: bool) -> None:
    """Take in a sample's y: its measurement, or else its estimate."""
    model, governor, frame = inverse.model, inverse.governor[0], inverse.model.frame[0]
    if frame.span and not math.isnan(y):
        u = model.live[PLACE]
        move(model.live, frame, y, 1.0)
        miss = x - _modelled(model, model.live) if measured and model.regression.totals[0].solutions else 0.0
        governor.bias += looks(abs(model.live[PLACE] - u)) / 2 * (miss - governor.bias)


@kernel
def invert(inverse: Inverse, route: Route, x: float, wanted: float) -> tuple[float, int]:
    """The next command, and its status. A `wanted` of NaN lets go of the actuator."""
    model, governor, frame = inverse.model, inverse.governor[0], inverse.model.frame[0]
    across, up = route.scales[0], route.scales[1]
    if math.isnan(wanted) or not model.regression.totals[0].solutions:
        governor.engaged = False
        return math.nan, UNTRUSTED
    aim, correlation = min(max(wanted, up.low), up.high), _correlation(model)
    governor.engaged &= abs(x - governor.command) <= governor.lag + _TOLERANCE * frame.v_span
    if not governor.engaged:
        copy_state(model.live, inverse.planned)
    move(inverse.planned, frame, aim, 1.0)
    target = _modelled(model, inverse.planned) + governor.bias
    if governor.engaged:
        most = math.copysign(_STEEPEST, correlation) * (wanted - governor.wanted) * frame.v_span / frame.span
        target = governor.target + min(max(target - governor.target, min(most, 0.0)), max(most, 0.0))
    else:
        governor.command, governor.lag = x, 0.0
    governor.engaged, governor.wanted, governor.target = (
        True,
        wanted,
        min(max(target, across.low), across.high),
    )
    last = governor.command
    command = min(max(governor.target, last - governor.slew), last + governor.slew)
    governor.command = min(max(command, across.low), across.high)
    governor.lag = min(governor.lag, abs(x - last)) + abs(governor.command - last)

    totals, status = model.regression.totals[0], REACHABLE
    poor = totals.error > _TOLERANCE or abs(governor.bias) > 2 * _TOLERANCE * frame.v_span
    if poor or abs(correlation) < _LEAST_CORRELATION or totals.mass < 2 * STROKE:
        status = UNTRUSTED
    elif aim != wanted:
        status = UNREACHABLE
    elif governor.errors[_level(inverse.planned)] > _TOLERANCE:
        status = FLAT
    return governor.command, status


@kernel
def _modelled(model: MemoryModel, state: Floats) -> float:
    return float(model.frame[0].v_centre + model.frame[0].v_span * predict(model.regression, state))


@kernel
def _level(state: Floats) -> int:
    return min(max(int((state[PLACE] + 0.5) * _LEVELS), 0), _LEVELS - 1)


@kernel
def _correlation(model: MemoryModel) -> float:
    """Of the taught x and y, from the regression's sums."""
    sums = model.regression.sums
    mass, u, v = sums[0, 0], sums[PLACE, 0], sums[STATIC, 0]
    spreads = (mass * sums[PLACE, PLACE] - u * u) * (mass * sums[STATIC, STATIC] - v * v)
    return float((mass * sums[STATIC, PLACE] - u * v) / math.sqrt(max(spreads, 1e-300)))
