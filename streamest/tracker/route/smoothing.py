"""Smoothing the route's nodes by a Savitzky–Golay filter: a local quadratic in the node's number.

It is fitted to x and y alike, which leaves a node on the curve even where that turns or stands vertical. The
width is the one with the least risk by Mallows's Cp, which estimates the leave-one-out error.
"""

import math

import numpy as np

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.tracker.route.polyline import (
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

_WIDTHS = (2, 4, 8, 16)  # half-widths, in nodes
WIDEST = _WIDTHS[-1]
_MEMORY = 500.0  # trials
_LARGEST_CHANGE = 5.0  # noises across the curve: more would flatten a real peak
_CHORD = 0.03  # spans behind a node, from which the direction of the curve is read
_YOUNG = 512  # nodes. Until then the width is settling, and the whole route is redone now and again.

SMOOTHING = np.dtype(
    [
        ("width", np.int64),
        ("noise", np.float64),  # the mean distance of a node from the true curve, in spans
        ("trials", np.float64, len(_WIDTHS)),
        ("errors", np.float64, len(_WIDTHS)),  # in y's units, since the spans grow
    ]
)


@kernel
def smooth_recent(route: Route, smoothing: Record, start: int, most_noise: float, change: Floats) -> None:
    """Smooth the nodes from `start` on whose neighbourhood has just grown. `change` is scratch."""
    newest = route.shape[0].newest - 1  # the last is still gathering samples
    per_y = route.scales[len(route.scales) - 1].per_span + 1e-140
    for choice in range(len(_WIDTHS)):
        width = _WIDTHS[choice]
        on_trial = newest < _YOUNG or newest % WIDEST == 0
        if newest - start >= 2 * width and (on_trial or width == smoothing.width):
            across = _fit(route, newest - width, width, change)
            smoothing.trials[choice] = min(smoothing.trials[choice] + on_trial, _MEMORY)
            smoothing.errors[choice] += (
                on_trial * (across / per_y - smoothing.errors[choice]) / smoothing.trials[choice]
            )
            if width == smoothing.width:
                _apply(route, smoothing, newest - width, across, change)
    first = newest - smoothing.width
    if newest % WIDEST == 0:
        _choose_width(smoothing, most_noise, per_y)
        first = start if newest <= _YOUNG else first
        for number in range(first, newest if newest <= _YOUNG else first):
            width = max(min(smoothing.width, min(number - start, newest - number)), 1)
            across = _fit(route, number, width, change) if start < number else math.inf
            _apply(route, smoothing, number, across, change)
    for number in range(max(first, piece_start(route, newest + 1) + 1), newest + 2):
        row, previous = route.nodes.rows[slot(route, number)], route.nodes.rows[slot(route, number - 1)]
        row[DISTANCE] = previous[DISTANCE] + x_distance(previous, row)


@kernel
def _leverage(width: int) -> float:
    """The weight of the middle node in its own fit."""
    return (9 * width * (width + 1) - 3) / ((2 * width - 1) * (2 * width + 1) * (2 * width + 3))


@kernel
def _fit(route: Route, number: int, width: int, change: Floats) -> float:
    """Work out the change to a node on each axis. Gives the part of it that is across the curve, in spans."""
    centre, peak = route.nodes.rows[slot(route, number)], 3 * width * (width + 1) - 1
    chord = 1 + int(_CHORD / (route.shape[0].spacing + _CHORD / WIDEST))
    behind, ahead = max(number - chord, piece_start(route, number)), number + min(width, chord)
    size, along, length = 0.0, 0.0, 1e-300
    for axis in range(len(route.scales)):
        column, total = RAW + PER_AXIS * axis, 0.0
        for offset in range(1, width + 1):
            later = cell(route, number + offset, column) - centre[column]
            earlier = cell(route, number - offset, column) - centre[column]
            total += (peak - 5 * offset * offset) * (later + earlier)
        tangent = cell(route, ahead, column) - cell(route, behind, column)
        change[axis] = total * _leverage(width) / peak
        miss, tangent = change[axis] * route.scales[axis].per_span, tangent * route.scales[axis].per_span
        size, along, length = size + miss * miss, along + miss * tangent, length + tangent * tangent
    return math.sqrt(max(size - along * along / length, 0.0))


@kernel
def _apply(route: Route, smoothing: Record, number: int, across: float, change: Floats) -> None:
    row, share = (
        route.nodes.rows[slot(route, number)],
        min(_LARGEST_CHANGE * smoothing.noise / (across + 1e-300), 1.0),
    )
    for axis in range(len(route.scales)):
        row[SMOOTH + PER_AXIS * axis] = row[RAW + PER_AXIS * axis] + share * change[axis]


@kernel
def _choose_width(smoothing: Record, most_noise: float, per_y: float) -> None:
    """Cp = error² + (2·leverage − 1)·noise². Bends look like noise here, so zigzags set `most_noise`."""
    noise = most_noise
    for choice in range(len(_WIDTHS)):
        if smoothing.trials[choice]:
            noise = min(noise, per_y * smoothing.errors[choice] / math.sqrt(1 - _leverage(_WIDTHS[choice])))
    smoothing.noise, smoothing.width, least = noise, 0, noise**2 - 1e-12
    for choice in range(len(_WIDTHS)):
        risk = (per_y * smoothing.errors[choice]) ** 2 + (2 * _leverage(_WIDTHS[choice]) - 1) * noise**2
        if smoothing.trials[choice] >= WIDEST / 2 and risk < least:
            smoothing.width, least = _WIDTHS[choice], risk
