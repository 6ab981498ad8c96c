"""What a stream of samples shows by itself: its noise, its heading, and whether it moves at all.

Noise is read from zigzags, three changes in a row that alternate in sign. Smooth motion makes none, however
coarsely or unevenly it is sampled. Nor does noise that was filtered, which shows as a *ripple*: many short
strokes of uneven length. The stream has moved once it leaves a box of a few times the greater of the two
round its last anchor, so standing still covers no distance.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel

RESOLUTION = 0.001  # of an axis's span: smaller moves do not count
_NOISES_TO_MOVE = 5.5
SHARES_OF_A_MOVE = 6  # where noise hides the motion, a clear move is split into so many means of samples
_SHORT_DWELL = 16  # samples
_NOISE_A_ZIGZAG = 1.3  # for Gaussian noise, the deviation over the least of a zigzag's three changes
_NOISE_A_STEP = 0.4  # the same for the steps of a coarse sensor
_LONGEST_RIPPLE = 0.08  # spans
_RIPPLE_GROWTH = 1.15  # for each short stroke. A route's few small bends cannot outrun the fading.
_NOISE_FADE = 0.3  # for each span moved, since noise that has stopped makes no sign to say so
_STRIDE_MEMORY = 0.03
_USUAL_JOLT, _JOLT_FADE = 5.0, 0.6  # times the roughness; and what is left of a jolt a sample later

_AXIS = np.dtype(
    [
        *[(name, np.float64) for name in ("last", "change", "earlier_change", "anchor", "heading")],
        *[(name, np.float64) for name in ("stroke", "earlier_stroke")],  # signed ways between turns
        ("noise", np.float64),  # the greater of these two:
        *[(name, np.float64) for name in ("zigzag", "ripple")],
        ("held", np.bool_),  # the last sample repeated the one before
    ]
)
_GAIT = np.dtype(
    [
        ("samples", np.int64),
        ("dwell", np.int64),  # samples since the stream last moved
        ("usual_dwell", np.float64),  # from one move to the next
        ("moved", np.float64),  # by this sample, in spans
        ("stride", np.float64),  # the last change in x, in spans
        ("speed", np.float64),  # of the last move, in spans a sample
        ("usual_stride", np.float64),
        ("roughness", np.float64),  # the recent mean of |stride − the stride before|
        ("jolt", np.float64),  # a fading maximum of how far that exceeded the usual
        ("turned", np.bool_),  # this sample reversed the heading
    ]
)


class Motion(NamedTuple):
    axes: Records
    gait: Records

    def copy(self) -> Self:
        return type(self)(self.axes.copy(), self.gait.copy())


def new_motion(axes: int) -> Motion:
    return Motion(np.zeros(axes, _AXIS), np.zeros(1, _GAIT))


@kernel
def sense(motion: Motion, point: Floats, scales: Records, inputs: int) -> None:
    """Take in the next sample. `scales` holds each axis's `span`; the first `inputs` axes are x."""
    gait = motion.gait[0]
    left, stride, moved, agreement = False, 0.0, 0.0, 0.0
    # The longer it stands, the more chances noise has to look like a move.
    noises_to_move = _NOISES_TO_MOVE * min(max(gait.dwell / _SHORT_DWELL, 1.0), 2.0)
    for index in range(len(motion.axes)):
        axis, scale, value = motion.axes[index], scales[index], point[index]
        if gait.samples == 0:
            axis.last = axis.anchor = value
        change = value - axis.last
        _learn_noise(axis, change)
        axis.held = change == 0
        if change != 0:
            axis.last, axis.change, axis.earlier_change = value, change, axis.change
        away = value - axis.anchor
        left |= abs(away) > max(RESOLUTION * scale.span, noises_to_move * axis.noise)
        moved += (away * scale.per_span) ** 2
        agreement += away * scale.per_span * axis.heading
        if index < inputs:
            stride += (change * scale.per_span) ** 2

    gait.samples += 1
    gait.dwell += 1
    stride = min(math.sqrt(stride), 1.0)
    memory = max(1 / gait.samples, _STRIDE_MEMORY)
    gait.usual_stride += memory * (stride - gait.usual_stride)
    gait.jolt = max(abs(stride - gait.stride) - _USUAL_JOLT * gait.roughness, _JOLT_FADE * gait.jolt)
    gait.roughness += memory * (abs(stride - gait.stride) - gait.roughness)
    gait.stride, gait.turned = stride, left and agreement < 0
    gait.moved = math.sqrt(moved) if left else 0.0
    if left:
        gait.usual_dwell += 0.1 * (min(gait.dwell, patience(gait)) - gait.usual_dwell)
        gait.speed, gait.dwell = gait.moved / gait.dwell, 0
        for index in range(len(motion.axes)):
            _drop_anchor(motion.axes[index], scales[index], gait.moved)


@kernel
def _drop_anchor(axis: Record, scale: Record, moved: float) -> None:
    away, fade = axis.last - axis.anchor, 1 - _NOISE_FADE * min(moved, 0.2)
    axis.heading, axis.anchor = away * scale.per_span, axis.last
    _learn_ripple(axis, away, scale.span)
    axis.zigzag, axis.ripple = fade * axis.zigzag, fade * axis.ripple


@kernel
def _learn_noise(axis: Record, change: float) -> None:
    if change * axis.change < 0 and axis.change * axis.earlier_change < 0:
        noise = _NOISE_A_ZIGZAG * min(abs(change), min(abs(axis.change), abs(axis.earlier_change)))
        far_more = noise > 4.3 * axis.zigzag
        axis.zigzag += (0.15 if far_more else 0.04) * (noise - axis.zigzag)
    elif change != 0 and axis.held:
        axis.zigzag += 0.05 * max(_NOISE_A_STEP * min(abs(change), abs(axis.change)) - axis.zigzag, 0.0)
    axis.noise = max(axis.zigzag, axis.ripple)


@kernel
def _learn_ripple(axis: Record, move: float, span: float) -> None:
    if move * axis.stroke < 0:
        length, earlier = abs(axis.stroke), abs(axis.earlier_stroke)
        # A small loop that is really there has strokes of one length.
        if length < _LONGEST_RIPPLE * span and abs(length - earlier) > 0.25 * max(length, earlier):
            grown = _RIPPLE_GROWTH * max(axis.noise, RESOLUTION * span / _NOISES_TO_MOVE)
            axis.ripple = max(axis.ripple, min(grown, length / 4))
        axis.stroke, axis.earlier_stroke = 0.0, axis.stroke
    axis.stroke += move


@kernel
def skip(gait: Record) -> None:
    """Count a sample that is not sensed."""
    gait.samples, gait.moved, gait.jolt = gait.samples + 1, 0.0, 0.0


@kernel
def patience(gait: Record) -> float:
    """The longest dwell that is slow motion, and not a stop."""
    return float(8 + 2 * gait.usual_dwell)


@kernel
def stop(motion: Motion) -> None:
    """Forget the heading and the pace, as after being carried somewhere else."""
    gait = motion.gait[0]
    gait.speed = gait.usual_stride = gait.roughness = gait.stride = 0.0
    for axis in motion.axes:
        axis.heading = 0.0


@kernel
def unevenness(gait: Record) -> float:
    """The variance of a stride over its square: near 0 at a steady pace, 1 for samples at random times."""
    return float(min(gait.roughness / (gait.usual_stride + 1e-300), 1.2) ** 2)
