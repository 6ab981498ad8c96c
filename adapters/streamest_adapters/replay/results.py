"""The columns of `--out`: each estimator's answer on each row."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from streamest.core.arrays import Ints
from streamest.core.estimate import CODES, Estimate, Estimates, Quality

_QUALITY_CELLS = pl.Series([*map(str, Quality), None], dtype=pl.Enum([*map(str, Quality)]))


class Results:
    """A row on which an estimator said nothing has empty cells."""

    def __init__(self, estimators: Iterable[str], rows: int) -> None:
        self._numbers = {name: np.full((3, rows), np.nan) for name in estimators}
        self._codes = {name: np.full(rows, len(Quality)) for name in self._numbers}

    def put(self, name: str, row: int, estimate: Estimate) -> None:
        self._numbers[name][:, row] = estimate.value, estimate.lower, estimate.upper
        self._codes[name][row] = CODES[estimate.quality]

    def put_block(self, name: str, rows: slice, estimates: Estimates) -> Ints:
        """Gives the qualities' codes."""
        self._numbers[name][:, rows] = estimates[:3]
        self._codes[name][rows] = np.frombuffer(
            bytes(map(CODES.__getitem__, estimates.quality.tolist())), np.uint8
        )
        return self._codes[name][rows]

    def columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for name, numbers in self._numbers.items():
            columns |= dict(zip((f"{name}.value", f"{name}.lower", f"{name}.upper"), numbers, strict=True))
            columns[f"{name}.quality"] = _QUALITY_CELLS.gather(self._codes[name])
        return columns
