"""The streaming fuzzy estimator."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from streamest.core import reasons
from streamest.core.arrays import Floats, Records
from streamest.core.compiled import unchecked
from streamest.core.digest import source_digest
from streamest.core.estimate import Estimate, Estimates
from streamest.core.estimator import Estimator, Job, Receipt, Signals, Summary
from streamest.core.learned import Learned
from streamest.core.reasons import QUALITY_OF, REASONS, explain
from streamest.core.samples import Block
from streamest.core.state import State, flatten, unflatten
from streamest.fuzzy import live
from streamest.fuzzy.formula import Formula
from streamest.fuzzy.machine import assemble
from streamest.fuzzy.refit import Refit
from streamest.fuzzy.settings import FuzzySettings
from streamest.online.buffer import in_order, new_buffer, with_room
from streamest.online.conformal import new_calibration

_NO_VALUE = (reasons.UNFITTED, reasons.CALIBRATING, reasons.UNDEFINED)
_WORTH_A_REFIT = 0.05  # a smaller share of new samples, all in agreement with the fit, would hardly move it
_ENOUGH_TO_SHOW_DRIFT = 40  # samples; a fit to fewer, after a change, may hide a process that still moves

_step, _learn = unchecked(live.step), unchecked(live.learn)


@dataclass(slots=True)
class FuzzyEstimate(Estimate):
    """Adds the fuzzy band at `alpha`. It shows the replicates' scatter, and promises no coverage."""

    band_lower: float | None = None
    band_upper: float | None = None


