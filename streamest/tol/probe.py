"""Testing a point against a table's rows, without making constraints of them.

A row is violated by |residual| + excess, where, over the inputs and the output alike,

    residual = Σⱼ (midⱼ − originⱼ)·on_midⱼ        excess = Σⱼ radiusⱼ·on_radiusⱼ

The factors are βⱼ and Uⱼ for an input, and −1 for the output. A program's margin and grace are left out.
"""

from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel, vector_kernel
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.table import Table, coefficients
from streamest.tol.vectors import aligned_zeros

BLOCK = 256  # rows tested at a time, to stay in the first-level cache
_FACTORS = np.dtype([("on_mid", np.float64), ("on_radius", np.float64)])


class Probe(NamedTuple):
    factors: Records
    residuals: Floats  # of the block last tested
    excesses: Floats


def new_probe(m: int) -> Probe:
    return Probe(np.zeros(m + 1, _FACTORS), aligned_zeros(BLOCK), aligned_zeros(BLOCK))


@kernel
def set_factors(factors: Records, table: Table, terms: Records, point: Floats) -> None:
    for j in range(coefficients(table)):
        term, scale = terms[j], table.columns[j].scale
        factors[j].on_mid = point[j] / scale
        factors[j].on_radius = term.slope * point[term.source] / scale + term.offset
    factors[OUTPUT].on_mid = factors[OUTPUT].on_radius = -1.0


@kernel
def probe_block(probe: Probe, table: Table, rows: Intervals, position: int, end: int) -> int:
    """Test a block of the table's `rows`, a ring, from `position` towards `end`. Gives the block's length."""
    slots = rows.mid.shape[1]
    slot = position % slots
    count = min(BLOCK, end - position, slots - slot)
    residuals, excesses = probe.residuals[:count], probe.excesses[:count]

    # Constant columns need no pass of their own.
    residual = excess = 0.0
    for j in range(len(probe.factors)):
        column, radii, factor = table.columns[j], table.radii[j], probe.factors[j]
        residual += (column.low - column.origin) * factor.on_mid if column.low == column.high else 0.0
        excess += radii.low * factor.on_radius if radii.low == radii.high else 0.0
    for i in range(count):
        residuals[i], excesses[i] = residual, excess

    for j in range(len(probe.factors)):
        column, radii, factor = table.columns[j], table.radii[j], probe.factors[j]
        if column.low < column.high:
            _add_column(residuals, rows.mid[j, slot:], column.origin, factor.on_mid)
        if radii.low < radii.high:
            _add_column(excesses, rows.radius[j, slot:], 0.0, factor.on_radius)
    return int(count)


@kernel
def violation(probe: Probe, i: int) -> float:
    """The violation of row `i` of the block last tested."""
    return float(abs(probe.residuals[i]) + probe.excesses[i])


@vector_kernel
def _add_column(sums: Floats, column: Floats, origin: float, factor: float) -> None:
    for i in range(len(sums)):
        sums[i] += (column[i] - origin) * factor
