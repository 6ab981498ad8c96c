"""Growing the route from measured samples.

Samples are averaged into the newest node until they have moved, so the route is kept by distance and parking
erases nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.online.buffer import push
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
    TIME,
    YOUNG,
    Route,
    box_size,
    cell,
    long_segment,
    slot,
)
from streamest.tracker.smoothing import SMOOTHING, smooth_recent

_LEAST_JUMP = 0.1  # spans
_GLITCH, _WILD = 3.0, 1000.0  # spans that no axis moves in one sample; the latter while the route is young
_NOISE_SPAN = 20.0  # noises: an input that spans fewer hardly counts

_PROGRESS = np.dtype([("merged", np.int64), ("time", np.float64)])  # samples in the newest node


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
    _add_node(route, mapper, point)
    if park(route, mapper.spot, mapper.motion.axes):
        _add_node(route, mapper, mapper.spot.centre)


@kernel
def _add_node(route: Route, mapper: Mapper, point: Floats) -> None:
    _append(route, point, mapper.motion.gait[0])
    route.nodes.rows[slot(route, route.shape[0].newest), TIME] = mapper.progress[0].time
    _fit_box(route)
    _update_scales(route, mapper.motion.axes)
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
def _append(route: Route, point: Floats, gait: Record) -> None:
    shape, number = route.shape[0], route.shape[0].newest + 1
    joined = number > 0 and _join(route, point, unevenness(gait) / max(1.0, gait.usual_dwell))
    piece = cell(route, number - 1, PIECE) if joined else float(number)
    distance = cell(route, number - 1, DISTANCE) if number else 0.0
    row = route.nodes.rows[push(route.nodes)]
    shape.newest, shape.oldest = number, max(shape.oldest, number + 1 - route.nodes.window)
    row[PIECE], row[DISTANCE] = piece, distance
    for axis in range(len(point)):
        row[RAW + PER_AXIS * axis] = row[SMOOTH + PER_AXIS * axis] = point[axis]


@kernel
def _join(route: Route, point: Floats, uneven: float) -> bool:
    """Whether a point continues the route, or was jumped to. Learns what a typical segment is."""
    shape, inputs, number = route.shape[0], len(point) - 1, route.shape[0].newest + 1
    previous, length, leap = route.nodes.rows[slot(route, number - 1)], 0.0, 0.0
    for axis in range(inputs + 1):
        change = abs(point[axis] - previous[RAW + PER_AXIS * axis]) * route.scales[axis].per_span
        length += change**2 if axis < inputs else 0.0
        leap = max(leap, change)
    length, young = math.sqrt(length), number <= YOUNG
    shape.after_gap = number if length > long_segment(shape) and not young else min(shape.after_gap, number)
    shape.unevenness = uneven
    allowed = _WILD if young else max(5 * shape.longest, _LEAST_JUMP) * (1 + 3 * uneven)
    joined = (length <= allowed and leap < (_WILD if young else _GLITCH)) or _carries_on(route, point)
    if joined:
        memory, rise = max(1 / number, 0.005), abs(point[inputs] - previous[RAW + PER_AXIS * inputs])
        shape.spacing += memory * (min(length, 1.0) - shape.spacing)
        shape.rise += memory * (rise - shape.rise)
    shape.longest = max(0.97 * shape.longest, min(min(length, allowed), 0.5))
    return joined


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
def _update_scales(route: Route, axes: Records) -> None:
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
            if axis < inputs > 1:  # an input that is only noise must not count as a way travelled
                scale.per_span /= 1 + (_NOISE_SPAN * axes[axis].noise * scale.per_span) ** 4
        extent += scale.span**2 if axis < inputs else 0.0
    shape.extent = math.sqrt(extent)
    shape.spacing /= growth
    shape.longest /= growth

    shape.y_resolution = 1e-4 * route.scales[inputs].span + 1e-12 * abs(route.scales[inputs].high) + 1e-140
    scale, memory = route.scales[inputs], 1 / (shape.newest - shape.oldest + 1)
    y = min(max(cell(route, shape.newest, RAW + PER_AXIS * inputs), scale.low), scale.high)
    shape.y_mean = min(max(shape.y_mean + memory * (y - shape.y_mean), scale.low), scale.high)
    shape.y_deviation = math.sqrt((1 - memory) * shape.y_deviation**2 + memory * (y - shape.y_mean) ** 2)
