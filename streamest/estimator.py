"""The verbs that every estimator has, and the checks that guard them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from streamest.arrays import Floats
from streamest.estimate import Estimate, Estimates
from streamest.settings import Settings
from streamest.state import State

# Squares and cubes of anything larger would overflow inside a model.
LARGEST = 1e100

Signals = Mapping[str, float]
Summary = dict[str, Any]
Job = Callable[[], Summary]

_NO_SIGNALS: Mapping[str, Any] = MappingProxyType({})


class Estimator(ABC):
    """Learns from one sample at a time, in bounded memory.

    `x` is a number or a sequence, whose length the first sample fixes. A `y` of None or NaN was not measured.
    `signals` holds the values of any signals that the settings name; one left out has no reading.
    A sample that is refused raises ValueError and changes nothing.
    """

    answer: ClassVar[type[Estimate]] = Estimate
    """The class of this method's estimates."""
    needs_refit: ClassVar[bool] = False
    """Whether estimates depend on `refit`, whose result must then be handed to `adopt`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.inputs = 0

    def step(self, x: ArrayLike, y: float | None = None, signals: Signals = _NO_SIGNALS) -> Estimate:
        """Estimate from `x` without seeing `y`, then learn `y` if there is one."""
        target = _target(y)
        return self._step(self._row(x), target, signals)

    def learn(
        self, x: ArrayLike, y: float | None, signals: Signals = _NO_SIGNALS, receipt: tuple[float, ...] = ()
    ) -> None:
        """Learn only: history, or a late measurement, with the `receipt` of the estimate made at its time."""
        target = _target(y)
        row = self._row(x)
        if not math.isnan(target):
            self._learn(row, target, signals, receipt)

    def estimate(self, x: ArrayLike, signals: Signals = _NO_SIGNALS) -> Estimate:
        """What `step(x)` would answer. Changes nothing."""
        if not self.inputs:
            return self.settings.build().step(x, None, signals)
        return self._estimate(self._row(x), signals)

    def run(
        self, X: ArrayLike, y: ArrayLike | None = None, signals: Mapping[str, ArrayLike] = _NO_SIGNALS
    ) -> Estimates:
        """`step` over arrays, with a row of `X` for each sample."""
        rows = np.array(X, np.float64, order="C")
        rows = rows[:, None] if rows.ndim == 1 else rows
        if rows.ndim != 2:
            raise ValueError(f"X must have a row for each sample, but its shape is {rows.shape}")
        targets = np.full(len(rows), np.nan) if y is None else _column("y", y, len(rows))
        columns = {name: _column(name, values, len(rows)) for name, values in signals.items()}
        if not len(rows):
            return Estimates(np.empty(0), np.empty(0), np.empty(0), np.empty(0, object))
        refused = ~(np.abs(rows) <= LARGEST).all(axis=1) | (np.abs(targets) > LARGEST)
        if refused.any():
            raise ValueError(f"row {refused.argmax()}: x and y must be finite, and within ±{LARGEST:g}")
        self._row(rows[0])
        return self._run(rows, targets, columns)

    def refit(self) -> Job | None:
        """Work too slow for a step, on a copy of the data: a picklable call that gives a JSON summary."""
        return None

    def defer_refits(self) -> None:  # noqa: B027
        """Leave every refit to the caller, who runs it where it delays no step."""

    def adopt(self, summary: Summary) -> None:
        """Answer from this result of `refit` from now on. Only where `needs_refit` is true."""
        raise NotImplementedError

    def export_state(self) -> State:
        """A copy of all that was learned, as arrays and JSON values."""
        return {"inputs": self.inputs} | (self._export() if self.inputs else {})

    def restore_state(self, state: State) -> None:
        """Carry on from the `export_state` of an estimator with the same settings."""
        self.inputs = 0
        if state["inputs"]:
            self._begin(state["inputs"])
            self._restore(state)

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
        return self._checked_row(x)

    def _checked_row(self, x: ArrayLike) -> Floats:
        row = np.array(x, np.float64, ndmin=1)
        if row.ndim != 1 or not len(row):
            raise ValueError(f"x must be a number or a sequence of numbers, but its shape is {row.shape}")
        numbers = row.tolist()
        if not math.hypot(*numbers) <= LARGEST and not all(abs(number) <= LARGEST for number in numbers):
            raise ValueError(f"x must be finite, and within ±{LARGEST:g}, but it is {numbers}")
        if len(numbers) != self.inputs:
            if self.inputs:
                raise ValueError(f"x has {len(numbers)} values, but earlier samples had {self.inputs}")
            self._begin(len(numbers))
        return row

    def _begin(self, inputs: int) -> None:
        self.settings.check_inputs(inputs)
        self._allocate(inputs)
        self.inputs, self._x = inputs, np.zeros(inputs)

    # A method fills in the rest. Its x is checked, contiguous and only lent; an unmeasured y is NaN.

    @abstractmethod
    def _allocate(self, inputs: int) -> None: ...

    @abstractmethod
    def _step(self, x: Floats, y: float, signals: Signals) -> Estimate: ...

    @abstractmethod
    def _learn(self, x: Floats, y: float, signals: Signals, receipt: tuple[float, ...]) -> None: ...

    @abstractmethod
    def _estimate(self, x: Floats, signals: Signals) -> Estimate: ...

    @abstractmethod
    def _run(self, rows: Floats, targets: Floats, signals: Mapping[str, Floats]) -> Estimates: ...

    @abstractmethod
    def _export(self) -> State: ...

    @abstractmethod
    def _restore(self, state: State) -> None: ...


def _target(y: float | None) -> float:
    if y is None:
        return math.nan
    target = float(y)
    if abs(target) > LARGEST:
        raise ValueError(f"y must be finite, and within ±{LARGEST:g}, but it is {target}")
    return target


def _column(name: str, values: ArrayLike, rows: int) -> Floats:
    column = np.array(values, np.float64)
    if column.shape != (rows,):
        raise ValueError(f"{name} must have one value for each of the {rows} rows, not shape {column.shape}")
    return column
