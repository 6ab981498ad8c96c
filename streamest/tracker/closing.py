"""Closing the route: finding where its newest node rejoins an earlier lap, and how far the laps lie apart."""

import math

from streamest.core.compiled import kernel
from streamest.tracker.route import (
    DISTANCE,
    NOWHERE,
    PER_AXIS,
    SMOOTH,
    Route,
    cell,
    earlier_pass,
    piece_start,
    slot,
    x_distance,
)

_NEAR = 0.04  # spans: laps this close are the same road
_PASSES = 4


@kernel
def _project(route: Route, point: int, first: int, second: int) -> tuple[float, float]:
    """How far along the segment from `first` to `second` a node lies, and its squared distance from it."""
    here, start, end = (
        route.nodes.rows[slot(route, point)],
        route.nodes.rows[slot(route, first)],
        route.nodes.rows[slot(route, second)],
    )
    size, along, length = 0.0, 0.0, 1e-300
    for axis in range(len(route.scales)):
        column, per_span = SMOOTH + PER_AXIS * axis, route.scales[axis].per_span
        offset, tangent = (here[column] - start[column]) * per_span, (end[column] - start[column]) * per_span
        size, along, length = size + offset * offset, along + offset * tangent, length + tangent * tangent
    share = min(max(along / length, 0.0), 1.0)
    return along / length, size - 2 * share * along + share * share * length


@kernel
def _cosine(route: Route, first: int, second: int, third: int, fourth: int) -> float:
    """Of the angle between the chord from `first` to `second` and that from `third` to `fourth`."""
    product, one_size, other_size = 0.0, 1e-150, 1e-150
    for axis in range(len(route.scales)):
        column, per_span = SMOOTH + PER_AXIS * axis, route.scales[axis].per_span
        one = (cell(route, second, column) - cell(route, first, column)) * per_span
        other = (cell(route, fourth, column) - cell(route, third, column)) * per_span
        product, one_size, other_size = (
            product + one * other,
            one_size + one * one,
            other_size + other * other,
        )
    return product / math.sqrt(one_size * other_size)


@kernel
def close_route(route: Route) -> None:
    """Set the closure to the node that the newest would be followed by, on the latest lap that passes it."""
    shape, inputs = route.shape[0], len(route.scales) - 1
    newest, known = shape.newest, shape.closure
    shape.closure = NOWHERE
    chord = min(max(int(0.08 / max(shape.spacing, 1e-3)), 1), 12)
    behind = max(piece_start(route, newest), newest - chord)
    near = max(_NEAR, 3 * route.shape[0].y_noise * route.scales[inputs].per_span)
    reach = min(max(near, max(3 * shape.longest, 16 * shape.spacing * shape.unevenness)), 0.45)
    if known > shape.oldest and piece_start(route, known) < known and newest % 16:
        # Most often the closure has only moved on a little.
        start, end = max(piece_start(route, known), known - 3), min(known + 4, newest - 4)
        if piece_start(route, max(end, start)) <= start and _rejoin(
            route, start, end, behind, chord, near, 0.0
        ):
            return

    for axis in range(inputs + 1):
        scale, centre = route.scales[axis], cell(route, newest, SMOOTH + PER_AXIS * axis)
        scale.seek_low, scale.seek_high = centre - reach * scale.span, centre + reach * scale.span
    before, own = newest, True
    for _ in range(_PASSES):
        first, last = earlier_pass(route, before)
        before, own = first, own and last == before  # the run that holds the newest node comes first
        if not own and _rejoin(route, first, last, behind, chord, near, reach):
            return


@kernel
def _rejoin(route: Route, first: int, last: int, behind: int, chord: int, near: float, reach: float) -> bool:
    """Close onto this run if it goes the same way, and is `near` or starts within `reach` just ahead."""
    shape = route.shape[0]
    nearest, least, share = NOWHERE, math.inf, 0.0
    for number in range(first, last):
        along, size = _project(route, shape.newest, number, number + 1)
        if size < least - 1e-12:
            nearest, least, share = number, size, along
    if nearest == NOWHERE:
        return False
    start = piece_start(route, nearest)
    travelled = cell(route, shape.newest, DISTANCE) - cell(route, nearest, DISTANCE)
    if travelled < 0.25 * shape.extent + 2 * x_distance(route, nearest, shape.newest):
        return False
    tail = max(start, nearest + 1 - chord)
    if _cosine(route, behind, shape.newest, tail, min(tail + chord, shape.newest)) < 0.1:
        return False
    if (
        tail == start
        and least <= reach**2
        and _cosine(route, behind, shape.newest, shape.newest, start) > 0.3
    ):
        shape.closure = start
        return True
    if least > near**2 or (reach == 0 and not 0 <= share <= 1):
        return False
    shape.closure, shape.lap = nearest + 1, shape.newest - nearest
    _learn_wander(route, nearest, min(max(share, 0.0), 1.0))
    return True


@kernel
def _learn_wander(route: Route, nearest: int, share: float) -> None:
    """Average the gap between two laps on each axis, as far as the route runs across that axis."""
    here, start, end = (
        route.nodes.rows[slot(route, route.shape[0].newest)],
        route.nodes.rows[slot(route, nearest)],
        route.nodes.rows[slot(route, nearest + 1)],
    )
    length = 1e-300
    for axis in range(len(route.scales)):
        column = SMOOTH + PER_AXIS * axis
        length += ((end[column] - start[column]) * route.scales[axis].per_span) ** 2
    for axis in range(len(route.scales)):
        scale, column = route.scales[axis], SMOOTH + PER_AXIS * axis
        tangent = end[column] - start[column]
        across = max(1 - (tangent * scale.per_span) ** 2 / length, 0.0)
        gap = abs(here[column] - start[column] - share * tangent)
        scale.wander_weight = min(scale.wander_weight + across**2, 500.0)
        scale.wander += (
            across * (gap - across * scale.wander) / (scale.wander_weight + 10) * (scale.wander_weight > 2)
        )
