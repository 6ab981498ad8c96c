"""What a stream of samples shows by itself: its noise, its course, and whether it moves at all.

This is the one place that knows of standstill. The stream has moved once it leaves a dead band round the
place where it last did. All else in the tracker counts distance, never samples, so parking adds no points, no
evidence and no scores, and the sampling rate does not matter. A *span* is an axis's taught range.

White noise is read from zigzags: three changes in a row that alternate in sign, which no smooth motion makes.
Filtered noise and hum show as a ripple of short strokes, which widens the dead band until it holds them.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel

RESOLUTION = 0.001  # spans: a smaller move does not count
LOOK = 0.02  # spans between two sights of the plant whose errors are about independent
DEAD_BAND = 5.5  # deviations of the noise
_NOISE_A_ZIGZAG = 1.3  # for Gaussian noise, its deviation over the least of a zigzag's three changes
_NOISE_MEMORY = 20.0  # zigzags
_NOISE_LIFE = 3.0  # spans over which noise that makes no sign is forgotten
_LONGEST_RIPPLE = 0.05  # spans
_RIPPLE_GROWTH = 1.15  # of the dead band, for each short stroke
_GAIT_MEMORY = 30.0  # samples
_LEAST_PATIENCE = 8.0  # samples without a move that are not yet a stop
_USUAL_JOLT = 5.0  # times the roughness
_JOLT_DECAY = 0.6  # what is left of a jolt a sample later

_AXIS = np.dtype(
    [
        *[(name, np.float64) for name in ("last", "change", "earlier_change", "anchor")],
        ("course", np.float64),  # this axis's part of the direction of travel
        ("turn", np.float64),  # where it last turned
        ("noise", np.float64),  # the greater of these two:
        *[(name, np.float64) for name in ("zigzag", "ripple")],
    ]
)
_GAIT = np.dtype(
    [
        ("samples", np.int64),
        ("dwell", np.int64),  # samples since the stream last moved
        ("usual_dwell", np.float64),
        ("moved", np.float64),  # spans, if this sample left the dead band
        ("travel", np.float64),  # the same spread evenly over the samples: 0 at a standstill
        ("stride", np.float64),  # the last change in x, in spans
        ("usual_stride", np.float64),
        ("roughness", np.float64),  # the mean of |stride − the stride before|
        ("unevenness", np.float64),  # a stride's variance over its square: 1 for samples at random times
        ("jolt", np.float64),  # a fading maximum of how far a stride has differed from the one foreseen
        ("turned", np.bool_),
    ]
)


class Motion(NamedTuple):
    axes: Records
    gait: Records


def new_motion(axes: int) -> Motion:
    return Motion(np.zeros(axes, _AXIS), np.zeros(1, _GAIT))


@kernel
def sense(motion: Motion, point: Floats, scales: Records, knows_spans: bool) -> None:
    """Take in a sample. Until the route `knows_spans`, short strokes may be all that there is to learn."""
    gait, inputs = motion.gait[0], len(scales) - 1
    left, stride, noise, moved = False, 0.0, 0.0, 0.0
    for index in range(len(motion.axes)):
        axis, per_span, value = motion.axes[index], scales[index].per_span, point[index]
        if gait.samples == 0:
            axis.last = axis.anchor = axis.turn = value
        change = value - axis.last
        if change != 0:
            _learn_zigzag(axis, change)
            axis.last, axis.change, axis.earlier_change = value, change, axis.change
        away = value - axis.anchor
        left |= abs(away) > DEAD_BAND * axis.noise and not 0 < abs(away) * per_span < RESOLUTION
        moved += _clear_move(axis, per_span) ** 2
        if index < inputs:
            stride, noise = stride + (change * per_span) ** 2, noise + (axis.zigzag * per_span) ** 2
    gait.samples, gait.dwell = gait.samples + 1, gait.dwell + 1
    _learn_stride(gait, min(math.sqrt(stride), 1.0), noise)
    gait.moved, gait.turned = min(math.sqrt(moved), 1.0) if left else 0.0, False
    if left:
        gait.usual_dwell += (min(gait.dwell, patience(gait)) - gait.usual_dwell) / _LEAST_PATIENCE
        _drop_anchor(motion, scales, knows_spans)
        gait.travel, gait.dwell = gait.moved / gait.dwell, 0
    elif gait.dwell > patience(gait):
        gait.travel = 0.0


@kernel
def patience(gait: Record) -> float:
    """The longest dwell that is slow motion, and not a stop."""
    return float(_LEAST_PATIENCE + 2 * gait.usual_dwell)


@kernel
def looks(distance: float) -> float:
    """How much a sample counts that has travelled so many spans."""
    return min(distance / LOOK, 1.0)


@kernel
def _learn_zigzag(axis: Record, change: float) -> None:
    if change * axis.change < 0 and axis.change * axis.earlier_change < 0:
        noise = _NOISE_A_ZIGZAG * min(abs(change), min(abs(axis.change), abs(axis.earlier_change)))
        axis.zigzag += (noise - axis.zigzag) / (
            DEAD_BAND if noise > DEAD_BAND * axis.zigzag else _NOISE_MEMORY
        )
        axis.noise = max(axis.zigzag, axis.ripple)


@kernel
def _learn_stride(gait: Record, stride: float, noise_variance: float) -> None:
    change, memory = abs(stride - gait.stride), min(gait.samples, _GAIT_MEMORY)
    gait.jolt = max(change - _USUAL_JOLT * gait.roughness - gait.usual_stride, _JOLT_DECAY * gait.jolt)
    gait.stride = stride
    gait.usual_stride += (stride - gait.usual_stride) / memory
    gait.roughness += (change - gait.roughness) / memory
    # A second difference has six times the variance of the noise.
    uneven = max(gait.roughness**2 - 6 * noise_variance, 0.0)
    gait.unevenness = min(uneven / (gait.usual_stride**2 + RESOLUTION**2), 1.0)


@kernel
def _clear_move(axis: Record, per_span: float) -> float:
    """The spans from its anchor, or next to nothing if noise could have made them."""
    away = axis.last - axis.anchor
    return float(away * per_span / (1 + (DEAD_BAND / 2 * axis.noise / away) ** 4)) if away else 0.0


@kernel
def _drop_anchor(motion: Motion, scales: Records, knows_spans: bool) -> None:
    gait, agreement, length = motion.gait[0], 0.0, 1e-300
    for index in range(len(motion.axes)):
        move = _clear_move(motion.axes[index], scales[index].per_span)
        agreement, length = agreement + move * motion.axes[index].course, length + move * move
    gait.turned, length = agreement < 0, math.sqrt(length)
    # A leap says nothing of the way that the stream will go on.
    leapt = gait.jolt > LOOK + gait.moved / 2
    blend = 1.0 if agreement <= 0 or leapt else looks(2 * gait.moved)
    fade = 1 - min(min(gait.moved, gait.stride * gait.dwell), _LONGEST_RIPPLE) / _NOISE_LIFE
    for index in range(len(motion.axes)):
        axis, per_span = motion.axes[index], scales[index].per_span
        move, stroke = _clear_move(axis, per_span), axis.anchor - axis.turn
        axis.course += blend * ((0.0 if leapt else move / length) - axis.course)
        if move * stroke < 0:
            if knows_spans and gait.turned and abs(stroke) * per_span < _LONGEST_RIPPLE:
                grown = _RIPPLE_GROWTH * max(axis.noise, RESOLUTION / DEAD_BAND / per_span)
                axis.ripple = max(axis.ripple, min(grown, abs(stroke) / 2))
            axis.turn = axis.anchor
        axis.anchor = axis.last
        axis.zigzag, axis.ripple = fade * axis.zigzag, fade * axis.ripple
        axis.noise = max(axis.zigzag, axis.ripple)
