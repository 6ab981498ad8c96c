"""Testing a point against a table's rows, without making constraints of them.

A row is violated by |residual| + excess, where, over the inputs and the output alike,

    residual = Σⱼ (midⱼ − originⱼ)·on_midⱼ        excess = Σⱼ radiusⱼ·on_radiusⱼ

The factors are βⱼ and Uⱼ for an input, and −1 for the output. A program's margin and grace are left out.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel, vector_kernel
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.table import Table, coefficients
from streamest.tol.vectors import add_scaled, aligned_zeros

BLOCK = 256  # rows tested at a time, to stay in the first-level cache
_FACTORS = np.dtype([("on_mid", np.float64), ("on_radius", np.float64)])


class Probe(NamedTuple):
    factors: Records
    residuals: Floats  # of the block last tested
    excesses: Floats


def new_probe(m: int) -> Probe:
    return Probe(np.zeros(m + 1, _FACTORS), *aligned_zeros(2, BLOCK))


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
    _sum_residuals(probe.residuals[:count], table.columns, probe.factors, rows.mid, slot)
    _sum_excesses(probe.excesses[:count], table.radii, probe.factors, rows.radius, slot)
    return int(count)


@kernel
def violation(probe: Probe, i: int) -> float:
    """The violation of row `i` of the block last tested."""
    return float(abs(probe.residuals[i]) + probe.excesses[i])


@vector_kernel
def _sum_residuals(sums: Floats, columns: Records, factors: Records, mid: Floats, slot: int) -> None:
    """Two columns a pass, to store half as often. If their number is odd, the output's goes alone."""
    alone, origin = mid[OUTPUT, slot:], columns[OUTPUT].origin
    factor = factors[OUTPUT].on_mid if len(columns) % 2 else 0.0
    for i in range(len(sums)):
        sums[i] = (alone[i] - origin) * factor
    for j in range(0, len(columns) - 1, 2):
        this, this_origin, this_factor = mid[j, slot:], columns[j].origin, factors[j].on_mid
        that, that_origin, that_factor = mid[j + 1, slot:], columns[j + 1].origin, factors[j + 1].on_mid
        for i in range(len(sums)):
            sums[i] += (this[i] - this_origin) * this_factor + (that[i] - that_origin) * that_factor


@kernel
def _sum_excesses(sums: Floats, radii: Records, factors: Records, radius: Floats, slot: int) -> None:
    """Most columns have one radius for all their rows, and need no pass of their own."""
    common = 0.0
    for j in range(len(radii)):
        if radii[j].low == radii[j].high:
            common += radii[j].low * factors[j].on_radius
    for i in range(len(sums)):
        sums[i] = common
    for j in range(len(radii)):
        if radii[j].low < radii[j].high:
            add_scaled(sums, factors[j].on_radius, radius[j, slot:])
