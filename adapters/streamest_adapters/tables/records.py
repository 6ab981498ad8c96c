"""Parquet and JSON Lines, whose cells have types and may be nested. A nested field is named by its path."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from streamest.core.errors import UserError
from streamest_adapters.tables.blocks import (
    BLOCK_ROWS,
    Block,
    Source,
    check_column_count,
    read_text,
    text_encoding,
)

# Polars recurses without a limit, so it gets no record that could nest deeper than this.
MOST_BRACKETS = 128


def path_to(key: str | int, parent: str = "") -> str:
    """A field's dotted path, in which a backslash escapes a dot."""
    step = str(key).replace(".", "\\.")
    return f"{parent}.{step}" if parent else step


def leaves(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    """The path and value of each plain field of decoded JSON."""
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(child, path_to(key, path))
    else:
        yield path, value


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        self._file = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        self._rows = self._file.select(pl.len()).collect().item()
        super().__init__(list(_flatten(self._file.head(BLOCK_ROWS // 32).collect())))

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        fields = [
            name
            for name in self._file.collect_schema()
            if any(f"{column}.".startswith(f"{path_to(name)}.") for column in columns)
        ]
        first = 0
        for frame in self._file.select(pl.selectors.by_name(fields) | pl.selectors.first()).collect_batches(
            chunk_size=BLOCK_ROWS
        ):
            if rows := len(frame):
                cells = _with_absent(_flatten(frame), columns, rows)
                yield Block(cells, first + 1 + np.arange(rows), (first + rows) / self._rows)
            first += rows


class JsonLines(Source):
    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._encoding = path, encoding or text_encoding(path)
        # A slow signal's field may first appear anywhere.
        names: dict[str, None] = {}
        for block in self.blocks(()):
            names |= dict.fromkeys(block.cells)
            check_column_count(len(names))
        if not names:
            raise UserError("the file is empty")
        super().__init__(list(names))

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        # Records that each have other fields make a block far larger than its text.
        for text in read_text(self._path, self._encoding, finer=8):
            records = pl.Series(text.text.split("\n")).str.strip_chars()
            filled = records != ""
            records, lines = records.filter(filled), text.first_line + np.flatnonzero(filled.to_numpy())
            if len(lines):
                cells = _read_alike(records) or _read_each(records.to_list(), lines.tolist())
                yield Block(_with_absent(cells, columns, len(lines)), lines, text.done)


def _read_alike(records: pl.Series) -> dict[str, pl.Series] | None:
    """The cells of records that are strict JSON and agree in their fields' types, or else None."""
    if (records.str.count_matches(r"[{\[]") > MOST_BRACKETS).any():
        return None
    try:
        cells = _flatten(pl.read_ndjson(records.str.join("\n").item().encode(), infer_schema_length=None))
    except pl.exceptions.PolarsError:
        return None
    # Where a field is an object in one record and a word in another, polars makes text of the object.
    texts = (column for column in cells.values() if column.dtype == pl.String)
    return None if any(column.str.contains(r"^[{\[]").any() for column in texts) else cells


def _read_each(records: list[str], lines: list[int]) -> dict[str, pl.Series]:
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    columns: dict[str, list[str | None]] = {}
    for row, (record, line) in enumerate(zip(records, lines, strict=True)):
        try:
            fields = list(leaves(decode(record))) if record.startswith("{") else None
        except (ValueError, RecursionError):
            fields = None
        if fields is None:
            raise UserError(f"line {line}: {record!r:.60} is not a JSON object, which each line must be")
        for path, value in fields:
            if path not in columns:
                check_column_count(len(columns) + 1)
                columns[path] = [None] * len(records)
            columns[path][row] = (
                None if value is None else json.dumps(value) if type(value) is bool else str(value)
            )
    return {path: pl.Series(values, dtype=pl.String) for path, values in columns.items()}


def _flatten(frame: pl.DataFrame) -> dict[str, pl.Series]:
    cells: dict[str, pl.Series] = {}

    def add(column: pl.Series, path: str) -> None:
        # Polars reads some names as patterns.
        column = column.alias("cell")
        if isinstance(column.dtype, pl.Struct):
            for field in column.struct.unnest():
                add(field, path_to(field.name, path))
        elif isinstance(column.dtype, pl.List | pl.Array):
            items = column.cast(pl.List(column.dtype.inner))
            check_column_count(longest := items.list.len().fill_null(0).to_numpy().max(initial=0))
            for index in range(longest):
                add(items.list.get(index, null_on_oob=True), path_to(index, path))
        else:
            check_column_count(len(cells) + 1)
            cells[path] = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column

    for column in frame:
        add(column, path_to(column.name))
    return cells


def _with_absent(cells: dict[str, pl.Series], columns: Sequence[str], rows: int) -> dict[str, pl.Series]:
    return dict.fromkeys(columns, pl.Series(dtype=pl.String).extend_constant(None, rows)) | cells
