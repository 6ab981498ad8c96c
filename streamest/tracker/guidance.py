"""What a controller needs beside y: the slope, the distance from the route, and y further along it."""

import math

from streamest.arrays import Floats, Records
from streamest.compiled import kernel
from streamest.tracker.route import (
    DISTANCE,
    NOWHERE,
    PER_AXIS,
    SMOOTH,
    Route,
    cell,
    onward,
    piece_start,
    place_at,
    read,
    x_distance,
    y_column,
)

_LAPS_AVERAGED = 4
_SLOPE_BASE = 0.01  # spans each way


@kernel
def guide(
    route: Route, guesses: Records, conditions: Records, distances: Floats, ahead: Floats
) -> tuple[float, float]:
    """Fill in y at the `distances` ahead, and give the slope and the distance from the nearest lap.

    All are read from the weightiest hypotheses, in the direction that each is going.
    """
    heaviest, off_route = 0.0, math.inf
    for guess in guesses:
        if guess.weight > 0:
            heaviest, off_route = max(heaviest, guess.weight), min(off_route, abs(guess.residual))

    rise, run = 0.0, 0.0
    for index in range(-1, len(distances)):  # the first round is for the slope
        total, mean, first, dissent, used = 0.0, 0.0, math.nan, 0.0, 0
        for guess in guesses:
            if guess.weight < 0.25 * heaviest or used == _LAPS_AVERAGED:
                continue
            way, used = -1.0 if guess.rate < 0 and guess.backed > conditions.slack else 1.0, used + 1
            if index < 0:
                its_rise, its_run = _chord(route, guess.place, way)
                rise, run = rise + guess.weight * its_rise, run + guess.weight * its_run
                continue
            place = _further(route, guess.place, way * distances[index])
            y = math.nan if math.isnan(place) else read(route, place, y_column(route))
            first = y if math.isnan(first) else first
            if abs(y - first) > 2 * conditions.y_slack:
                dissent += guess.weight
            elif not math.isnan(y):
                total, mean = total + guess.weight, mean + guess.weight * y
        if index >= 0:
            ahead[index] = mean / total if total > 0 and dissent == 0 else math.nan
    return rise / run if abs(run) > 1e-9 * heaviest * route.shape[0].extent else math.nan, off_route


@kernel
def _chord(route: Route, place: float, way: float) -> tuple[float, float]:
    """The rise and run of the route round a place: run in x for a single input, and else in distance."""
    number, share = int(place), place % 1
    reach = min(max(int(_SLOPE_BASE / (route.shape[0].spacing + 1e-9)), 1), 8)
    before, after = onward(route, number, -reach), onward(route, number, reach + 1)
    start = place if before == NOWHERE else before + share
    end = place if after == NOWHERE else onward(route, number, reach) + share
    rise, run = read(route, end, y_column(route)) - read(route, start, y_column(route)), 0.0
    for column in range(SMOOTH, y_column(route), PER_AXIS):
        change = read(route, end, column) - read(route, start, column)
        run += change * change
        way = math.copysign(1.0, change) if len(route.scales) == 2 else way
    return way * rise, math.sqrt(run)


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
