"""The linear programs of the method, whose constraints are made from a table's rows as they are needed.

Each row gives two constraints, one for each side:

    ±(x·β − y) + Σⱼ rⱼ·Uⱼ + t ≤ e + grace

Uⱼ = slope·z[source] + offset stands in for ±|βⱼ|. For strong compatibility it is a variable of its own, held
above |βⱼ| by two fixed constraints. For weak compatibility it is −|βⱼ| within an orthant, or minus a chord
of |βⱼ|. The margin t, where a program has one, is its last variable.

An optimum rests on few rows. So the solver works on a small pool of constraints that were lately of use,
and passes over the table only when the pool is satisfied.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel, vector_kernel
from streamest.tol.table import Table, coefficients

NO_ROW = np.iinfo(np.int64).max  # the row of a constraint that came from none, and so is never evicted

_BLOCK = 256  # rows priced at a time, to stay in the first-level cache
_MOST_FOUND = 16  # constraints pooled in one pass

TERM = np.dtype([("source", np.int64), ("slope", np.float64), ("offset", np.float64)])
_ENTRY = np.dtype([("row", np.int64), ("side", np.float64), ("used", np.int64)])
_STATUS = np.dtype(
    [(name, np.int64) for name in ("margin", "fixed", "filled", "clock", "first", "frame", "version")]
    + [("grace", np.float64)]
)


class Program(NamedTuple):
    """Pooled constraint k is `pool[:-1, k] · z ≤ pool[-1, k]`. The first `fixed` of them never leave."""

    terms: Records
    pool: Floats
    entries: Records
    status: Records
    scratch: Floats


def new_program(terms: Records, fixed: Floats, *, margin: bool, pooled: int, grace: float = 0.0) -> Program:
    """`fixed` has a row for each fixed constraint: its normal, then its limit."""
    size = len(fixed) + pooled
    pool, entries = np.zeros((fixed.shape[1], size)), np.zeros(size, _ENTRY)
    pool[:, : len(fixed)], entries["row"] = fixed.T, NO_ROW
    status = np.array([(margin, len(fixed), len(fixed), 0, 0, -1, 0, grace)], _STATUS)
    return Program(terms, pool, entries, status, np.zeros((2, max(size, _BLOCK))))


def linear_terms(slopes: Floats, offsets: Floats | float = 0.0) -> Records:
    """Uⱼ = slopeⱼ·βⱼ + offsetⱼ."""
    terms = np.zeros(len(slopes), TERM)
    terms["source"], terms["slope"], terms["offset"] = np.arange(len(slopes)), slopes, offsets
    return terms


def lift(terms: Records, columns: list[int], *, margin: bool) -> Floats:
    """Give each of these columns a variable Uⱼ ≥ |βⱼ|. Returns the fixed constraints that say so."""
    m = len(terms)
    fixed = np.zeros((2 * len(columns), m + len(columns) + margin + 1))
    for k, j in enumerate(columns):
        terms[j] = (m + k, 1.0, 0.0)
        fixed[2 * k, j], fixed[2 * k + 1, j] = 1.0, -1.0
        fixed[2 * k, m + k] = fixed[2 * k + 1, m + k] = -1.0
    return fixed


@kernel
def catch_up(program: Program, table: Table) -> None:
    """Drop the constraints of evicted rows, and restate the rest if the frame is new.

    Whoever changes the terms or the grace sets `frame` to -1, to the same end.
    """
    status, span = program.status[0], table.span[0]
    if status.first != span.first:
        status.first = span.first
        for k in range(status.fixed, status.filled):
            entry = program.entries[k]
            if entry.row < span.first:
                entry.row, entry.used, program.pool[-1, k] = NO_ROW, -1, math.inf
    if status.frame != span.frame:
        status.frame = span.frame
        status.version += 1
        for k in range(status.fixed, status.filled):
            if program.entries[k].row != NO_ROW:
                _state(program, table, k)


@vector_kernel
def most_violated(program: Program, point: Floats, tolerance: float) -> int:
    """The pooled constraint that `point` violates most, or -1."""
    pool, filled, excess = program.pool, program.status[0].filled, program.scratch[0]
    limits = pool[len(point)]
    for k in range(filled):
        excess[k] = -limits[k]
    for j in range(len(point)):
        normals, coordinate = pool[j], point[j]
        for k in range(filled):
            excess[k] += normals[k] * coordinate
    worst = -1
    for k in range(filled):
        if excess[k] > tolerance:
            worst, tolerance = k, excess[k]
    return worst


@kernel
def scan(program: Program, table: Table, point: Floats, since: int, tolerance: float) -> bool:
    """Pool the worst violation in each stretch of the rows from `since` on. True if there was any."""
    span, status = table.span[0], program.status[0]
    residuals, excess = program.scratch[0], program.scratch[1]
    row = max(since, span.first)
    stretch = (span.end - row) // min(_MOST_FOUND, (len(program.entries) - status.fixed) // 2) + 1
    found, worst, worst_row, side, stretch_end = False, tolerance, -1, 0.0, row + stretch
    while row < span.end:
        slot = row % span.ring
        count = min(_BLOCK, span.end - row, span.ring - slot)
        violated = _price(program, table, point, slot, count, tolerance)
        for i in range(count if violated or worst_row >= 0 else 0):
            if excess[i] > worst:
                worst, worst_row, side = excess[i], row + i, math.copysign(1.0, residuals[i])
            if worst_row >= 0 and (row + i >= stretch_end or row + i == span.end - 1):
                _state(program, table, _admit(program, worst_row, side))
                found, worst, worst_row, stretch_end = True, tolerance, -1, row + i + stretch
        row += count
    return found


@kernel
def _price(program: Program, table: Table, point: Floats, slot: int, count: int, tolerance: float) -> int:
    """Put a block's residuals and violations in the scratch, and count the violations."""
    m, status = coefficients(table), program.status[0]
    residuals, excess = program.scratch[0], program.scratch[1]
    outputs, errors, origin = table.cells[m, slot:], table.cells[2 * m + 1, slot:], table.columns[m].origin
    shared_residual, shared_excess = 0.0, (point[-1] if status.margin else 0.0) - status.grace
    for i in range(count):
        residuals[i], excess[i] = origin - outputs[i], -errors[i]
    for j in range(m):
        column, radii, term = table.columns[j], table.columns[m + 1 + j], program.terms[j]
        slope, size = point[j] / column.scale, term.slope * point[term.source] / column.scale + term.offset
        if column.low == column.high:
            shared_residual += (column.low - column.origin) * slope
        else:
            _add_column(residuals, table.cells[j, slot:], count, column.origin, slope)
        if radii.low == radii.high:
            shared_excess += radii.low * size
        else:
            _add_column(excess, table.cells[m + 1 + j, slot:], count, 0.0, size)
    violated = 0
    for i in range(count):
        residuals[i] += shared_residual
        excess[i] += abs(residuals[i]) + shared_excess
        violated += excess[i] > tolerance
    return violated


