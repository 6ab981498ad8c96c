"""What an estimator accepts as a sample. A masked value is NaN: no measurement, and no input."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats

# Squares and cubes of anything larger would overflow inside a model.
LARGEST = 1e100


class Block(NamedTuple):
    """Checked samples, a row each. An unmeasured y and an unknown time are NaN."""

    x: Floats
    y: Floats
    times: Floats
    signals: Mapping[str, Floats]

    def part(self, start: int, end: int) -> "Block":
        signals = {name: column[start:end] for name, column in self.signals.items()}
        return Block(self.x[start:end], self.y[start:end], self.times[start:end], signals)

    def sample(self, row: int) -> tuple[Floats, float, dict[str, float], float]:
        """The arguments of a step."""
        signals = {name: column.item(row) for name, column in self.signals.items()}
        return self.x[row], self.y.item(row), signals, self.times.item(row)


def as_target(y: Any) -> float:
    if y is None or (type(y) is not float and np.ma.is_masked(y)):
        return math.nan
    target = float(y)
    if abs(target) > LARGEST:
        raise ValueError(f"y must be finite, and within ±{LARGEST:g}, but it is {target}")
    return target


def as_time(time: Any) -> float:
    if time is None or np.ma.is_masked(time):
        return math.nan
    try:
        return float(time)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"time must be a number of seconds, but it is {time!r}") from None


def as_row(x: ArrayLike) -> Floats:
    row = _floats(x)
    if row.ndim != 1 or not len(row):
        raise ValueError(f"x must be a number or a sequence of numbers, but its shape is {row.shape}")
    numbers = row.tolist()
    if not math.hypot(*numbers) <= LARGEST and not all(abs(number) <= LARGEST for number in numbers):
        raise ValueError(f"x must be finite, and within ±{LARGEST:g}, but it is {numbers}")
    return row


def as_block(
    X: ArrayLike, y: ArrayLike | None, times: ArrayLike | None, signals: Mapping[str, ArrayLike]
) -> Block:
    rows = _floats(X)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2:
        raise ValueError(f"X must have a row for each sample, but its shape is {rows.shape}")
    targets = _column("y", y, len(rows))
    refused = ~(np.abs(rows) <= LARGEST).all(axis=1) | (np.abs(targets) > LARGEST)
    if refused.any():
        raise ValueError(f"row {refused.argmax()}: x and y must be finite, and within ±{LARGEST:g}")
    columns = {name: _column(name, values, len(rows)) for name, values in signals.items()}
    return Block(rows, targets, _column("times", times, len(rows)), columns)


def _column(name: str, values: ArrayLike | None, rows: int) -> Floats:
    column = np.full(rows, np.nan) if values is None else _floats(values)
    if column.shape != (rows,):
        raise ValueError(f"{name} must have one value for each of the {rows} rows, not shape {column.shape}")
    return column


def _floats(values: ArrayLike) -> Floats:
    """A contiguous, writable copy, as kernels need."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    return np.array(values, np.float64, order="C", ndmin=1)
