"""Telling a standstill from a route, so that parking erases nothing.

Noise that is filtered, hums or has spikes looks like motion from one sample to the next. Over a few dozen
nodes it gives itself away: the path is long, and gets nowhere. Those nodes are then taken back, and no more
are added until the samples leave that spot.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import kernel
from streamest.tracker.motion import RESOLUTION
from streamest.tracker.route import HIGH, LOW, PER_AXIS, RAW, Route, box_size, cell

_LEAST_NODES, _MOST_NODES = 32, 512
_WIDEST, _WIDEST_NOISES = 0.05, 16.0  # a spot, in spans, or in noises if that is more
_WIDEST_LEVEL, _LEVEL_NOISES = 0.15, 8.0  # where y stays within so many noises, x may wander so many spans
_WINDING = 4.0  # a path so many times as long as its box is wide gets nowhere
_SPIKE = 3  # samples in a row off the spot, which no spike lasts


class Spot(NamedTuple):
    """The box that the noise filled, on each axis."""

    centre: Floats
    width: Floats
    hold: Ints  # one element: how many more samples off the spot it takes to leave it. 0 when not parked.


def new_spot(axes: int) -> Spot:
    return Spot(np.zeros(axes), np.zeros(axes), np.zeros(1, np.int64))


@kernel
def park(route: Route, spot: Spot, axes: Records) -> bool:
    """If the nodes in the newest one's box only wind about on one spot, take them back, and say so."""
    shape = route.shape[0]
    # Until a lap has closed, a small loop may be all that there is to learn.
    if not shape.lap and shape.newest < route.nodes.window // 2:
        return False
    if not _LEAST_NODES <= box_size(shape.newest) <= min(_MOST_NODES, shape.newest - shape.oldest):
        return False
    if not _winds_on_a_spot(route, spot, axes):
        return False
    first = max(shape.oldest, shape.newest - 2 * _MOST_NODES)
    while shape.newest > first and _node_on_spot(route, spot, shape.newest):
        shape.newest -= 1
    route.nodes.pushed[0], spot.hold[0] = shape.newest + 1, _SPIKE
    return True


@kernel
def _winds_on_a_spot(route: Route, spot: Spot, axes: Records) -> bool:
    """Set `spot` to the newest node's box, y first, for as long as that is small and wound about in."""
    newest, widest = route.shape[0].newest, _WIDEST
    for axis in range(len(axes) - 1, -1, -1):
        span, noise, column = route.scales[axis].span, axes[axis].zigzag, PER_AXIS * axis
        low, high = cell(route, newest, LOW + column), cell(route, newest, HIGH + column)
        if not 0 <= high - low <= max(widest * span, _WIDEST_NOISES * noise):
            return False
        if high - low > RESOLUTION * span and _length(route, axis) < _WINDING * (high - low):
            return False
        if axis == len(axes) - 1 and high - low <= max(_LEVEL_NOISES * noise, RESOLUTION * span):
            widest = _WIDEST_LEVEL
        spot.centre[axis], spot.width[axis] = (low + high) / 2, max(high - low, RESOLUTION * span)
    return True


@kernel
def stays_parked(spot: Spot, point: Floats) -> bool:
    """Take in a sample. It is on the spot if within a box twice as wide."""
    if spot.hold[0]:
        on_spot = True
        for axis in range(len(point)):
            on_spot &= abs(point[axis] - spot.centre[axis]) <= spot.width[axis]
        spot.hold[0] = _SPIKE if on_spot else spot.hold[0] - 1
    return bool(spot.hold[0])


@kernel
def _node_on_spot(route: Route, spot: Spot, number: int) -> bool:
    for axis in range(len(spot.centre)):
        if abs(cell(route, number, RAW + PER_AXIS * axis) - spot.centre[axis]) > 0.6 * spot.width[axis]:
            return False
    return True


@kernel
def _length(route: Route, axis: int) -> float:
    """How far an axis travels within the newest node's box."""
    newest, column, length = route.shape[0].newest, RAW + PER_AXIS * axis, 0.0
    for number in range(newest - box_size(newest), newest):
        length += abs(cell(route, number + 1, column) - cell(route, number, column))
    return length
