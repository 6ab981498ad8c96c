"""The search for violated constraints, in the pool and in the table. Most of a solve's time is spent here."""

import math

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel, vector_kernel
from streamest.tol.basis import add_scaled, dot
from streamest.tol.program import BLOCK, Program, admit, state
from streamest.tol.table import Table, coefficients

_STRETCHES = 8  # about the most constraints pooled in one pass over the table
_GRAZING = 1e-6  # a constraint met at a smaller angle would make a poor pivot
_PLACES = 0xFFFF  # a mask above the size of any pool or block


@kernel
def most_violated(program: Program, point: Floats, tolerance: float) -> int:
    """The pooled constraint that `point` violates most, or -1."""
    violations = program.scratch.sums[0, : program.status[0].filled]
    _times_pool(violations, program.pool, program.scratch.addends[0], point, -1.0)
    worst = _largest(violations)
    return worst if len(violations) and violations[worst] > tolerance else -1


@kernel
def first_met(program: Program, point: Floats, edge: Floats, turn: int, tolerance: float) -> int:
    """The first pooled constraint met on going back along `edge` from `point`, or -1.

    After the first `turn` of a climb, the violations at `point` are those that the last turn left.
    """
    sums, filled, addends = program.scratch.sums, program.status[0].filled, program.scratch.addends[0]
    violations, rates, nearness = sums[0, :filled], sums[1, :filled], sums[2, :filled]
    if turn == 0:
        _times_pool(violations, program.pool, addends, point, -1.0)
    _times_pool(rates, program.pool, addends, edge, 0.0)
    grazing = _GRAZING * math.sqrt(dot(edge, edge))
    for k in range(filled):
        nearness[k] = (-rates[k] - grazing) / (abs(violations[k]) + tolerance)
    met = _largest(nearness)
    if not (filled and nearness[met] > 0):
        return -1
    add_scaled(violations, -violations[met] / rates[met], rates)
    return met


@kernel
def _times_pool(sums: Floats, pool: Floats, addends: Records, vector: Floats, limit: float) -> None:
    """For each pooled constraint, normal·vector plus `limit` times its limit."""
    for j in range(len(vector) + 1):
        addends[j].column, addends[j].origin, addends[j].factor = (
            j,
            0.0,
            vector[j] if j < len(vector) else limit,
        )
    _sum_columns(sums, 0.0, pool, 0, addends, len(vector) + (limit != 0))


@kernel
def scan(program: Program, table: Table, point: Floats, since: int, tolerance: float) -> bool:
    """Pool the worst violation in each stretch of the rows from `since` on. True if there was any."""
    span, status, m = table.span[0], program.status[0], coefficients(table)
    sums, addends = program.scratch.sums, program.scratch.addends

    # A row's violation is |residual| + excess. A constant column adds to them without a pass of its own.
    residual, excess, midpoints, radii = 0.0, (point[-1] if status.margin else 0.0) - status.grace, 0, 0
    for j in range(m + 1):
        column, radius = table.columns[j], table.columns[m + 1 + j]
        slope = size = -1.0
        if j < m:
            term = program.terms[j]
            slope, size = (
                point[j] / column.scale,
                term.slope * point[term.source] / column.scale + term.offset,
            )
        if column.low == column.high:
            residual += (column.low - column.origin) * slope
        else:
            addend, midpoints = addends[0, midpoints], midpoints + 1
            addend.column, addend.origin, addend.factor = j, column.origin, slope
        if radius.low == radius.high:
            excess += radius.low * size
        else:
            addend, radii = addends[1, radii], radii + 1
            addend.column, addend.origin, addend.factor = m + 1 + j, 0.0, size

    row = max(since, span.first)
    stretch = (span.end - row) // _STRETCHES
    found, worst, worst_row, side, stretch_end = False, tolerance, -1, 0.0, row + stretch
    while row < span.end:
        slot = row % span.ring
        count = min(BLOCK, span.end - row, span.ring - slot)
        residuals, violations = sums[0, :count], sums[1, :count]
        _sum_columns(residuals, residual, table.cells, slot, addends[0], midpoints)
        _sum_columns(violations, excess, table.cells, slot, addends[1], radii)
        for i in range(count):
            violations[i] += abs(residuals[i])
        i = _largest(violations)
        if violations[i] > worst:
            worst, worst_row, side = violations[i], row + i, math.copysign(1.0, residuals[i])
        row += count
        if worst_row >= 0 and row >= min(stretch_end, span.end):
            state(program, table, admit(program, worst_row, side))
            found, worst, worst_row, stretch_end = True, tolerance, -1, row + stretch
    return found


@vector_kernel
def _sum_columns(sums: Floats, start: float, cells: Floats, slot: int, addends: Records, count: int) -> None:
    """sums = start + Σ (column − origin)·factor, four columns a pass so as to store the sums less often."""
    for i in range(len(sums)):
        sums[i] = start
    for j in range(count, count + -count % 4):
        addends[j].column, addends[j].origin, addends[j].factor = addends[0].column, addends[0].origin, 0.0
    for j in range(0, count, 4):
        a, a0, a1 = cells[addends[j].column, slot:], addends[j].origin, addends[j].factor
        b, b0, b1 = cells[addends[j + 1].column, slot:], addends[j + 1].origin, addends[j + 1].factor
        c, c0, c1 = cells[addends[j + 2].column, slot:], addends[j + 2].origin, addends[j + 2].factor
        d, d0, d1 = cells[addends[j + 3].column, slot:], addends[j + 3].origin, addends[j + 3].factor
        for i in range(len(sums)):
            sums[i] += (a[i] - a0) * a1 + (b[i] - b0) * b1 + (c[i] - c0) * c1 + (d[i] - d0) * d1


@kernel
def _largest(values: Floats) -> int:
    """The place of the largest value, to eleven digits, if any is positive.

    Positive floats sort as their bits do. With its place in each one's last bits, the search has no branch.
    """
    bits, best = values.view(np.int64), 0
    for k in range(len(values)):
        best = max(best, bits[k] & ~_PLACES | k)
    return best & _PLACES
