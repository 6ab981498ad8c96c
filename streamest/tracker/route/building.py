"""Growing the route from measured samples.

Samples are averaged into the newest node until they have moved, so the route is kept by distance.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.online.buffer import push
from streamest.tracker.motion import DEAD_BAND, RESOLUTION, Motion, new_motion, sense
from streamest.tracker.route.closing import close_route
from streamest.tracker.route.polyline import (
    CLIMB,
    DISTANCE,
    HIGH,
    LOW,
    NOWHERE,
    PER_AXIS,
    PIECE,
    RAW,
    SMOOTH,
    STROKE,
    TICK,
    TIME,
    Route,
    cell,
    has_lapped,
    slot,
    wrapped,
)
from streamest.tracker.route.search import box_size, fit_box
from streamest.tracker.route.smoothing import SMOOTHING, WIDEST, smooth_recent

OWN_PASS = 0.15  # spans behind the newest node: its recent past, which says nothing new about it
_LEAST_JUMP = 0.1  # spans
_JUMP = 5.0  # times the longest recent segment
_SEGMENT_MEMORY, _LONGEST_MEMORY = 200.0, 30.0  # nodes
_WIDEST_ASPECT = 10.0  # inputs whose ranges differ by less are taken to be in the same units
_LEAST_SPAN = 1000.0  # noises: an input that spans fewer, among others, is no way travelled
_LEVEL = 5.0  # noises: where y's deviation is less, the ground is level
_Y_RESOLUTION = 1e-4  # of y's range
_REMEASURE = 64  # nodes between two looks at whether the range has shrunk

_PROGRESS = np.dtype(
    [
        ("merged", np.int64),  # samples in the newest node
        ("after_gap", np.int64),  # the node that ends the latest segment too long to smooth across
        ("apart", np.bool_),  # the next sample does not follow on from the last
        ("tick", np.float64),
    ]
)


class Builder(NamedTuple):
    motion: Motion
    progress: Records
    smoothing: Records
    scratch: Floats  # two rows, with a number for each axis


def new_builder(inputs: int) -> Builder:
    axes = inputs + 1
    return Builder(new_motion(axes), np.zeros(1, _PROGRESS), np.zeros(1, SMOOTHING), np.zeros((2, axes)))


@kernel
def knows_spans(route: Route) -> bool:
    """Whether enough has been taught to call a stroke short."""
    return bool(has_lapped(route.shape[0]) or 2 * route.shape[0].newest > route.nodes.window)


@kernel
def add_sample(route: Route, builder: Builder, x: Floats, y: float, time: float, ticks: float) -> bool:
    """Take in a sample that came so many `ticks` after the last. Gives whether it began a node."""
    progress, gait, point = builder.progress[0], builder.motion.gait[0], builder.scratch[0]
    shape, last_y = route.shape[0], builder.motion.axes[len(x)].last
    for axis in range(len(x)):
        point[axis] = x[axis]
    point[len(x)] = last_y + wrapped(y - last_y, shape.y_period) if shape.y_period and gait.samples else y
    sense(builder.motion, point, route.scales, knows_spans(route))
    moving = gait.travel > 0 or gait.dwell == 0 or shape.newest == NOWHERE
    progress.tick += ticks if moving else 0.0
    # Where noise hides the motion, each crossing of the dead band is split into a node for each deviation.
    due = moving and progress.merged * DEAD_BAND >= gait.usual_dwell
    if (
        shape.newest != NOWHERE
        and gait.dwell > 0
        and not progress.apart
        and not (due and _apart(route, point))
    ):
        _merge(route.nodes.rows[slot(route, shape.newest)], progress, point)
        return False

    _append(route, progress, point, time)
    shape.unevenness = gait.unevenness
    route.nodes.rows[slot(route, shape.newest), STROKE] = (
        builder.motion.axes[0].last - builder.motion.axes[0].turn
    )
    fit_box(route)
    _measure_ranges(route, builder.motion.axes)
    noise, course = 0.0, builder.scratch[1]
    for axis in range(len(point)):
        noise = max(noise, builder.motion.axes[axis].zigzag * route.scales[axis].per_span)
    smooth_recent(route, builder.smoothing[0], max(progress.after_gap, shape.oldest), 2 * noise, course)
    _measure_y(route, builder.motion.axes[len(x)].zigzag)
    for axis in range(len(point)):
        course[axis] = builder.motion.axes[axis].course
    close_route(route, course)
    return True


@kernel
def _apart(route: Route, point: Floats) -> bool:
    """Whether a point can be told from the newest node."""
    row = route.nodes.rows[slot(route, route.shape[0].newest)]
    for axis in range(len(point)):
        if abs(point[axis] - row[RAW + PER_AXIS * axis]) * route.scales[axis].per_span > RESOLUTION:
            return True
    return False


@kernel
def _merge(row: Floats, progress: Record, point: Floats) -> None:
    progress.merged += 1
    row[TICK] += (progress.tick - row[TICK]) / progress.merged
    for axis in range(len(point)):
        column = PER_AXIS * axis
        row[RAW + column] += (point[axis] - row[RAW + column]) / progress.merged
        row[SMOOTH + column] = row[RAW + column]


@kernel
def _append(route: Route, progress: Record, point: Floats, time: float) -> None:
    shape, number, inputs = route.shape[0], route.shape[0].newest + 1, len(point) - 1
    piece, distance, climb = float(number), 0.0, 0.0
    if number:
        previous, length = route.nodes.rows[slot(route, number - 1)], 0.0
        for axis in range(inputs):
            length += ((point[axis] - previous[RAW + PER_AXIS * axis]) * route.scales[axis].per_span) ** 2
        length, rise, distance = (
            math.sqrt(length),
            point[inputs] - previous[RAW + PER_AXIS * inputs],
            previous[DISTANCE],
        )
        usual = _JUMP * (1 + 3 * shape.unevenness) * shape.longest if number > WIDEST else math.inf
        length, progress.apart = math.inf if progress.apart else length, False
        if length > usual:
            progress.after_gap = number
        if length <= max(min(usual, 1e300), _LEAST_JUMP):
            piece, climb = previous[PIECE], (previous[CLIMB] + rise) / (1 + length / OWN_PASS)
            memory = min(number, _SEGMENT_MEMORY)
            shape.spacing += (min(length, 1.0) - shape.spacing) / memory
            shape.rise += (abs(rise) - shape.rise) / memory
            shape.ticks += (progress.tick - previous[TICK] - shape.ticks) / memory
        shape.longest = max(
            shape.longest * (1 - 1 / _LONGEST_MEMORY), min(min(length, max(usual, _LEAST_JUMP)), 1.0)
        )
    if push(route.nodes) == 0:
        shape.origin = number
    shape.newest, shape.oldest = number, max(0, number + 1 - route.nodes.window)
    row, progress.merged = route.nodes.rows[slot(route, number)], 1
    row[TIME], row[TICK], row[PIECE], row[DISTANCE], row[CLIMB] = time, progress.tick, piece, distance, climb
    for axis in range(len(point)):
        row[RAW + PER_AXIS * axis] = row[SMOOTH + PER_AXIS * axis] = point[axis]
    shape.horizon = max(shape.horizon, max(int(piece), shape.oldest) - 1)
    while (
        shape.horizon < number - 2
        and cell(route, shape.horizon + 1, DISTANCE) < distance - OWN_PASS * shape.extent
    ):
        shape.horizon += 1


@kernel
def _measure_ranges(route: Route, axes: Records) -> None:
    """Each axis's range over the kept nodes, and from those the metric."""
    shape, inputs, extent = route.shape[0], len(route.scales) - 1, 0.0
    afresh = shape.newest % _REMEASURE == 0
    for axis in range(inputs + 1):
        scale, column, number = route.scales[axis], PER_AXIS * axis, shape.newest
        low, high = (math.inf, -math.inf) if afresh else (scale.low, scale.high)
        while number >= (shape.oldest if afresh else shape.newest):
            row, whole = (
                route.nodes.rows[slot(route, number)],
                afresh and number - box_size(number) >= shape.oldest - 1,
            )
            low = min(low, row[(LOW if whole else RAW) + column])
            high = max(high, row[(HIGH if whole else RAW) + column])
            number -= box_size(number) if whole else 1
        scale.low, scale.high = low, high
        extent += (high - low) ** 2 if axis < inputs else 0.0
    extent = math.sqrt(extent)
    if extent > shape.extent > 0:
        shape.spacing, shape.longest = (
            shape.spacing * shape.extent / extent,
            shape.longest * shape.extent / extent,
        )
    shape.extent = extent if extent > 1e-140 else 0.0
    for axis in range(inputs + 1):
        scale, noise = route.scales[axis], axes[axis].zigzag
        span = scale.high - scale.low
        if axis < inputs:
            span = min(extent, max(_WIDEST_ASPECT * span, _LEAST_SPAN * noise)) if span else extent
        else:
            span = max(min(span, shape.y_period) if shape.y_period else span, _LEVEL**2 * noise)
        scale.per_span = 1 / span if span > 1e-140 else 0.0


@kernel
def _measure_y(route: Route, noise: float) -> None:
    shape, inputs = route.shape[0], len(route.scales) - 1
    scale, memory = route.scales[inputs], 1 / (shape.newest - shape.oldest + 1)
    gap = wrapped(cell(route, shape.newest, RAW + PER_AXIS * inputs) - shape.y_mean, shape.y_period)
    shape.y_mean += memory * gap
    deviation = math.sqrt((1 - memory) * (shape.y_deviation**2 + memory * gap**2))
    shape.y_deviation, shape.y_noise = min(deviation, scale.high - scale.low), noise
    span = min(scale.high - scale.low, shape.y_period) if shape.y_period else scale.high - scale.low
    shape.y_resolution = _Y_RESOLUTION * span + 1e-12 * abs(scale.high) + 1e-140
    level = shape.y_deviation < _LEVEL / 2 * noise
    shape.y_scale = max(
        2 * _LEVEL * noise if level else shape.y_deviation, shape.y_resolution / RESOLUTION / 10
    )
