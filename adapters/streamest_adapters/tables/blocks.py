"""What every file format hands on: a stretch of rows, with cells not yet read as numbers or times."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl

from streamest.core.arrays import Bools, Ints
from streamest.core.errors import UserError

BLOCK_CHARACTERS = 2**20
BLOCK_ROWS = 2**15
LONGEST_LINE = 2**20
MOST_COLUMNS = 10_000


class Block(NamedTuple):
    cells: dict[str, pl.Series]
    lines: Ints
    done: float
    cell_lines: Mapping[str, Ints] = {}
    """For columns whose cells come from other lines than their rows do."""

    def line(self, column: str, row: int) -> int:
        return int(self.cell_lines.get(column, self.lines)[row])

    def text(self, column: str) -> pl.Series:
        cells = self.cells[column]
        if cells.dtype == pl.Binary:
            return cells.bin.encode("hex").str.replace("^", "0x")
        return cells.dt.to_string("iso:strict") if cells.dtype.is_temporal() else cells.cast(pl.String)

    def refuse(self, column: str, rows: pl.Series | Bools, problem: str) -> None:
        """Raise a UserError about the first of the marked rows, if there is one."""
        if rows.any():
            row = pl.Series(rows).arg_true()[0]
            cell = self.text(column)[row] or ""
            raise UserError(f"line {self.line(column, row)}, column {column!r}: {cell!r:.60} {problem}")


class Source(Protocol):
    names: list[str]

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


def read_text(path: Path, encoding: str | None, skip: int = 0, finer: int = 1) -> Iterator[Text]:
    """The file's text after `skip` lines, in blocks of the usual size divided by `finer`."""
    size, lines_read = path.stat().st_size, 0

    def next_line() -> str:
        nonlocal lines_read
        line = file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise UserError(f"a line is longer than {LONGEST_LINE:,} characters")
        lines_read += line.endswith("\n")
        return line

    with path.open("rb") as raw, io.TextIOWrapper(raw, encoding or "utf-8-sig") as file:
        for _ in range(skip):
            if not next_line():
                return
        while text := file.read(BLOCK_CHARACTERS // finer):
            first_line = lines_read + 1
            lines_read += text.count("\n")
            text = (text + next_line()).removeprefix("\ufeff").removesuffix("\n") + "\n"
            yield Text(text, first_line, raw.tell() / size, next_line)
