"""`PiecewiseRegressor`: a soft sensor that learns in one pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from streamest.core import reasons
from streamest.core.arrays import Floats
from streamest.core.digest import source_digest
from streamest.core.estimate import Estimate, Estimates, Quality
from streamest.core.estimator import Estimator, Job, Receipt, Signals
from streamest.core.learned import Learned
from streamest.core.reasons import GOOD, QUALITY_OF, explain
from streamest.core.samples import Block
from streamest.core.screening import Finding
from streamest.core.state import State, nest, part
from streamest.piecewise.adaptive import Adaptive
from streamest.piecewise.angles import WrappingInputs, WrappingTarget
from streamest.piecewise.dynamics.with_memory import WithMemory
from streamest.piecewise.method import (
    ESTIMATE,
    INPUTS_IGNORED,
    LEARN,
    LEARN_WITH_RECEIPT,
    LEAST_SHARE,
    QUANTILE,
    REASON,
    RECEIPT,
    SCALE,
    SKIP,
    STEP,
    TARGET,
    TIME,
    VALUE,
    Explainable,
    Method,
)
from streamest.piecewise.nadaraya_watson import NadarayaWatson
from streamest.piecewise.receipts import Unclaimed
from streamest.piecewise.sensitivity import Gradient, contributions
from streamest.piecewise.settings import PiecewiseSettings

_GOOD = Quality.GOOD  # looking up an enum's member costs a noticeable share of a step
_SHEET_ROWS = 4096  # that `run` fills at a time


@dataclass(slots=True)
class PiecewiseEstimate(Estimate):
    """`sub_area` is an `id` in the model's summary. `gradient` is in target units for each input's unit.

    `contributions` are in target units. There is a `note` while the inputs explain nothing.
    """

    sub_area: int | None = None
    gradient: list[float] | None = None
    contributions: list[float] | None = None
    note: str | None = None


class PiecewiseRegressor(Estimator):
    """Estimates a target from several inputs, with a local model in each sub-area of their space.

    The default method grows its own sub-areas, follows drift, and needs no tuning. Its bounds hold at the
    delay that the measurements really have. `method="nadaraya_watson"` is the method of Mikhov (2020), and
    alone takes `sub_areas`, `partition` and `kernel`.

    With a `memory`, it learns how late each input acts. It must then be stepped on every sample, measured or
    not. Samples that are given no `time` count as a second apart.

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
        """A job that lists the `sub_areas`, and for the default method each of the `inputs`' effects."""
        return self._method.describe([self._input_name(place) for place in range(self.inputs)])

    def _allocate(self, inputs: int) -> None:
        settings = self.settings
        kind = (
            WithMemory if settings.memory else Adaptive if settings.method == "adaptive" else NadarayaWatson
        )
        make: Callable[[int], Method] = partial(kind, settings=settings)
        if settings.target_period:
            make = partial(WrappingTarget, make, settings=settings)
        if any(settings.input_periods):
            make = partial(WrappingInputs, make, settings=settings)
        self._method = make(inputs)
        self._unclaimed = Unclaimed(settings.window, len(self._method.published))
        self._sheet = np.zeros((1, RECEIPT + len(self._method.published)))
        self._sample, self._receipt = self._sheet[0], self._sheet[0, RECEIPT:]
        # The settings allow neither with a period.
        explains = settings.gradient or settings.contributions
        self._explained = method = cast(Explainable, self._method) if explains else None
        self._gradient = (
            Gradient(method, method.point_last_measured()) if method and settings.gradient else None
        )

    def _step(self, x: Floats, y: float, signals: Signals, time: float, verb: int = STEP) -> Estimate:
        slopes = added = None
        if self._explained:
            point = self._explained.point_at(x, time)
            slopes = self._gradient.at(point) if self._gradient else None
            added = contributions(self._explained, point) if self.settings.contributions else None
        sample = self._sample
        sample[TARGET], sample[TIME] = y, time
        _, _, culprit, home, share = self._method.advance(x, self._sheet, 0, verb)
        receipt = tuple(self._receipt.tolist())
        if y != y and verb == STEP and self._unclaimed.wanted:
            self._unclaimed.keep(x, self._receipt)
        value, reach = receipt[VALUE], receipt[SCALE] * receipt[QUANTILE]
        if math.isnan(value + reach):
            return PiecewiseEstimate(None, None, None, *explain(reasons.WARMING), receipt)
        quality, reason, note = _GOOD, None, INPUTS_IGNORED if share < LEAST_SHARE else None
        if (code := sample.item(REASON)) != GOOD:
            quality, reason = explain(int(code), input=self._input_name(culprit))
        return PiecewiseEstimate(
            value, value - reach, value + reach, quality, reason, receipt, home, slopes, added, note
        )

    def _estimate(self, x: Floats, signals: Signals, time: float) -> Estimate:
        return self._step(x, math.nan, signals, time, ESTIMATE)

    def _step_despite(self, finding: Finding, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        estimate = super()._step_despite(finding, x, y, signals, time)
        if finding.input and self.settings.memory:
            self._step(x, math.nan, signals, time, SKIP)
        return estimate

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None:
        if receipt and len(receipt) != len(self._receipt):
            raise ValueError("this receipt is from an estimator of another kind")
        self._unclaimed.wanted = not receipt
        published = receipt or self._unclaimed.claim(x)
        if published is not None:
            self._method.published[:] = published
        self._sample[TARGET], self._sample[TIME] = y, time
        self._method.advance(x, self._sheet, 0, LEARN if published is None else LEARN_WITH_RECEIPT)

    def _run(self, block: Block) -> Estimates:
        starts = range(0, len(block.y), _SHEET_ROWS)
        filled = np.concatenate([self._run_sheet(block, slice(at, at + _SHEET_ROWS)) for at in starts])
        code, value, scale, quantile = filled.T
        warming = np.isnan(value + (reach := scale * quantile))
        value = np.where(warming, np.nan, value)
        quality = QUALITY_OF[np.where(warming, reasons.WARMING, code.astype(np.int64))]
        return Estimates(value, value - reach, value + reach, quality)

    def _run_sheet(self, block: Block, rows: slice) -> Floats:
        """Each row's reason, value, scale and quantile."""
        x, done = block.x[rows], 0
        sheet, flat = np.zeros((len(x), len(self._sample))), x.ravel()
        sheet[:, TARGET], sheet[:, TIME] = block.y[rows], block.times[rows]
        while done < len(x):
            done = self._method.advance(flat, sheet, done, STEP)[0]
        for row in np.flatnonzero(np.isnan(block.y[rows])).tolist() if self._unclaimed.wanted else ():
            self._unclaimed.keep(x[row], sheet[row, RECEIPT:])
        return sheet[:, [REASON, RECEIPT + VALUE, RECEIPT + SCALE, RECEIPT + QUANTILE]]

    def _learned(self) -> Learned:
        return self._method.learned()

    def _relearn(self, learned: Learned) -> None:
        self._method.relearn(learned)

    def _checkpoint(self) -> State:
        return self._method.checkpoint() | nest("unclaimed", self._unclaimed.export())

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        self._method.resume(learned, checkpoint)
        self._unclaimed.restore(part("unclaimed", checkpoint))
