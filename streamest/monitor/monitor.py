"""The monitor: learn what sound running looks like, then judge each sample against it."""

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamest.core import reasons
from streamest.core.arrays import Floats
from streamest.core.compiled import unchecked
from streamest.core.digest import source_digest
from streamest.core.estimate import Estimate, Estimates, Quality
from streamest.core.estimator import Estimator, Job, Receipt, Signals, Summary
from streamest.core.learned import Learned
from streamest.core.method import IN_USE, NO_SIGNALS
from streamest.core.samples import as_block, as_row, as_target, as_time
from streamest.core.state import State, flatten, nest, part, unflatten
from streamest.monitor.fitting import Fit, fit_reference
from streamest.monitor.judging import judge
from streamest.monitor.model import CHARTS, Memory, Model, Modes, new_memory
from streamest.monitor.reference import Reference
from streamest.monitor.settings import MonitorSettings

_judge = unchecked(judge)

_LEAST_SAMPLES, _SAMPLES_A_TAG = 100, 2  # before anything is judged
_GROWTH = 1.05  # of the reference, at which it is fitted anew
_ALARMS = (reasons.OUT_OF_LIMITS, reasons.JUMPED, reasons.DRIFTING, reasons.NOISY)  # by chart


@dataclass(slots=True)
class MonitorEstimate(Estimate):
    """`value` is the score too, and there are no bounds. In alarm, the quality is `inconsistent`."""

    score: float | None = None
    """How far the sample is from the reference, where 1 is the limit."""
    alarm: bool | None = None
    """None if the sample could not be judged."""
    suspects: tuple[int | str, ...] | None = None
    """The tags that best explain the alarm, likeliest first: positions in Python, and names in messages."""
    expected: tuple[float, ...] | None = None
    """What each suspect should have read, going by the other tags."""
    mode: int | None = None
    """The nearest operating mode, numbered from 0 as they came in the reference."""
    missing: tuple[int | str, ...] | None = None
    """The tags that had no reading, and so were not judged."""


