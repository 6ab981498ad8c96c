"""The compiled step: answer from the latest fit, and watch whether measurements still agree with it.

The watch is a set of CUSUM tests on each measurement's miss, in multiples of the miss allowed: one on its
size, and one on each side for a lean, which is allowed less and so shows a drift early. One set takes every
sample, and one for each level notices a change at that level alone. A small statistic is doubt, which passes.
A large one is a change: the next refit starts from there.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import entry, kernel
from streamest.core.reasons import (
    BETWEEN_LEVELS,
    CALIBRATING,
    CHANGED,
    CONTRADICTED,
    GOOD,
    MISFIT,
    NEW_RANGE,
    UNDEFINED,
    UNFITTED,
)
from streamest.fuzzy.machine import evaluate
from streamest.online.buffer import Buffer, push
from streamest.online.conformal import Calibration, observe, quantile
from streamest.online.cusum import cusum

X, Y, TIME = range(3)  # the buffer's columns
SCORED = (GOOD, CALIBRATING, MISFIT)  # the answers whose errors calibrate the bounds

_LARGEST_STEP = 4.0  # from one sample, so that a lone spike raises doubt and no more
_MOST_LEAN = 3.0  # so that it takes two samples to show one
_JOLT = 2.5  # a single miss, in multiples of the size allowed, that is doubt until the next measurement
_DOUBT = 3.5
_PROBATION = 5.0  # which about three samples that fit bring below doubt
_CHANGE = 13.0
_NEAR = 0.02  # the share of the inputs' range within which an x in a void still belongs to a level
_SWING = 0.1  # how far the model may stray between two levels, as a share of the fitted values' range
_LARGEST_VALUE, _MOST_SCORE = 1e200, 1e12  # so that the bounds stay finite
# A refit is due when this share of the samples in use are new, or the smaller share could not be answered.
_FRESH_SHARE, _NOVEL_SHARE, _FEWEST_NEW = 1 / 4, 1 / 20, 10
_REPLAYED = 1000  # how many of the newest samples a new fit is checked against

_CUSUMS = np.dtype([(name, np.float64) for name in ("size", "above", "below")])
LEVEL = np.dtype(
    [
        *((name, np.float64) for name in ("x", "x_low", "x_high", "value", "band_lower", "band_upper")),
        *((name, np.float64) for name in ("bias", "spread", "allowed", "lean", "allowed_lean")),
        ("cusums", _CUSUMS),
        ("bridged", np.int64),  # whether the gap up to the next level is no void
    ],
)
STATUS = np.dtype(
    [
        ("matches", np.int64),  # whether the fit agreed with its own samples
        ("reach", np.float64),
        ("height", np.float64),  # the range of the fitted values
        ("cusums", _CUSUMS),
        ("jolted", np.int64),  # whether the last measurement was far off
        ("first", np.int64),  # the number of the first sample that the fit used
        ("end", np.int64),  # and of the first that came too late for it
        ("changed", np.int64),  # the number of the sample that showed a change, or −1
        ("witness", np.int64),  # the level whose CUSUM showed it, or −1 for the overall CUSUM
        ("fresh", np.int64),  # samples since the last refit
        ("novel", np.int64),  # of those, how many the fit could not answer
    ],
)
ANSWER = np.dtype([("cause", np.int64), *((name, np.float64) for name in ("value", "lower", "upper"))])


class Live(NamedTuple):
    program: Records
    levels: Records  # empty until the first fit
    status: Records
    buffer: Buffer
    calibration: Calibration


class Reading(NamedTuple):
    cause: int
    value: float
    spread: float
    reach: float
    band_lower: float
    band_upper: float


class Place(NamedTuple):
    """An x lies `share` of the way from level `left` to level `right`."""

    left: int
    right: int
    share: float


@entry
def step(live: Live, x: float, y: float, time: float) -> tuple[int, float, float, float, float, float, bool]:
    """The fields of the `Reading`, and whether a refit is then due."""
    cause, value, spread, reach, band_lower, band_upper = _answer(live, x)
    due = not math.isnan(y) and learn(live, x, y, time, value, spread if cause in SCORED else 0.0, reach)
    return cause, value, spread, reach, band_lower, band_upper, due


@entry
def learn(live: Live, x: float, y: float, time: float, value: float, spread: float, reach: float) -> bool:
    """Learn a measurement of an answer, and give whether a refit is due.

    A `spread` of zero marks an answer that made no claim, and so calibrates nothing.
    """
    if spread > 0:
        observe(live.calibration, min(abs(y - value) / spread, _MOST_SCORE), reach)
    _count(live, _watch(live, x, y, live.buffer.pushed[0]))
    row = live.buffer.rows[push(live.buffer)]
    row[X], row[Y], row[TIME] = x, y, time
    return _is_due(live)


@entry
def run(live: Live, x: Floats, y: Floats, times: Floats, inline: bool, answers: Records) -> int:
    """Step through the rows, and give 0. If `inline`, stop when a refit is due, and give the rows done."""
    for row in range(len(x)):
        answer = answers[row]
        answer.cause, answer.value, spread, reach, _, _, due = step(live, x[row], y[row], times[row])
        answer.lower, answer.upper = answer.value - spread * reach, answer.value + spread * reach
        if due and inline:
            return row + 1
    return 0


@entry
def rewatch(live: Live, on_probation: bool) -> None:
    """Take the newest samples through the watch of a new fit, which may be out of date on arrival.

    One `on_probation` is in doubt until samples that it has not seen bear it out.
    """
    buffer = live.buffer
    pushed = buffer.pushed[0]
    for number in range(max(live.status[0].first, pushed - min(_REPLAYED, buffer.window)), pushed):
        row = number % buffer.window
        covered = _watch(live, buffer.rows[row, X], buffer.rows[row, Y], number)
        if number >= live.status[0].end:
            _count(live, covered)
        elif on_probation and number == live.status[0].end - 1:
            cusums = live.status[0].cusums
            cusums["size"] = max(cusums["size"], _PROBATION)


@kernel
def _answer(live: Live, x: float) -> Reading:
    levels, status = live.levels, live.status[0]
    value = evaluate(live.program, x) if len(levels) else math.nan
    if not abs(value) < _LARGEST_VALUE:
        return Reading(
            UNDEFINED if len(levels) else UNFITTED, math.nan, math.nan, math.nan, math.nan, math.nan
        )
    place = _locate(levels, x)
    left, right = levels[place.left], levels[place.right]
    reach = quantile(live.calibration)
    reach = status.reach if math.isnan(reach) else reach
    cause = _coverage(live, place, x, value)
    shift = value - _between(left.value, right.value, place) if cause == GOOD else math.nan
    if status.changed >= 0:
        cause = CHANGED
    elif status.jolted or max(_worst(status.cusums), _worst(levels[_nearest(place)].cusums)) > _DOUBT:
        cause = CONTRADICTED
    elif cause == GOOD and not status.matches:
        cause = MISFIT
    elif cause == GOOD and math.isnan(reach):
        cause = CALIBRATING
    band_lower = shift + _between(left.band_lower, right.band_lower, place)
    band_upper = shift + _between(left.band_upper, right.band_upper, place)
    return Reading(cause, value, _between(left.spread, right.spread, place), reach, band_lower, band_upper)


@kernel
def _coverage(live: Live, place: Place, x: float, value: float) -> int:
    """Whether the levels vouch for the model's `value` at `x`: GOOD, NEW_RANGE or BETWEEN_LEVELS."""
    levels = live.levels
    left, right, low, high = levels[place.left], levels[place.right], levels[0].x_low, levels[-1].x_high
    if not low <= x <= high:
        return NEW_RANGE
    clearance = min(x - left.x_high, right.x_low - x)
    if clearance > _NEAR * (high - low) and not left.bridged:
        return BETWEEN_LEVELS
    # A pole or a swing where no sample lies is the formula's own idea.
    swing = max(value - max(left.value, right.value), min(left.value, right.value) - value)
    return BETWEEN_LEVELS if clearance > 0 and swing > _SWING * live.status[0].height + left.allowed else GOOD


