"""Interval samples, stored by column so that a pass over them uses SIMD.

A sample is its midpoints and then their radii: x₁ … xₘ, y, r₁ … rₘ, e. The solver sees each midpoint
column in a frame, as (value − origin) / scale, so that units and offsets cannot spoil its arithmetic.
Its coefficients z are those of the framed columns.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import entry, kernel, unchecked

_FIRST_ROWS = 16
_FINEST = 1e-100  # a finer scale, as of a signal that decays to zero, would overflow its coefficient
_DRIFT = 4.0  # a frame is kept until a column's spread is off by this factor

_COLUMN = np.dtype([(name, np.float64) for name in ("low", "high", "origin", "spread", "scale")])
_SPAN = np.dtype([(name, np.int64) for name in ("first", "end", "ring", "anchor", "frame")])


class Table(NamedTuple):
    """Rows `first` to `end` are kept, row n at `cells[:, n % ring]`.

    `anchor` is an exact constant column, which absorbs the origins, or -1. `frame` counts the frames so far.
    """

    cells: Floats
    columns: Records
    span: Records


def new_table(coefficients: int, ring: int, anchor: int) -> Table:
    columns = np.zeros(2 * coefficients + 2, _COLUMN)
    columns["low"], columns["high"], columns["scale"] = math.inf, -math.inf, 1.0
    cells = np.zeros((len(columns), min(ring, _FIRST_ROWS)))
    return Table(cells, columns, np.array([(0, 0, ring, anchor, 0)], _SPAN))


def table_of(cells: Floats) -> Table:
    """A full table of these columns."""
    (width, rows), low, high = cells.shape, cells.min(axis=1), cells.max(axis=1)
    m = width // 2 - 1
    lows, highs = low.tolist(), high.tolist()
    constant = (j for j in range(m) if lows[j] == highs[j] != 0 == lows[m + 1 + j] == highs[m + 1 + j])
    columns = np.zeros(width, _COLUMN)
    columns["low"], columns["high"], columns["scale"] = low, high, 1.0
    span = np.array([(0, rows, rows, next(constant, -1), 0)], _SPAN)
    table = Table(np.ascontiguousarray(cells), columns, span)
    _reframe(table)
    return table


def with_room(table: Table, more: int) -> Table:
    """A table that can take `more` rows: this one, or a larger copy."""
    span, capacity = table.span[0], table.cells.shape[1]
    needed = min(int(span["ring"]), int(span["end"]) + more)
    if needed <= capacity:
        return table
    grown = min(int(span["ring"]), 1 << (needed - 1).bit_length())
    return table._replace(cells=np.pad(table.cells, ((0, 0), (0, grown - capacity))))


def room(table: Table) -> float:
    """How many more rows fit without growing."""
    span, capacity = table.span[0], table.cells.shape[1]
    return math.inf if capacity == span["ring"] else capacity - int(span["end"])


def in_order(table: Table, first: int | None = None, end: int | None = None) -> Floats:
    """A copy of the cells of rows `first` to `end`, which by default are those kept."""
    span = table.span[0]
    rows = np.arange(span["first"] if first is None else first, span["end"] if end is None else end)
    return np.asarray(table.cells.take(rows % span["ring"], axis=1))


def coefficient_map(table: Table) -> tuple[Floats, Floats]:
    """The matrix and shift that take framed coefficients to the user's: β = matrix @ z + shift."""
    m, anchor = len(table.columns) // 2 - 1, table.span["anchor"][0]
    origin, scale = table.columns["origin"], table.columns["scale"][:m]
    matrix, shift = np.diag(1 / scale), np.zeros(m)
    if anchor >= 0:
        constant = table.columns["low"][anchor]
        matrix[anchor] -= origin[:m] / scale / constant
        shift[anchor] = origin[m] / constant
    return matrix, shift


def least_squares(table: Table) -> tuple[Floats, Floats, Floats]:
    """A full table's framed inputs and outputs, and the matrix that takes outputs to least squares' z."""
    m = len(table.columns) // 2 - 1
    centred = table.cells[: m + 1] - table.columns["origin"][: m + 1, None]
    x = centred[:m] / table.columns["scale"][:m, None]
    # The ridge is felt only by dependent columns.
    return x, centred[m], np.linalg.inv(x @ x.T + 1e-14 * x.shape[1] * np.eye(m)) @ x


@kernel
def coefficients(table: Table) -> int:
    return len(table.columns) // 2 - 1


@kernel
def append(table: Table, sample: Floats) -> None:
    span = table.span[0]
    slot = span.end % span.ring
    for j in range(len(table.columns)):
        column = table.columns[j]
        table.cells[j, slot] = sample[j]
        column.low, column.high = min(column.low, sample[j]), max(column.high, sample[j])
    span.end += 1


@kernel
def evict(table: Table) -> None:
    """Forget the oldest row, and measure again each column whose extreme it held."""
    span = table.span[0]
    gone = span.first % span.ring
    span.first += 1
    for j in range(len(table.columns)):
        column, cells = table.columns[j], table.cells[j]
        if column.low < column.high and (cells[gone] == column.low or cells[gone] == column.high):
            low, high, slot = math.inf, -math.inf, gone
            for _ in range(span.end - span.first):
                slot = slot + 1 if slot + 1 < span.ring else 0
                low, high = min(low, cells[slot]), max(high, cells[slot])
                if low == column.low and high == column.high:
                    break
            column.low, column.high = low, high


@entry
def reframe(table: Table) -> None:
    """Give a new frame to each column that has outgrown its own, or shrunk within it."""
    span, m = table.span[0], coefficients(table)
    for j in range(m + 1):
        column, radii = table.columns[j], table.columns[m + 1 + j]
        radius = max(radii.high, -radii.low) if j < m else 0.0
        origin = (column.low + column.high) / 2 if span.anchor >= 0 and j != span.anchor else 0.0
        spread = max(column.high - origin, origin - column.low, radius)
        extent = max(column.high - column.origin, column.origin - column.low, radius)
        if extent > _DRIFT * column.spread or column.spread > _DRIFT * spread:
            column.origin, column.spread = origin, spread
            column.scale = max(spread, _FINEST) if spread > 0 else 1.0
            span.frame += 1


@kernel
def output_size(table: Table) -> float:
    """A positive length in the output's units, against which rounding is judged."""
    m = coefficients(table)
    size = table.columns[m].spread + table.columns[2 * m + 1].low
    return float(size if size > 0 else 1.0)


@entry
def rounding(table: Table, point: Floats) -> float:
    """How far rounding, in the samples themselves and in the solver, can move an output at `point`."""
    m = coefficients(table)
    total = 1e-12 * output_size(table) + 1e-15 * abs(table.columns[m].origin)
    for j in range(m):
        column = table.columns[j]
        # The cap keeps a column that varies only in its last digits from excusing real errors.
        total += abs(point[j]) * (1e-12 + 1e-15 * min(abs(column.origin) / column.scale, 1e10))
    return float(total)


_reframe, rounding_at = unchecked(reframe), unchecked(rounding)
