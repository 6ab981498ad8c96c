"""The top of a delimited file: its separator, its header among titles and details, and its rows of units."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

from streamest.core.errors import UserError

HEAD_ROWS = 200
MOST_UNIT_ROWS = 3
# Commas come last, as they also occur inside the numbers of the other three.
SEPARATORS = "\t;|,"

_NUMBER_OR_TIME = re.compile(r"(?i)[-+−(.,]?\d[-+−\d.,:/'\setz)]*|\d+[-/ ]\w+[-/ ]\d.*\d:\d\d.*")
_READING_IN_WORDS = re.compile(r"(?i)bad.*|#[a-z/0]+[!?]?|n/?a|nan|null|true|false|on|off|")


class Layout(NamedTuple):
    separator: str
    header: list[str]
    lines_above_data: int


class _Row(NamedTuple):
    cells: list[str]
    last_line: int
    labels: int
    """How many different names the row could give, which is none if it holds readings or times."""


def find_layout(head: str, separators: str, header_is_first: bool) -> Layout:
    """The layout whose separator splits a header and the most rows below it."""
    layouts = []
    for separator in separators:
        rows = _split(head, separator)
        at = 0 if header_is_first else _header_index(rows)
        if rows and at is not None and any(rows[at].cells):
            header, below = rows[at], rows[at + 1 :]
            if len(header.cells) == 1 and set(header.cells[0]) & (set(separators) - {separator}):
                continue
            rows_split = sum(len(row.cells) > 1 for row in rows[at:]) if len(header.cells) > 1 else 0
            # NumPy writes its header as a comment.
            names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
            layouts.append((rows_split, Layout(separator, names, [header, *_units(below)][-1].last_line)))
    if not layouts:
        raise UserError(
            "no line looks like a header of column names. Add one, or give its number with --header-line."
        )
    return max(layouts, key=lambda scored: scored[0])[1]


def _split(head: str, separator: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows = []
    # The wrong separator can make a cell too long for the reader.
    with suppress(csv.Error):
        for row in islice(reader, HEAD_ROWS):
            cells = [cell.strip() for cell in row]
            is_data = any(map(_NUMBER_OR_TIME.fullmatch, cells)) or all(
                map(_READING_IN_WORDS.fullmatch, cells)
            )
            rows.append(_Row(cells, reader.line_num, 0 if is_data else len(set(cells) - {""})))
    return rows


def _header_index(rows: list[_Row]) -> int | None:
    """The first row with the most names, of those as wide as the data if there are any."""
    width = max((len(row.cells) for row in rows if any(row.cells) and not row.labels), default=0)
    named = [at for at, row in enumerate(rows) if row.labels]
    best = None
    for at in [at for at in named if len(rows[at].cells) == width] or named:
        row = rows[at]
        most = 0 if best is None else rows[best].labels
        # Details such as "Operator,Smith" are as wide as a header of two, but a gap sets them apart.
        after_gap = best is not None and not any(rows[at - 1].cells) and row.cells != rows[best].cells
        if row.labels > most or (row.labels == most and after_gap):
            best = at
    return best


def _units(below: list[_Row]) -> list[_Row]:
    rows = list(takewhile(lambda row: row.labels, (row for row in below if any(row.cells))))
    return rows if len(rows) <= MOST_UNIT_ROWS else []
