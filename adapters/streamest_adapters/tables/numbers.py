"""Cells as numbers, whichever decimal mark they use.

Most cells show their mark (12,5 and 1,234.5), but 1,234 and 1.234 do not. A column's other cells settle
those. Failing that, the rest of the table may confirm a mark as decimal, but never as a thousands mark.
"""

from collections import Counter

import numpy as np
import polars as pl

from streamest.core.arrays import Floats, Ints
from streamest.core.samples import LARGEST
from streamest_adapters.tables.blocks import Block

_OTHER = {".": ",", ",": "."}
_SWITCHES = {"true": "1", "false": "0", "on": "1", "off": "0"}
# What programs write into an empty cell. Any other word, such as "Bad Input", tells of a fault.
_FILLERS = [
    "nan",
    "-nan",
    "na",
    "n/a",
    "#na",
    "\\n",
    "nil",
    "–",
    "—",
    "---",
    "#n/a",
    "null",
    "none",
    "-",
    "--",
    "?",
    ".",
]
_BEFORE, _AFTER, _GAP = r"^[\s(+\-−]*", r"[\s)\-]*$", r"\s'’"


class NumberReader:
    """Reads one table's columns, keeps each one's decimal mark, and counts the cells that are no number."""

    def __init__(self, decimal: str | None, semicolons: bool = False) -> None:
        self.unreadable: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self._decimal, self._semicolons = decimal, semicolons
        self._marks: dict[str, str] = {}

    def read(self, block: Block, column: str) -> tuple[Floats, Ints]:
        """The readings, and the rows whose cell is not merely empty but tells of a fault."""
        cells = block.cells[column]
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            block = block._replace(cells=block.cells | {column: block.text(column)})
            cells, numbers = self.parse(block, column)
            failed = (cells.is_not_null() & numbers.fill_nan(None).is_null()).to_numpy()
        else:
            numbers, failed = cells.cast(pl.Float64), np.zeros(len(cells), bool)
        values = numbers.to_numpy(writable=True)
        # Some loggers mark a failed reading with the largest float, which no model can take.
        failed = failed | (np.abs(values) > LARGEST)
        faulty = np.flatnonzero(failed)
        if len(faulty):
            words = block.text(column).gather(faulty).str.strip_chars().str.to_lowercase()
            faulty = faulty[~words.is_in(_FILLERS).to_numpy()]
            values[failed] = np.nan
            self.unreadable[column] += int(failed.sum())
            row = int(failed.argmax())
            self.examples.setdefault(
                column, f"{block.cells[column][row]!r:.40} on line {block.line(column, row)}"
            )
        return values, faulty

    def parse(self, block: Block, column: str) -> tuple[pl.Series, pl.Series]:
        """A column of text as Python would spell it, and as floats: null where a cell is no number."""
        cells, mark = block.cells[column], self._mark(block, column)
        if mark == ",":
            cells = cells.str.replace_many(_OTHER)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            rows = (numbers.is_null() & cells.is_not_null()).arg_true()
            cells = cells.clone().scatter(rows, _respell(cells.gather(rows)))
            numbers = cells.cast(pl.Float64, strict=False)
            block.refuse(
                column,
                cells.str.contains(r"^[-+]?[\d.]*,[\d.,]*\d(e[-+]?\d+)?$"),
                f"is not a number with the decimal mark {mark!r}. Keep to one mark, or give --decimal.",
            )
        return cells, numbers

    def _mark(self, block: Block, column: str) -> str:
        if mark := self._decimal or self._marks.get(column):
            return mark
        cells = block.cells[column]
        if not cells.str.contains("[.,]").any():
            return "."
        marks = _marks_shown(cells) or [
            self._confirm(block, column, mark) for mark in _OTHER if _in_doubt(cells, mark).any()
        ]
        if not marks:
            return "."
        return self._marks.setdefault(column, marks[0])

    def _confirm(self, block: Block, column: str, mark: str) -> str:
        texts = (cells for cells in block.cells.values() if cells.dtype == pl.String)
        shown = {mark for cells in texts for mark in _marks_shown(cells)} | set(self._marks.values())
        if (shown or (set() if self._semicolons else {"."})) != {mark}:
            block.refuse(
                column,
                _in_doubt(block.cells[column], mark),
                f"has a {mark!r} that could mark decimals or thousands. "
                f"Give --decimal '{mark}' for decimals, or --decimal '{_OTHER[mark]}' for thousands.",
            )
        return mark


def _in_doubt(cells: pl.Series, mark: str) -> pl.Series:
    return cells.str.contains(rf"{_BEFORE}[1-9]\d{{0,2}}[{mark}]\d{{3}}{_AFTER}")


def _marks_shown(cells: pl.Series) -> list[str]:
    """The decimal marks that some cell cannot be read without."""
    shown = []
    for mark, other in _OTHER.items():
        fraction = rf"(\d*|\d{{1,3}}([{other}{_GAP}]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?"
        millions = rf"\d{{1,3}}([{other}]\d{{3}}){{2,}}"
        if (cells.str.contains(f"{_BEFORE}({fraction}|{millions}){_AFTER}") & ~_in_doubt(cells, mark)).any():
            shown.append(mark)
    return shown


def _respell(cells: pl.Series) -> pl.Series:
    """Undo switch words, typographic and accountants' minus signs, wide digits and thousands marks."""
    # Only wide forms are normalised, as NFKC would also make 102 of 10².
    cells = cells.str.normalize("NFKC").zip_with(cells.str.contains("[０-９]"), cells)
    cells = cells.str.strip_chars().str.to_lowercase().replace({"": None, **_SWITCHES})
    cells = cells.str.replace("−", "-").str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-${1}${2}")
    grouped = cells.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([,{_GAP}]\d{{3}})+(\.\d*)?$")
    return cells.str.replace_all(f"[,{_GAP}]", "").zip_with(grouped, cells)