class Monitor(Estimator):
    """`learn(x)` adds a sample of sound running to the reference. `step(x)` judges, and learns nothing.

    A tag with no reading is NaN or None. A fault code or a wild reading is kept out of the reference, but is
    judged like any other.
    """

    settings: MonitorSettings
    answer = MonitorEstimate
    version = source_digest("streamest.monitor")
    _unlearned: int

    def step(
        self, x: ArrayLike, y: float | None = None, signals: Signals = NO_SIGNALS, time: float = math.nan
    ) -> MonitorEstimate:
        """Judge a sample, in the light of those just before it."""
        if y is not None:
            _check_no_target(y)
        time = time if type(time) is float else as_time(time)
        try:  # `_exclusive`, written out for speed
            self._turn.pop()
        except IndexError:
            raise RuntimeError(IN_USE) from None
        try:
            return self._step(self._row(x), math.nan, signals, time)
        finally:
            self._turn.append(True)

    def learn(
        self,
        x: ArrayLike,
        y: float | None = None,
        signals: Signals = NO_SIGNALS,
        receipt: Receipt = (),
        time: float = math.nan,
    ) -> None:
        """Add a sample to the reference, unless a tag has no reading, a fault code or a wild one."""
        _check_no_target(y)
        time = as_time(time)
        with self._exclusive():
            row = self._row(x)
            complete = not np.isnan(row).any()
            finding = self._screen.judge(row.tolist(), math.nan) if complete else None
            if complete and not (finding and finding.input):
                self._learn(row, math.nan, signals, receipt, time)
            else:
                self._unlearned = max(self._unlearned, 1) + 1
            if finding:
                self._follow_up(finding, math.nan)

    def estimate(
        self, x: ArrayLike, signals: Signals = NO_SIGNALS, time: float = math.nan
    ) -> MonitorEstimate:
        """What `step(x)` would answer. Changes nothing."""
        time = as_time(time)
        with self._exclusive():
            monitor = self if self.inputs else self._untaught()
            return monitor._estimate(monitor._row(x), signals, time)

    def run(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        signals: Mapping[str, ArrayLike] = NO_SIGNALS,
        times: ArrayLike | None = None,
    ) -> Estimates:
        """`step` over arrays. The values are the scores, and an alarm has the quality `inconsistent`."""
        rows = _with_gaps(X)
        block = as_block(np.where(np.isnan(rows), 0, rows), y, times, signals)
        for target in block.y[~np.isnan(block.y)]:
            _check_no_target(target)
        with self._exclusive():
            if len(rows):
                self._row(block.x[0])
            return self._run(block._replace(x=rows.reshape(block.x.shape)))

    def along(self, points: ArrayLike) -> Estimates:
        """What `run(points)` would answer. Changes nothing."""
        return deepcopy(self).run(points)

    @property
    def samples(self) -> int:
        """How many have gone into the reference."""
        return self._reference.shown if self.inputs else 0

    @property
    def can_judge(self) -> bool:
        """Whether the reference is long enough."""
        return bool(self.inputs) and len(self._reference.rows) >= self._needed

    def blame_frozen(self, answer: MonitorEstimate, tag: int) -> None:
        """Raise the alarm in the latest answer, for a tag that was left out because its sensor is stuck."""
        with self._exclusive():
            if self._model and answer.mode is not None:
                modes, mode = self._model.modes, answer.mode
                expected = float(modes.centre[mode, tag] + modes.scale[mode, tag] * self._memory.pair[tag])
                if not answer.alarm:
                    name = self._input_name(tag)
                    answer.quality, answer.reason = reasons.explain(
                        reasons.FROZEN, input=name, expected=expected
                    )
                answer.alarm, answer.suspects = True, (*(answer.suspects or ()), tag)
                answer.expected = (*(answer.expected or ()), expected)

    def _row(self, x: Any) -> Floats:
        if type(x) is np.ndarray and x.shape == (self.inputs,) and x.dtype.kind == "f" and self.inputs:
            x = x.tolist()
        try:
            return super()._row(x)
        except ValueError:
            row = _with_gaps(x)
            gaps = np.isnan(row)
            super()._row(as_row(np.where(gaps, 0, row)))
            return row

    def _allocate(self, inputs: int) -> None:
        self._reference, self._memory = Reference(), new_memory(inputs)
        self._needed = max(_LEAST_SAMPLES, _SAMPLES_A_TAG * inputs)
        self._model: Model | None = None
        self._fitted = 0  # the samples that the reference had been shown at its last fit
        self._is_due = False
        self._fit: Fit | None = None  # of the reference as it stands, once someone has asked
        self._unlearned = 0  # samples that have gone by since the last was learned, itself included

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None:
        self._reference.add(x, time, skipped=max(self._unlearned - 1, 0))
        self._unlearned, self._fit = 0, None
        self._note_growth()

    def _note_growth(self) -> None:
        self._is_due = self.can_judge and self._reference.shown >= _GROWTH * self._fitted

    def _step(self, x: Floats, y: float, signals: Signals, time: float) -> MonitorEstimate:
        if self._is_due:
            self._model, self._memory = self._fresh_model(), new_memory(self.inputs)
            self._fitted, self._is_due = self._reference.shown, False
        self._unlearned += 1
        return self._answer(self._model, self._memory, x, time)

    def _estimate(self, x: Floats, signals: Signals, time: float) -> MonitorEstimate:
        if self._is_due:
            return self._answer(self._fresh_model(), new_memory(self.inputs), x, time)
        return self._answer(self._model, unflatten(self._memory, flatten(self._memory)), x, time)

    def _fresh_model(self) -> Model:
        self._fit = self._fit or fit_reference(self._reference, self.settings.false_alarms)
        return self._fit.model

    def _answer(self, model: Model | None, memory: Memory, x: Floats, time: float) -> MonitorEstimate:
        if model is None:
            why = reasons.explain(reasons.UNDETERMINED, needed=self._needed, readings=" with every tag read")
            return MonitorEstimate(None, None, None, *why)
        score, chart, mode, count, unread = _judge(model, memory, x, time)
        missing = tuple(np.flatnonzero(np.isnan(x)).tolist()) if unread else ()
        suspects: tuple[int, ...] = ()
        expected: tuple[float, ...] = ()
        quality, reason = Quality.GOOD, None
        if unread == self.inputs:
            return MonitorEstimate(None, None, None, *reasons.explain(reasons.NO_TAGS), missing=missing)
        if count:
            suspects = tuple(memory.scratch.suspects[:count].tolist())
            expected = tuple(memory.scratch.expected[:count].tolist())
            first = suspects[0]
            quality, reason = reasons.explain(
                _ALARMS[chart], input=self._input_name(first), value=x.item(first), expected=expected[0]
            )
        elif score > 1:
            quality, reason = reasons.explain(reasons.BETWEEN_MODES)
        elif 2 * unread > self.inputs:
            quality, reason = reasons.explain(reasons.FEW_TAGS)
        return MonitorEstimate(
            score, None, None, quality, reason, (), score, count > 0, suspects, expected, mode, missing
        )

    def _refit(self) -> Job | None:
        if not self.can_judge:
            return None
        names = [self._input_name(tag) for tag in range(self.inputs)]
        return partial(_summarise, deepcopy(self._reference), self.settings.false_alarms, names)

    def _learned(self) -> Learned:
        return self._reference.as_learned(self.inputs)

    def _relearn(self, learned: Learned) -> None:
        self._reference = Reference.of(learned)
        self._note_growth()

    def _checkpoint(self) -> State:
        reference = self._reference
        counts = [self._fitted, self._unlearned, reference.stride, reference.latest]
        state = {"counts": counts, "false_alarms": self.settings.false_alarms}
        if self._model:
            pause = self._model.longest_pause  # which JSON cannot hold if it is infinite
            state |= nest("model", flatten(self._model) | {"longest_pause": np.array(pause)})
        return state | nest("memory", flatten(self._memory))

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        reference = self._reference = Reference.of(learned)
        fitted, self._unlearned, reference.stride, reference.latest = checkpoint["counts"]
        if fitted and checkpoint["false_alarms"] == self.settings.false_alarms:
            blank = Model(Modes(*[np.zeros(0)] * len(Modes._fields)), 0, 0.0, 0.0)
            self._model, self._fitted = unflatten(blank, part("model", checkpoint)), fitted
            self._memory = unflatten(self._memory, part("memory", checkpoint))
        self._note_growth()


def _summarise(reference: Reference, false_alarms: float, names: list[str]) -> Summary:
    model, samples, drifting = fit_reference(reference, false_alarms)
    modes = [
        {
            "samples": count,
            "centre": dict(zip(names, model.modes.centre[mode].tolist(), strict=True)),
            "deviation": dict(zip(names, model.modes.scale[mode].tolist(), strict=True)),
            "drifting": [names[tag] for tag in drifting[mode]],
            "limits": dict(zip(CHARTS, model.modes.limits[mode].tolist(), strict=True)),
        }
        for mode, count in enumerate(samples)
    ]
    return {"samples": reference.shown, "modes": modes}


def _check_no_target(y: Any) -> None:
    if not math.isnan(as_target(y)):
        raise ValueError("a monitor has no target: give every tag in x, and no y")


def _with_gaps(x: ArrayLike) -> Floats:
    """A copy, in which None and what is masked are NaN."""
    if isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(np.float64), np.nan)
    return np.array(x, np.float64, order="C", ndmin=1)
