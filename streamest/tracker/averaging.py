"""Averaging an x that is sampled so densely that noise hides each step.

Hypotheses that followed every such sample would lose their speed in the noise. They follow the mean of each
block instead. That mean lies in the past, so y is read as far beyond each hypothesis as it has moved since.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.tracker.hypotheses import DEAD
from streamest.tracker.motion import RESOLUTION, SHARES_OF_A_MOVE, Motion, new_motion, sense
from streamest.tracker.route import NOWHERE, Route, onward, read, y_column

_LEAST_BLOCK = 3  # samples
_LEAP, _SPED_UP = 9.0, 3.0  # noises from the last mean, at which a sample, or a mean, cannot wait

_BLOCK = np.dtype([("samples", np.int64), ("size", np.float64), ("last_size", np.int64)])


class Averager(NamedTuple):
    motion: Motion
    block: Records
    mean: Floats  # of this block so far
    x: Floats  # the last block's mean

    def copy(self) -> Self:
        return type(self)(self.motion.copy(), self.block.copy(), self.mean.copy(), self.x.copy())


def new_averager(inputs: int) -> Averager:
    return Averager(new_motion(inputs), np.zeros(1, _BLOCK), np.zeros(inputs), np.zeros(inputs))


@kernel
def average(averager: Averager, x: Floats, scales: Records) -> bool:
    """Take in a sample. Gives whether it ended a block, and so renewed `averager.x`."""
    block, gait = averager.block[0], averager.motion.gait[0]
    sense(averager.motion, x, scales, len(x))
    # The size grows slowly, since to the hypotheses each change is one of speed.
    block.size += min(gait.moved / 2, 0.05) * (gait.usual_dwell / SHARES_OF_A_MOVE - block.size)
    alone = block.size < _LEAST_BLOCK or not _within(averager, x, scales, _LEAP)
    block.samples = 1 if alone else block.samples + 1
    for axis in range(len(x)):
        averager.mean[axis] += (x[axis] - averager.mean[axis]) / block.samples
    if block.samples >= _LEAST_BLOCK and not _within(averager, averager.mean, scales, _SPED_UP):
        block.size = block.samples
    if not alone and block.samples < block.size:
        return False
    for axis in range(len(x)):
        averager.x[axis] = x[axis] if alone else averager.mean[axis]
    block.samples, block.last_size = 0, block.samples
    return True


@kernel
def _within(averager: Averager, x: Floats, scales: Records, noises: float) -> bool:
    """Whether there is noise to average, and `x` is within so many noises of the last block's mean."""
    noisy = False
    for axis in range(len(x)):
        noise, unseen = averager.motion.axes[axis].noise, RESOLUTION * scales[axis].span
        if abs(x[axis] - averager.x[axis]) > max(noises * noise, unseen):
            return False
        noisy |= noise > unseen > 0
    return noisy


@kernel
def catch_up(averager: Averager, route: Route, guesses: Records) -> None:
    """Set each hypothesis's y to that of the present sample."""
    block = averager.block[0]
    if block.last_size < 2:
        return
    blocks = (block.samples + (block.last_size - 1) / 2) / block.last_size  # since the last one's middle
    for guess in guesses:
        if guess.cost < DEAD:
            place = guess.place + guess.rate * blocks
            number = onward(route, int(guess.place), math.floor(place) - int(guess.place))
            y = guess.y if number == NOWHERE else read(route, number + place % 1, y_column(route))
            guess.y, guess.y_change = y, y - guess.y + (0.0 if block.samples else guess.y_change)
