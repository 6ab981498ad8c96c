"""CSV and its kin: find the separator and the header, then read the rows below as text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from streamest.errors import UserError
from streamest_adapters.tables.blocks import Block, Integers, Text, read_text
from streamest_adapters.tables.options import TableOptions

HEAD_ROWS = 200
# Commas come last, as they also occur inside the numbers of the other three.
SEPARATORS = "\t;|,"

_VALUE = re.compile(r"(?i)[-+−(.,]?\d[-+−\d.,:/'\setz)]*|\d+[-/ ]\w+[-/ ]\d+.*\d:\d\d.*|true|false|nan")
_NO_READING = re.compile(r"(?i)bad.*|#\w.*|n/?a|null|")
_SUMMARY = re.compile(r"(?i)(grand )?(total|sum|average|mean)s?:?")


class _Row(NamedTuple):
    cells: list[str]
    last_line: int

    @property
    def labels(self) -> int:
        """How many different names the row could give, which is none if it holds a number or a time."""
        return 0 if any(map(_VALUE.fullmatch, self.cells)) else len(set(self.cells) - {""})


class Delimited:
    def __init__(self, path: Path, options: TableOptions) -> None:
        self._path, self._encoding = path, options.encoding
        skipped = (options.header_line or 1) - 1
        head = next(read_text(path, options.encoding, skipped), None)
        if head is None or not head.text.strip():
            raise UserError("the file is empty" if not skipped else "--header-line is past the file's end")
        stated = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
        if stated and len(stated.encode()) != 1:
            raise UserError(f"--separator must be one ASCII character or 'tab', not {stated!r}")
        self.separator, header, below = _layout(head, stated or SEPARATORS, options.header_line is not None)
        self._header = header.cells
        self.names = [name for name in header.cells if name]
        self._skip = skipped + [header, *takewhile(_is_units, below)][-1].last_line

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        width = len(self._header)
        for text in read_text(self._path, self._encoding, self._skip):
            split = _split_quoted if '"' in text.text else _split_plain
            # Two spare columns show whether a row is too long.
            frame, lines = split(text, self.separator, width + 2)
            if '"' in text.text or " " in text.text:
                frame = frame.select(pl.all().str.strip_chars().replace("", None))
            self._check_width(frame[:, width:], lines)
            keep = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            if keep.any() and _is_summary(frame, last := keep.arg_true()[-1]) and text.done == 1:
                keep[last] = False
            if not keep.all():
                frame, lines = frame.filter(keep), lines[keep.to_numpy()]
            if len(lines):
                yield Block(dict(zip(self._header, frame, strict=False)), lines, text.done)

    def _check_width(self, spare: pl.DataFrame, lines: Integers) -> None:
        rows = [column.is_not_null().arg_true()[0] for column in spare if column.count()]
        if rows:
            raise UserError(
                f"line {lines[min(rows)]} has more cells than the {len(self._header)} of the header. Quote "
                f"cells that hold {self.separator!r}, or give --separator or --header-line."
            )


def _layout(head: Text, separators: str, header_is_first: bool) -> tuple[str, _Row, list[_Row]]:
    """The separator that splits a header and the rows below it alike, that header, and those rows."""
    layouts = []
    for separator in separators:
        reader = csv.reader(io.StringIO(head.text), delimiter=separator, skipinitialspace=True)
        rows = [_Row([cell.strip() for cell in row], reader.line_num) for row in islice(reader, HEAD_ROWS)]
        at = 0 if header_is_first else _header_index(rows)
        if at is not None and any(rows[at].cells):
            header, below = rows[at], rows[at + 1 :]
            filled = [len(row.cells) for row in below if any(row.cells)]
            splits = len(header.cells) > 1 and (not filled or max(filled) > 1)
            layouts.append(((splits, splits * sum(width > 1 for width in filled)), separator, header, below))
    if not layouts:
        raise UserError(
            "no line looks like a header of column names. Add one, or give its number with --header-line."
        )
    return max(layouts, key=lambda layout: layout[0])[1:]


def _header_index(rows: list[_Row]) -> int | None:
    """The first row with the most names. An equal row after a gap wins, as details may stand above it."""
    best = None
    for at, row in enumerate(rows):
        if not row.labels or all(map(_NO_READING.fullmatch, row.cells)):
            continue
        if best is None or row.labels > rows[best].labels:
            best = at
        elif row.labels == rows[best].labels and not any(rows[at - 1].cells):
            best = best if row.cells == rows[best].cells or _is_bracketed(row) else at
    return best


def _is_bracketed(row: _Row) -> bool:
    return any(cell.startswith(("(", "[")) for cell in row.cells)


def _is_units(row: _Row) -> bool:
    return not any(row.cells) or (
        row.labels > 0 and not any(map(_NO_READING.fullmatch, filter(None, row.cells)))
    )


def _is_summary(frame: pl.DataFrame, row: int) -> bool:
    """Whether the row starts with a word such as "Total" in a column that is not one of labels."""
    column = next(column for column in frame if column[row])
    above = column.head(row).drop_nulls().tail(HEAD_ROWS)
    return bool(_SUMMARY.fullmatch(column[row])) and column[row] not in above.to_list()


def _split_plain(text: Text, separator: str, width: int) -> tuple[pl.DataFrame, Integers]:
    frame = pl.read_csv(
        text.text.encode(),
        has_header=False,
        separator=separator,
        quote_char=None,
        schema={str(column): pl.String for column in range(width)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )
    return frame, text.first_line + np.arange(len(frame))


def _split_quoted(text: Text, separator: str, width: int) -> tuple[pl.DataFrame, Integers]:
    """Polars takes neither an inch mark in a cell nor a space before a quote, and does not count lines."""
    source = chain(io.StringIO(text.text), iter(text.next_line, ""))
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    rows, lines, padding, count = [], [], [""] * width, text.text.count("\n")
    while reader.line_num < count:
        lines.append(text.first_line + reader.line_num)
        try:
            rows.append((next(reader) + padding)[:width])
        except csv.Error:
            raise UserError(f"line {lines[-1]} has a quote that does not close at its cell's end") from None
    columns = {str(at): column for at, column in enumerate(zip(*rows, strict=True))}
    return pl.DataFrame(columns), np.array(lines)