@kernel
def _watch(live: Live, x: float, y: float, number: int) -> bool:
    """Add a sample to the cusums. Gives whether it lies where the fit applies."""
    levels, status = live.levels, live.status[0]
    if not len(levels):
        return False
    place, value = _locate(levels, x), evaluate(live.program, x)
    if not math.isfinite(value) or _coverage(live, place, x, value) != GOOD:
        return False
    left, right, nearest = levels[place.left], levels[place.right], _nearest(place)
    # Where the model is known to be off, look for a change in the data alone.
    bias = 0.0 if status.matches else _between(left.bias, right.bias, place)
    size = abs(y - value - bias) / _between(left.allowed, right.allowed, place)
    lean = y - value - _between(left.lean, right.lean, place)
    lean = min(max(lean / _between(left.allowed_lean, right.allowed_lean, place), -_MOST_LEAN), _MOST_LEAN)
    status.jolted = size > _JOLT
    overall, local = _accumulate(status.cusums, size, lean), _accumulate(levels[nearest].cusums, size, lean)
    if (
        status.changed >= 0
        and (overall if status.witness < 0 else _worst(levels[status.witness].cusums)) == 0
    ):
        status.changed = -1
    if status.changed < 0 and max(overall, local) == _CHANGE:
        status.changed, status.witness = number, -1 if overall == _CHANGE else nearest
    return True


@kernel
def _accumulate(cusums: Record, size: float, lean: float) -> float:
    """Take in a miss, as multiples of the size and of the lean allowed. Gives the largest statistic."""
    cusums["size"] = cusum(cusums["size"], size - 1, _LARGEST_STEP, _CHANGE)
    cusums["above"] = cusum(cusums["above"], lean - 1, _LARGEST_STEP, _CHANGE)
    cusums["below"] = cusum(cusums["below"], -lean - 1, _LARGEST_STEP, _CHANGE)
    return _worst(cusums)


@kernel
def _worst(cusums: Record) -> float:
    return float(max(cusums["size"], cusums["above"], cusums["below"]))


@kernel
def _count(live: Live, covered: bool) -> None:
    status = live.status[0]
    status.fresh += 1
    status.novel += not covered or status.changed >= 0


@kernel
def _is_due(live: Live) -> bool:
    status = live.status[0]
    in_use = min(live.buffer.pushed[0] - max(status.first, status.changed), live.buffer.window)
    fresh, novel = int(_FRESH_SHARE * in_use), int(_NOVEL_SHARE * in_use)
    return bool(status.fresh >= max(_FEWEST_NEW, fresh) or status.novel >= max(_FEWEST_NEW, novel))


@kernel
def _locate(levels: Records, x: float) -> Place:
    left, right = 0, len(levels) - 1
    while right - left > 1:
        middle = (left + right) // 2
        left, right = (middle, right) if levels[middle].x <= x else (left, middle)
    share = (x - levels[left].x) / (levels[right].x - levels[left].x) if right > left else 0.0
    return Place(left, right, min(max(share, 0.0), 1.0))


@kernel
def _nearest(place: Place) -> int:
    return place.left if place.share < 0.5 else place.right


@kernel
def _between(at_left: float, at_right: float, place: Place) -> float:
    return at_left * (1 - place.share) + at_right * place.share
