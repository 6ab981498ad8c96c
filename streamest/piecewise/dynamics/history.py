"""The inputs' recent past, in bounded memory, and their means over stretches of it.

A sample stands until the next. If that takes much longer than usual, the rest of the wait is a gap.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.online.buffer import Buffer, kept, new_buffer, push, with_room

STRETCHES = 16
LAGS = 1 + STRETCHES  # a point has each input's present value, then its mean over each stretch
_KNEE = 1 / 200  # of the memory: stretches are about even up to this delay, and then grow geometrically
_FINEST = 1 / 512  # of the memory: samples closer than this are averaged into one row
_FEWEST_ROWS = 1024
_GAP = 5.0  # usual intervals, for which a sample stands
_INTERVALS = 16  # in the usual one's mean

# A row's means hold from its start to its end, and the next row may start later.
START, END, MEANS = range(3)
_CLOCK = np.dtype(
    [
        ("samples", np.int64),
        ("latest", np.float64),  # the time of the newest sample
        ("interval", np.float64),  # the usual one
        ("skipped", np.int64),  # samples since the newest, which were screened out
        ("spacing", np.float64),  # the least length of a finished row
    ]
)


class History(NamedTuple):
    buffer: Buffer
    held: Floats  # the newest sample
    delays: Floats  # the edges of the stretches, from 0 to the memory
    clock: Records


def new_history(inputs: int, memory: float, window: int) -> History:
    delays = memory * _KNEE * ((1 + 1 / _KNEE) ** np.linspace(0, 1, STRETCHES + 1) - 1)
    clock = np.array([(0, 0.0, 0.0, 0, memory * _FINEST)], _CLOCK)
    return History(new_buffer(max(window, _FEWEST_ROWS), MEANS + inputs), np.zeros(inputs), delays, clock)


def time_of(history: History, time: float) -> float:
    """A sample with no time of its own comes one usual interval after the newest, or at first one second."""
    if math.isfinite(time):
        return time
    _, latest, interval, skipped, _ = history.clock.item(0)
    return float(latest + (1 + skipped) * (interval or 1.0))


def with_sample(history: History, x: Floats, time: float) -> History:
    """The history, or a larger copy. An earlier time means that the clock was reset, and starts it anew."""
    if (buffer := with_room(history.buffer, 1)) is not history.buffer:
        history = history._replace(buffer=buffer)
    _add(history, x, time)
    return history


def reach_back(history: History, time: float) -> None:
    """Make the rows coarse enough to serve, from now on, measurements twice as late as one of this `time`."""
    clock = history.clock[0]
    needed = (2 * (clock["latest"] - time) + history.delays[-1]) / history.buffer.window
    clock["spacing"] = max(clock["spacing"], min(needed, history.delays[-1] / STRETCHES))


@unchecked
@entry
def _add(history: History, x: Floats, time: float) -> None:
    clock, buffer = history.clock[0], history.buffer
    if not clock.samples or time < clock.latest:
        buffer.pushed[0] = 0
    elif time > clock.latest:
        _close(history, _held_until(history, time))
        # One long gap must not make the next ones look usual.
        interval = (time - clock.latest) / (1 + clock.skipped)
        interval = min(interval, _GAP * clock.interval) if clock.interval else interval
        clock.interval += (interval - clock.interval) / (
            min(clock.samples, _INTERVALS) if clock.interval else 1
        )
    clock.samples, clock.latest, clock.skipped = clock.samples + 1, time, 0
    for j in range(len(x)):
        history.held[j] = x[j]


@kernel
def _held_until(history: History, time: float) -> float:
    clock = history.clock[0]
    return float(min(time, clock.latest + _GAP * clock.interval)) if clock.interval else time


@kernel
def _close(history: History, end: float) -> None:
    """Record that the newest sample stood until `end`, in the newest row if that is still short."""
    clock, buffer = history.clock[0], history.buffer
    row = buffer.rows[max(buffer.pushed[0] - 1, 0) % buffer.window]
    if not buffer.pushed[0] or row[END] < clock.latest or row[END] - row[START] >= clock.spacing:
        row = buffer.rows[push(buffer)]
        row[START] = row[END] = clock.latest
    earlier = (row[END] - row[START]) / (end - row[START]) if end > row[START] else 0.0
    for j in range(len(history.held)):
        row[MEANS + j] = history.held[j] + (earlier * (row[MEANS + j] - history.held[j]) if earlier else 0.0)
    row[END] = end


@unchecked
@entry
def fill_point(history: History, x: Floats, time: float, point: Floats, known: Floats) -> None:
    """Fill in the `point` of a sample, and the share of each lag that is `known`. The rest is `x`."""
    clock, buffer = history.clock[0], history.buffer
    point[:], known[:], known[0] = 0.0, 0.0, 1.0
    lag = 1
    if clock.samples and time > clock.latest:
        lag = _share_out(
            history.delays,
            lag,
            time - _held_until(history, time),
            time - clock.latest,
            history.held,
            x,
            point,
            known,
        )
    for number in range(_rows_before(buffer, time) - 1, buffer.pushed[0] - kept(buffer) - 1, -1):
        row = buffer.rows[number % buffer.window]
        lag = _share_out(
            history.delays, lag, time - row[END], time - row[START], row[MEANS:], x, point, known
        )
        if lag == LAGS:
            break
    for j in range(len(x)):
        for lag in range(LAGS):
            point[j, lag] += x[j]


@kernel
def _rows_before(buffer: Buffer, time: float) -> int:
    """The number of the first row that starts at `time` or later."""
    low, high = buffer.pushed[0] - kept(buffer), buffer.pushed[0]
    while low < high:
        middle = (low + high) // 2
        if buffer.rows[middle % buffer.window, START] < time:
            low = middle + 1
        else:
            high = middle
    return int(low)


@kernel
def _share_out(
    delays: Floats, lag: int, near: float, far: float, values: Floats, x: Floats, point: Floats, known: Floats
) -> int:
    """Add `values` − `x`, held from `far` to `near` ago, to the stretches from `lag` on. Gives the last."""
    while lag < LAGS:
        share = (min(far, delays[lag]) - max(near, delays[lag - 1])) / (delays[lag] - delays[lag - 1])
        if share > 0:
            known[lag] += share
            for j in range(len(x)):
                point[j, lag] += share * (values[j] - x[j])
        if far < delays[lag]:
            break
        lag += 1
    return lag
