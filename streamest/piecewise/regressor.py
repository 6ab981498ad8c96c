"""`PiecewiseRegressor`: a soft sensor that learns in one pass."""

import math
from dataclasses import dataclass

import numpy as np

from streamest.core import reasons
from streamest.core.arrays import Floats
from streamest.core.digest import source_digest
from streamest.core.estimate import Estimate, Estimates, Quality
from streamest.core.estimator import Estimator, Job, Receipt, Signals
from streamest.core.learned import Learned
from streamest.core.reasons import GOOD, QUALITY_OF, explain
from streamest.core.samples import Block, as_block
from streamest.core.state import State
from streamest.online.conformal import recent_scores, restore_scores
from streamest.piecewise.adaptive import Adaptive
from streamest.piecewise.gradient import Gradient
from streamest.piecewise.method import (
    ANSWER,
    ESTIMATE,
    LEARN,
    LEARN_WITH_RECEIPT,
    NOW,
    PUBLISHED,
    QUANTILE,
    SCALE,
    STEP,
    VALUE,
    Method,
)
from streamest.piecewise.nadaraya_watson import NadarayaWatson
from streamest.piecewise.settings import PiecewiseSettings

_GOOD = Quality.GOOD  # looking up an enum's member costs a noticeable share of a step


@dataclass(slots=True)
class PiecewiseEstimate(Estimate):
    """`sub_area` is an `id` in the model's summary. `gradient` is in target units for each input's unit."""

    sub_area: int | None = None
    gradient: list[float] | None = None


class PiecewiseRegressor(Estimator):
    """Estimates a target from several inputs, with a local model in each sub-area of their space.

    The default method grows its own sub-areas, follows drift, and needs no tuning. Its bounds hold at the
    delay that the measurements really have. `method="nadaraya_watson"` is the method of Mikhov (2020), and
    alone takes `sub_areas`, `partition` and `kernel`.

    A model knows only the inputs it was given: if the plant changes unmeasured, estimates stay `good` until a
    measurement says otherwise. They are then `inconsistent` until the model has caught up.

    >>> x = np.random.default_rng(0).uniform(0, 3, (500, 2))
    >>> model = PiecewiseRegressor(gradient=True)
    >>> _ = model.run(x, x[:, 0] * x[:, 1])
    >>> answer = model.estimate([1, 2])
    >>> print(answer.quality, round(answer.value, 3), np.round(answer.gradient, 3))
    good 2.0 [2. 1.]
    >>> model.estimate([1, 9]).reason
    'input 2 is outside the range learned'
    """

    answer = PiecewiseEstimate
    version = source_digest("streamest.piecewise")
    settings: PiecewiseSettings

    def _refit(self) -> Job | None:
        """A job that gives `{"sub_areas": [{"id", "lower", "upper", "samples", "error"}, ...]}`."""
        return self._method.describe()

    def _allocate(self, inputs: int) -> None:
        kind = Adaptive if self.settings.method == "adaptive" else NadarayaWatson
        self._method: Method = kind(inputs, self.settings)
        self._target, self._time, self._answers = np.zeros(1), np.zeros(1), np.zeros(1, ANSWER)
        self._gradient = Gradient(inputs) if self.settings.gradient else None

    def _step(self, x: Floats, y: float, signals: Signals, time: float, verb: int = STEP) -> Estimate:
        gradient = self._gradient.at(self._method, x) if self._gradient else None
        self._target[0], self._time[0] = y, time
        _, _, verdict, culprit, home = self._method.advance(
            x, self._target, self._time, 0, verb, self._answers
        )
        receipt = tuple(self._method.receipts[NOW].tolist())
        value, reach = receipt[VALUE], receipt[SCALE] * receipt[QUANTILE]
        if math.isnan(value + reach):
            return PiecewiseEstimate(None, None, None, *explain(reasons.WARMING), receipt)
        quality, reason = _GOOD, None
        if verdict != GOOD:
            quality, reason = explain(verdict, input=self._input_name(culprit))
        return PiecewiseEstimate(
            value, value - reach, value + reach, quality, reason, receipt, home, gradient
        )

    def _estimate(self, x: Floats, signals: Signals, time: float) -> Estimate:
        return self._step(x, math.nan, signals, math.nan, ESTIMATE)

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None:
        if receipt:
            if len(receipt) != self._method.receipts.shape[1]:
                raise ValueError("this receipt is from an estimator of another kind")
            self._method.receipts[PUBLISHED] = receipt
        self._target[0], self._time[0] = y, time
        self._method.advance(
            x, self._target, self._time, 0, LEARN_WITH_RECEIPT if receipt else LEARN, self._answers
        )

    def _run(self, block: Block) -> Estimates:
        rows, targets = block.x, block.y
        answers, done = np.empty(len(rows), ANSWER), 0
        while done < len(rows):
            done = self._method.advance(rows.ravel(), targets, block.times, done, STEP, answers)[0]
        reach = answers["reach"]
        warming = np.isnan(answers["value"] + reach)
        value = np.where(warming, np.nan, answers["value"])
        quality = QUALITY_OF[np.where(warming, reasons.WARMING, answers["verdict"])]
        return Estimates(value, value - reach, value + reach, quality)

    def _learned(self) -> Learned:
        learned = self._method.learned()
        learned.extra["scores"] = recent_scores(self._method.model.calibration)
        return learned

    def _relearn(self, learned: Learned) -> None:
        drift, weights = learned.extra.get("drift", 0.0), learned.extra.get("weights", 1.0)
        believed = np.broadcast_to(weights, learned.y.shape) > 0
        self._run(as_block(learned.x[believed], (learned.y + drift)[believed], learned.times[believed], {}))
        if len(scores := learned.extra.get("scores", ())):
            restore_scores(self._method.model.calibration, scores)

    def _checkpoint(self) -> State:
        return self._method.export()

    def _resume(self, learned: Learned, state: State) -> None:
        self._method.restore(learned, state)
