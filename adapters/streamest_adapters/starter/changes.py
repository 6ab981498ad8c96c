"""Signals that a table holds only where they changed, as a historian's compressed export does."""

from collections.abc import Mapping

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.engine.time.clock import UNKNOWN_PACE_AGE, default_max_age

_STEADY_SHARE, _PACE_TOLERANCE = 0.8, 0.25  # of the intervals of a signal that is sampled by a clock
_MOST_REPEATS = 0.1  # of the readings: a historian writes an unchanged one now and then
_FEWEST_INTERVALS = 3  # that show a pace, or a habit of silence
_SMALL_JUMP = 3  # usual steps


def sent_on_change(inputs: Mapping[str, Floats], times: Ints) -> list[str]:
    """The inputs whose silences mean that they stood still, and not that they were out of order.

    One that has a steady pace counts only if its silences end where they began, or if another input shows
    that the export is compressed.
    """
    quiet = {name: values for name, values in inputs.items() if _falls_silent(values, times)}
    return list(quiet) if any(_is_compressed(values, times) for values in quiet.values()) else []


def _falls_silent(values: Floats, times: Ints) -> bool:
    """Whether it seldom repeats, and some row finds its last reading too old."""
    read = np.isfinite(values)
    if not read.any() or read.all() or (np.diff(values[read]) == 0).sum() > _MOST_REPEATS * read.sum():
        return False
    intervals = np.diff(times[read])
    ages = (times - times[np.maximum.accumulate(np.where(read, np.arange(len(times)), 0))])[read.argmax() :]
    if _is_steady(intervals):
        return bool(ages.max() > default_max_age(intervals.tolist()))
    # The engine goes by the pace of the moment, which is often the signal's fastest, and at first unknown.
    fastest = np.sort(intervals)[: 1 + len(intervals) // 4]
    return bool(ages.max() > min(default_max_age(fastest.tolist()), UNKNOWN_PACE_AGE))


def _is_compressed(values: Floats, times: Ints) -> bool:
    read = np.isfinite(values)
    intervals, steps = np.diff(times[read]), np.abs(np.diff(values[read]))
    if not _is_steady(intervals):
        return True
    jumps = steps[intervals > default_max_age(intervals.tolist())]
    return len(jumps) >= _FEWEST_INTERVALS and bool(np.median(jumps) <= _SMALL_JUMP * np.median(steps))


def _is_steady(intervals: Ints) -> bool:
    if len(intervals) < _FEWEST_INTERVALS:
        return False
    usual = np.median(intervals)
    return bool((np.abs(intervals - usual) <= _PACE_TOLERANCE * usual).mean() >= _STEADY_SHARE)
