"""Results as CSV that a spreadsheet can open safely."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import polars as pl
from numpy.typing import NDArray

from streamest_adapters.drafts import drafted, writing

_FORMULA = r"^(\s*[-=+@]|[\t\r])"


class ResultWriter:
    """Appends rows to a draft beside `path`, which takes its place only if the `with` block succeeds."""

    def __init__(self, path: Path | str) -> None:
        self._path, self._started = Path(path), False

    def __enter__(self) -> Self:
        with ExitStack() as stack, writing(self._path):
            self._file = stack.enter_context(stack.enter_context(drafted(self._path)).open("wb", buffering=0))
            self._closing = stack.pop_all()
        return self

    def write(self, columns: Mapping[str, NDArray[Any] | pl.Series | Sequence[object]]) -> None:
        """Append rows. The first call's names are the header. NaN and None become empty cells."""
        cells = (pl.Series(str(at), values, strict=False) for at, values in enumerate(columns.values()))
        with writing(self._path):
            if not self._started:
                header = _inert(pl.Series(list(columns), dtype=pl.String))
                header.to_frame().transpose().write_csv(self._file, include_header=False)
                self._started = True
            pl.DataFrame([_inert(column) for column in cells]).write_csv(self._file, include_header=False)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._closing.__exit__(kind, error, trace)


def _inert(cells: pl.Series) -> pl.Series:
    """Cells without NaN, and with an apostrophe before any text that a spreadsheet would run as a formula."""
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if isinstance(cells.dtype, pl.Enum) and not cells.dtype.categories.str.contains(_FORMULA).any():
        return cells
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    cells = cells.cast(pl.String)
    risky = cells.str.contains(_FORMULA)
    if not risky.any():
        return cells
    number = cells.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    return ("'" + cells).zip_with(risky & ~number, cells).alias(cells.name)
