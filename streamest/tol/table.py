"""A rolling table of intervals, and the frame in which the solver sees it.

A column's midpoints are framed as (value − origin) / scale, so that units and offsets cannot spoil the
solver's arithmetic. Its coefficients z are those of the framed columns.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.online import buffer
from streamest.tol.intervals import OUTPUT, Intervals

NO_ANCHOR = -1

_FINEST = 1e-100  # a finer scale, as of a signal that decays to zero, would overflow its coefficient
_DRIFT = 4.0  # a frame is kept until a column's spread is off by this factor
_RIDGE = 1e-14  # felt only by dependent columns
_SOLVER_ROUNDING, _DATA_ROUNDING = 1e-12, 1e-15  # relative to a column's spread, and to its origin
_MOST_OFFSET = 1e10  # in scales; a column that varies only in its last digits must not excuse real errors

_RANGE = np.dtype([("low", np.float64), ("high", np.float64)])
_COLUMN = np.dtype([(name, np.float64) for name in ("origin", "spread", "scale", "low", "high")])
_SPAN = np.dtype(
    [
        ("first", np.int64),
        ("end", np.int64),
        ("ring", np.int64),
        ("anchor", np.int64),  # an exact constant column, which absorbs the origins
        ("frame", np.int64),  # counts the frames so far
    ]
)


class Table(NamedTuple):
    """Rows `first` to `end` are kept, row n in slot `n % ring` of the intervals."""

    intervals: Intervals
    columns: Records  # the range of each column's midpoints, and their frame
    radii: Records  # the range of each column's radii
    span: Records


def new_table(m: int, ring: int, anchor: int) -> Table:
    columns, radii = np.zeros(m + 1, _COLUMN), np.zeros(m + 1, _RANGE)
    columns["low"] = radii["low"] = math.inf
    columns["high"] = radii["high"] = -math.inf
    columns["scale"] = 1.0
    first_slots = buffer.new_buffer(ring, m + 1).rows.T
    return Table(
        Intervals(first_slots.copy(), first_slots.copy()),
        columns,
        radii,
        np.array([(0, 0, ring, anchor, 0)], _SPAN),
    )


def table_of(intervals: Intervals) -> Table:
    """A full table of these intervals, whose arrays must be contiguous."""
    width, rows = intervals.mid.shape
    columns, radii = np.zeros(width, _COLUMN), np.zeros(width, _RANGE)
    for ranges, values in zip((columns, radii), intervals, strict=True):
        ranges["low"], ranges["high"] = values.min(axis=1), values.max(axis=1)
    table = Table(intervals, columns, radii, np.array([(0, rows, rows, NO_ANCHOR, 0)], _SPAN))
    _first_frame(table)
    return table


def with_room(table: Table, more: int) -> Table:
    """A table that can take `more` rows. It grows as a rolling buffer does, laid on its side."""
    ends, ring = table.span["end"], int(table.span["ring"][0])
    grown = (buffer.with_room(buffer.Buffer(part.T, ends, ring), more).rows.T for part in table.intervals)
    return table._replace(intervals=Intervals(*map(np.ascontiguousarray, grown)))


def room(table: Table) -> float:
    """How many more rows fit without growing."""
    span, slots = table.span[0], len(table.intervals.y)
    return math.inf if slots == span["ring"] else slots - int(span["end"])


def in_order(table: Table, first: int | None = None, end: int | None = None) -> Intervals:
    """A copy of rows `first` to `end`, which by default are those kept."""
    span = table.span[0]
    rows = np.arange(span["first"] if first is None else first, span["end"] if end is None else end)
    return table.intervals.take(rows % span["ring"])


def coefficient_map(table: Table) -> tuple[Floats, Floats]:
    """The matrix and shift that take framed coefficients to the user's: β = matrix @ z + shift."""
    origin, scale, anchor = table.columns["origin"], table.columns["scale"][:OUTPUT], table.span["anchor"][0]
    matrix, shift = np.diag(1 / scale), np.zeros(len(scale))
    if anchor != NO_ANCHOR:
        constant = table.columns["low"][anchor]
        matrix[anchor] -= origin[:OUTPUT] / scale / constant
        shift[anchor] = origin[OUTPUT] / constant
    return matrix, shift


