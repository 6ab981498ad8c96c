"""Smoothing the route's nodes by a quadratic in the node's number.

It is fitted to x and y alike, which leaves a node on the curve even where that turns or stands vertical. The
width is the one with the least risk by Mallows's Cp, which estimates the leave-one-out error.
"""

import math

import numpy as np

from streamest.core.arrays import Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.route import (
    DISTANCE,
    PER_AXIS,
    RAW,
    SMOOTH,
    Route,
    cell,
    piece_start,
    slot,
    x_distance,
)

_WIDTHS = (2, 4, 8, 16)  # the half-widths tried, in nodes
_WIDEST = _WIDTHS[-1]
_UNSETTLED = 512  # nodes; after so many, they are smoothed a batch at a time
_BATCH = 8

SMOOTHING = np.dtype(
    [
        ("width", np.int64),
        ("trials", np.int64),
        ("noise", np.float64),  # across the curve, in y's units
        ("errors", np.float64, len(_WIDTHS)),
    ]
)


@kernel
def smooth_recent(route: Route, smoothing: Record, axes: Records) -> None:
    """Smooth the nodes whose neighbourhood has just grown. A young route is redone as its width settles."""
    shape, rows = route.shape[0], route.nodes.rows
    newest, piece = shape.newest, piece_start(route, shape.newest)
    start = max(piece, shape.after_gap)  # a fit across a gap would draw nodes into it
    batch = 1 if newest < _UNSETTLED else _BATCH
    if newest - start >= 2 * _WIDEST and newest % batch == batch // 2:
        _try_widths(route, smoothing, newest - _WIDEST)
    redo = newest <= _UNSETTLED // 2 and newest % 16 == 0
    first = newest if newest % batch else newest + 1 - batch - smoothing.width
    for number in range(start if redo else max(start, first), newest + 1):
        width = min(smoothing.width, number - start, newest - number)
        if (redo or number <= newest - smoothing.width) and shape.unevenness > 0.2 and width > 2:
            # Uneven samples pull a wide fit off the curve, which pays only where there is noise to remove.
            width = max(2, min(width, _reversals(route, number, width) - 2))
        row = rows[slot(route, number)]
        for axis in range(len(axes) if width > 1 or redo else 0):
            raw = RAW + PER_AXIS * axis
            change = _quadratic(route, number, width, raw) if width > 1 else 0.0
            # A change far beyond the noise would flatten a real peak.
            noise = max(axes[axis].noise, 1.25 * smoothing.noise if axis == len(axes) - 1 else 0.0)
            sweep = abs(cell(route, number + width, raw) - cell(route, number - width, raw))
            limit = 2.5 * (noise + 0.2 * math.sqrt(shape.unevenness) * sweep)
            row[SMOOTH + PER_AXIS * axis] = row[raw] + min(max(change, -limit), limit)
        if number > piece:
            row[DISTANCE] = cell(route, number - 1, DISTANCE) + x_distance(route, number - 1, number)


@kernel
def _leverage(width: int) -> float:
    """The weight of the middle node in its own fit."""
    return (9 * width * (width + 1) - 3) / ((2 * width - 1) * (2 * width + 1) * (2 * width + 3))


@kernel
def _quadratic(route: Route, number: int, width: int, column: int) -> float:
    """The change to a node that a Savitzky–Golay fit makes."""
    centre, total, peak = cell(route, number, column), 0.0, 3 * width * (width + 1) - 1
    for offset in range(1, width + 1):
        after, before = cell(route, number + offset, column), cell(route, number - offset, column)
        total += (peak - 5 * offset * offset) * ((after - centre) + (before - centre))
    return total * _leverage(width) / peak


@kernel
def _try_widths(route: Route, smoothing: Record, number: int) -> None:
    """Score each width by how far a node lies from the curve that its neighbours give."""
    smoothing.trials += 1
    memory, inputs, noise = max(1 / smoothing.trials, 0.002), len(route.scales) - 1, math.inf
    chord = min(1 + int(0.03 / (route.shape[0].spacing + 1e-9)), _WIDEST)
    for choice in range(len(_WIDTHS)):
        size, along, length = 0.0, 0.0, 1e-300
        for axis in range(inputs + 1):
            column, per_span = RAW + PER_AXIS * axis, route.scales[axis].per_span
            miss = _quadratic(route, number, _WIDTHS[choice], column) * per_span
            tangent = (cell(route, number + chord, column) - cell(route, number - chord, column)) * per_span
            size, along, length = size + miss * miss, along + miss * tangent, length + tangent * tangent
        error = math.sqrt(max(size - along * along / length, 0.0)) * route.scales[inputs].span
        smoothing.errors[choice] += memory * (error - smoothing.errors[choice])
        noise = min(noise, smoothing.errors[choice] / math.sqrt(1 - _leverage(_WIDTHS[choice])))

    smoothing.noise, smoothing.width, least = noise, 0, noise**2 - (1e-6 * route.scales[inputs].span) ** 2
    for choice in range(len(_WIDTHS)):
        risk = smoothing.errors[choice] ** 2 + (2 * _leverage(_WIDTHS[choice]) - 1) * noise**2
        if risk < least and _WIDTHS[choice] * route.shape[0].spacing < 0.3:
            smoothing.width, least = _WIDTHS[choice], risk


@kernel
def _reversals(route: Route, number: int, width: int) -> int:
    """How often an axis changes direction within `width` nodes of this one."""
    count = 0
    for column in range(RAW, RAW + PER_AXIS * len(route.scales), PER_AXIS):
        for middle in range(number - width + 1, number + width):
            here = cell(route, middle, column)
            count += (here - cell(route, middle - 1, column)) * (cell(route, middle + 1, column) - here) < 0
    return count
