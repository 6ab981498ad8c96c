"""The verbs that every estimator has, and the guards that keep any call from harming it."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamest.core import reasons
from streamest.core.arrays import Floats
from streamest.core.envelope import Verdict
from streamest.core.estimate import Estimate, Estimates, Quality
from streamest.core.learned import Learned
from streamest.core.method import IN_USE, NO_SIGNALS, Job, Method, Receipt, Signals, Summary
from streamest.core.samples import LARGEST, as_block, as_row, as_target, as_time
from streamest.core.screening import Finding, Screen, Screened
from streamest.core.state import State, checksum, nest, part

__all__ = ["Estimator", "Job", "Receipt", "Signals", "Summary"]

_OPEN_TO_DOUBT = (Quality.GOOD, Quality.EXTRAPOLATING, Quality.AMBIGUOUS)


class Estimator(Method):
    """Learns from one sample at a time, in bounded memory. The arguments are the fields of its `settings`.

    `x` is a number or a sequence, whose length the first sample fixes. A `y` of None or NaN was not measured.
    `signals` holds the values of any signals that the settings name; one left out has no reading. `time` is
    the sample's own, in seconds. A sample that is refused raises ValueError and changes nothing.
    One with a fault code or a wild reading is answered, and not learned.
    """

    @property
    def screened(self) -> Screened:
        """How many samples had a fault code or a wild reading, in their `inputs` and in their `targets`."""
        return self._screen.screened if self.inputs else Screened()

    def step(
        self, x: ArrayLike, y: float | None = None, signals: Signals = NO_SIGNALS, time: float = math.nan
    ) -> Estimate:
        """Estimate from `x` without seeing `y`, then learn `y` if there is one."""
        target = y if type(y) is float and -LARGEST <= y <= LARGEST else as_target(y)
        time = time if type(time) is float else as_time(time)
        try:  # `_exclusive`, written out for speed
            self._turn.pop()
        except IndexError:
            raise RuntimeError(IN_USE) from None
        try:
            row = self._row(x)
            if finding := self._screen.judge(row.tolist(), target):
                return self._step_despite(finding, row, target, signals, time)
            return self._step(row, target, signals, time)
        finally:
            self._turn.append(True)

    def learn(
        self,
        x: ArrayLike,
        y: float | None,
        signals: Signals = NO_SIGNALS,
        receipt: Receipt = (),
        time: float = math.nan,
    ) -> None:
        """Learn only: history, or a late measurement, with the `receipt` of the estimate made at its time."""
        target, receipt, time = as_target(y), tuple(map(float, receipt)), as_time(time)
        with self._exclusive():
            row = self._row(x)
            if math.isnan(target):
                return
            finding = self._screen.judge(row.tolist(), target)
            if not (finding and (finding.input or finding.target)):
                self._learn(row, target, signals, receipt, time)
            elif finding.target == Verdict.WILD and not finding.input:
                self._weigh(self._estimate(row, signals, time), target)
            if finding:
                self._follow_up(finding, target)

    def estimate(self, x: ArrayLike, signals: Signals = NO_SIGNALS, time: float = math.nan) -> Estimate:
        """What `step(x)` would answer. Changes nothing."""
        time = as_time(time)
        with self._exclusive():
            if not self.inputs:
                return self._untaught().step(x, None, signals, time)
            row = self._row(x)
            estimate, finding = self._estimate(row, signals, time), self._screen.foresee(row.tolist())
            return self._qualified(estimate, finding, row) if finding else estimate

    def run(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        signals: Mapping[str, ArrayLike] = NO_SIGNALS,
        times: ArrayLike | None = None,
    ) -> Estimates:
        """`step` over arrays, with a row of `X` for each sample."""
        block = as_block(X, y, times, signals)
        if not len(block.x):
            return Estimates(np.empty(0), np.empty(0), np.empty(0), np.empty(0, object))
        with self._exclusive():
            self._row(block.x[0])
            parts, done = [], 0
            for row, finding in self._screen.findings(block.x, block.y):
                if row > done:
                    parts.append(self._run(block.part(done, row)))
                parts.append(Estimates.of([self._step_despite(finding, *block.sample(row))]))
                done = row + 1
            if done < len(block.x):
                parts.append(self._run(block.part(done, len(block.x))))
            return Estimates(*map(np.concatenate, zip(*parts, strict=True)))

    def along(self, points: ArrayLike) -> Estimates:
        """What `run(points)` would answer, such as along a planned path. Changes nothing."""
        return Estimates.of([self.estimate(point) for point in as_block(points, None, None, {}).x])

    def kept(self) -> Learned | None:
        """A copy of the samples that it keeps, with their times. None before the first."""
        with self._exclusive():
            return Learned.from_state(self._learned().export_state(), self.inputs) if self.inputs else None

    def forget(self, start: float, end: float) -> int:
        """Relearn without the samples from `start` to `end`, both included. Gives how many there were.

        If there were any, the receipts of its earlier estimates are void.
        """
        with self._exclusive():
            if not self.inputs:
                return 0
            learned = self._learned()
            if (unwanted := (start <= learned.times) & (learned.times <= end)).any():
                rest = learned.only(~unwanted)
                self._allocate(self.inputs)
                self._relearn(rest)
            return int(unwanted.sum())

    def distrust(self, estimate: Estimate, quality: Quality, reason: str | None) -> None:
        """Mark down one of its good estimates, on grounds that the model has not seen."""
        self._distrust(estimate, quality, reason)

    def refit(self) -> Job | None:
        """Work too slow for a step, on a copy of the data: a picklable call that gives a JSON summary."""
        with self._exclusive():
            return self._refit() if self.inputs else None

    def defer_refits(self) -> None:
        """Leave every refit to the caller, who runs it where it delays no step."""
        self._refits_deferred = True

    def adopt(self, summary: Summary) -> None:
        """Answer from this result of `refit` from now on. Only where `needs_refit` is true."""
        with self._exclusive():
            self._adopt(summary)

    def export_state(self) -> State:
        """A copy of the settings, the durable layer and the checkpoint, as arrays and JSON values."""
        with self._exclusive():
            state: State = {"settings": self.settings.model_dump(mode="json"), "inputs": self.inputs}
            if self.inputs:
                state |= nest("durable", self._learned().export_state() | {"screen": self._screen.to_json()})
                state |= nest("checkpoint", self._checkpoint()) | {"version": self.version}
            return state | {"checksum": checksum(state)}

    def restore_state(self, state: State) -> bool:
        """Carry on from an `export_state`. Raises ValueError, and changes nothing, if it does not fit.

        Gives False if the model had to relearn: the receipts of its earlier estimates are then void.
        """
        restored = self._untaught()
        try:
            self.settings.check_can_continue(state["settings"])
            resumed = not state["inputs"] or restored._restore(state)
        except KeyError as error:
            raise ValueError(f"the state lacks {error}") from None
        except (TypeError, IndexError, AttributeError, OverflowError) as error:
            raise ValueError(f"the state is malformed: {error}") from error
        with self._exclusive():
            restored._turn = self._turn
            self.__dict__ = restored.__dict__
        return resumed

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go by the exported state, so they share no array and outlive a release."""
        options = {"input_names": self.input_names, "_refits_deferred": self._refits_deferred}
        return self.from_settings, (self.settings,), (options, self.export_state())

    def __setstate__(self, pickled: tuple[dict[str, Any], State]) -> None:
        vars(self).update(pickled[0])
        self.restore_state(pickled[1])

    def _untaught(self) -> Self:
        twin = self.from_settings(self.settings)
        twin.input_names, twin._refits_deferred = self.input_names, self._refits_deferred
        return twin

    def _restore(self, state: State) -> bool:
        inputs, durable, exact = state["inputs"], part("durable", state), state.get("version") == self.version
        # Kernels check no bounds, so they get only what this very algorithm wrote under these settings.
        if exact and state["checksum"] != checksum(
            {name: v for name, v in state.items() if name != "checksum"}
        ):
            raise ValueError("the state has been changed since it was exported")
        screen = durable.pop("screen", None)
        learned = Learned.from_state(durable, inputs)
        self._begin(learned.x.shape[1])
        if screen is None:  # it was learned with none, fault codes and all
            self._screen = Screen.of_samples(learned.x, learned.y)
            if not (ordinary := self._screen.ordinary(learned.x, learned.y)).all():
                learned = learned.only(ordinary)
        else:
            self._screen = Screen.from_json(screen, inputs)
        if exact:
            self._resume(learned, part("checkpoint", state))
        else:
            self._relearn(learned)
        return exact

    def _row(self, x: Any) -> Floats:
        # Plain numbers go into one array that is used again, at a third of the cost of a new one.
        if isinstance(x, float):
            if self.inputs == 1 and abs(x) <= LARGEST:
                self._x[0] = x
                return self._x
        elif type(x) in (list, tuple) and len(x) == self.inputs > 0:
            try:
                if math.hypot(*x) <= LARGEST:
                    self._x[:] = x
                    return self._x
            except TypeError:
                pass
        row = as_row(x)
        if len(row) != self.inputs:
            if self.inputs:
                raise ValueError(f"x has {len(row)} values, but earlier samples had {self.inputs}")
            self._begin(len(row))
        return row

    def _begin(self, inputs: int) -> None:
        self.settings.check_inputs(inputs)
        self._allocate(inputs)
        self._screen, self._x = Screen.new(inputs), np.zeros(inputs)
        self.inputs = inputs

    def _step_despite(self, finding: Finding, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        if finding.input:
            estimate = self._estimate(x, signals, time)
        else:
            estimate = self._step(x, math.nan if finding.target else y, signals, time)
            if finding.target == Verdict.WILD:
                self._weigh(estimate, y)
        self._follow_up(finding, y)
        return self._qualified(estimate, finding, x)

    def _qualified(self, estimate: Estimate, finding: Finding, x: Floats) -> Estimate:
        reading = {"input": self._input_name(finding.place), "value": x[finding.place]}
        if finding.input == Verdict.FAULT_CODE:
            return self.answer(
                None, None, None, *reasons.explain(reasons.FAULT_CODE, **reading), estimate.receipt
            )
        if estimate.quality == Quality.GOOD and finding.input:
            self._distrust(estimate, *reasons.explain(reasons.WILD_INPUT, **reading))
        elif finding.doubt is not None and estimate.quality in _OPEN_TO_DOUBT:
            self._distrust(estimate, *reasons.explain(reasons.WILD_TARGET, value=finding.doubt))
        return estimate

    def _weigh(self, estimate: Estimate, y: float) -> None:
        """A wild measurement casts doubt on the model, unless the model allowed for it or made no claim."""
        if estimate.lower is not None and estimate.upper is not None:
            allowed = estimate.lower <= y <= estimate.upper
        else:
            allowed = estimate.quality in (Quality.WARMING, Quality.EXTRAPOLATING)
        if not allowed:
            self._screen.raise_doubt(y)

    def _follow_up(self, finding: Finding, y: float) -> None:
        if (finding.input or finding.target) and not math.isnan(y):
            self._skip()
        if finding.expelled:  # begin again without the early readings that have turned out to be wild
            learned = self._learned()
            rest = learned.only(self._screen.ordinary(learned.x, learned.y))
            self._allocate(self.inputs)
            self._relearn(rest)
