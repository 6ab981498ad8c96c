"""What a stream of samples shows by itself: its noise, its heading, and whether it moves at all.

Noise is read from zigzags, three changes in a row that alternate in sign. Smooth motion makes none, however
coarsely or unevenly it is sampled. The stream has moved once it leaves a box of a few times that noise round
its last anchor, so standing still covers no distance.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Record, Records
from streamest.compiled import kernel

RESOLUTION = 0.001  # of an axis's span: smaller moves do not count
_NOISES_TO_MOVE = 5.5

_AXIS = np.dtype(
    [
        *[(name, np.float64) for name in ("last", "change", "earlier_change", "noise", "anchor", "heading")],
        ("held", np.bool_),  # the last sample repeated the one before
    ]
)
_GAIT = np.dtype(
    [
        ("samples", np.int64),
        ("dwell", np.int64),  # samples since the stream last moved
        ("moved", np.float64),  # by this sample, in spans
        ("stride", np.float64),  # the last change in x, in spans
        ("speed", np.float64),  # of the last move, in spans a sample
        ("usual_stride", np.float64),
        ("roughness", np.float64),  # the recent mean of |stride − the stride before|
        ("turned", np.bool_),  # this sample reversed the heading
    ]
)


class Motion(NamedTuple):
    axes: Records
    gait: Records


def new_motion(axes: int) -> Motion:
    return Motion(np.zeros(axes, _AXIS), np.zeros(1, _GAIT))


@kernel
def sense(motion: Motion, point: Floats, scales: Records, inputs: int) -> None:
    """Take in the next sample. `scales` holds each axis's `span`; the first `inputs` axes are x."""
    gait = motion.gait[0]
    left, stride, moved, agreement = False, 0.0, 0.0, 0.0
    for index in range(len(motion.axes)):
        axis, scale, value = motion.axes[index], scales[index], point[index]
        if gait.samples == 0:
            axis.last = axis.anchor = value
        change = value - axis.last
        if change * axis.change < 0 and axis.change * axis.earlier_change < 0:
            zigzag = min(abs(change), min(abs(axis.change), abs(axis.earlier_change)))
            axis.noise += (0.15 if 0.3 * zigzag > axis.noise else 0.04) * (1.3 * zigzag - axis.noise)
        elif change != 0 and axis.held:  # a step of a coarse sensor
            axis.noise += 0.05 * max(0.4 * min(abs(change), abs(axis.change)) - axis.noise, 0.0)
        axis.held = change == 0
        if change != 0:
            axis.last, axis.change, axis.earlier_change = value, change, axis.change
        away = value - axis.anchor
        left |= abs(away) > max(RESOLUTION * scale.span, _NOISES_TO_MOVE * axis.noise)
        moved += (away * scale.per_span) ** 2
        agreement += away * scale.per_span * axis.heading
        if index < inputs:
            stride += (change * scale.per_span) ** 2

    gait.samples += 1
    gait.dwell += 1
    stride = min(math.sqrt(stride), 1.0)
    memory = max(1 / gait.samples, 0.03)
    gait.usual_stride += memory * (stride - gait.usual_stride)
    gait.roughness += memory * (abs(stride - gait.stride) - gait.roughness)
    gait.stride, gait.turned = stride, left and agreement < 0
    gait.moved = math.sqrt(moved) if left else 0.0
    if left:
        gait.speed, gait.dwell = gait.moved / gait.dwell, 0
        for index in range(len(motion.axes)):
            axis = motion.axes[index]
            axis.heading = (point[index] - axis.anchor) * scales[index].per_span
            axis.anchor = point[index]
            axis.noise *= 1 - 0.3 * min(gait.moved, 0.2)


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