class FuzzyRegressor(Estimator):
    """Fits a model with triangular parameters to the replicates at each level of one input.

    The value is the model at the triangles' peaks. `lower` and `upper` are calibrated on measurements, as the
    fuzzy band is no confidence interval. Refits run inside `step` on a schedule counted in samples, unless
    `defer_refits` hands them to the caller. `summary` is the fit in use. `FuzzySettings` has the arguments.

    >>> model = FuzzyRegressor("a*x/(b+x)")
    >>> for i in range(100):
    ...     x = 2.0 ** (i % 5)
    ...     model.learn(x, 10 * x / (3 + x) + 0.01 * (i % 3 - 1))
    >>> answer = model.estimate(3)
    >>> round(answer.value, 1), answer.quality.value, model.estimate(50).quality.value
    (5.0, 'good', 'extrapolating')
    """

    answer = FuzzyEstimate
    version = source_digest("streamest.fuzzy")
    needs_refit = True
    settings: FuzzySettings
    _live: live.Live
    _misfits: int  # how many fits in a row have not matched their samples
    _waiting: str | None  # why there is no fit yet

    summary: Summary | None = None

    @cached_property
    def _formula(self) -> Formula:
        return Formula(self.settings.model)

    def _refit(self) -> Job | None:
        buffer, status = self._live.buffer, self._live.status[0]
        pushed = int(buffer.pushed[0])
        settled = not status["novel"] and status["changed"] < 0
        if self.summary and settled and pushed - status["end"] < _WORTH_A_REFIT * self.summary["samples"]:
            return partial(dict, self.summary)
        samples = in_order(buffer)
        first = max(int(status["first"]), int(status["changed"]), pushed - len(samples))
        previous = np.array(list(self.summary["parameters"].values())) if self.summary else None
        # A search of every valley is slow, so a model that never fits is given one only now and then.
        search = bool(status["matches"]) or self._misfits & (self._misfits - 1) == 0
        return Refit(self.settings, samples[len(samples) - (pushed - first) :], first, previous, search)

    def _adopt(self, summary: Summary) -> None:
        if summary["model"] != self._formula.text:
            raise ValueError(f"this fit is of {summary['model']!r}, not of {self._formula.text!r}")
        if not self.inputs:
            self._begin(1)
        status = self._live.status
        status["fresh"] = status["novel"] = 0
        if not summary["fitted"]:  # any earlier fit stays, and stays watched
            self._waiting = summary["reason"]
            return
        columns = summary["levels"]
        levels = np.zeros(len(columns["x"]), live.LEVEL)
        for name in columns.keys() & (live.LEVEL.names or ()):
            levels[name] = columns[name]
        self._misfits = 0 if summary["matches"] else self._misfits + (summary != self.summary)
        self.summary = summary
        on_probation = bool(status["changed"][0] >= 0 and summary["samples"] < _ENOUGH_TO_SHOW_DRIFT)
        status["matches"], status["height"] = summary["matches"], np.ptp(levels["value"])
        status["reach"] = math.nan if summary["reach"] is None else summary["reach"]
        status["first"], status["changed"], status["cusums"] = summary["first_sample"], -1, 0
        status["end"] = summary["first_sample"] + summary["samples"]
        self._live = self._live._replace(program=self._program(), levels=levels)
        live.rewatch(self._live, on_probation)

    def _program(self) -> Records:
        fitted = self.summary["parameters"] if self.summary else {}
        peaks = [fitted[name][1] if fitted else 0.0 for name in self._formula.names]
        return assemble(self._formula, np.array(peaks))

    def _allocate(self, inputs: int) -> None:
        self.summary, self._misfits, self._waiting = None, 0, REASONS[reasons.UNFITTED].wording
        status = np.zeros(1, live.STATUS)
        status["changed"] = -1
        buffer, calibration = new_buffer(self.settings.window, 2), new_calibration(self.settings.coverage)
        self._live = live.Live(self._program(), np.zeros(0, live.LEVEL), status, buffer, calibration)
        live.rewatch(self._live, False)  # compiled with the rest, and not at the first fit

    def _make_room(self, more: int) -> None:
        buffer = self._live.buffer
        if len(buffer.rows) < buffer.window and (larger := with_room(buffer, more)) is not buffer:
            self._live = self._live._replace(buffer=larger)

    def _refit_inline(self) -> None:
        if not self._refits_deferred and (job := self._refit()):
            self._adopt(job())

    def _step(self, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        if y == y:
            self._make_room(1)
        cause, value, spread, reach, band_lower, band_upper, due = _step(self._live, x.item(), y)
        quality, reason = (
            REASONS[cause] if cause == reasons.GOOD else explain(cause, input=self._input_name(0))
        )
        receipt = (value, spread, reach) if cause in live.SCORED else (0.0, 0.0, 0.0)
        if cause in _NO_VALUE:
            reason = self._waiting if cause == reasons.UNFITTED else reason
            answer = FuzzyEstimate(None, None, None, quality, reason, receipt)
        else:
            lower, upper = (
                (value - spread * reach, value + spread * reach) if reach == reach else (None, None)
            )
            band = (band_lower, band_upper) if band_lower == band_lower else (None, None)
            answer = FuzzyEstimate(value, lower, upper, quality, reason, receipt, *band)
        if due:
            self._refit_inline()
        return answer

    def _estimate(self, x: Floats, signals: Signals, time: float) -> Estimate:
        return self._step(x, math.nan, signals, math.nan)

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None:
        value, spread, reach = map(float, receipt or self._estimate(x, signals, time).receipt)
        self._make_room(1)
        if _learn(self._live, x.item(), y, value, spread, reach):
            self._refit_inline()

    def _run(self, block: Block) -> Estimates:
        rows, targets = block.x, block.y
        self._make_room(int(np.count_nonzero(targets == targets)))
        x, answers, at = rows.ravel(), np.empty(len(rows), live.ANSWER), 0
        while due := live.run(self._live, x[at:], targets[at:], not self._refits_deferred, answers[at:]):
            at += due
            self._refit_inline()
        causes = answers["cause"]
        value, lower, upper = (
            np.where(causes == reasons.CALIBRATING, np.nan, answers[name])
            for name in ("value", "lower", "upper")
        )
        return Estimates(value, lower, upper, QUALITY_OF[causes])

    def _learned(self) -> Learned:
        return Learned(np.empty((0, self.inputs)), np.empty(0), np.empty(0), 0)

    def _checkpoint(self) -> State:
        state = flatten(self._live)
        del state["program"]  # it follows from the summary, and holds scratch
        return state | {"summary": self.summary, "misfits": self._misfits, "waiting": self._waiting}

    def _resume(self, learned: Learned, state: State) -> None:
        self.summary, self._misfits, self._waiting = state["summary"], state["misfits"], state["waiting"]
        self._live = unflatten(self._live, state | {"program": self._program()})
