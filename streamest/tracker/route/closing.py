"""Loop closure: where the newest node rejoins an earlier lap, and how far apart the laps lie."""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.tracker.route.polyline import (
    NOWHERE,
    PER_AXIS,
    RAW,
    REJOINED,
    SMOOTH,
    Place,
    Route,
    cell,
    has_lapped,
    piece_start,
    slot,
    ticks_between,
    wrapped,
)
from streamest.tracker.route.search import earlier_pass, nearest_place

_SAME_ROAD = 0.04  # spans: laps this close are the same road
_NOISES = 4.0  # so are laps within this many of y's
_PASSES = 16  # tried in a search
_NEXT_NODES = 4  # tried either side of the last closure, which most often has only moved on a little
_SEARCH_EVERY = 8  # nodes


@kernel
def close_route(route: Route, course: Floats) -> None:
    """Set the closure to the node that would follow the newest, on the latest lap that passes it."""
    shape, row = route.shape[0], route.nodes.rows[slot(route, route.shape[0].newest)]
    known, shape.closure = shape.closure, NOWHERE
    for axis in range(len(route.scales)):
        scale = route.scales[axis]
        scale.probe = row[RAW + PER_AXIS * axis]
        scale.reach = _same_road(route) / scale.per_span if scale.per_span else math.inf
    if shape.oldest < known <= shape.horizon and shape.newest % _SEARCH_EVERY**2:
        first, last = (
            max(piece_start(route, known), known - _NEXT_NODES),
            min(known + _NEXT_NODES, shape.horizon),
        )
        if piece_start(route, last) <= first and _rejoin(route, first, last, course):
            return
    first = shape.horizon
    searching = known != NOWHERE or shape.newest % _SEARCH_EVERY == 0 or shape.spacing > _SAME_ROAD / 4
    for _ in range(_PASSES if searching else 0):
        first, last = earlier_pass(route, first)
        if _rejoin(route, first, last, course):
            return
    _bridge(route, course)


@kernel
def _same_road(route: Route) -> float:
    noise = route.shape[0].y_noise * route.scales[len(route.scales) - 1].per_span
    return float(max(_SAME_ROAD, max(route.shape[0].spacing, _NOISES * noise)))


@kernel
def _rejoin(route: Route, first: int, last: int, course: Floats) -> bool:
    """Close onto this run, if it comes near and goes the same way."""
    shape = route.shape[0]
    place, distance, onward = nearest_place(route, first, last, course)
    if distance > 1 or onward <= 0 or (place.first == first and place.share == 0):
        return False
    if place.second == last and place.share == 1:
        return False
    shape.closure = place.second
    shape.closing_ticks = max(1 - place.share, 0.01) * ticks_between(route, place.first, place.second)
    _learn_wander(route, place)
    return True


@kernel
def _bridge(route: Route, course: Floats) -> None:
    """A single lap ends just short of its start. Close it if the start lies ahead, and leads on that way."""
    shape, inputs = route.shape[0], len(route.scales) - 1
    start = piece_start(route, shape.newest)
    if start >= shape.horizon:
        return
    first, later = (
        route.nodes.rows[slot(route, start)],
        route.nodes.rows[
            slot(route, min(start + 1 + int(_SAME_ROAD / (shape.spacing + 1e-9)), shape.horizon))
        ],
    )
    gap, towards, onward = 0.0, 0.0, 0.0
    for axis in range(inputs + 1):
        scale, column = route.scales[axis], SMOOTH + PER_AXIS * axis
        apart = (
            wrapped(first[column] - scale.probe, shape.y_period if axis == inputs else 0.0) * scale.per_span
        )
        gap, towards = gap + apart * apart, towards + apart * course[axis]
        onward += (later[column] - first[column]) * scale.per_span * course[axis]
    gap = math.sqrt(gap)
    if onward > 0 and (gap < _same_road(route) or (towards > gap / 2 and gap < 3 * shape.longest)):
        shape.closure = start
        shape.closing_ticks = shape.ticks * max(towards / (shape.spacing + 1e-9), 1.0)


@kernel
def _learn_wander(route: Route, place: Place) -> None:
    """Average the gap between two laps on each input."""
    shape = route.shape[0]
    shape.rejoined = min(shape.rejoined + 1, REJOINED)
    for axis in range(len(route.scales) - 1 if has_lapped(shape) else 0):
        scale, start = route.scales[axis], cell(route, place.first, SMOOTH + PER_AXIS * axis)
        gap = (
            scale.probe - start - place.share * (cell(route, place.second, SMOOTH + PER_AXIS * axis) - start)
        )
        scale.wander += (abs(gap) - scale.wander) / max(shape.rejoined - _PASSES, _PASSES)
