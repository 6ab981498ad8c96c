"""Nearest neighbours in the memory state, for plants that saturate and are far from linear in it.

The states that were taught are kept as a bounded set of prototypes, each the mean of those that fell near it.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import kernel, vector_kernel
from streamest.tracker.memory.operators import PLACE, RADII, stop
from streamest.tracker.motion import DEAD_BAND

_PROTOTYPES = 384
_WAITING = 128  # states that have yet to join them
_RADIUS = 0.2  # a state further than this from every prototype becomes one
_FAMILIAR = 0.3  # a state this near to the prototypes is as good as taught
_AVERAGED = 4.0  # states in a prototype, at most
# A prototype is a column: u and each stop, then y, and how many states it averages.
_AXES = 1 + len(RADII)
_Y, _COUNT = _AXES, _AXES + 1
_MADE, _QUEUED = range(2)


class Neighbours(NamedTuple):
    prototypes: Floats
    waiting: Floats  # a row each
    counts: Ints
    scratch: Floats  # a point, and then its squared distance from each prototype


def new_neighbours() -> Neighbours:
    prototypes, waiting = np.zeros((_AXES + 2, _PROTOTYPES)), np.zeros((_WAITING, _AXES + 1))
    return Neighbours(prototypes, waiting, np.zeros(2, np.int64), np.zeros(_AXES + _PROTOTYPES))


@kernel
def clear(neighbours: Neighbours) -> None:
    neighbours.counts[_MADE] = neighbours.counts[_QUEUED] = 0


@kernel
def _locate(state: Floats, point: Floats) -> None:
    point[0] = 2 * state[PLACE]
    for index in range(len(RADII)):
        point[1 + index] = stop(state, index)


@vector_kernel
def _measure(neighbours: Neighbours, point: Floats, noise: float, squares: Floats) -> int:
    """Fill in the squared distance of each prototype. Gives how many there are."""
    count = min(int(neighbours.counts[_MADE]), _PROTOTYPES)
    for index in range(count):
        squares[index] = 0.0
    for axis in range(_AXES):
        row, at = neighbours.prototypes[axis], point[axis]
        # A stop that noise alone can sweep says nothing.
        weight = 1 / (1 + (DEAD_BAND * noise / RADII[axis - 1]) ** 4) if axis else 1.0
        for index in range(count):
            squares[index] += weight * (row[index] - at) ** 2
    return count


@vector_kernel
def estimate(neighbours: Neighbours, state: Floats, noise: float) -> tuple[float, float, float]:
    """The mean of y weighted by distance⁻⁸, its deviation, and how far the state is beyond those taught."""
    point = neighbours.scratch[:_AXES]
    _locate(state, point)
    squares, ys = neighbours.scratch[_AXES:], neighbours.prototypes[_Y]
    total, mean, square, distance = 0.0, 0.0, 0.0, 0.0
    for index in range(_measure(neighbours, point, noise, squares)):
        weight = (1 / (squares[index] + _RADIUS**2)) ** 4
        total, distance = total + weight, distance + weight * squares[index]
        mean, square = mean + weight * ys[index], square + weight * ys[index] ** 2
    mean /= total
    return (
        mean,
        math.sqrt(max(square / total - mean**2, 0.0)),
        max(math.sqrt(distance / total) - _FAMILIAR, 0.0),
    )


@kernel
def queue(neighbours: Neighbours, state: Floats, y: float) -> None:
    """Set a state aside, if it differs from the last. Were it used at once, it would foretell the next."""
    queued = neighbours.counts[_QUEUED]
    if queued == _WAITING:
        return
    row, apart = neighbours.waiting[queued], 0.0
    _locate(state, row)
    for axis in range(_AXES):
        apart += (row[axis] - neighbours.waiting[queued - 1, axis]) ** 2 if queued else 1.0
    row[_Y] = y
    neighbours.counts[_QUEUED] += apart > _RADIUS**2 / 2


@kernel
def absorb(neighbours: Neighbours) -> None:
    """Average each waiting state into its nearest prototype, or let it replace the oldest."""
    prototypes = neighbours.prototypes
    for row in neighbours.waiting[: neighbours.counts[_QUEUED]]:
        squares, nearest, least = neighbours.scratch[_AXES:], -1, _RADIUS**2
        for index in range(_measure(neighbours, row, 0.0, squares)):
            if squares[index] < least:
                nearest, least = index, squares[index]
        if nearest < 0:
            nearest = neighbours.counts[_MADE] % _PROTOTYPES
            neighbours.counts[_MADE], prototypes[_COUNT, nearest] = neighbours.counts[_MADE] + 1, 0.0
        prototypes[_COUNT, nearest] = min(prototypes[_COUNT, nearest] + 1, _AVERAGED)
        for axis in range(_AXES + 1):
            prototypes[axis, nearest] += (row[axis] - prototypes[axis, nearest]) / prototypes[_COUNT, nearest]
    neighbours.counts[_QUEUED] = 0
