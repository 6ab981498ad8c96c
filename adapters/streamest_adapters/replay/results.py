"""The columns of `--out`: each estimator's answer on each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from streamest.core.arrays import Ints
from streamest.core.estimate import CODES, Estimate, Estimates, Quality
from streamest.engine.config import Wiring

_OF_MONITORS = ("alarm", "suspects", "expected", "missing")
_QUALITY_CELLS = pl.Series([*map(str, Quality), None], dtype=pl.Enum([*map(str, Quality)]))


class Results:
    """A row on which an estimator said nothing has empty cells."""

    def __init__(self, estimators: Mapping[str, Wiring], rows: int) -> None:
        self._numbers = {name: np.full((3, rows), np.nan) for name in estimators}
        self._codes = {name: np.full(rows, len(Quality)) for name in self._numbers}
        self._verdicts: dict[str, list[tuple[str | None, ...]]] = {
            name: [(None,) * len(_OF_MONITORS)] * rows for name, own in estimators.items() if not own.target
        }

    def put(self, name: str, row: int, estimate: Estimate) -> None:
        self._numbers[name][:, row] = estimate.value, estimate.lower, estimate.upper
        self._codes[name][row] = CODES[estimate.quality]
        if name in self._verdicts and (alarm := getattr(estimate, "alarm", None)) is not None:
            lists = (";".join(map(str, getattr(estimate, field))) or None for field in _OF_MONITORS[1:])
            self._verdicts[name][row] = (str(alarm).lower(), *lists)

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
            if name in self._verdicts:
                columns[f"{name}.score"] = numbers[0]
                for at, field in enumerate(_OF_MONITORS):
                    columns[f"{name}.{field}"] = pl.Series(
                        [row[at] for row in self._verdicts[name]], dtype=pl.String
                    )
        return columns