def framed(table: Table, rows: Intervals) -> tuple[Floats, Floats]:
    """These rows' inputs and outputs in the table's frame."""
    centred = rows.mid - table.columns["origin"][:, None]
    centred[:OUTPUT] /= table.columns["scale"][:OUTPUT, None]
    return centred[:OUTPUT], centred[OUTPUT]


def least_squares(table: Table) -> tuple[Floats, Floats, Floats]:
    """A full table's framed inputs and outputs, and the matrix that takes outputs to least squares' z."""
    x, y = framed(table, table.intervals)
    return x, y, np.linalg.inv(x @ x.T + _RIDGE * len(y) * np.eye(len(x))) @ x


@kernel
def coefficients(table: Table) -> int:
    return len(table.columns) - 1


@kernel
def kept(table: Table) -> int:
    return int(table.span[0].end - table.span[0].first)


@kernel
def append(table: Table, sample: Records) -> None:
    """Add a row, given as a `mid` and a `radius` for each column."""
    span = table.span[0]
    slot = span.end % span.ring
    for j in range(len(sample)):
        cell, column, radii = sample[j], table.columns[j], table.radii[j]
        table.intervals.mid[j, slot], table.intervals.radius[j, slot] = cell.mid, cell.radius
        column.low, column.high = min(column.low, cell.mid), max(column.high, cell.mid)
        radii.low, radii.high = min(radii.low, cell.radius), max(radii.high, cell.radius)
    span.end += 1


@kernel
def evict(table: Table) -> None:
    """Forget the oldest row."""
    span = table.span[0]
    gone = span.first % span.ring
    span.first += 1
    for j in range(len(table.columns)):
        _narrow(table.columns[j], table.intervals.mid[j], gone, kept(table))
        _narrow(table.radii[j], table.intervals.radius[j], gone, kept(table))


@kernel
def _narrow(known: Record, ring: Floats, gone: int, count: int) -> None:
    """If the slot `gone` held an end of the `known` range, measure it again over the next `count` slots."""
    if known.low < known.high and (ring[gone] == known.low or ring[gone] == known.high):
        low, high, slot = math.inf, -math.inf, gone
        for _ in range(count):
            slot = slot + 1 if slot + 1 < len(ring) else 0
            low, high = min(low, ring[slot]), max(high, ring[slot])
            if low == known.low and high == known.high:
                break
        known.low, known.high = low, high


@kernel
def extent(column: Record, origin: float) -> float:
    """How far from `origin` a column's midpoints go."""
    return float(max(column.high - origin, origin - column.low))


@kernel
def reframe(table: Table) -> None:
    """Give a new frame to each column that has outgrown its own, or shrunk within it."""
    span = table.span[0]
    for j in range(len(table.columns)):
        column = table.columns[j]
        radius = extent(table.radii[j], 0.0) if j < coefficients(table) else 0.0
        origin = 0.0 if span.anchor in (NO_ANCHOR, j) else (column.low + column.high) / 2
        spread = max(extent(column, origin), radius)
        outgrown = max(extent(column, column.origin), radius) > _DRIFT * column.spread
        if outgrown or column.spread > _DRIFT * spread:
            column.origin, column.spread = origin, spread
            column.scale = max(spread, _FINEST) if spread > 0 else 1.0
            span.frame += 1


@unchecked
@entry
def _first_frame(table: Table) -> None:
    """Frame a full table, with its first exact constant input as the anchor."""
    for j in range(coefficients(table) - 1, -1, -1):
        column = table.columns[j]
        column.scale = 1.0
        if column.low == column.high != 0 and extent(table.radii[j], 0.0) == 0:
            table.span[0].anchor = j
    reframe(table)


@kernel
def output_size(table: Table) -> float:
    """A positive length in the output's units, against which rounding is judged."""
    size = table.columns[OUTPUT].spread + table.radii[OUTPUT].low
    return float(size if size > 0 else 1.0)


@entry
def rounding(table: Table, point: Floats) -> float:
    """How far rounding, in the samples themselves and in the solver, can move an output at `point`."""
    total = _SOLVER_ROUNDING * output_size(table) + _DATA_ROUNDING * abs(table.columns[OUTPUT].origin)
    for j in range(coefficients(table)):
        offset = min(abs(table.columns[j].origin) / table.columns[j].scale, _MOST_OFFSET)
        total += abs(point[j]) * (_SOLVER_ROUNDING + _DATA_ROUNDING * offset)
    return float(total)


rounding_at = unchecked(rounding)  # for callers in Python
