"""A streaming linear model whose bounds follow from the stated errors."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import unchecked
from streamest.estimate import QUALITIES, Estimate, Estimates, Quality
from streamest.estimator import Estimator, Job, Signals
from streamest.state import State, flatten, nest, part, unflatten
from streamest.tol import window as causes
from streamest.tol.box import renew_chords
from streamest.tol.fit import TolFit
from streamest.tol.samples import Sampler
from streamest.tol.settings import TolSettings
from streamest.tol.table import coefficient_map, in_order, with_room
from streamest.tol.united import Group, enclose, new_group
from streamest.tol.window import ANSWER, QUALITY_OF, new_window, track

_enclose, _track = unchecked(enclose), unchecked(track)
_NO_ANSWERS = np.zeros(0, ANSWER)


@dataclass(slots=True)
class TolEstimate(Estimate):
    tol: float | None = None
    compatibility: Literal["strong", "weak", "none"] | None = None
    model_lower: float | None = None
    model_upper: float | None = None
    widening: float | None = None
    at_fault: list[int] | None = None


def _summary(cells):
    return TolFit(cells).summary()


class TolRegressor(Estimator):
    answer = TolEstimate
    settings: TolSettings

    def __init__(
        self,
        y_error: float | str,
        x_error: float | str | Sequence[float | str] = 0.0,
        window: int = 1000,
        intercept: bool = True,
        outliers: int = 0,
    ) -> None:
        given = {"y_error": y_error, "x_error": x_error, "window": window}
        super().__init__(TolSettings.model_validate(given | {"intercept": intercept, "outliers": outliers}))

    @property
    def tol(self) -> float | None:
        """The maximum of Tol over the window, or None before the first measurement."""
        return _number(float(self._window.status["tol"][0])) if self.inputs else None

    def refit(self) -> Job | None:
        return partial(_summary, in_order(self._window.table)) if self.tol is not None else None

    def _allocate(self, inputs: int) -> None:
        settings = self.settings
        self._sampler = sampler = Sampler(settings.errors(inputs), settings.intercept)
        m, groups, anchor, inexact = sampler.m, settings.outliers + 1, settings.intercept - 1, sampler.inexact
        self._window = new_window(m, settings.window, anchor, inexact.tolist(), sampler.output_share, groups)
        self._groups = [
            new_group(m, number, groups, settings.window, anchor, exact=not len(inexact))
            for number in range(groups)
        ]
        self._answers, self._room = np.zeros(1, ANSWER), 0

    def _step(self, x: Floats, y: float, signals: Signals) -> Estimate:
        self._advance(self._sampler.one(x, y, signals), self._answers)
        value, lower, upper, model_lower, model_upper, tol, widening, cause, strong, refuted, new_input = (
            self._answers.item()
        )
        compatibility = "none" if cause == causes.REFUTED else "strong" if strong else "weak"
        return TolEstimate(
            _number(value),
            _number(lower),
            _number(upper),
            QUALITIES[QUALITY_OF[cause]],
            str(cause) if cause else None,
            (),
            _number(tol),
            compatibility,
            _number(model_lower),
            _number(model_upper),
        )

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: tuple[float, ...]) -> None:
        self._advance(self._sampler.one(x, y, signals), _NO_ANSWERS)

    def _estimate(self, x: Floats, signals: Signals) -> Estimate:
        groups = self._groups
        self._groups = deepcopy(groups)
        try:
            return self._step(x, math.nan, signals)
        finally:
            self._groups = groups

    def _run(self, rows: Floats, targets: Floats, signals: Mapping[str, Floats]) -> Estimates:
        answers = np.zeros(len(rows), ANSWER)
        self._advance(self._sampler.many(rows, targets, signals, len(rows)), answers)
        value, lower, upper = (answers[name].copy() for name in ("value", "lower", "upper"))
        return Estimates(value, lower, upper, QUALITIES[QUALITY_OF[answers["cause"]]])

    def _advance(self, samples: Floats, answers: Records) -> None:
        count = len(samples)
        if self._room < count:
            self._grow(count)
        self._room -= count
        for group in self._groups:
            done = _enclose(group, samples, answers, 0)
            while done < count:
                renew_chords(group, self._sampler.inexact)
                done = _enclose(group, samples, answers, done)
        _track(self._window, samples, answers)

    def _grow(self, count: int) -> None:
        self._room = count
        self._window = self._window._replace(table=with_room(self._window.table, count))
        self._groups = [group._replace(table=with_room(group.table, count)) for group in self._groups]
        if all(
            t.cells.shape[1] == t.span["ring"][0]
            for t in [self._window.table] + [g.table for g in self._groups]
        ):
            self._room = 2**62

    def _export(self) -> State:
        state = nest("window", flatten(self._window))
        for number, group in enumerate(self._groups):
            state |= nest(f"group{number}", flatten(group))
        return state

    def _restore(self, state: State) -> None:
        self._window = unflatten(self._window, part("window", state))
        self._groups = [unflatten(group, part(f"group{k}", state)) for k, group in enumerate(self._groups)]


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None
