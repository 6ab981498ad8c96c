"""What every file format hands on: a stretch of rows, with cells not yet read as numbers or times."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import chardet
import polars as pl

from streamest.core.arrays import Bools, Ints
from streamest.core.errors import UserError
from streamest.engine.time.stamps import TimeUnit

BLOCK_CHARACTERS = 2**20
BLOCK_ROWS = 2**15
LONGEST_LINE = 2**20
MOST_COLUMNS = 10_000
WESTERN = "Windows-1252"  # among mere numbers and a few names, other code pages cannot be told from it
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", WESTERN)
_ENCODING_BYTES = 2**22


class Block(NamedTuple):
    cells: dict[str, pl.Series]
    lines: Ints
    done: float
    cell_lines: Mapping[str, Ints] = {}
    """For columns whose cells come from other lines than their rows do."""
    times: Ints | None = None

    def line(self, column: str, row: int) -> int:
        return int(self.cell_lines.get(column, self.lines)[row])

    def text(self, column: str) -> pl.Series:
        cells = self.cells[column]
        if cells.dtype == pl.Binary:
            return cells.bin.encode("hex").str.replace("^", "0x")
        return cells.dt.to_string("iso:strict") if cells.dtype.is_temporal() else cells.cast(pl.String)

    def labels(self, columns: Sequence[str]) -> pl.Series:
        """One text for each row, which is the same where all these columns are."""
        texts = [self.text(column).fill_null("") for column in columns]
        if not texts:
            return pl.repeat("", len(self.lines), eager=True)
        return reduce(lambda left, right: left + "\n" + right, texts)

    def refuse(self, column: str, rows: pl.Series | Bools, problem: str) -> None:
        """Raise a UserError about the first of the marked rows, if there is one."""
        if rows.any():
            raise UserError(self.describe(column, rows, problem))

    def describe(self, column: str, rows: pl.Series | Bools, problem: str) -> str:
        row = pl.Series(rows).arg_true()[0]
        cell = self.text(column)[row] or ""
        return f"line {self.line(column, row)}, column {column!r}: {cell!r:.60} {problem}"


class Topic(NamedTuple):
    """Of a robot log."""

    paths: list[str]
    messages: int
    time: str | None
    """The path to a message's own stamp."""
    time_unit: TimeUnit | None = None


class Source(ABC):
    time: str | None = None
    """For a log, whose blocks come with their times, the column that spells them."""
    topics: Mapping[str, Topic] = {}
    series_apart = False
    """Whether the format itself keeps each signal's readings apart from the others'."""
    captions: Mapping[str, Sequence[str]] = {}
    """What stands under each column's name, such as its unit."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.notes: list[str] = []

    @abstractmethod
    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        """The file from its start, in blocks that are not empty and hold at least these columns."""


class Text(NamedTuple):
    """Whole lines of a file, each ending in a line feed."""

    text: str
    first_line: int
    done: float
    next_line: Callable[[], str]
    """Takes one more line from the file, to finish a quoted cell."""


def check_column_count(count: int) -> None:
    if count > MOST_COLUMNS:
        raise UserError(f"the table has more than {MOST_COLUMNS:,} columns")


def check_size(path: Path, largest: int, kind: str) -> None:
    """For the formats whose libraries read a file whole."""
    if path.stat().st_size > largest:
        raise UserError(f"{kind} can be {largest // 10**6:,} MB at the most")


def text_encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_ENCODING_BYTES)
    encoding = chardet.detect(head, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise UserError("this is not text, and its extension is that of no other format that is read")
    return encoding


def read_text(path: Path, encoding: str, skip: int = 0, finer: int = 1) -> Iterator[Text]:
    """The file's text after `skip` lines, in blocks of the usual size divided by `finer`."""
    size, lines_read = path.stat().st_size, 0

    def next_line() -> str:
        nonlocal lines_read
        line = file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise UserError(f"a line is longer than {LONGEST_LINE:,} characters")
        lines_read += line.endswith("\n")
        return line

    with path.open("rb") as raw, io.TextIOWrapper(raw, encoding) as file:
        for _ in range(skip):
            if not next_line():
                return
        while text := file.read(BLOCK_CHARACTERS // finer):
            first_line = lines_read + 1
            lines_read += text.count("\n")
            text = (text + next_line()).removeprefix("\ufeff").removesuffix("\n") + "\n"
            yield Text(text, first_line, raw.tell() / size, next_line)
