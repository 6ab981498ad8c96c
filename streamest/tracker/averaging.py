"""Averaging an x that is sampled so densely that noise hides each step.

Hypotheses that followed every such sample would lose their speed in the noise. They follow the mean of each
block instead. A block moves about as far as the noise is large, so waiting for it costs little.
"""

from typing import NamedTuple, Self

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel
from streamest.tracker.motion import RESOLUTION, SHARES_OF_A_MOVE, Motion, new_motion, sense

_LEAST_BLOCK = 3  # samples
_FAR = 9.0  # noises from the last mean: x has sped up or leapt, and cannot wait

_BLOCK = np.dtype([("samples", np.int64), ("size", np.float64)])


class Averager(NamedTuple):
    motion: Motion
    block: Records
    sums: Floats
    x: Floats  # the last block's mean

    def copy(self) -> Self:
        return type(self)(self.motion.copy(), self.block.copy(), self.sums.copy(), self.x.copy())


def new_averager(inputs: int) -> Averager:
    return Averager(new_motion(inputs), np.zeros(1, _BLOCK), np.zeros(inputs), np.zeros(inputs))


@kernel
def average(averager: Averager, x: Floats, scales: Records) -> bool:
    """Take in a sample. Gives whether it ended a block, and so renewed `averager.x`."""
    block, far, noisy = averager.block[0], False, False
    sense(averager.motion, x, scales, len(x))
    for axis in range(len(x)):
        noise, unseen = averager.motion.axes[axis].noise, RESOLUTION * scales[axis].span
        far |= abs(x[axis] - averager.x[axis]) > max(_FAR * noise, unseen)
        noisy |= noise > unseen > 0
    # The size changes slowly, since to the hypotheses each change is one of speed.
    gait = averager.motion.gait[0]
    block.size += min(gait.moved / 2, 0.05) * (gait.usual_dwell / SHARES_OF_A_MOVE - block.size)
    alone = far or not noisy or block.size < _LEAST_BLOCK
    block.samples = 1 if alone else block.samples + 1
    for axis in range(len(x)):
        averager.sums[axis] = x[axis] + (averager.sums[axis] if block.samples > 1 else 0.0)
    if not alone and block.samples < block.size:
        return False
    for axis in range(len(x)):
        averager.x[axis] = averager.sums[axis] / block.samples
    block.samples = 0
    return True
