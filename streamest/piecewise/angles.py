"""Signals that wrap, such as headings. Each is modelled by its cosine and sine, which have no jump."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.compiled import entry, unchecked
from streamest.core.estimator import Job, Summary
from streamest.core.learned import Learned
from streamest.core.state import State, flatten, nest, part, unflatten
from streamest.online.buffer import in_order, new_buffer, with_room
from streamest.online.conformal import (
    Calibration,
    new_calibration,
    observe,
    quantile,
    recent_scores,
    restore_scores,
)
from streamest.piecewise.method import (
    LEARN,
    LEARN_WITH_RECEIPT,
    QUANTILE,
    REASON,
    RECEIPT,
    SCALE,
    TARGET,
    TIME,
    VALUE,
    Method,
    Outcome,
)
from streamest.piecewise.settings import PiecewiseSettings

_OWN = QUANTILE + 1  # the length of a receipt's own part, before those of the cosine and the sine


class WrappingInputs:
    """A `Method` round another, which sees each angle's cosine in its place and its sine at the end."""

    def __init__(self, make: Callable[[int], Method], inputs: int, settings: PiecewiseSettings) -> None:
        self._places = np.flatnonzero([bool(period) for period in settings.input_periods])
        self._periods = np.array([period for period in settings.input_periods if period])
        self._inputs, self._inner = inputs, make(inputs + len(self._places))
        self.published = self._inner.published

    def advance(self, rows: Floats, sheet: Floats, first: int, verb: int) -> Outcome:
        x = self._expanded(rows.reshape(-1, self._inputs)[first : first + 1])
        _, due, culprit, home, share = self._inner.advance(x.ravel(), sheet[first : first + 1], 0, verb)
        culprit = int(self._places[culprit - self._inputs]) if culprit >= self._inputs else culprit
        return first + 1, due, culprit, home, share

    def describe(self, names: list[str]) -> Job:
        cosines = [f"cos {name}" if place in self._places else name for place, name in enumerate(names)]
        return self._inner.describe(cosines + [f"sin {names[place]}" for place in self._places])

    def learned(self) -> Learned:
        learned = self._inner.learned()
        x, sines = learned.x[:, : self._inputs].copy(), learned.x[:, self._inputs :]
        x[:, self._places] = np.arctan2(sines, x[:, self._places]) / math.tau % 1 * self._periods
        return replace(learned, x=x)

    def relearn(self, learned: Learned) -> None:
        self._inner.relearn(replace(learned, x=self._expanded(learned.x)))

    def checkpoint(self) -> State:
        """Going to an angle and back is not exact, so the cosines and sines are kept too."""
        x = self._inner.learned().x
        return self._inner.checkpoint() | {
            "cosines": x[:, self._places].copy(),
            "sines": x[:, self._inputs :].copy(),
        }

    def resume(self, learned: Learned, checkpoint: State) -> None:
        x = np.hstack([learned.x, checkpoint["sines"]])
        x[:, self._places] = checkpoint["cosines"]
        self._inner.resume(replace(learned, x=x), checkpoint)

    def _expanded(self, x: Floats) -> Floats:
        radians = x[:, self._places] / self._periods % 1 * math.tau
        expanded = np.hstack([x, np.sin(radians)])
        expanded[:, self._places] = np.cos(radians)
        return expanded


