"""A hysteresis model of y for a single input, which knows the loops that were never taught.

    y = a + b·x + Σ cᵢ·springᵢ

Each spring is stretched by the moves of x until it slips. Most slip at once, at their reach (Prandtl–
Ishlinskii), and a few gradually (Dahl). The model is *credible* only where it has foretold the measurements
well, as it does for most actuators and materials, and for no route.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.regression import REGRESSION, fit, forget, predict, solve
from streamest.tracker.route import DISTANCE, PER_AXIS, RAW, Route, cell, place_at

_REACHES = (0.02, 0.045, 0.075, 0.11, 0.15, 0.2, 0.27, 0.36, 0.04, 0.12, 0.33)  # in spans
_FIRST_GRADUAL = 8
# A pose holds the model's features, and then x without its jitter, which would let gradual springs go slack.
_CONSTANT, _PLACE, _FIRST_SPRING = range(3)
_FEATURES = _STEADY = _FIRST_SPRING + len(_REACHES)
_POSE = _STEADY + 1
_JITTER = 4.0  # times the noise in x

_CLOSE = 0.04  # the largest mean error beyond the noise that is credible, in standard deviations of y
_LEAST_SWING = 0.8  # of y's range, from one tip of the loop to the other. A route's extremes lie elsewhere.
_STRIDE = 0.02  # spans between the samples that are fitted
_RELEARNED, _MOST_RELEARNED = 20, 4000  # spans, and nodes

_STATE = np.dtype(
    [
        # Poses: at the latest x, at the latest measurement, which may come late, and at an x being tried.
        *[(pose, np.float64, _POSE) for pose in ("live", "taught", "trial")],
        *[(name, np.float64) for name in ("centre", "span", "origin")],  # the frame: x's range, and a y
        *[(way, np.float64) for way in ("unfitted", "unsolved")],  # spans moved
        ("jitter", np.float64),  # in spans
        ("worst", np.float64),  # a fading maximum of its errors
        ("credible", np.bool_),
    ]
)


class Hysteresis(NamedTuple):
    state: Records
    regression: Records


class Modelled(NamedTuple):
    y: float  # NaN unless the model is credible
    worst: float  # of its recent errors


def new_hysteresis() -> Hysteresis:
    return Hysteresis(np.zeros(1, _STATE), np.zeros(1, REGRESSION))


@kernel
def _move(state: Record, pose: Floats, x: float, moved_pose: Floats) -> None:
    """Fill `moved_pose` with what moving to `x` makes of `pose`. They may be the same array."""
    place = (x - state.centre) / state.span
    steady = min(max(pose[_STEADY], place - state.jitter), place + state.jitter)
    move, steady_move = place - pose[_PLACE], steady - pose[_STEADY]
    moved_pose[_CONSTANT], moved_pose[_PLACE], moved_pose[_STEADY] = 1.0, place, steady
    for index in range(len(_REACHES)):
        reach, stretch = _REACHES[index], pose[_FIRST_SPRING + index]
        if index < _FIRST_GRADUAL:
            stretch = min(max(stretch + move, -reach), reach)
        else:
            limit, way = math.copysign(reach, steady_move), abs(steady_move) / reach
            stretch = limit + (stretch - limit) / (1 + way + way * way / 2)  # about exp(−way)
        moved_pose[_FIRST_SPRING + index] = stretch


@kernel
def drive(model: Hysteresis, x: float, noise: float) -> Modelled:
    """Move on to `x`."""
    state = model.state[0]
    if state.span > 0:
        state.jitter = _JITTER * noise / state.span
        _move(state, state.live[:], x, state.live[:])
    y = state.origin + predict(model.regression[0], state.live[:_FEATURES]) if state.credible else math.nan
    return Modelled(y, state.worst)


@kernel
def teach(route: Route, model: Hysteresis, x: float, y: float, noise: float) -> None:
    """Learn from a measured sample, which the route already holds. `noise` is that of x."""
    state, scale = model.state[0], route.scales[0]
    if not scale.per_span:
        return
    state.jitter = _JITTER * noise * scale.per_span
    if 0.7 * state.span <= scale.span <= 1.25 * state.span:
        _learn(route, model, x, y)
    else:
        _relearn(route, model)


@kernel
def _relearn(route: Route, model: Hysteresis) -> None:
    """Size the springs to x's present range, and learn the latest laps anew."""
    state, scale, newest = model.state[0], route.scales[0], route.shape[0].newest
    state.centre, state.span, state.origin = (scale.low + scale.high) / 2, scale.span, route.shape[0].y_mean
    state.credible = False
    forget(model.regression[0])
    start = place_at(route, newest, cell(route, newest, DISTANCE) - _RELEARNED * scale.span)
    first = max(route.shape[0].oldest if math.isnan(start) else int(start), newest - _MOST_RELEARNED)
    for index in range(_POSE):
        state.taught[index] = 0.0
    state.taught[_PLACE] = state.taught[_STEADY] = (cell(route, first, RAW) - state.centre) / state.span
    for number in range(first, newest + 1):
        _learn(route, model, cell(route, number, RAW), cell(route, number, RAW + PER_AXIS))
    for index in range(_POSE):
        state.live[index] = state.taught[index]


