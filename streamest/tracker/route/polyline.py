"""The route: a polyline through (x, y) in the order it was travelled, and ways to walk along it.

Nodes are numbered from 0 for good. Every lap is kept as it was driven, and a jump starts a new *piece*. If
the newest node lies on an earlier lap, the route is *closed*: one more segment leads to the `closure` node.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.online.buffer import Buffer, new_buffer

# A node's row has these numbers, and then four for each axis. The axes are the inputs and, last, y.
TIME = 0  # its sample's own
TICK = 1  # the samples taught up to it, less those of standstills
DISTANCE = 2  # travelled in x up to it
PIECE = 3  # the first node of its piece
CLIMB = 4  # y above its mean over the way just travelled, which tells roads apart where they cross
STROKE = 5  # the first input's way since it last turned
SMOOTH, RAW, LOW, HIGH = range(6, 10)
PER_AXIS = 4
NOWHERE = -1
REJOINED = 500.0  # nodes on an earlier lap that are remembered
_CROSSING = 0.2  # spans
_GAP = 5.0  # typical segments: inside a longer or taller one, y is in doubt

_SCALE = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("low", "high"),
            "per_span",  # what makes a difference on this axis a distance. 0 until the axis has varied.
            "wander",  # how far one lap typically lies from another
            *("probe", "reach"),  # the point being searched for, and how far from it to look
        )
    ]
)
_SHAPE = np.dtype(
    [
        *[(name, np.int64) for name in ("oldest", "newest", "closure")],
        ("origin", np.int64),  # the latest node in row 0
        ("horizon", np.int64),  # the newest node that is not of the pass being taught
        ("rejoined", np.float64),  # how many nodes have been on an earlier lap
        ("closing_ticks", np.float64),  # from the newest node to the closure
        ("extent", np.float64),  # the diagonal of x's range, in its own units
        # Of a typical segment: its length in spans, its change in y, and its ticks.
        *[(name, np.float64) for name in ("spacing", "rise", "ticks")],
        ("longest", np.float64),  # a fading maximum of that length
        ("unevenness", np.float64),
        ("y_period", np.float64),  # 0 unless y wraps. Along the route it is unwrapped.
        ("y_middle", np.float64),  # of the turn that a wrapping y is given in
        *[(name, np.float64) for name in ("y_mean", "y_deviation", "y_noise")],
        ("y_resolution", np.float64),  # a difference in y that is too small to matter
        ("y_scale", np.float64),  # what errors are measured against: y's deviation, unless that is all noise
    ]
)


class Route(NamedTuple):
    nodes: Buffer
    scales: Records  # one for each axis
    shape: Records


class Place(NamedTuple):
    """A share of the way from one node to another."""

    first: int
    second: int
    share: float


def new_route(window: int, inputs: int, y_period: float) -> Route:
    shape = np.zeros(1, _SHAPE)
    shape["newest"] = shape["closure"] = shape["horizon"] = NOWHERE
    shape["y_period"], shape["y_resolution"], shape["ticks"] = y_period, 1e-140, 1.0
    shape["y_middle"] = y_period / 2
    return Route(new_buffer(window, SMOOTH + PER_AXIS * (inputs + 1)), np.zeros(inputs + 1, _SCALE), shape)


@kernel
def slot(route: Route, number: int) -> int:
    """The row that holds a kept node. This is `number % window`, without the slow division."""
    row = number - int(route.shape[0].origin)
    return row + route.nodes.window if row < 0 else row


@kernel
def cell(route: Route, number: int, column: int) -> float:
    return float(route.nodes.rows[slot(route, number), column])


@kernel
def y_column(route: Route) -> int:
    return SMOOTH + PER_AXIS * (len(route.scales) - 1)


@kernel
def wrapped(difference: float, period: float) -> float:
    """The shortest way round. A period of 0 is none."""
    return float(difference - period * np.rint(difference / period)) if period else difference


@kernel
def piece_start(route: Route, number: int) -> int:
    return max(int(cell(route, number, PIECE)), int(route.shape[0].oldest))


@kernel
def after(route: Route, number: int, steps: int) -> int:
    """The node up to so many steps on. From the newest it is the closure, and from an open end NOWHERE."""
    shape = route.shape[0]
    if number == shape.newest:
        return int(shape.closure)
    steps = min(steps, shape.newest - number)
    while steps and cell(route, number + steps, PIECE) > number:
        steps //= 2
    return number + steps if steps else NOWHERE


@kernel
def before(route: Route, number: int, steps: int) -> int:
    """The same backwards."""
    shape, start = route.shape[0], piece_start(route, number)
    if number > start:
        return max(number - steps, start)
    return int(shape.newest) if number == shape.closure else NOWHERE


@kernel
def ticks_between(route: Route, first: int, second: int) -> float:
    if second < first:
        return float(route.shape[0].closing_ticks)
    return float(cell(route, second, TICK) - cell(route, first, TICK))


@kernel
def x_distance(one: Floats, other: Floats) -> float:
    """The straight distance between two nodes, in x's own units."""
    total = 0.0
    for column in range(SMOOTH, len(one) - PER_AXIS, PER_AXIS):
        total += (one[column] - other[column]) ** 2
    return math.sqrt(total)