class WrappingTarget:
    """A `Method` round two others, for the target's cosine and sine. It calibrates the angle's own errors.

    Values are from 0 to the period, or within half a period of 0 once a measurement has been negative.
    """

    def __init__(self, make: Callable[[int], Method], inputs: int, settings: PiecewiseSettings) -> None:
        assert settings.target_period
        self._inputs, self._period, self._parts = inputs, settings.target_period, (make(inputs), make(inputs))
        length = len(self._parts[0].published)
        self.published, self._sheets = np.zeros(_OWN + 2 * length), np.zeros((2, 1, RECEIPT + length))
        self._calibration, self._signed = new_calibration(settings.coverage), False
        self._samples, self._forgotten = new_buffer(settings.window, inputs + 2), 0

    def advance(self, rows: Floats, sheet: Floats, first: int, verb: int) -> Outcome:
        x, sample, sheets = (
            rows[first * self._inputs : (first + 1) * self._inputs],
            sheet[first],
            self._sheets,
        )
        y, now = float(sample[TARGET]), sample[RECEIPT:]
        radians = y / self._period % 1 * math.tau
        sheets[:, 0, TARGET], sheets[:, 0, TIME] = (math.cos(radians), math.sin(radians)), sample[TIME]
        for method, own, published in zip(
            self._parts, sheets, self.published[_OWN:].reshape(2, -1), strict=True
        ):
            method.published[:] = published
            outcome = method.advance(x, own, 0, verb)
        receipts = sheets[:, 0, RECEIPT:]
        now[_OWN:], sample[REASON] = receipts.ravel(), sheets[0, 0, REASON] or sheets[1, 0, REASON]
        (cosine, sine), start = receipts[:, VALUE].tolist(), -0.5 if self._signed else 0.0
        now[VALUE] = ((math.atan2(sine, cosine) / math.tau - start) % 1 + start) * self._period
        # Where the two disagree on any direction, their vector is short and the angle unsure.
        now[SCALE] = (
            math.hypot(*receipts[:, SCALE]) / max(math.hypot(cosine, sine), 1e-3) * self._period / math.tau
        )
        _calibrate(
            self._calibration, now, self.published if verb == LEARN_WITH_RECEIPT else now, y, self._period
        )
        if not math.isnan(y):
            self._keep(np.concatenate([x, [y, sample[TIME]]]))
        return first + 1, *outcome[1:]

    def describe(self, names: list[str]) -> Job:
        return partial(_only_sub_areas, self._parts[1].describe(names))

    def learned(self) -> Learned:
        rows, count = in_order(self._samples), int(self._samples.pushed[0]) + self._forgotten
        return Learned(
            rows[:, :-2], rows[:, -2], rows[:, -1], count, {"scores": recent_scores(self._calibration)}
        )

    def relearn(self, learned: Learned) -> None:
        sheet = np.zeros((len(learned.y), RECEIPT + len(self.published)))
        sheet[:, TARGET], sheet[:, TIME], rows = learned.y, learned.times, learned.x.ravel()
        for row in range(len(sheet)):
            self.advance(rows, sheet, row, LEARN)
        if len(scores := np.atleast_1d(learned.extra.get("scores", []))):
            restore_scores(self._calibration, scores)
        self._forgotten = learned.measurements - len(sheet)

    def checkpoint(self) -> State:
        """The two models each choose which samples to keep, so each stores its own."""
        state = nest("calibration", flatten(self._calibration))
        for name, method in zip(("cosine", "sine"), self._parts, strict=True):
            state |= nest(f"{name}_samples", method.learned().export_state()) | nest(
                name, method.checkpoint()
            )
        return state | {"signed": self._signed, "forgotten": self._forgotten}

    def resume(self, learned: Learned, checkpoint: State) -> None:
        for name, method in zip(("cosine", "sine"), self._parts, strict=True):
            method.resume(
                Learned.from_state(part(f"{name}_samples", checkpoint), self._inputs), part(name, checkpoint)
            )
        self._calibration = unflatten(self._calibration, part("calibration", checkpoint))
        self._signed, self._forgotten = checkpoint["signed"], checkpoint["forgotten"]
        pushed = learned.measurements - self._forgotten
        self._samples = samples = with_room(self._samples, pushed)
        samples.rows[np.arange(pushed - len(learned.y), pushed) % samples.window] = np.c_[
            learned.x, learned.y, learned.times
        ]
        samples.pushed[0] = pushed

    def _keep(self, row: Floats) -> None:
        self._samples = samples = with_room(self._samples, 1)
        samples.rows[samples.pushed[0] % samples.window] = row
        samples.pushed[0] += 1
        self._signed |= bool(row[-2] < 0)


@unchecked
@entry
def _calibrate(calibration: Calibration, now: Floats, published: Floats, y: float, period: float) -> None:
    """Give the estimate its quantile, then score the `published` one by the shorter way round."""
    now[QUANTILE] = quantile(calibration)
    error = abs((y - published[VALUE] + period / 2) % period - period / 2)
    observe(calibration, error / published[SCALE], published[QUANTILE])


def _only_sub_areas(job: Job) -> Summary:
    """The gains of a sine say nothing of the angle's."""
    return {"sub_areas": job()["sub_areas"]}