@kernel
def _learn(route: Route, model: Hysteresis, x: float, y: float) -> None:
    state, regression, before = model.state[0], model.regression[0], model.state[0].taught[_STEADY]
    _move(state, state.taught[:], x, state.taught[:])
    state.unfitted += abs(state.taught[_STEADY] - before)
    if state.unfitted < _STRIDE:
        return
    error = abs(y - state.origin - predict(regression, state.taught[:_FEATURES]))
    state.worst = max(state.worst / (1 + 0.2 * state.unfitted), error) if regression.solutions > 1 else 0.0
    fit(regression, state.taught[:_FEATURES], y - state.origin, 1.0)
    state.unsolved, state.unfitted = state.unsolved + state.unfitted, 0.0
    # Solved once a stroke, or it would seem good by merely following the latest errors.
    if state.unsolved > 1:
        state.unsolved = 0.0
        _solve(regression)
        swing = regression.coefficients[_PLACE] * route.scales[0].span / state.span + 2 * _pull(regression)
        shape = route.shape[0]
        state.credible = (
            regression.solutions > 2
            and regression.error < _CLOSE * shape.y_deviation + min(shape.y_noise, _CLOSE * shape.y_deviation)
            and abs(swing) > _LEAST_SWING * route.scales[1].span
        )


@kernel
def _solve(regression: Record) -> None:
    """Leave out the springs that push against the rest, worst first: they cancel only on taught loops."""
    left_out = 0
    for _ in range(len(_REACHES)):
        solve(regression, _FEATURES, 1e-5, left_out)
        worst, least, pull = 0, 0.0, _pull(regression)
        for feature in range(_FIRST_SPRING, _FEATURES):
            if regression.coefficients[feature] * pull < least:
                worst, least = feature, regression.coefficients[feature] * pull
        if least == 0:
            return
        left_out |= 1 << worst


@kernel
def _pull(regression: Record) -> float:
    """What the springs add to y when all are at their reach."""
    total = 0.0
    for index in range(len(_REACHES)):
        total += _REACHES[index] * regression.coefficients[_FIRST_SPRING + index]
    return total


@kernel
def modelled_inverse(route: Route, model: Hysteresis, wanted: float) -> float:
    """The x in the learned range at which the model gives `wanted`, by bisection. NaN if it cannot say."""
    low, high = route.scales[0].low, route.scales[0].high
    low_is_over = _y_at(model, low) > wanted
    if not model.state[0].credible or low_is_over == (_y_at(model, high) > wanted):
        return math.nan
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if (_y_at(model, middle) > wanted) == low_is_over else (low, middle)
    return float((low + high) / 2)


@kernel
def _y_at(model: Hysteresis, x: float) -> float:
    """What moving to `x` would give."""
    state = model.state[0]
    _move(state, state.live[:], x, state.trial[:])
    return float(state.origin + predict(model.regression[0], state.trial[:_FEATURES]))
