"""The ground between passes, for several inputs: kriging on a few of the route's nodes.

The ground is taken for a fractional Brownian field, whose variogram γ(h) = h^1.75 needs no length scale.
Pinned at the point q that is asked for, its covariance is

    C(a, b) = γ(a − q) + γ(b − q) − γ(a − b),    so    y(q) = 1ᵀC⁻¹y / 1ᵀC⁻¹1,  with variance σ² / 1ᵀC⁻¹1.

σ² is estimated from the same nodes, so the doubt grows on rough ground, where passes differ by an offset, and
at an overpass. The nearest nodes all lie on one pass, and share its errors. So a node is passed over if one
that was chosen shadows it, which spreads them over the neighbouring passes too.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import kernel
from streamest.online.least_squares import dot, factorise, forward_substitute
from streamest.tracker.route.polyline import (
    HIGH,
    LOW,
    PER_AXIS,
    SMOOTH,
    Route,
    cell,
    slot,
    steepness,
    wrapped,
    y_column,
)
from streamest.tracker.route.search import box_size

_POWER = 1.75
_NODES, _FEW = 16, 4
_LEAST_SLOPE = 0.25  # of the route's steepness: unseen ground may slope by that, however level it is nearby
_SHADOW = 0.7  # a node is shadowed by one that is nearer to it than this share of its distance from q
_EFFORT = 256  # boxes opened, at most
_QUEUE = 1024


class Ground(NamedTuple):
    y: float
    deviation: float
    remoteness: float  # spans from a lone node, at which y would be as little known


class Kriging(NamedTuple):
    """Scratch."""

    chosen: Ints
    covariance: Floats  # and then three rows: γ from q, ones, and y
    distances: Floats  # a heap of boxes by their squared distance
    boxes: Ints  # the node that holds each. A lone node n is −1 − n.


def new_kriging() -> Kriging:
    covariance = np.zeros((_NODES + 3, _NODES))
    return Kriging(np.zeros(_NODES, np.int64), covariance, np.zeros(_QUEUE), np.zeros(_QUEUE, np.int64))


@kernel
def krige(route: Route, kriging: Kriging, point: Floats, newest: int) -> Ground:
    """From the nodes up to `newest`. NaN if there are none."""
    count, shape, matrix = _choose(route, kriging, point, newest), route.shape[0], kriging.covariance
    if not count:
        return Ground(math.nan, math.nan, math.inf)
    pinned, ones, ys = matrix[_NODES], matrix[_NODES + 1], matrix[_NODES + 2]
    level, nugget = (
        cell(route, kriging.chosen[0], y_column(route)),
        _variogram(shape.spacing**2 + 1e-12),
    )
    for i in range(count):
        row = route.nodes.rows[slot(route, kriging.chosen[i])]
        pinned[i] = _variogram(_to_box(route, point, row, SMOOTH, SMOOTH))
        ones[i], ys[i] = 1.0, wrapped(row[y_column(route)] - level, shape.y_period)
        for j in range(i):
            apart = _to_box(
                route, route.nodes.rows[slot(route, kriging.chosen[j])][SMOOTH::PER_AXIS], row, SMOOTH, SMOOTH
            )
            matrix[i, j] = pinned[i] + pinned[j] - _variogram(apart)
        matrix[i, i] = 2 * pinned[i] + nugget
    factorise(matrix, count)
    forward_substitute(matrix, ones, count)
    forward_substitute(matrix, ys, count)
    precision = dot(ones, ones, count)
    mean = dot(ones, ys, count) / precision
    roughness = max(dot(ys, ys, count) - mean * mean * precision, 0.0) / max(count - 1, 1)
    # A few nodes say little about it, and y's deviation over a span stands in.
    roughness += shape.y_deviation**2 if count < _FEW else 0.0
    remoteness = (2 * precision) ** (-1 / _POWER)
    least = _LEAST_SLOPE * steepness(route) * remoteness
    return Ground(level + mean, max(math.sqrt(roughness / precision), least), remoteness)


@kernel
def nearest_distance(route: Route, kriging: Kriging, point: Floats) -> float:
    """From the point of the last `krige` to the nearest node, in x's units."""
    row, total = route.nodes.rows[slot(route, kriging.chosen[0])], 0.0
    for axis in range(len(route.scales) - 1):
        total += (point[axis] - row[SMOOTH + PER_AXIS * axis]) ** 2
    return math.sqrt(total)


