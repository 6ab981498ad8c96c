"""The kernel estimators of *Non-parametric algorithms of reconstruction of mutually ambiguous functions*.

Each is Σ wᵢyᵢ / Σ wᵢ over the kept samples, where the factors in x are products over its coordinates:

    nadaraya_watson   wᵢ = K(xₜ − xᵢ)
    sequential        wᵢ = K(xₜ − xᵢ) · K(xₜ₋₁ − xᵢ₋₁) · K(yₜ₋₁ − yᵢ₋₁)
    gated             the same, with the last two factors 1 inside the width and 0 outside

yₜ₋₁ is the last measurement or, without one, the last estimate. With neither, only the first factor is used.
Every step scans the whole window.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamest.core import reasons
from streamest.core.arrays import Floats, Records
from streamest.core.compiled import entry, kernel
from streamest.core.learned import Learned
from streamest.core.samples import LARGEST
from streamest.core.state import State, flatten, unflatten
from streamest.online.buffer import Buffer, in_order, kept, new_buffer, push, with_room
from streamest.online.conformal import Calibration, new_calibration, observe, quantile
from streamest.online.weighting import KERNELS, kernel_weight
from streamest.tracker.answer import DETAILS, LEARN, LOCATE, LOWER, REASON, SLOPE, TIME, UPPER, VALUE, Y
from streamest.tracker.settings import TrackerSettings

_FORMS = ("nadaraya_watson", "sequential", "gated")
_PLAIN, _SEQUENTIAL, _GATED = range(len(_FORMS))
_SHARES = 14  # widths tried: from 2 standard deviations down, each √2 less than the last
_LEFT_OUT = 128  # samples, at most, when choosing among them
_VALUE, _QUANTILE, _RECEIPT = range(3)

_STATE = np.dtype(
    [
        ("form", np.int64),
        ("shape", np.int64),
        ("next_choice", np.int64),  # the sample count at which to choose the width again; never, if −1
        ("y_deviation", np.float64),
        ("measured", np.bool_),  # whether the last y was
    ]
)


class Paper(NamedTuple):
    buffer: Buffer  # a row is a sample (x, y), then the sample before it, then its time
    widths: Floats  # for each of x and y
    live: Floats  # the row of the sample being answered
    taught: Floats  # the row of the last sample that was learned
    state: Records
    calibration: Calibration

    @property
    def receipt_size(self) -> int:
        return _RECEIPT

    def with_buffer(self, buffer: Buffer) -> Self:
        return self._replace(buffer=buffer)

    def detached(self) -> Self:
        """A copy of all that answering changes, which shares what only learning does."""
        return self._replace(live=self.live.copy(), state=self.state.copy())

    def lose_place(self) -> None:
        self.live[:] = math.nan

    def break_off(self) -> None:
        self.taught[:] = math.nan

    def points(self) -> Floats:
        """The kept samples in order: a row of x, then y."""
        return in_order(self.buffer)[:, : len(self.widths)]

    def learned(self) -> Learned:
        """A sample's predecessor is stored only where it is not the sample kept before it."""
        rows = in_order(self.buffer)
        samples, before = np.hsplit(rows[:, :-1], 2)
        gaps = np.flatnonzero((before != _shifted(samples)).any(axis=1))
        extra = {"gaps": gaps, "before_gaps": before[gaps], "widths": self.widths.copy()}
        return Learned(samples[:, :-1], samples[:, -1], rows[:, -1], int(self.buffer.pushed[0]), extra)

    def checkpoint(self) -> State:
        return {name: value for name, value in flatten(self).items() if name != "buffer.rows"}

    def resumed(self, learned: Learned, checkpoint: State) -> Self:
        return unflatten(self, checkpoint | {"buffer.rows": self._filled(learned).rows})

    def relearned(self, learned: Learned) -> Self:
        """The bounds are calibrated anew, by leaving out samples from all over the window."""
        model = self._replace(buffer=self._filled(learned))
        widths = np.asarray(learned.extra.get("widths", ()), np.float64)
        if widths.shape == self.widths.shape and (widths > 0).all() and self.state["next_choice"] >= 0:
            model.widths[:], model.state["next_choice"] = (
                widths,
                model.buffer.pushed + 1 + len(learned.y) // 4,
            )
        if len(learned.y):
            model.live[: len(self.widths)] = model.taught[: len(self.widths)] = *learned.x[-1], learned.y[-1]
        _settle(model)
        return model

    def _filled(self, learned: Learned) -> Buffer:
        samples = np.c_[learned.x, learned.y]
        before = _shifted(samples)
        gaps, before_gaps = (np.asarray(learned.extra.get(name, ())) for name in ("gaps", "before_gaps"))
        if before_gaps.shape == (gaps.size, samples.shape[1]) and np.isin(gaps, range(len(before))).all():
            before[gaps.ravel().astype(int)] = before_gaps.clip(-LARGEST, LARGEST)
        rows, window = np.c_[samples, before, learned.times][-self.buffer.window :], self.buffer.window
        pushed = max(learned.measurements, window) if len(rows) == window else len(rows)
        buffer = with_room(self.buffer, len(rows))
        buffer.rows[np.arange(pushed - len(rows), pushed) % window], buffer.pushed[0] = rows, pushed
        return buffer


