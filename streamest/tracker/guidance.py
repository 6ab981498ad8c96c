"""What a controller needs beside y: the slope, the distance from the route, and y further along it."""

import math

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.route import (
    DISTANCE,
    NOWHERE,
    PER_AXIS,
    SMOOTH,
    VOID,
    Route,
    cell,
    onward,
    piece_start,
    place_at,
    read,
    slot,
    untaught,
    x_distance,
    y_column,
)

_LAPS_AVERAGED = 3
_WEIGHTY = 0.25  # of the heaviest hypothesis
_SLOPE_BASE = 0.01  # spans each way


@kernel
def guide(
    route: Route, guesses: Records, conditions: Record, distances: Floats, ahead: Floats
) -> tuple[float, float]:
    """Fill in y at the `distances` ahead, and give the slope and the distance from the nearest lap.

    All are read from the weightiest hypotheses, in the direction that each is going.
    """
    heaviest, off_route = 0.0, math.inf
    for guess in guesses:
        if guess.weight > 0:
            heaviest, off_route = max(heaviest, guess.weight), min(off_route, abs(guess.residual))
    rise, run, used = 0.0, 0.0, 0
    for guess in guesses:
        if guess.weight >= _WEIGHTY * heaviest and used < _LAPS_AVERAGED:
            its_rise, its_run = _chord(route, guess.place, _way(guess, conditions))
            rise, run, used = rise + guess.weight * its_rise, run + guess.weight * its_run, used + 1
    for index in range(len(distances)):
        ahead[index] = _y_ahead(route, guesses, conditions, distances[index], _WEIGHTY * heaviest)
    return rise / run if run > 1e-9 * heaviest * route.shape[0].extent else math.nan, off_route


@kernel
def _way(guess: Record, conditions: Record) -> float:
    return -1.0 if guess.rate < 0 and guess.backed > conditions.slack else 1.0


@kernel
def _y_ahead(route: Route, guesses: Records, conditions: Record, distance: float, least: float) -> float:
    """The mean over the hypotheses that weigh at `least` so much. NaN if they part, or if none knows."""
    total, mean, used = 0.0, 0.0, 0
    for guess in guesses:
        if guess.weight >= least and used < 2 * _LAPS_AVERAGED:
            place = _further(route, guess.place, _way(guess, conditions) * distance)
            if not math.isnan(place) and untaught(route, place, 0.0) <= VOID * route.shape[0].y_deviation:
                gap = read(route, place, y_column(route)) - mean
                if used and abs(gap) > 2 * conditions.y_slack:
                    return math.nan
                total, used = total + guess.weight, used + 1
                mean += guess.weight / total * gap
    return mean if used else math.nan


@kernel
def _chord(route: Route, place: float, way: float) -> tuple[float, float]:
    """The rise and run of the route round a place. For a single input, they are taken towards greater x."""
    number, rows, inputs = int(place), route.nodes.rows, len(route.scales) - 1
    reach = min(max(int(_SLOPE_BASE / (route.shape[0].spacing + 1e-9)), 1), 8)
    before, after = onward(route, number, 1 - reach), onward(route, number, reach)
    start = slot(route, number if before == NOWHERE else before)
    end = slot(route, max(onward(route, number, 1), number) if after == NOWHERE else after)
    square, change = 0.0, 0.0
    for column in range(SMOOTH, SMOOTH + PER_AXIS * inputs, PER_AXIS):
        change = rows[end, column] - rows[start, column]
        square += change * change
    rise = rows[end, SMOOTH + PER_AXIS * inputs] - rows[start, SMOOTH + PER_AXIS * inputs]
    return rise * (math.copysign(1.0, change) if inputs == 1 else way), math.sqrt(square)


@kernel
def _further(route: Route, place: float, distance: float) -> float:
    """The place so much further on, or back, going round a closed route. NaN past an open end."""
    shape, number = route.shape[0], int(place)
    closed = shape.closure >= shape.oldest
    end = cell(route, shape.newest, DISTANCE)
    bridge = x_distance(route, shape.newest, shape.closure) if closed else 0.0
    target = (
        read(route, place, DISTANCE) + distance + (bridge * (place % 1) if number == shape.newest else 0.0)
    )
    found = place_at(route, number, target)
    if not math.isnan(found) or not closed or number < piece_start(route, shape.newest):
        return found
    rejoined = cell(route, shape.closure, DISTANCE)
    if shape.closure >= piece_start(route, shape.newest):
        target = rejoined + (target - rejoined) % (end + bridge - rejoined)
    elif target > end + bridge:
        return place_at(route, shape.closure, rejoined + target - end - bridge)
    if target > end:
        return float(shape.newest + min((target - end) / bridge, 1 - 1e-9))
    return place_at(route, shape.newest, target)
