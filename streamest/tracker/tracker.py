"""`BranchTracker`: y from x on a curve that has several y for one x."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streamest.arrays import Floats
from streamest.buffer import in_order, with_room
from streamest.compiled import unchecked
from streamest.estimate import Estimate, Estimates
from streamest.estimator import Estimator, Job, Signals, Summary
from streamest.state import State, flatten, unflatten
from streamest.tracker.answering import RECEIPT
from streamest.tracker.filter import advance, new_filter
from streamest.tracker.route import PER_AXIS, SMOOTH
from streamest.tracker.settings import TrackerSettings
from streamest.tracker.verdicts import QUALITY_OF, VERDICTS

_advance = unchecked(advance)


@dataclass(slots=True)
class TrackerEstimate(Estimate):
    slope: float | None = None
    off_route: float | None = None
    ahead: list[float | None] | None = None
    inverse: float | None = None
    inverse_status: str | None = None


class BranchTracker(Estimator):
    answer = TrackerEstimate
    settings: TrackerSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(TrackerSettings(**settings))

    def _allocate(self, inputs: int) -> None:
        self._model = new_filter(self.settings.window, inputs, self.settings.coverage)

    def _advance(self, x: Floats, y: Floats, answers: Floats, late: bool) -> None:
        route = self._model.route
        self._model = self._model._replace(route=route._replace(nodes=with_room(route.nodes, len(y))))
        _advance(self._model, x, y, answers, late)

    def _step(self, x: Floats, y: float, signals: Signals) -> Estimate:
        answers = np.empty((1, 4))
        self._advance(x, np.array([y]), answers, False)
        value, lower, upper, verdict = (None if v != v else v for v in answers[0].tolist())
        receipt = tuple(self._model.corrector.memory["receipt"][0].tolist())
        return TrackerEstimate(value, lower, upper, *VERDICTS[int(verdict)], receipt)

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: tuple[float, ...]) -> None:
        self._advance(x, np.array([y]), np.array([receipt or [np.nan] * RECEIPT]), True)

    def _estimate(self, x: Floats, signals: Signals) -> Estimate:
        kept = self._model
        self._restore(self._export())
        try:
            return self._step(x, np.nan, signals)
        finally:
            self._model = kept

    def _run(self, rows: Floats, targets: Floats, signals: Mapping[str, Floats]) -> Estimates:
        answers = np.empty((len(rows), 4))
        self._advance(rows.ravel(), targets, answers, False)
        self.verdicts = answers[:, 3].astype(int)
        return Estimates(*answers.T[:3].copy(), QUALITY_OF[answers[:, 3].astype(int)])

    def refit(self) -> Job | None:
        if not self.inputs:
            return None
        return partial(_curve, in_order(self._model.route.nodes)[:, SMOOTH::PER_AXIS])

    def _export(self) -> State:
        return flatten(self._model)

    def _restore(self, state: State) -> None:
        self._model = unflatten(self._model, state)


def _curve(points: Floats) -> Summary:
    points = points[:: len(points) // 2000 + 1]
    return {"curve": {"x": points[:, :-1].tolist(), "y": points[:, -1].tolist()}}
