"""What happened in a stretch of simulated time, with a row for each step of the plant."""

import math
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamest.arrays import Floats
from streamest.engine.published import EstimateMessage
from streamest.estimate import QUALITIES, Estimate, Quality

_CODES = {quality: code for code, quality in enumerate(Quality)}


@dataclass(frozen=True, repr=False)
class Trace:
    """One estimator as the controller saw it, with NaN for none. So is a figure with nothing to go on."""

    value: Floats
    lower: Floats
    upper: Floats
    quality: NDArray[Any]
    truth: Floats
    baseline: Floats
    """The last measurement of the target to have arrived before the step."""

    @property
    def rmse(self) -> float:
        """Against the truth, over the steps that had a value."""
        return _rms(self.value - self.truth)

    @property
    def baseline_rmse(self) -> float:
        """The same for the baseline, over the same steps."""
        return _rms((self.baseline - self.truth)[~np.isnan(self.value)])

    @property
    def worst_good_error(self) -> float:
        errors = np.abs(self.value - self.truth)[self.quality == Quality.GOOD]
        return float(np.fmax.reduce(errors, initial=math.nan))

    @property
    def coverage(self) -> float:
        """The share of the steps with bounds in which they held the truth."""
        bounded = ~np.isnan(self.lower + self.upper + self.truth)
        return _mean(((self.lower <= self.truth) & (self.truth <= self.upper))[bounded])

    def share(self, quality: str) -> float:
        """The share of all steps with that quality."""
        return _mean(self.quality == Quality(quality))

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%} {q}" for q in Quality if (share := self.share(q)))
        return f"<RMSE {self.rmse:.3g}, baseline {self.baseline_rmse:.3g}; {shares}>"


@dataclass(frozen=True, repr=False)
class Run:
    """`run["name"]` is an estimator's `Trace`."""

    t: Floats
    """Seconds since the rig began."""
    seconds: float
    truth: dict[str, Floats]
    """Each signal of the plant, with NaN where a step did not give it."""
    traces: dict[str, Trace]

    def __getitem__(self, estimator: str) -> Trace:
        return self.traces[estimator]

    def __repr__(self) -> str:
        return f"<{self.seconds:g} s: {self.traces}>"


class Log:
    """Collects the rows of a `Run`, packed, as there can be millions."""

    def __init__(self, targets: Mapping[str, str]) -> None:
        self.steps, self._targets = 0, targets
        self._truths: dict[str, array[float]] = {}
        self._rows = {estimator: array("d") for estimator in targets}

    def add(
        self,
        truths: Mapping[str, float],
        estimates: Iterable[Estimate | EstimateMessage],
        measured: Mapping[str, float],
    ) -> None:
        for name in [name for name in truths if name not in self._truths]:
            self._truths[name] = array("d", [math.nan]) * self.steps
        for name, column in self._truths.items():
            column.append(truths.get(name, math.nan))
        for (name, target), e in zip(self._targets.items(), estimates, strict=True):
            row = (e.value, e.lower, e.upper, _CODES[e.quality], truths.get(target), measured.get(target))
            self._rows[name].extend([math.nan if cell is None else cell for cell in row])
        self.steps += 1

    def finish(self, start: float, period: float) -> Run:
        traces = {}
        for name, rows in self._rows.items():
            value, lower, upper, codes, truth, baseline = np.asarray(rows).reshape(-1, 6).T
            traces[name] = Trace(value, lower, upper, QUALITIES[codes.astype(int)], truth, baseline)
        truths = {name: np.asarray(column) for name, column in self._truths.items()}
        return Run(start + period * np.arange(self.steps), period * self.steps, truths, traces)


def _mean(values: NDArray[Any]) -> float:
    return float(values.mean()) if len(values) else math.nan


def _rms(errors: Floats) -> float:
    return math.sqrt(_mean(errors[~np.isnan(errors)] ** 2))