@kernel
def _add_column(totals: Floats, cells: Floats, count: int, origin: float, factor: float) -> None:
    for i in range(count):
        totals[i] += (cells[i] - origin) * factor


@kernel
def _admit(program: Program, row: int, side: float) -> int:
    """Find a constraint a place in the pool: a new one, or the one longest unused."""
    status, entries = program.status[0], program.entries
    place = int(status.filled)
    if place < len(entries):
        status.filled += 1
    else:
        place = status.fixed
        for k in range(status.fixed, status.filled):
            if entries[k].used < entries[place].used:
                place = k
    status.clock += 1
    entries[place].row, entries[place].side, entries[place].used = row, side, status.clock
    return place


@kernel
def _state(program: Program, table: Table, place: int) -> None:
    """Write out the constraint of the entry at `place`."""
    pool, entry, status, m = program.pool, program.entries[place], program.status[0], coefficients(table)
    cells, slot = table.cells, entry.row % table.span[0].ring
    limit = cells[2 * m + 1, slot] + status.grace + entry.side * (cells[m, slot] - table.columns[m].origin)
    for j in range(m, len(pool) - 1):
        pool[j, place] = 0.0
    for j in range(m):
        column, term, radius = table.columns[j], program.terms[j], cells[m + 1 + j, slot]
        pool[j, place] = entry.side * (cells[j, slot] - column.origin) / column.scale
        pool[term.source, place] += radius * term.slope / column.scale
        limit -= radius * term.offset
    if status.margin:
        pool[-2, place] = 1.0
    pool[-1, place] = limit
