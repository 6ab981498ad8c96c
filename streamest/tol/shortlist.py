"""The few rows of a long table that can be violated anywhere near the solver's recent vertices.

A row that holds with `reach` to spare at a centre also holds at every point within that `distance` of it.
For such a point it is enough to test the other rows, listed here, and those that have come since.
Any point further out is tested against the whole table, so the list changes no result.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Ints, Records
from streamest.compiled import kernel
from streamest.tol.basis import Bases
from streamest.tol.intervals import Intervals
from streamest.tol.probe import FACTORS, distance, probe_block, set_factors, violation
from streamest.tol.program import Program
from streamest.tol.table import Table, kept

_MOST_LISTED = 8192
_HEADROOM = 1.25  # the reach, over the distance of the furthest recent vertex

_STATUS = np.dtype(
    [
        ("reach", np.float64),
        ("listed", np.int64),
        ("end", np.int64),  # the table's rows before this one were sifted
        ("frame", np.int64),  # the table's frame at the time
        ("due", np.int64),  # the table's end at which to sift again
    ]
)


class Shortlist(NamedTuple):
    rows: Ints  # in rising order
    intervals: Intervals  # copies of those rows
    centre: Records  # a probe's factors
    status: Records


def new_shortlist(m: int) -> Shortlist:
    empty = Intervals(np.zeros((m + 1, 0)), np.zeros((m + 1, 0)))
    return Shortlist(np.zeros(0, np.int64), empty, np.zeros(m + 1, FACTORS), np.zeros(1, _STATUS))


def fitted_to(shortlist: Shortlist, table: Table) -> Shortlist:
    """A shortlist with room for its share of the table."""
    more = _capacity(len(table.intervals.y)) - len(shortlist.rows)
    if not more:
        return shortlist
    intervals = Intervals(*(np.pad(part, ((0, 0), (0, more))) for part in shortlist.intervals))
    return shortlist._replace(rows=np.pad(shortlist.rows, (0, more)), intervals=intervals)


def _capacity(rows: int) -> int:
    return min(rows // 2, _MOST_LISTED)


_compiled_capacity = kernel(_capacity)


@kernel
def reaches(shortlist: Shortlist, table: Table, factors: Records, margin: float) -> bool:
    """Whether every row left off the list holds, with this margin, at the point that has these factors."""
    status = shortlist.status[0]
    near = distance(table, factors, shortlist.centre) + margin < status.reach
    return bool(near and status.frame == table.span[0].frame)


@kernel
def renew_shortlist(
    shortlist: Shortlist, table: Table, program: Program, bases: Bases, centre: Floats
) -> None:
    """If it is due, list the rows again, around `centre` and out to the vertices of the solved bases."""
    status, span, factors = shortlist.status[0], table.span[0], program.scratch.probe.factors
    if (span.end < status.due and status.frame == span.frame) or program.status[0].frame != span.frame:
        return
    set_factors(shortlist.centre, table, program.terms, centre)
    status.reach, status.frame = 0.0, span.frame
    for k in range(len(bases.stamps)):
        if bases.stamps[k].version == program.status[0].version:
            set_factors(factors, table, program.terms, bases.points[k])
            status.reach = max(status.reach, _HEADROOM * distance(table, factors, shortlist.centre))
    set_factors(factors, table, program.terms, centre)
    _sift(shortlist, table, program)
    # Sifting costs in proportion to the rows kept, and waiting in proportion to those not yet sifted.
    status.due = span.end + int(2 * math.sqrt(kept(table)))


@kernel
def _sift(shortlist: Shortlist, table: Table, program: Program) -> None:
    """List the rows with less than `reach` to spare at the program's probe, until the list is full."""
    status, span, probe = shortlist.status[0], table.span[0], program.scratch.probe
    capacity = _compiled_capacity(kept(table))
    status.listed, status.end = 0, span.first
    while status.end < span.end:
        for i in range(probe_block(probe, table, table.intervals, status.end, span.end)):
            if not violation(probe, i) <= -status.reach:
                if status.listed == capacity:
                    return
                _list(shortlist, table, status.end)
            status.end += 1


@kernel
def _list(shortlist: Shortlist, table: Table, row: int) -> None:
    place, slot = shortlist.status[0].listed, row % table.span[0].ring
    for j in range(len(table.columns)):
        shortlist.intervals.mid[j, place] = table.intervals.mid[j, slot]
        shortlist.intervals.radius[j, place] = table.intervals.radius[j, slot]
    shortlist.rows[place] = row
    shortlist.status[0].listed += 1
