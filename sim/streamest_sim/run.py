"""What happened in a stretch of simulated time, with a row for each step of the plant."""

import math
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamest.core.arrays import Floats
from streamest.core.estimate import CODES, QUALITIES, Estimate, Quality
from streamest.engine.published import EstimateMessage

_BLOCK = 128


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
        shares = ", ".join(f"{100 * share:.3g}% {q}" for q in Quality if (share := self.share(q)))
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
        return f"<{self.seconds:.10g} s: {self.traces}>"


class Step(NamedTuple):
    truths: Mapping[str, float]
    estimates: Mapping[str, Estimate | EstimateMessage]
    measured: Mapping[str, float]  # before the step


def collect(steps: Iterator[Step], targets: Mapping[str, str], start: float, period: float) -> Run:
    """Packs the steps as they come, since there can be millions. `targets` names each estimator's."""
    count = 0
    truths: dict[str, array[float]] = {}
    rows = {estimator: array("d") for estimator in targets}
    while block := list(islice(steps, _BLOCK)):
        for name in {name: None for step in block for name in step.truths if name not in truths}:
            truths[name] = array("d", [math.nan]) * count
        for name, column in truths.items():
            column.extend([step.truths.get(name, math.nan) for step in block])
        for name, target in targets.items():
            cells = [
                (e.value, e.lower, e.upper, CODES[e.quality], truth.get(target), measured.get(target))
                for truth, estimates, measured in block
                for e in [estimates[name]]
            ]
            rows[name].frombytes(np.array(cells, np.float64).tobytes())
        count += len(block)
    traces = {}
    for name, packed in rows.items():
        value, lower, upper, codes, truth, baseline = np.asarray(packed).reshape(-1, 6).T
        traces[name] = Trace(value, lower, upper, QUALITIES[codes.astype(int)], truth, baseline)
    columns = {name: np.asarray(column) for name, column in truths.items()}
    return Run(start + period * np.arange(count), period * count, columns, traces)


def _mean(values: NDArray[Any]) -> float:
    return float(values.mean()) if len(values) else math.nan


def _rms(errors: Floats) -> float:
    return math.sqrt(_mean(errors[~np.isnan(errors)] ** 2))
