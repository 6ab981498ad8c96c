"""Growing the route from measured samples.

Samples are averaged into the newest node until they have moved, so the route is kept by distance and parking
erases nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Record, Records
from streamest.buffer import push
from streamest.compiled import kernel
from streamest.tracker.closing import close_route
from streamest.tracker.motion import (
    RESOLUTION,
    SHARES_OF_A_MOVE,
    Motion,
    new_motion,
    patience,
    sense,
    unevenness,
)
from streamest.tracker.parking import Spot, new_spot, park, stays_parked
from streamest.tracker.route import (
    DISTANCE,
    HIGH,
    LOW,
    NOWHERE,
    PER_AXIS,
    PIECE,
    RAW,
    SMOOTH,
    Route,
    box_size,
    cell,
    slot,
)
from streamest.tracker.smoothing import SMOOTHING, smooth_recent

_PROGRESS = np.dtype([("merged", np.int64)])  # samples in the newest node


class Mapper(NamedTuple):
    motion: Motion
    spot: Spot
    progress: Records
    smoothing: Records
    scratch: Floats  # the sample as one point, x then y


def new_mapper(inputs: int) -> Mapper:
    axes = inputs + 1
    return Mapper(
        new_motion(axes), new_spot(axes), np.zeros(1, _PROGRESS), np.zeros(1, SMOOTHING), np.zeros(axes)
    )


@kernel
def add_sample(route: Route, mapper: Mapper, x: Floats, y: float) -> None:
    progress, gait, point = mapper.progress[0], mapper.motion.gait[0], mapper.scratch
    for axis in range(len(point)):
        point[axis] = x[axis] if axis < len(x) else y
    sense(mapper.motion, point, route.scales, len(x))
    shape = route.shape[0]
    if stays_parked(mapper.spot, point):
        return
    if shape.newest != NOWHERE and gait.dwell > 0:
        too_soon = gait.dwell > patience(gait) or progress.merged * SHARES_OF_A_MOVE < gait.usual_dwell
        if too_soon or not _apart(route, point):
            _merge(route, progress, point)
            return

    progress.merged = 1
    shape.unevenness = unevenness(gait) / max(1.0, gait.usual_dwell)
    _add_node(route, mapper, point)
    if park(route, mapper.spot, mapper.motion.axes):
        _add_node(route, mapper, mapper.spot.centre)


@kernel
def _add_node(route: Route, mapper: Mapper, point: Floats) -> None:
    _append(route, point)
    _fit_box(route)
    _update_scales(route)
    smooth_recent(route, mapper.smoothing[0], mapper.motion.axes)
    route.shape[0].y_noise = min(mapper.smoothing[0].noise, 1.5 * mapper.motion.axes[len(point) - 1].noise)
    close_route(route)


@kernel
def _apart(route: Route, point: Floats) -> bool:
    """Whether a point can be told from the newest node."""
    row = route.nodes.rows[slot(route, route.shape[0].newest)]
    for axis in range(len(point)):
        if abs(point[axis] - row[RAW + PER_AXIS * axis]) > RESOLUTION * route.scales[axis].span:
            return True
    return False


@kernel
def _merge(route: Route, progress: Record, point: Floats) -> None:
    progress.merged += 1
    row = route.nodes.rows[slot(route, route.shape[0].newest)]
    for axis in range(len(point)):
        column = PER_AXIS * axis
        row[RAW + column] += (point[axis] - row[RAW + column]) / progress.merged
        row[SMOOTH + column] = row[RAW + column]


@kernel
def _append(route: Route, point: Floats) -> None:
    shape, inputs = route.shape[0], len(point) - 1
    number = shape.newest + 1
    piece, distance = float(number), 0.0
    if number:
        previous, length, leap = route.nodes.rows[slot(route, number - 1)], 0.0, 0.0
        for axis in range(inputs + 1):
            change = abs(point[axis] - previous[RAW + PER_AXIS * axis]) * route.scales[axis].per_span
            length += change**2 if axis < inputs else 0.0
            leap = max(leap, change)
        length, distance = math.sqrt(length), previous[DISTANCE]
        # The first few segments say little about how long one can be.
        allowed = max(5 * shape.longest, 0.1) * (1 + 3 * shape.unevenness) if number > 12 else 1000.0
        if (length <= allowed and leap < (3.0 if number > 12 else 1000.0)) or _carries_on(route, point):
            piece = previous[PIECE]
            shape.spacing += max(1 / number, 0.005) * (min(length, 1.0) - shape.spacing)
        shape.longest = max(0.97 * shape.longest, min(min(length, allowed), 0.5))

    row = route.nodes.rows[push(route.nodes)]
    shape.newest, shape.oldest = number, max(shape.oldest, number + 1 - route.nodes.window)
    row[PIECE], row[DISTANCE] = piece, distance
    for axis in range(inputs + 1):
        row[RAW + PER_AXIS * axis] = row[SMOOTH + PER_AXIS * axis] = point[axis]


@kernel
def _carries_on(route: Route, point: Floats) -> bool:
    """Whether this leap and the one before go the same way at about the same pace, which jumps do not."""
    newest = route.shape[0].newest
    if newest <= route.shape[0].oldest or cell(route, newest, PIECE) < newest:
        return False
    size, earlier_size, agreement = 0.0, 0.0, 0.0
    for axis in range(len(point)):
        last, per_span = cell(route, newest, RAW + PER_AXIS * axis), route.scales[axis].per_span
        leap, earlier = point[axis] - last, last - cell(route, newest - 1, RAW + PER_AXIS * axis)
        size, earlier_size = size + (leap * per_span) ** 2, earlier_size + (earlier * per_span) ** 2
        agreement += leap * earlier * per_span**2
    return agreement > 0 and size < 25 * earlier_size


@kernel
def _fit_box(route: Route) -> None:
    """Bound the newest segment and the boxes under it. A lone point, such as a glitch, is left out."""
    shape = route.shape[0]
    number = shape.newest
    row, previous = route.nodes.rows[slot(route, number)], route.nodes.rows[slot(route, max(number - 1, 0))]
    for column in range(0, PER_AXIS * len(route.scales), PER_AXIS):
        low, high = math.inf, -math.inf
        if row[PIECE] < number:
            # The very first sample may be a sensor's power-on value, and nothing came before to tell.
            start = previous[RAW + column] if number > 1 else row[RAW + column]
            low, high = min(start, row[RAW + column]), max(start, row[RAW + column])
        child = number - 1
        while child > max(number - box_size(number), shape.oldest):
            low = min(low, cell(route, child, LOW + column))
            high = max(high, cell(route, child, HIGH + column))
            child -= box_size(child)
        row[LOW + column], row[HIGH + column] = low, high


@kernel
def _update_scales(route: Route) -> None:
    """Measure each axis's range over the kept nodes, and the spread of y."""
    shape, inputs = route.shape[0], len(route.scales) - 1
    afresh, extent, growth = shape.newest % 64 == 0 or shape.newest == 1, 0.0, 1.0
    for axis in range(inputs + 1):
        scale, column = route.scales[axis], PER_AXIS * axis
        low, high = (math.inf, -math.inf) if afresh else (scale.low, scale.high)
        number = shape.newest
        while number > (shape.oldest if afresh else shape.newest - 1):
            row, whole = route.nodes.rows[slot(route, number)], number - box_size(number) >= shape.oldest - 1
            if whole:
                low, high = min(low, row[LOW + column]), max(high, row[HIGH + column])
            number -= box_size(number) if whole else 1
        if low <= high:
            if axis < inputs and scale.span > 0 and high > low:
                growth = max(growth, (high - low) / scale.span)
            scale.low, scale.high, scale.span = low, high, high - low
            scale.per_span = 1 / scale.span if scale.span > 1e-140 else 0.0
        extent += scale.span**2 if axis < inputs else 0.0
    shape.extent = math.sqrt(extent)
    shape.spacing /= growth
    shape.longest /= growth

    shape.y_resolution = 1e-4 * route.scales[inputs].span + 1e-12 * abs(route.scales[inputs].high) + 1e-140
    scale, memory = route.scales[inputs], 1 / (shape.newest - shape.oldest + 1)
    y = min(max(cell(route, shape.newest, RAW + PER_AXIS * inputs), scale.low), scale.high)
    shape.y_mean = min(max(shape.y_mean + memory * (y - shape.y_mean), scale.low), scale.high)
    shape.y_deviation = math.sqrt((1 - memory) * shape.y_deviation**2 + memory * (y - shape.y_mean) ** 2)
