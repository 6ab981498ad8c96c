"""CSV and its kin, as blocks of text cells."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from streamest.core.arrays import Ints
from streamest.core.errors import UserError
from streamest_adapters.tables.blocks import (
    WESTERN,
    Block,
    Source,
    Text,
    check_column_count,
    read_text,
    text_encoding,
)
from streamest_adapters.tables.layout import ANNOTATIONS, find_layout, single_spaced
from streamest_adapters.tables.options import TableOptions

MOST_CELLS_IN_BLOCK = 2**25

_SUMMARY = re.compile(r"(?i)(grand )?(total|sum|average|avg|mean|min(imum)?|max(imum)?|count)s?:?|\$\w+\$")
_REMARK = re.compile(r"(?i)[\W\d]*[^\W\d]{3,}\W+[^\W\d]{2,}.*|\W*(end|eof)\W*|\W+")


class Delimited(Source):
    def __init__(self, path: Path, options: TableOptions) -> None:
        self._path, self._encoding = path, options.encoding or text_encoding(path)
        skipped = (options.header_line or 1) - 1
        head = next(read_text(path, self._encoding, skipped), None)
        if head is None or not head.text.strip():
            raise UserError("the file is empty" if not skipped else "--header-line is past the file's end")
        stated = {"space": " ", "tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
        if stated and len(stated.encode()) != 1:
            raise UserError(f"--separator must be one ASCII character, 'tab' or 'space', not {stated!r}")
        layout = find_layout(head.text, stated, options.header_line is not None)
        check_column_count(len(layout.header))
        self.separator, self._header = layout.separator, layout.header
        self._skip = skipped + layout.lines_above_data
        super().__init__([name for name in layout.header if name])
        if self._encoding == WESTERN and not options.encoding and not "".join(self.names).isascii():
            self.notes.append(f"read as {WESTERN}. If names look wrong, give --encoding.")
        self.captions = {
            name: [row[at] for row in layout.captions if row[at:]] for at, name in enumerate(layout.header)
        }

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        width = len(self._header)
        for text in read_text(self._path, self._encoding, self._skip):
            if text.text.count("\n") * width > MOST_CELLS_IN_BLOCK:
                raise UserError(f"the rows from line {text.first_line} have far fewer cells than the header")
            if self.separator == " ":
                text = text._replace(text=single_spaced(text.text))
            split = _split_regular if _is_regular(text.text, self.separator) else _split_irregular
            # Two spare columns show whether a row is too long.
            frame, lines = split(text, self.separator, width + 2)
            if '"' in text.text or " " in text.text:
                frame = frame.select(pl.all().str.strip_chars().replace("", None))
            self._check_width(frame[:, width:], lines)
            keep = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            if self.names[-1] in text.text or ANNOTATIONS[0] in text.text:
                keep &= ~self._heads_again(frame)
            while text.done == 1 and keep.any() and _is_footer(frame, last := keep.arg_true()[-1]):
                keep[last] = False
            if not keep.all():
                frame, lines = frame.filter(keep), lines[keep.to_numpy()]
            if len(lines):
                yield Block(dict(zip(self._header, frame, strict=False)), lines, text.done)

    def _heads_again(self, frame: pl.DataFrame) -> pl.Series:
        """A logger that restarts repeats its header, and so does InfluxDB for each series."""
        same = (pl.nth(at).eq_missing(name) for at, name in enumerate(self._header) if name)
        return frame.select(
            pl.all_horizontal(same) | pl.nth(0).is_in(ANNOTATIONS).fill_null(False)
        ).to_series()

    def _check_width(self, spare: pl.DataFrame, lines: Ints) -> None:
        rows = [column.is_not_null().arg_true()[0] for column in spare if column.count()]
        if rows:
            raise UserError(
                f"line {lines[min(rows)]} has more cells than the {len(self._header)} of the header. Quote "
                f"cells that hold {self.separator!r}, or give --separator or --header-line."
            )


def _is_footer(frame: pl.DataFrame, row: int) -> bool:
    """Whether the row is a remark, or starts with a word such as "Total" that labels no other row."""
    column, *others = (column for column in frame if column[row])
    if not others and row and frame[0].null_count().sum_horizontal()[0] < frame.width - 1:
        return bool(_REMARK.fullmatch(column[row]))
    return bool(_SUMMARY.fullmatch(column[row])) and (column == column[row]).sum() == 1


def _is_regular(text: str, separator: str) -> bool:
    """Whether each row is one line, and quotes stand only around whole cells, as polars needs."""
    end = rf"\x{ord(separator):02x}\n"
    return (
        '"' not in text or pl.Series([text]).str.contains(rf'^(?:(?:(?:"[^"\n]*")+|[^"{end}]*)[{end}])*$')[0]
    )


def _split_regular(text: Text, separator: str, width: int) -> tuple[pl.DataFrame, Ints]:
    frame = pl.read_csv(
        text.text.encode(),
        has_header=False,
        separator=separator,
        schema={str(column): pl.String for column in range(width)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )
    return frame, text.first_line + np.arange(len(frame))


def _split_irregular(text: Text, separator: str, width: int) -> tuple[pl.DataFrame, Ints]:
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
