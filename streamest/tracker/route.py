"""The learned route: a polyline through (x, y) in the order it was travelled, and ways to look along it.

Nodes are numbered from 0 for good, and a *place* is a node's number plus a share of the way to the next.
Every lap is kept as it was driven. A jump starts a new *piece*. If the newest node lies on an earlier lap,
the route is *closed*: one more segment leads from there to the `closure` node.

Node n also holds the bounding box of the lowbit(n + 1) segments that end at it, as in a Fenwick tree. A
search walks back through time and skips every box that misses, so it needs no grid and no scale.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.online.buffer import Buffer, new_buffer

# A node's row: three numbers, then four for each axis. The axes are the inputs and, last, y.
DISTANCE, PIECE, TIME = 0, 1, 2  # travelled in x up to this node; the first node of its piece
SMOOTH, RAW, LOW, HIGH = 3, 4, 5, 6
PER_AXIS = 4
NOWHERE = -1
_END = 4  # nodes
YOUNG = 12  # so few segments say little about how long one can be
VOID = 0.1  # standard deviations of y: where `untaught` gives more, the route says too little

_SCALE = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("low", "high", "span", "per_span"),  # per_span is 0 for an axis that has not varied
            "wander",  # how far one lap typically lies from another
            "wander_weight",
            "seek_low",  # the box that `earlier_pass` looks for
            "seek_high",
        )
    ]
)
_SHAPE = np.dtype(
    [
        ("oldest", np.int64),
        ("newest", np.int64),
        ("closure", np.int64),
        ("after_gap", np.int64),  # the node that ends the latest long segment
        ("lap", np.float64),  # nodes in the latest closed lap
        ("extent", np.float64),  # the diagonal of x's range, in its own units
        ("spacing", np.float64),  # a typical segment's length in x, in spans
        ("longest", np.float64),  # a fading maximum of that length
        ("rise", np.float64),  # a typical segment's change in y
        ("unevenness", np.float64),
        ("y_mean", np.float64),
        ("y_deviation", np.float64),
        ("y_noise", np.float64),
        ("y_resolution", np.float64),  # a difference in y that is too small to matter
    ]
)


class Route(NamedTuple):
    nodes: Buffer
    scales: Records  # one for each axis
    shape: Records


def new_route(window: int, inputs: int) -> Route:
    shape = np.zeros(1, _SHAPE)
    shape["y_resolution"] = 1e-140
    shape["newest"] = shape["closure"] = NOWHERE
    return Route(new_buffer(window, SMOOTH + PER_AXIS * (inputs + 1)), np.zeros(inputs + 1, _SCALE), shape)


@kernel
def slot(route: Route, number: int) -> int:
    """The row that holds a node."""
    return np.int64(np.uint64(number) % np.uint64(route.nodes.window))  # type: ignore[return-value]


@kernel
def cell(route: Route, number: int, column: int) -> float:
    return route.nodes.rows[slot(route, number), column]  # type: ignore[no-any-return]


@kernel
def piece_start(route: Route, number: int) -> int:
    return max(int(cell(route, number, PIECE)), int(route.shape[0].oldest))


@kernel
def onward(route: Route, number: int, steps: int) -> int:
    """The node so many steps on (or back), round a closed route if need be. NOWHERE past an open end."""
    shape, target = route.shape[0], number + steps
    if number == NOWHERE:
        return NOWHERE
    if target > shape.newest:
        if shape.closure < shape.oldest or piece_start(route, shape.newest) > number:
            return NOWHERE
        number, target = shape.closure, shape.closure + (target - shape.newest - 1)
    elif target < shape.closure and shape.closure == piece_start(route, number):
        number, target = shape.newest, shape.newest + 1 - (shape.closure - target)
    if target < shape.oldest or target > shape.newest:
        return NOWHERE
    return target if cell(route, target, PIECE) == cell(route, number, PIECE) else NOWHERE


@kernel
def read(route: Route, place: float, column: int) -> float:
    """A column's value at a place, between its two nodes."""
    number = int(place)
    start, following = cell(route, number, column), onward(route, number, 1)
    if following == NOWHERE or (column == DISTANCE and following < number):
        return float(start)
    return float(start + (place - number) * (cell(route, following, column) - start))


@kernel
def y_column(route: Route) -> int:
    return SMOOTH + PER_AXIS * (len(route.scales) - 1)