@kernel
def _variogram(square: float) -> float:
    return square / math.sqrt(math.sqrt(math.sqrt(square + 1e-300)))


@kernel
def _to_box(route: Route, point: Floats, row: Floats, low: int, high: int) -> float:
    """The squared spans to the box between two columns or, with those swapped, to its far corner."""
    total = 0.0
    for axis in range(len(route.scales) - 1):
        gap = max(row[low + PER_AXIS * axis] - point[axis], point[axis] - row[high + PER_AXIS * axis])
        total += (max(gap, 0.0) * route.scales[axis].per_span) ** 2
    return total


@kernel
def _choose(route: Route, kriging: Kriging, point: Floats, newest: int) -> int:
    """Search the boxes, best first, for the nearest nodes that are not shadowed. Gives their count."""
    shape, count = route.shape[0], 0
    queued = _queue_boxes(route, kriging, point, newest, shape.oldest, 0)
    for _ in range(_EFFORT):
        if not queued or count == _NODES:
            break
        square, box = kriging.distances[0], kriging.boxes[0]
        queued = _pop(kriging, queued)
        number = box if box >= 0 else -1 - box
        row = route.nodes.rows[slot(route, number)]
        high, low = (HIGH, LOW) if box >= 0 else (SMOOTH, SMOOTH)
        shadow = max(_SHADOW**2 * square, (shape.spacing / 2) ** 2)
        if _shadowed(route, kriging.chosen[:count], row, high, low, shadow):
            continue
        # A box that is small beside its distance is as good as any node in it.
        if box >= 0 and _to_box(route, row[SMOOTH::PER_AXIS], row, HIGH, LOW) > shadow / 2:
            queued = _push(kriging, queued, _to_box(route, point, row, SMOOTH, SMOOTH), -1 - number)
            first = max(number - box_size(number) + 1, shape.oldest)
            queued = _queue_boxes(route, kriging, point, number - 1, first, queued)
        elif box < 0 or not _shadowed(route, kriging.chosen[:count], row, SMOOTH, SMOOTH, shadow):
            kriging.chosen[count], count = number, count + 1
    return count


@kernel
def _shadowed(route: Route, chosen: Ints, row: Floats, high: int, low: int, shadow: float) -> bool:
    for index in range(len(chosen) - 1, -1, -1):
        if (
            _to_box(route, route.nodes.rows[slot(route, chosen[index])][SMOOTH::PER_AXIS], row, high, low)
            < shadow
        ):
            return True
    return False


@kernel
def _queue_boxes(route: Route, kriging: Kriging, point: Floats, last: int, first: int, queued: int) -> int:
    """Those that together hold the nodes from `first` to `last`."""
    while last >= first:
        queued = _push(
            kriging, queued, _to_box(route, point, route.nodes.rows[slot(route, last)], LOW, HIGH), last
        )
        last -= box_size(last)
    return queued


@kernel
def _push(kriging: Kriging, queued: int, square: float, box: int) -> int:
    """Add to the heap, and give its size. When it is full, one of its furthest boxes makes way."""
    place = min(queued, _QUEUE - 1)
    while place and kriging.distances[(place - 1) // 2] > square:
        parent = (place - 1) // 2
        kriging.distances[place], kriging.boxes[place] = kriging.distances[parent], kriging.boxes[parent]
        place = parent
    kriging.distances[place], kriging.boxes[place] = square, box
    return min(queued + 1, _QUEUE)


@kernel
def _pop(kriging: Kriging, queued: int) -> int:
    """Take the nearest off the heap, and give its size."""
    distances, boxes, place, last = kriging.distances, kriging.boxes, 0, queued - 1
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += child + 1 < last and distances[child + 1] < distances[child]
        if distances[child] >= distances[last]:
            break
        distances[place], boxes[place], place = distances[child], boxes[child], child
    distances[place], boxes[place] = distances[last], boxes[last]
    return last
