"""The linear programs of the method, whose constraints are made from a table's rows as they are needed.

Each row gives two constraints, one for each side:

    ±(x·β − y) + Σⱼ rⱼ·Uⱼ + t ≤ e + grace

Uⱼ = slope·z[source] + offset stands in for ±|βⱼ|. For strong compatibility it is a variable of its own, held
above |βⱼ| by two fixed constraints. For weak compatibility it is −|βⱼ| within an orthant, or minus a chord
of |βⱼ|; a term marked `split` is taken with each sign in turn. The margin t, where a program has one, is its
last variable.

An optimum rests on few rows. So the solver works on a small pool of constraints that were lately of use,
and passes over the table only when the pool is satisfied.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel
from streamest.tol.table import Table, coefficients

NO_ROW = np.iinfo(np.int64).max  # the row of a constraint that came from none, and so is never evicted

BLOCK = 128  # rows priced at a time, to stay in the first-level cache

TERM = np.dtype([("source", np.int64), ("slope", np.float64), ("offset", np.float64), ("split", np.int64)])
_ADDEND = np.dtype([("column", np.int64), ("origin", np.float64), ("factor", np.float64)])
_ENTRY = np.dtype([("row", np.int64), ("side", np.float64), ("used", np.int64)])
_STATUS = np.dtype(
    [(name, np.int64) for name in ("margin", "fixed", "filled", "clock", "first", "frame", "version")]
    + [("grace", np.float64)]
)


class Scratch(NamedTuple):
    sums: Floats
    addends: Records


class Program(NamedTuple):
    """Pooled constraint k is `pool[:-1, k] · z ≤ pool[-1, k]`. The first `fixed` of them never leave."""

    terms: Records
    pool: Floats
    entries: Records
    status: Records
    scratch: Scratch


def new_program(terms: Records, fixed: Floats, *, margin: bool, pooled: int, grace: float = 0.0) -> Program:
    """`fixed` has a row for each fixed constraint: its normal, then its limit."""
    size = len(fixed) + pooled
    pool, entries = np.zeros((fixed.shape[1], size)), np.zeros(size, _ENTRY)
    pool[:, : len(fixed)], entries["row"] = fixed.T, NO_ROW
    status = np.array([(margin, len(fixed), len(fixed), 0, 0, -1, 0, grace)], _STATUS)
    scratch = Scratch(np.zeros((3, max(size, BLOCK))), np.zeros((2, len(pool) + 3), _ADDEND))
    return Program(terms, pool, entries, status, scratch)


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
        terms[j] = (m + k, 1.0, 0.0, False)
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
                state(program, table, k)


@kernel
def admit(program: Program, row: int, side: float) -> int:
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
def state(program: Program, table: Table, place: int) -> None:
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