@kernel
def y_span(route: Route) -> float:
    return route.scales[len(route.scales) - 1].span  # type: ignore[no-any-return]


@kernel
def x_distance(route: Route, first: int, second: int) -> float:
    """The straight distance in x between two nodes, in x's own units."""
    one, other, total = route.nodes.rows[slot(route, first)], route.nodes.rows[slot(route, second)], 0.0
    for column in range(SMOOTH, y_column(route), PER_AXIS):
        total += (one[column] - other[column]) ** 2
    return math.sqrt(total)


@kernel
def steepness(route: Route) -> float:
    """How much y typically changes over a span of x."""
    return float(route.shape[0].rise / (route.shape[0].spacing + 1e-9))


@kernel
def long_segment(shape: Record) -> float:
    """In spans. A longer one bridges a gap in the measurements."""
    return float(6 * shape.spacing * (1 + 3 * shape.unevenness))


@kernel
def untaught(route: Route, place: float, residual: float) -> float:
    """How far y may be from the route's, in a gap that a long segment bridges, or `residual` past an end."""
    shape, number, square = route.shape[0], int(place), 0.0
    following = onward(route, number, 1)
    if following == NOWHERE or min(onward(route, number, _END), onward(route, number, -_END)) == NOWHERE:
        return float(min(steepness(route) * abs(residual) / shape.extent, shape.y_deviation))
    one, other = route.nodes.rows[slot(route, number)], route.nodes.rows[slot(route, following)]
    for axis in range(len(route.scales) - 1):
        column = SMOOTH + PER_AXIS * axis
        square += ((one[column] - other[column]) * route.scales[axis].per_span) ** 2
    excess = math.sqrt(square) - long_segment(shape)
    from_a_node = max(excess, 0.0) * min(place - number, number + 1 - place)
    return float(min(steepness(route) * from_a_node, shape.y_deviation))


@kernel
def place_at(route: Route, number: int, distance: float) -> float:
    """Where the piece that holds a node reaches a `DISTANCE`, or NaN if it does not."""
    low, high, piece = piece_start(route, number), route.shape[0].newest, cell(route, number, PIECE)
    if distance < cell(route, low, DISTANCE):
        return math.nan
    if distance >= cell(route, number, DISTANCE):
        low, reach = number, 8
        while low + reach < high and cell(route, low + reach, DISTANCE) <= distance:
            low, reach = low + reach, 2 * reach
        high = min(high, low + reach)
    else:
        high, reach = number, 8
        while high - reach > low and cell(route, high - reach, DISTANCE) > distance:
            high, reach = high - reach, 2 * reach
        low = max(low, high - reach)
    while high - low > 1:
        middle = (low + high) // 2
        if cell(route, middle, DISTANCE) <= distance:
            low = middle
        else:
            high = middle
    start, end = cell(route, low, DISTANCE), cell(route, high, DISTANCE)
    if cell(route, high, PIECE) != piece or end < distance:
        return math.nan
    return float(low + (distance - start) / (end - start)) if end > start else float(low)


@kernel
def box_size(number: int) -> int:
    return (number + 1) & -(number + 1)


@kernel
def _in_sought_box(route: Route, one: Floats, low: int, other: Floats, high: int) -> bool:
    """Whether the box between two rows' columns meets the sought one."""
    for axis in range(len(route.scales)):
        first, second = one[low + PER_AXIS * axis], other[high + PER_AXIS * axis]
        scale = route.scales[axis]
        if min(first, second) > scale.seek_high or max(first, second) < scale.seek_low:
            return False
    return True


@kernel
def earlier_pass(route: Route, before: int) -> tuple[int, int]:
    """The first and last node of the latest run of segments in the sought box that ends by node `before`.

    The search is cut short after a fixed effort. It then gives an empty run, from which to carry on.
    The search is over when the run's first node is the oldest.
    """
    oldest, number, last = route.shape[0].oldest, before, NOWHERE
    for _ in range(96):
        if number <= oldest:
            break
        row = route.nodes.rows[slot(route, number)]
        if last == NOWHERE and not _in_sought_box(route, row, LOW, row, HIGH):
            number = max(oldest, number - box_size(number))
        elif row[PIECE] < number and _in_sought_box(
            route, row, RAW, route.nodes.rows[slot(route, number - 1)], RAW
        ):
            last = max(last, number)
            number -= 1
        elif last == NOWHERE:
            number -= 1
        else:
            break
    return number, max(number, last)
