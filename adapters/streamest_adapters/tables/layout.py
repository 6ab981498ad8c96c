"""The top of a delimited file: its separator, its header among titles and details, and its rows of units."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

from streamest.core.errors import UserError
from streamest_adapters.tables.names import is_time_name

HEAD_ROWS = 200
MOST_UNIT_ROWS = 3
# Commas come last, as they also occur inside the numbers of the other three.
SEPARATORS = "\t;|,"
ANNOTATIONS = ("#group", "#datatype", "#default")  # InfluxDB writes these above each header

_NUMBER_OR_TIME = re.compile(r"(?i)[-+−(.,]?\d[-+−\d.,:/'\setz)]*|\d+[-/ ]\w+[-/ ]\d.*\d:\d\d.*")
# Not one number whose thousands are set apart.
_SPACED_NUMBERS = re.compile(r"(?! *-?\d{1,3}( \d{3})+(\.\d*)?$) *[-+.\d][-+.\deE]*( +[-+.\d][-+.\deE]*)+")
_CLOCK = re.compile(r"\d:\d\d|^\d{4}-\d\d-\d\d")
_READING_IN_WORDS = re.compile(r"(?i)bad.*|#[a-z/0]+[!?]?|n/?a|nan|null|true|false|on|off|")


class Layout(NamedTuple):
    separator: str
    header: list[str]
    lines_above_data: int
    captions: list[list[str]]
    """The rows between the header and the data."""


class _Row(NamedTuple):
    cells: list[str]
    last_line: int
    labels: int
    """How many different names the row could give, which is none if it holds readings or times."""


def find_layout(head: str, stated: str | None, header_is_first: bool) -> Layout:
    """Spaces are the separator only where no other character is, and they stand between numbers."""
    if stated == " " or (not stated and _SPACED_NUMBERS.fullmatch(head.rstrip().rpartition("\n")[2])):
        return _best_layout(single_spaced(head), " ", header_is_first)
    return _best_layout(head, stated or SEPARATORS, header_is_first)


def _best_layout(head: str, separators: str, header_is_first: bool) -> Layout:
    """The layout whose separator splits a header and the most rows below it."""
    layouts = []
    for separator in separators:
        rows = _split(head, separator)
        at = 0 if header_is_first else _header_index(rows)
        if rows and at is not None and any(rows[at].cells):
            header = rows[at]
            if len(header.cells) == 1 and set(header.cells[0]) & (set(separators) - {separator}):
                continue
            likelier = set(separators.partition(separator)[0])
            split = [
                row for row in rows[at:] if len(row.cells) > 1 and likelier.isdisjoint("".join(row.cells))
            ]
            layouts.append((len(split) if len(header.cells) > 1 else 0, _layout(separator, rows, at)))
    if not layouts:
        raise UserError(
            "no line looks like a header of column names. Add one, or give its number with --header-line."
        )
    return max(layouts, key=lambda scored: scored[0])[1]


def single_spaced(text: str) -> str:
    """Columns that are lined up with spaces, with one between each two."""
    return re.sub(r"(?m)^[ #]+| +$| (?= )", "", text)


def _layout(separator: str, rows: list[_Row], at: int) -> Layout:
    header, below = rows[at], [row for row in rows[at + 1 :] if any(row.cells)]
    units = _units(below)
    # NumPy writes its header as a comment.
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
    data = next((row.cells for row in below[len(units) :]), [])
    for column, cell in enumerate(data[: len(names)]):
        if not names[column] and _CLOCK.search(cell):
            # A logger heads its times in another row than its channels, and pandas not at all.
            above = (row.cells[column] for row in reversed(rows[:at]) if len(row.cells) == len(names))
            names[column] = next((name for name in above if is_time_name(name)), "time")
    return Layout(separator, names, [header, *units][-1].last_line, [row.cells for row in units])


def _split(head: str, separator: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows = []
    # The wrong separator can make a cell too long for the reader.
    with suppress(csv.Error):
        for row in islice(reader, HEAD_ROWS):
            cells = [cell.strip() for cell in row]
            rows.append(
                _Row(cells, reader.line_num, 0 if cells and cells[0] in ANNOTATIONS else _labels(cells))
            )
    return rows


def _header_index(rows: list[_Row]) -> int | None:
    """The first row with the most names, of those as wide as the data if there are any."""
    width = max((len(row.cells) for row in rows if any(row.cells) and not row.labels), default=0)
    named = [at for at, row in enumerate(rows) if row.labels]
    best = None
    for at in [at for at in named if _is_as_wide(rows[at].cells, width)] or named:
        row = rows[at]
        most = 0 if best is None else rows[best].labels
        # Details such as "Operator,Smith" are as wide as a header of two, but a gap sets them apart.
        after_gap = best is not None and not any(rows[at - 1].cells) and row.cells != rows[best].cells
        timed = best is not None and _names_a_time(row) and not _names_a_time(rows[best])
        if row.labels > most or (row.labels == most and (after_gap or timed)):
            best = at
    return best


def _names_a_time(row: _Row) -> bool:
    return any(map(is_time_name, row.cells))


def _is_as_wide(cells: list[str], width: int) -> bool:
    return len(cells) == width or (len(cells) == width + 1 and not cells[-1])


def _units(below: list[_Row]) -> list[_Row]:
    """Rows with words, and no number, in the columns that the data fill. Other columns can hold details."""
    filled = {at for row in below[MOST_UNIT_ROWS:] for at, cell in enumerate(row.cells) if cell}

    def is_caption(row: _Row) -> bool:
        return bool(
            row.labels or (filled and _labels([cell for at, cell in enumerate(row.cells) if at in filled]))
        )

    rows = list(takewhile(is_caption, below))
    return rows if len(rows) <= MOST_UNIT_ROWS else []


def _labels(cells: list[str]) -> int:
    is_data = any(map(_NUMBER_OR_TIME.fullmatch, cells)) or all(map(_READING_IN_WORDS.fullmatch, cells))
    return 0 if is_data else len(set(cells) - {""})
