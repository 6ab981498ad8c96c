"""The streaming fuzzy estimator."""

import math
from contextlib import suppress
from copy import deepcopy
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
from streamest.fuzzy.summary import NoFit, read_summary
from streamest.online.buffer import buffer_of, in_order, new_buffer, with_room
from streamest.online.conformal import new_calibration, recent_scores, restore_scores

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
    _uncounted: int  # measurements from before a relearning, which the buffer's count lacks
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
        samples = in_order(buffer)[:, [live.X, live.Y]]
        first = max(int(status["first"]), int(status["changed"]), pushed - len(samples))
        previous = np.array(list(self.summary["parameters"].values())) if self.summary else None
        # A search of every valley is slow, so a model that never fits is given one only now and then.
        search = bool(status["matches"]) or self._misfits & (self._misfits - 1) == 0
        return Refit(self.settings, samples[len(samples) - (pushed - first) :], first, previous, search)

    def _adopt(self, summary: Summary) -> None:
        fit = read_summary(summary, self._formula)
        if not self.inputs:
            self._begin(1)
        status = self._live.status
        status["fresh"] = status["novel"] = 0
        if isinstance(fit, NoFit):  # any earlier fit stays, and stays watched
            self._waiting = fit.reason
            return
        levels = np.zeros(len(fit.levels.x), live.LEVEL)
        for name, column in fit.levels:
            levels[name] = column
        self._misfits = 0 if fit.matches else self._misfits + (summary != self.summary)
        self.summary = summary
        on_probation = bool(status["changed"][0] >= 0 and fit.samples < _ENOUGH_TO_SHOW_DRIFT)
        status["matches"], status["height"] = fit.matches, np.ptp(levels["value"])
        status["reach"] = math.nan if fit.reach is None else fit.reach
        status["first"], status["end"] = fit.first_sample, fit.first_sample + fit.samples
        status["changed"], status["cusums"] = -1, 0
        self._live = self._live._replace(program=self._program(), levels=levels)
        live.rewatch(self._live, on_probation)

    def _program(self) -> Records:
        fitted = self.summary["parameters"] if self.summary else {}
        peaks = [fitted[name][1] if fitted else 0.0 for name in self._formula.names]
        return assemble(self._formula, np.array(peaks))

    def _allocate(self, inputs: int) -> None:
        self.summary, self._misfits, self._waiting = None, 0, REASONS[reasons.UNFITTED].wording
        self._uncounted = 0
        status = np.zeros(1, live.STATUS)
        status["changed"] = -1
        buffer, calibration = new_buffer(self.settings.window, 3), new_calibration(self.settings.coverage)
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
        cause, value, spread, reach, band_lower, band_upper, due = _step(self._live, x.item(), y, time)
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
        if len(receipt) not in (0, 3):
            raise ValueError("this receipt is not from a fuzzy estimator")
        value, spread, reach = receipt or self._estimate(x, signals, time).receipt
        self._make_room(1)
        if _learn(self._live, x.item(), y, time, value, spread, reach):
            self._refit_inline()

    def _run(self, block: Block) -> Estimates:
        rows, targets = block.x, block.y
        self._make_room(int(np.count_nonzero(targets == targets)))
        x, answers, at = rows.ravel(), np.empty(len(rows), live.ANSWER), 0
        inline = not self._refits_deferred
        while due := live.run(self._live, x[at:], targets[at:], block.times[at:], inline, answers[at:]):
            at += due
            self._refit_inline()
        causes = answers["cause"]
        value, lower, upper = (
            np.where(causes == reasons.CALIBRATING, np.nan, answers[name])
            for name in ("value", "lower", "upper")
        )
        return Estimates(value, lower, upper, QUALITY_OF[causes])

    def _learned(self) -> Learned:
        x, y, times = in_order(self._live.buffer).T
        extra = {"scores": recent_scores(self._live.calibration), "fit": deepcopy(self.summary)}
        return Learned(x[:, None], y, times, int(self._live.buffer.pushed[0]) + self._uncounted, extra)

    def _relearn(self, learned: Learned) -> None:
        """The stored fit is watched against the samples, since a long stay at one level allows no other."""
        full = len(learned.y) >= self.settings.window
        pushed = learned.measurements if full else len(learned.y)
        self._fill(learned, pushed)
        restore_scores(self._live.calibration, learned.extra.get("scores", ()))
        if not self._uncounted:
            with suppress(ValueError):  # none, or laid out by another release
                self._adopt(learned.extra.get("fit", {}))
        if job := self._refit():  # even if refits are deferred, so that it answers at once
            self._adopt(job())

    def _checkpoint(self) -> State:
        state = flatten(self._live)
        del state["program"], state["buffer.rows"]  # they follow from the durable layer
        return state | {"misfits": self._misfits, "waiting": self._waiting}

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        self.summary = deepcopy(learned.extra["fit"])
        self._misfits, self._waiting = checkpoint["misfits"], checkpoint["waiting"]
        self._live = unflatten(self._live, checkpoint | {"program": self._program(), "buffer.rows": ()})
        self._fill(learned, int(self._live.buffer.pushed[0]))

    def _fill(self, learned: Learned, pushed: int) -> None:
        window = self.settings.window
        rows = np.column_stack([learned.x, learned.y, learned.times])[-window:]
        self._live = self._live._replace(buffer=buffer_of(rows, pushed, window))
        self._uncounted = learned.measurements - pushed
