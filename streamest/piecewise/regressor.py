"""`PiecewiseRegressor`: a soft sensor that learns in one pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamest.arrays import Floats
from streamest.estimate import EXTRAPOLATING, GOOD, QUALITIES, WARMING, Estimate, Estimates, Quality
from streamest.estimator import Estimator, Job, Signals
from streamest.piecewise.adaptive import Adaptive
from streamest.piecewise.settings import PiecewiseSettings
from streamest.piecewise.stepping import ESTIMATE, LEARN, LEARN_WITH_RECEIPT, STEP
from streamest.piecewise.territory import KNOWN, VOID
from streamest.state import State


@dataclass(slots=True)
class PiecewiseEstimate(Estimate):
    sub_area: int | None = None
    gradient: list[float] | None = None


class PiecewiseRegressor(Estimator):
    answer = PiecewiseEstimate

    def __init__(self, window: int = 4096, coverage: float = 0.9) -> None:
        super().__init__(PiecewiseSettings(window=window, coverage=coverage))

    def _allocate(self, inputs):
        self._method = Adaptive(inputs, self.settings.window, self.settings.coverage)
        self._target, self._answers = np.zeros(1), np.zeros((1, 3))

    def _answer(self, x, y, verb):
        self._target[0] = y
        _, _, ground, culprit, sub_area = self._method.advance(x, self._target, 0, verb, self._answers)
        receipt = tuple(self._method.receipt.tolist())
        value, reach = receipt[0], receipt[1] * receipt[2]
        if math.isnan(value + reach):
            return PiecewiseEstimate(
                None, None, None, Quality.WARMING, "too few measurements so far", receipt
            )
        if ground == KNOWN:
            return PiecewiseEstimate(
                value, value - reach, value + reach, Quality.GOOD, None, receipt, sub_area
            )
        reason = (
            "no samples were learned near these inputs"
            if ground == VOID
            else f"input {culprit + 1} is outside the range learned"
        )
        return PiecewiseEstimate(
            value, value - reach, value + reach, Quality.EXTRAPOLATING, reason, receipt, sub_area
        )

    def _step(self, x, y, signals):
        return self._answer(x, y, STEP)

    def _estimate(self, x, signals):
        return self._answer(x, math.nan, ESTIMATE)

    def _learn(self, x, y, signals, receipt):
        self._target[0] = y
        if receipt:
            self._method.published[:] = receipt
        self._method.advance(x, self._target, 0, LEARN_WITH_RECEIPT if receipt else LEARN, self._answers)

    def _run(self, rows, targets, signals):
        answers, done = np.empty((len(rows), 3)), 0
        while done < len(rows):
            done = self._method.advance(rows.ravel(), targets, done, STEP, answers)[0]
        value, reach, ground = answers.T
        warming = np.isnan(value + reach)
        value = np.where(warming, np.nan, value)
        quality = np.where(warming, WARMING, np.where(ground == KNOWN, GOOD, EXTRAPOLATING))
        return Estimates(value, value - reach, value + reach, QUALITIES[quality])

    def refit(self):
        if not self.inputs:
            return None
        nodes = self._method.model.tree.nodes
        return partial(
            dict,
            sub_areas=[
                {"id": i, "samples": float(n["samples"]), "error": float(n["error"])}
                for i, n in enumerate(nodes)
                if not n["left"]
            ],
        )

    def _export(self):
        return self._method.export()

    def _restore(self, state):
        self._method.restore(state)
