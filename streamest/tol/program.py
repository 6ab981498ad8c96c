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

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.tol.intervals import OUTPUT
from streamest.tol.probe import Probe, new_probe
from streamest.tol.table import Table, coefficients
from streamest.tol.vectors import aligned_zeros

MARGIN = -1  # the margin's place among the variables
NO_ROW = np.iinfo(np.int64).max  # the row of a constraint that came from none, and so is never evicted
STALE = -1  # the `frame` of a program whose terms or grace have changed since its pool was written

_TERM = np.dtype([("source", np.int64), ("slope", np.float64), ("offset", np.float64), ("split", np.int64)])
_ENTRY = np.dtype([("row", np.int64), ("side", np.float64), ("used", np.int64)])
_STATUS = np.dtype(
    [
        ("has_margin", np.int64),
        ("grace", np.float64),
        ("fixed", np.int64),  # the first so many constraints of the pool never leave
        ("filled", np.int64),
        ("clock", np.int64),  # ticks whenever an entry is `used`
        ("first", np.int64),  # the table's first row, when the program last caught up
        ("frame", np.int64),  # and its frame
        ("version", np.int64),  # counts the rewritings of the pool
    ]
)


class Constraints(NamedTuple):
    """Constraint k is `normals[:, k] · z ≤ limits[k]`."""

    normals: Floats
    limits: Floats


class Scratch(NamedTuple):
    violations: Floats  # of each pooled constraint
    rates: Floats  # of their change along an edge
    probe: Probe


class Program(NamedTuple):
    terms: Records  # Uⱼ
    pool: Constraints
    entries: Records  # where each pooled constraint came from
    status: Records
    scratch: Scratch


def new_program(
    terms: Records, fixed: Constraints, *, margin: bool, pooled: int, grace: float = 0.0
) -> Program:
    variables, count = fixed.normals.shape
    size = count + pooled
    pool, entries = Constraints(aligned_zeros(variables, size), np.zeros(size)), np.zeros(size, _ENTRY)
    pool.normals[:, :count], pool.limits[:count], entries["row"] = fixed.normals, fixed.limits, NO_ROW
    status = np.array([(margin, grace, count, count, 0, 0, STALE, 0)], _STATUS)
    violations, rates = aligned_zeros(2, size)
    return Program(terms, pool, entries, status, Scratch(violations, rates, new_probe(len(terms))))


def blank_constraints(variables: int, count: int = 0) -> Constraints:
    return Constraints(np.zeros((variables, count)), np.zeros(count))


def joined(*parts: Constraints) -> Constraints:
    return Constraints(
        np.hstack([part.normals for part in parts]), np.hstack([part.limits for part in parts])
    )


def margin_objective(program: Program) -> Floats:
    objective = np.zeros(len(program.pool.normals))
    objective[MARGIN] = 1.0
    return objective


def linear_terms(slopes: Floats, offsets: Floats | float = 0.0) -> Records:
    """Uⱼ = slopeⱼ·βⱼ + offsetⱼ."""
    terms = np.zeros(len(slopes), _TERM)
    terms["source"], terms["slope"], terms["offset"] = np.arange(len(slopes)), slopes, offsets
    return terms


def lift(terms: Records, columns: list[int], *, margin: bool) -> Constraints:
    """Give each of these columns a variable Uⱼ of its own. Returns the constraints ±βⱼ − Uⱼ ≤ 0."""
    fixed = blank_constraints(len(terms) + len(columns) + margin, 2 * len(columns))
    for k, j in enumerate(columns):
        source, plus, minus = len(terms) + k, 2 * k, 2 * k + 1
        terms[j] = (source, 1.0, 0.0, False)
        fixed.normals[j, plus], fixed.normals[j, minus] = 1.0, -1.0
        fixed.normals[source, plus] = fixed.normals[source, minus] = -1.0
    return fixed


@kernel
def catch_up(program: Program, table: Table) -> None:
    """Drop the constraints of evicted rows, and write the rest again if the frame is new or `STALE`."""
    status, span = program.status[0], table.span[0]
    if status.first != span.first:
        status.first = span.first
        for k in range(status.fixed, status.filled):
            entry = program.entries[k]
            if entry.row < span.first:
                entry.row, entry.used, program.pool.limits[k] = NO_ROW, -1, math.inf
    if status.frame != span.frame:
        status.frame = span.frame
        status.version += 1
        for k in range(status.fixed, status.filled):
            if program.entries[k].row != NO_ROW:
                _write(program, table, k)


@kernel
def admit(program: Program, table: Table, row: int, side: float) -> None:
    """Pool one side of a row, in a new place or the one longest unused."""
    status, entries = program.status[0], program.entries
    place = int(status.filled)
    if place < len(entries):
        status.filled += 1
    else:
        place = status.fixed
        for k in range(status.fixed, status.filled):
            if entries[k].used < entries[place].used:
                place = k
    entries[place].row, entries[place].side = row, side
    mark_used(program, place)
    _write(program, table, place)


@kernel
def mark_used(program: Program, place: int) -> None:
    program.status[0].clock += 1
    program.entries[place].used = program.status[0].clock


@kernel
def _write(program: Program, table: Table, place: int) -> None:
    """Write out the constraint of the entry at `place`."""
    entry, status, normal = program.entries[place], program.status[0], program.pool.normals[:, place]
    slot = entry.row % table.span[0].ring
    mid, radius = table.intervals.mid[:, slot], table.intervals.radius[:, slot]
    limit = radius[OUTPUT] + status.grace + entry.side * (mid[OUTPUT] - table.columns[OUTPUT].origin)
    for j in range(len(normal)):
        normal[j] = 0.0
    for j in range(coefficients(table)):
        column, term = table.columns[j], program.terms[j]
        normal[j] = entry.side * (mid[j] - column.origin) / column.scale
        normal[term.source] += radius[j] * term.slope / column.scale
        limit -= radius[j] * term.offset
    if status.has_margin:
        normal[MARGIN] = 1.0
    program.pool.limits[place] = limit
