"""Telling a frozen sensor from a signal at rest.

A noisy signal repeats a reading only by chance, with a probability that its own past shows: the share of
repeats, or its resolution over its noise if that is more. A run of repeats too long for that chance is no
measurement. A set point mostly repeats, and an encoder's noise is its resolution, so neither ever freezes.
"""

import math
from collections.abc import Sequence
from itertools import islice
from operator import eq
from typing import Literal

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints

Verdict = Literal["sound", "doubtful", "frozen"]

PAST = 64  # the readings before a run that it is judged by
LONGEST_RUN = 24  # by which even a chance of one half has decided

_LEAST_PAST = 20
_NOISY = 0.5  # a signal is noisy while its chance of a repeat is less
_DOUBTFUL, _FROZEN = 1e-3, 1e-7  # chances of a run
_ROUNDING = 1e-9  # of a reading: differences below this share are arithmetic's


def judge_run(past: Sequence[float], repeats: int) -> Verdict:
    """Of so many `repeats` of the last of the `past` readings.

    >>> noisy = np.random.default_rng(0).normal(size=PAST).tolist()
    >>> judge_run(noisy, 1), judge_run(noisy, 9), judge_run(np.sin(np.arange(PAST) / 9).tolist(), 9)
    ('doubtful', 'frozen', 'sound')
    """
    if len(past) < _LEAST_PAST:
        return "sound"
    share = sum(map(eq, past, islice(past, 1, None))) / (len(past) - 1)
    if not _is_unusual(share, repeats):
        return "sound"
    chance = max(share, _resolution_over_noise(np.array(past)), 1 / len(past))
    if chance >= _NOISY:
        return "sound"
    return "frozen" if chance**repeats < _FROZEN else "doubtful"


def may_be_unusual(readings: Floats) -> Bools:
    """For each reading, whether `judge_run` could find anything in the run that it is part of."""
    same: Bools = np.r_[False, readings[1:] == readings[:-1]]
    if not same.any():
        return same
    places, repeated = np.arange(len(readings)), np.cumsum(same)
    start = np.maximum.accumulate(np.where(same, 0, places))
    first = np.maximum(start - PAST + 1, 0)
    share = (repeated[start] - repeated[first]) / np.maximum(start - first, 1)
    return np.asarray(same & (start + 1 >= _LEAST_PAST) & _is_unusual(share, places - start))


def _is_unusual(share: float | Floats, repeats: int | Ints) -> bool | Bools:
    return (share < _NOISY) & (share**repeats < _DOUBTFUL)


def _resolution_over_noise(past: Floats) -> float:
    """Noise is what makes the second difference change sign, which the signal's own motion seldom does."""
    past = past[np.isfinite(past)]
    steps, bends = np.diff(past), np.diff(past, 2)
    flips = np.minimum(np.abs(bends[1:]), np.abs(bends[:-1])) * (np.sign(bends[1:]) != np.sign(bends[:-1]))
    sizes = np.abs(np.r_[steps, bends])
    sizes = sizes[sizes > _ROUNDING * np.abs(past).max(initial=0)]
    noise = float(np.median(flips)) if len(flips) else 0.0
    return float(sizes.min()) / noise if noise and len(sizes) else math.inf