def _shifted(samples: Floats) -> Floats:
    """The row before each row."""
    return np.vstack([np.full_like(samples[:1], math.nan), samples[:-1]])


def new_paper(settings: TrackerSettings, inputs: int) -> Paper:
    state = (
        _FORMS.index(settings.method),
        KERNELS.index(settings.kernel),
        -1 if settings.width else 4,
        0,
        False,
    )
    return Paper(
        new_buffer(settings.window, 2 * (inputs + 1) + 1),
        np.full(inputs + 1, settings.width or math.nan),
        np.full(2 * (inputs + 1), math.nan),
        np.full(2 * (inputs + 1), math.nan),
        np.array([state], _STATE),
        new_calibration(settings.coverage),
    )


def leave_one_out(x: Floats, y: Floats, settings: TrackerSettings) -> Floats:
    """Each sample's estimate from all the others, as the paper scores itself. NaN where none is in reach."""
    model = new_paper(settings.model_copy(update={"window": max(len(y), 2)}), x.size // len(y))
    samples = np.c_[x, y]
    rows = np.c_[samples, _shifted(samples)]
    model = model.with_buffer(Buffer(rows, np.array([len(y)]), len(y)))
    estimates = np.empty(len(y))
    _leave_each_out(model, estimates)
    return estimates


@entry
def _leave_each_out(model: Paper, estimates: Floats) -> None:
    if model.state[0].next_choice >= 0:
        _choose_width(model, len(estimates))
    for index in range(len(estimates)):
        estimates[index] = _weigh(model, model.buffer.rows[index], index)[0]


@entry
def _settle(model: Paper) -> None:
    """Choose the width and calibrate the bounds, for samples that were put straight into the buffer."""
    state, count, last = model.state[0], kept(model.buffer), len(model.widths) - 1
    state.y_deviation = _spread(model, last)[1]
    if 0 <= state.next_choice <= model.buffer.pushed[0]:
        _choose_width(model, min(count, _LEFT_OUT))
        state.next_choice = model.buffer.pushed[0] + 1 + count // 4
    for index in range(0, count, 1 + count // len(model.calibration.recent)):
        error = abs(model.buffer.rows[index, last] - _weigh(model, model.buffer.rows[index], index)[0])
        if not math.isnan(error + model.widths[0]):
            observe(model.calibration, error, math.nan)


@kernel
def _weigh(model: Paper, query: Floats, left_out: int) -> tuple[float, float]:
    """The weighted mean of y and its weighted standard deviation. NaN if no sample has any weight."""
    rows, widths, state, axes = model.buffer.rows, model.widths, model.state[0], len(model.widths)
    form = _PLAIN if math.isnan(query[2 * axes - 1]) else state.form
    total, mean, square = 0.0, 0.0, 0.0
    for index in range(kept(model.buffer)):
        weight = 0.0 if index == left_out else 1.0
        for axis in range(axes - 1):
            weight *= kernel_weight(state.shape, (query[axis] - rows[index, axis]) / widths[axis])
        for axis in range(axes if weight > 0 and form != _PLAIN else 0):
            distance = (query[axes + axis] - rows[index, axes + axis]) / widths[axis]
            weight *= (
                (1.0 if form == _GATED else kernel_weight(state.shape, distance))
                if abs(distance) < 1
                else 0.0
            )
        if weight > 0:
            total, gap = total + weight, rows[index, axes - 1] - mean
            mean += weight / total * gap
            square += weight * gap * (rows[index, axes - 1] - mean)
    return (mean, math.sqrt(max(square, 0.0) / total)) if total > 0 else (math.nan, math.nan)


@kernel
def _spread(model: Paper, axis: int) -> tuple[float, float]:
    """The mean and standard deviation of an axis."""
    values = model.buffer.rows[: kept(model.buffer), axis]
    mean, square = 0.0, 0.0
    for value in values:
        mean += value / len(values)
    for value in values:
        square += (value - mean) ** 2 / len(values)
    return mean, math.sqrt(square)


@kernel
def _choose_width(model: Paper, left_out: int) -> None:
    """Set the widths to the share of each axis's deviation that has the least leave-one-out error."""
    rows, widths, count, last = model.buffer.rows, model.widths, kept(model.buffer), len(model.widths) - 1
    for axis in range(len(widths)):
        widths[axis] = 2 * max(_spread(model, axis)[1], 1e-140)
    mean, best, least = _spread(model, last)[0], 0, math.inf
    for choice in range(_SHARES):
        error = 0.0
        for index in range(0, count, -(-count // left_out)):
            estimate = _weigh(model, rows[index], index)[0]
            error += abs(rows[index, last] - (mean if math.isnan(estimate) else estimate))
        if error < least * (1 - 1e-9):
            best, least = choice, error
        for axis in range(len(widths)):
            widths[axis] /= math.sqrt(2)
    for axis in range(len(widths)):
        widths[axis] *= math.sqrt(2) ** (_SHARES - best)


@kernel
def _shift_in(row: Floats, x: Floats, y: float) -> None:
    """Make a row's sample the one before, and put in the next."""
    for axis in range(len(x) + 1):
        row[len(x) + 1 + axis], row[axis] = row[axis], x[axis] if axis < len(x) else y


@kernel
def _answer(model: Paper, x: Floats, y: float, out: Floats) -> float:
    """Write an answer, and give the quantile that its bounds reach."""
    state, reach = model.state[0], quantile(model.calibration)
    _shift_in(model.live, x, y)
    value, deviation = (math.nan, 0.0) if math.isnan(model.widths[0]) else _weigh(model, model.live, -1)
    reason = reasons.GOOD
    if math.isnan(value):
        reason = reasons.WARMING if math.isnan(reach) else reasons.OFF_THE_MAP
    elif deviation > 0.4 * state.y_deviation:
        reason = reasons.FORK
    elif math.isnan(reach):
        reason = reasons.UNCALIBRATED
    elif state.form != _PLAIN and not state.measured:
        reason = reasons.UNANCHORED
    out[VALUE], out[LOWER], out[UPPER], out[REASON] = value, value - reach, value + reach, reason
    state.measured = not math.isnan(y)
    model.live[len(x)] = y if state.measured else value
    for column in range(SLOPE, len(out)):
        out[column] = (
            value if column == DETAILS + _VALUE else reach if column == DETAILS + _QUANTILE else math.nan
        )
    return reach


@entry
def advance(model: Paper, xs: Floats, given: Floats, rows: Floats, task: int) -> None:
    """As the filter's `advance`. These methods cannot invert."""
    state, inputs, late = model.state[0], len(model.widths) - 1, task == LEARN
    for index in range(len(given)):
        x, y, out = xs[index * inputs : (index + 1) * inputs], given[index, Y], rows[index]
        reach = out[_QUANTILE] if late else _answer(model, x, y, out)
        if math.isnan(y) or task == LOCATE:
            continue
        if not math.isnan(out[_VALUE]):
            observe(model.calibration, abs(y - out[_VALUE]), reach)
        _shift_in(model.taught, x, y)
        row, source = push(model.buffer), model.taught if late else model.live
        for column in range(len(source)):
            model.buffer.rows[row, column] = source[column]
        model.buffer.rows[row, len(source)] = given[index, TIME]
        pushed, count = model.buffer.pushed[0], kept(model.buffer)
        if pushed < 64 or pushed % 16 == 0:
            state.y_deviation = _spread(model, inputs)[1]
        if pushed == state.next_choice:
            _choose_width(model, min(count, _LEFT_OUT))
            state.next_choice += 1 + count // 4
