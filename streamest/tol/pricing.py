"""The search for violated constraints, in the pool and in the table. Most of a solve's time is spent here."""

import math

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.compiled import kernel
from streamest.tol.basis import NONE
from streamest.tol.intervals import Intervals
from streamest.tol.probe import BLOCK, Probe, probe_block, set_factors, violation
from streamest.tol.program import MARGIN, Program, admit
from streamest.tol.shortlist import Shortlist, at_risk
from streamest.tol.table import Table
from streamest.tol.vectors import add_scaled, dot, multiply

_STRETCHES = 8  # the most constraints pooled in one pass over the rows
_GRAZING = 1e-6  # a constraint met at a smaller angle would make a poor pivot
_PLACES = 0xFFFF  # a mask above the size of any pool or block


@kernel
def price_pool(program: Program, point: Floats) -> None:
    """Put each pooled constraint's violation at `point`, normal·point − limit, in the scratch."""
    violations = program.scratch.violations[: program.status[0].filled]
    multiply(violations, point, program.pool.normals)
    add_scaled(violations, -1.0, program.pool.limits)


@kernel
def most_violated(program: Program, point: Floats, tolerance: float) -> int:
    """The pooled constraint that `point` violates most, by over `tolerance`, or NONE."""
    price_pool(program, point)
    violations, best = program.scratch.violations, 0
    for k in range(program.status[0].filled):
        best = max(best, _ranked(violations[k], k))
    return best & _PLACES if best and violations[best & _PLACES] > tolerance else NONE


@kernel
def first_met(program: Program, edge: Floats, tolerance: float) -> int:
    """The first pooled constraint met on going back along `edge` from the point last priced, or NONE.

    The violations in the scratch follow the move.
    """
    filled = program.status[0].filled
    violations, rates = program.scratch.violations[:filled], program.scratch.rates[:filled]
    multiply(rates, edge, program.pool.normals)
    grazing, best = _GRAZING * math.sqrt(dot(edge, edge)), 0
    for k in range(len(rates)):
        nearness = (-rates[k] - grazing) / (abs(violations[k]) + tolerance)
        best = max(best, _ranked(nearness, k))
    if best <= _PLACES:
        return NONE
    met = best & _PLACES
    add_scaled(violations, -violations[met] / rates[met], rates)
    return met


@kernel
def scan(
    program: Program, table: Table, shortlist: Shortlist | None, point: Floats, since: int, tolerance: float
) -> bool:
    """Pool some of the worst violations among the rows from `since` on. True if there was any."""
    status, span, probe = program.status[0], table.span[0], program.scratch.probe
    margin = (point[MARGIN] if status.has_margin else 0.0) - status.grace - tolerance
    since, clock = max(since, span.first), status.clock
    set_factors(probe.factors, table, program.terms, point)

    if shortlist is not None and since < shortlist.span[0].end:
        count = at_risk(shortlist, table, point, probe.factors, margin)
        if count < len(shortlist.rows):
            # The oldest rows and the newest were not ranked.
            _pool_worst(program, table, table.intervals, None, since, shortlist.span[0].first, margin)
            _pool_worst(program, table, shortlist.intervals, shortlist.rows, 0, count, margin)
            since = shortlist.span[0].end
    _pool_worst(program, table, table.intervals, None, since, span.end, margin)
    return bool(status.clock > clock)


@kernel
def _pool_worst(
    program: Program, table: Table, rows: Intervals, numbers: Ints | None, first: int, end: int, margin: float
) -> None:
    """In each stretch of these `rows`, pool the row that falls furthest short of `margin`, if any does.

    `numbers` are the rows' numbers in the table, or None if they are the table's own.
    """
    probe = program.scratch.probe
    stretch = max(BLOCK, (end - first) // _STRETCHES + 1)
    for start in range(first, end, stretch):
        place, side = _worst(probe, table, rows, start, min(start + stretch, end), margin)
        if place != NONE:
            admit(program, table, place if numbers is None else numbers[place], side)


@kernel
def _worst(
    probe: Probe, table: Table, rows: Intervals, start: int, end: int, margin: float
) -> tuple[int, float]:
    """The place and side of the row that falls furthest short of `margin`. The place is NONE if none does."""
    place, side, worst = NONE, 0.0, 0.0
    while start < end:
        count, best = probe_block(probe, table, rows, start, end), 0
        for i in range(count):
            best = max(best, _ranked(violation(probe, i) + margin, i))
        i = best & _PLACES
        shortfall = violation(probe, i) + margin
        if shortfall > worst:
            place, side, worst = start + i, math.copysign(1.0, probe.residuals[i]), shortfall
        start += count
    return place, side


@kernel
def _ranked(value: float, place: int) -> int:
    """An integer that sorts as a positive `value` does, to eleven digits, with `place` in its last bits.

    The largest of these names the largest value, and is found without a branch.
    """
    return int(np.float64(value).view(np.int64)) & ~_PLACES | place
