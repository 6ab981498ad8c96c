"""A streaming linear model whose bounds follow from the stated errors."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from streamest.core import reasons
from streamest.core.arrays import Floats, Ints, Records
from streamest.core.digest import source_digest
from streamest.core.estimate import Estimate, Estimates, Quality
from streamest.core.estimator import Estimator, Job, Receipt, Signals
from streamest.core.learned import Learned
from streamest.core.reasons import QUALITY_OF, explain
from streamest.core.samples import Block
from streamest.core.state import State
from streamest.online import buffer
from streamest.tol.answers import Compatibility, TolEstimate, blame_in_words, summarise
from streamest.tol.blame import evidence, oldest_sample, samples_at_fault
from streamest.tol.checkpoint import export_solvers, restore_group, restore_window
from streamest.tol.cover import renew_cover
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.outcome import OUTCOME, conclude
from streamest.tol.samples import Sampler
from streamest.tol.settings import TolSettings
from streamest.tol.shortlist import shortlist_of
from streamest.tol.table import NO_ANCHOR, coefficient_map, in_order, room, with_room
from streamest.tol.united import COVER, detached, enclose, new_group
from streamest.tol.window import NUMBER, TIME, new_window, track

_NO_OUTCOMES = np.zeros(0, OUTCOME)


class TolRegressor(Estimator):
    """Shary's maximum compatibility fit, exact after every sample of a rolling window.

    If the plant is linear and the stated errors hold, the bounds hold: always, not with some probability.
    If the data contradict the errors, the quality is `inconsistent`. The arguments are `TolSettings`.

    >>> model = TolRegressor(y_error=0.5)
    >>> for x in range(10):
    ...     model.learn(x, 1 + 2 * x + 0.4 * (-1) ** x)
    >>> estimate = model.estimate(4)
    >>> [round(number, 2) for number in (estimate.lower, estimate.value, estimate.upper)]
    [8.4, 9.0, 9.6]
    """

    answer = TolEstimate
    version = source_digest("streamest.tol")
    settings: TolSettings

    @property
    def tol(self) -> float | None:
        """The maximum of Tol over the window, or None before the first measurement."""
        with self._exclusive():
            return self._tol()

    @property
    def coef(self) -> Floats | None:
        """A maximiser of Tol, with the intercept first, or None before the first measurement."""
        with self._exclusive():
            if self._tol() is None:
                return None
            matrix, shift = coefficient_map(self._window.table)
            return matrix @ self._window.bases.points[0, : len(shift)] + shift

    def dismiss(self, samples: Iterable[int]) -> None:
        """Forget the samples with these numbers, such as an estimate's `at_fault`, as bad readings."""
        numbers = list(samples)
        with self._exclusive():
            if self.inputs:
                rest = self._learned().only(~np.isin(self._numbers(), numbers))
                self._allocate(self.inputs)
                self._relearn(rest)

    def _tol(self) -> float | None:
        return _number(float(self._window.status["tol"][0])) if self.inputs else None

    def _labels(self) -> Floats:
        return buffer.in_order(self._window.labels)[-self.settings.window :]

    def _numbers(self) -> Ints:
        return self._labels()[:, NUMBER].astype(np.int64)

    def _refit(self) -> Job | None:
        groups = [in_order(group.table) for group in self._groups]
        return partial(
            summarise, in_order(self._window.table), self._numbers(), groups, self._sampler.inexact
        )

    def _allocate(self, inputs: int) -> None:
        settings = self.settings
        self._sampler = sampler = Sampler(settings.errors(inputs), settings.intercept)
        m, inexact, groups = sampler.m, sampler.inexact, settings.outliers + 1
        anchor = 0 if settings.intercept else NO_ANCHOR
        self._window = new_window(m, settings.window, anchor, inexact.tolist())
        self._groups = [
            new_group(m, number, groups, settings.window, anchor, exact=not len(inexact))
            for number in range(groups)
        ]
        self._outcome, self._time = np.zeros(1, OUTCOME), np.zeros(1)
        self._needed = settings.samples_needed(inputs)
        self._room: float = 0
        self._blame: list[tuple[list[int], list[int]]] = [([], [])] * groups  # evidence, and who it points to

    def _step(self, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        self._time[0] = time
        self._advance(self._sampler.one(x, y, signals), self._time, self._outcome)
        value, lower, upper, low, high, tol, widening, cause, strong, refuted, new_input, _, _, _ = (
            self._outcome.item()
        )
        compatibility: Compatibility = "none" if cause == reasons.REFUTED else "strong" if strong else "weak"
        estimate = TolEstimate(value, lower, upper, Quality.GOOD, None, (), tol, compatibility, low, high)
        if refuted:
            estimate.at_fault = self._at_fault()
        if cause != reasons.GOOD:
            self._qualify(estimate, cause, widening, new_input, signals)
        return estimate

    def _qualify(
        self, estimate: TolEstimate, cause: int, widening: float, new_input: int, signals: Signals
    ) -> None:
        """Give an estimate that is not good its quality and reason, and None for what it lacks."""
        settings = self.settings
        for name in ("value", "lower", "upper", "model_lower", "model_upper", "tol"):
            setattr(estimate, name, _number(getattr(estimate, name)))
        facts: dict[str, object] = {}
        if cause == reasons.UNDETERMINED:
            readings = "".join(f", with a reading of {name}" for name in settings.signals())
            facts = {"needed": self._needed, "readings": readings}
            estimate.compatibility = None
        elif cause == reasons.REFUTED:
            facts = {
                "details": blame_in_words(estimate.at_fault or [], settings.outliers),
                "widening": widening,
            }
            estimate.widening = widening
        elif cause == reasons.NEW_RANGE:
            facts = {"input": self._input_name(new_input - settings.intercept)}
        elif cause == reasons.UNBOUNDED and (unread := self._sampler.unread_input_errors(signals)):
            cause, facts = reasons.NO_ERROR_READING, {"signals": ", ".join(unread)}
        estimate.quality, estimate.reason = explain(cause, **facts)

    def _at_fault(self) -> list[int]:
        blamed = []
        for number, group in enumerate(self._groups):
            if group.status["refuted"][0]:
                grounds, samples = self._blame[number]
                if grounds != evidence(group) or min(samples, default=math.inf) < oldest_sample(group):
                    self._blame[number] = evidence(group), samples_at_fault(group)
                blamed += self._blame[number][1]
        labels = self._window.labels
        return [int(labels.rows[row % labels.window, NUMBER]) for row in blamed]

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None:
        self._time[0] = time
        self._advance(self._sampler.one(x, y, signals), self._time, _NO_OUTCOMES)

    def _skip(self) -> None:
        self._window.status["measurements"] += 1

    def _estimate(self, x: Floats, signals: Signals, time: float) -> Estimate:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._groups, twin._blame, twin._room = list(map(detached, self._groups)), list(self._blame), math.inf
        return twin._step(x, math.nan, signals, math.nan)

    def _run(self, block: Block) -> Estimates:
        rows, targets = block.x, block.y
        outcomes = np.zeros(len(rows), OUTCOME)
        self._advance(self._sampler.many(rows, targets, block.signals, len(rows)), block.times, outcomes)
        value, lower, upper = (outcomes[name].copy() for name in ("value", "lower", "upper"))
        return Estimates(value, lower, upper, QUALITY_OF[outcomes["cause"]])

    def _advance(self, samples: Records, times: Floats, outcomes: Records) -> None:
        """Answer each sample, unless there are no `outcomes` to fill, and learn it if it has a y."""
        count = len(samples)
        if self._room < count:
            self._make_room(count)
        self._room -= count
        track(self._window, samples, times, outcomes)
        for number, group in enumerate(self._groups):
            done, need = enclose(group, samples, outcomes, 0)
            while need:
                if need == COVER:
                    renew_cover(group, self._sampler.inexact)
                else:
                    group = self._groups[number] = group._replace(shortlist=shortlist_of(group.table))
                done, need = enclose(group, samples, outcomes, done)
        conclude(outcomes, len(self._groups), self._needed, self._sampler.output_share)

    def _make_room(self, count: int) -> None:
        table, labels = with_room(self._window.table, count), buffer.with_room(self._window.labels, count)
        self._window = self._window._replace(table=table, labels=labels)
        self._groups = [group._replace(table=with_room(group.table, count)) for group in self._groups]
        self._room = min(room(self._window.table), *(room(group.table) for group in self._groups))

    def _learned(self) -> Learned:
        kept, first = in_order(self._window.table), int(self.settings.intercept)
        extra: State = {"numbers": self._numbers()}
        if self.settings.signals():
            extra["errors"] = kept.radius[first:].T.copy()
        measurements = int(self._window.status["measurements"][0])
        return Learned(kept.x[first:].T, kept.y, self._labels()[:, TIME], measurements, extra)

    def _relearn(self, learned: Learned) -> None:
        newest, count = slice(-self.settings.window, None), len(learned.y)
        numbers = np.asarray(learned.extra.get("numbers", np.arange(-count, 0) + learned.measurements))
        if numbers.shape != (count,) or not ((numbers >= 0) & (numbers < learned.measurements)).all():
            raise ValueError("the stored numbers do not fit the samples")
        samples = self._sampler.stored(learned.x, learned.y, learned.extra.get("errors"))[newest]
        numbers = numbers[newest][~np.isnan(samples["mid"][:, OUTPUT])]
        self._advance(samples, learned.times[newest], _NO_OUTCOMES)
        self._window.labels.rows[: len(numbers), NUMBER] = numbers
        self._window.status["measurements"] = learned.measurements

    def _checkpoint(self) -> State:
        blame = [[list(grounds), list(rows)] for grounds, rows in self._blame]
        return export_solvers(self._window, self._groups) | {"blame": blame}

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        samples = self._sampler.stored(learned.x, learned.y, learned.extra.get("errors"))
        kept = Intervals(samples["mid"].T, samples["radius"].T)
        labels = np.column_stack([learned.times, learned.extra["numbers"]])
        self._window = restore_window(self._window, checkpoint, kept, labels)
        self._groups = [restore_group(group, checkpoint, kept) for group in self._groups]
        self._blame = [(grounds, rows) for grounds, rows in checkpoint["blame"]]


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None
