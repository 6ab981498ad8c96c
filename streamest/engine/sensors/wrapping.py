"""Noticing an angle whose signal states no `period`. A model would average 358° and 2° to 180°."""

import math
from typing import Any

import numpy as np

from streamest.core.arrays import Floats

TURNS = (2 * math.pi, 360.0)

_NEARLY = 0.9  # of a turn: a step this large, from a signal that stays within one turn, is a wrap
_LEAST_STEPS = [_NEARLY * turn for turn in TURNS]
LEAST_WRAP = min(_LEAST_STEPS)
_LEAST_READINGS = 10


def may_be_wrap(step: Any) -> Any:
    """For the size of a step, or an array of them."""
    return ((step > _LEAST_STEPS[0]) & (step <= TURNS[0])) | ((step > _LEAST_STEPS[1]) & (step <= TURNS[1]))


def turn_of(readings: Floats) -> float | None:
    """The turn that the last of these readings has wrapped at, if it plainly has.

    They lie within 0 to 1 or −½ to ½ of that turn, and the short way round they move in small steps.

    >>> turn_of((355 + np.arange(11) / 2) % 360), turn_of(np.r_[np.arange(10) * 97 % 360, 2, 358.0])
    (360.0, None)
    """
    readings = readings[np.isfinite(readings)]
    for turn in TURNS if len(readings) >= _LEAST_READINGS else ():
        turns, steps = readings / turn, np.abs(np.diff(readings)) / turn
        within = (turns.min() >= 0 and turns.max() <= 1) or np.abs(turns).max() <= 0.5 + 1e-4
        # A signal that only switches between two levels is no angle.
        moves = np.count_nonzero(steps) > len(steps) / 2
        if within and moves and steps[-1] > _NEARLY and np.median(np.minimum(steps, 1 - steps)) < 1 - _NEARLY:
            return turn
    return None