@kernel
def steepness(route: Route) -> float:
    """How much y typically changes over a span of x. On level ground, what it seems to is noise."""
    shape = route.shape[0]
    return 0.0 if shape.y_scale > 2 * shape.y_deviation else float(shape.rise / (shape.spacing + 1e-9))


@kernel
def has_lapped(shape: Record) -> bool:
    """Whether the route has run along an earlier lap for further than it might at a crossing."""
    return bool(shape.rejoined * shape.spacing > _CROSSING or shape.rejoined >= REJOINED)


@kernel
def read_y(route: Route, place: Place) -> tuple[float, float]:
    """y at a place, and how far it may be from that because nothing was measured between the two nodes."""
    shape, one, other = (
        route.shape[0],
        route.nodes.rows[slot(route, place.first)],
        route.nodes.rows[slot(route, place.second)],
    )
    climb = wrapped(other[y_column(route)] - one[y_column(route)], shape.y_period)
    length = other[DISTANCE] - one[DISTANCE] if place.second > place.first else x_distance(one, other)
    unseen = max(steepness(route) * length / shape.extent, abs(climb))
    unseen -= _GAP * shape.rise * max(place.second - place.first, 1)
    doubt = max(unseen, 0.0) * min(place.share, 1 - place.share)
    return one[y_column(route)] + place.share * climb, doubt


@kernel
def lap_length(route: Route) -> float:
    """Round a closed route from its closure, in x's units. 0 if it is open."""
    shape, rows = route.shape[0], route.nodes.rows
    if shape.closure < piece_start(route, shape.newest):
        return 0.0
    last, first = rows[slot(route, shape.newest)], rows[slot(route, shape.closure)]
    return float(last[DISTANCE] - first[DISTANCE] + x_distance(last, first))


@kernel
def place_along(route: Route, start: Place, distance: float) -> Place:
    """The place so far on from `start`, or back. Its first node is NOWHERE past an open end."""
    number = start.first
    left = distance + start.share * x_distance(
        route.nodes.rows[slot(route, number)], route.nodes.rows[slot(route, start.second)]
    )
    lap, behind = (
        lap_length(route),
        cell(route, number, DISTANCE) - cell(route, piece_start(route, number), DISTANCE),
    )
    if (
        lap > 0
        and cell(route, number, PIECE) == cell(route, route.shape[0].newest, PIECE)
        and not -behind < left < lap
    ):
        left %= lap
    steps, forwards = 1, left >= 0
    for _ in range(256):  # each lap of a closed route takes a few dozen, by galloping
        other = after(route, number, steps) if forwards else before(route, number, steps)
        if other == NOWHERE:
            break
        first, second = (number, other) if forwards else (other, number)
        one, two = route.nodes.rows[slot(route, first)], route.nodes.rows[slot(route, second)]
        length = two[DISTANCE] - one[DISTANCE] if second > first else x_distance(one, two)
        if length <= abs(left):
            number, left, steps = other, left - math.copysign(length, left), min(2 * steps, 1 << 24)
        elif second - first > 1:
            steps = max((second - first) // 4, 1)
        else:
            return Place(first, second, left / length + (0.0 if forwards else 1.0))
    return Place(NOWHERE, NOWHERE, 0.0)
