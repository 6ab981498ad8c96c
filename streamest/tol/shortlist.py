"""The rows of a long table that a point near its least squares fit could violate, the likeliest first.

With G the inputs' mean Gram matrix, a move Δ changes a row's residual by at most √(xᵀG⁻¹x)·√(ΔᵀGΔ): the
row's size times the move's length. A row's clearance is its slack at the fit over its size. A point need be
tested only against the rows whose clearance is less than its distance, so the list changes no result.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import kernel
from streamest.online.ranking import count_below
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.table import Table, extent, framed, in_order

FEWEST_ROWS = 2000  # a shorter table is tested whole in less time than its list takes to make

_MOST_LISTED = 8192
_LIFE = 6  # a list lasts 6√n rows, which balances making it against testing the rows that it lacks
_RIDGE = 1e-6  # keeps G's inverse accurate; the bound holds for any positive definite G

_SPAN = np.dtype(
    [
        ("first", np.int64),  # with `end`, the table's rows that were ranked
        ("end", np.int64),
        ("frame", np.int64),
        ("due", np.int64),  # the table's end at which to make a new list
    ]
)


class Shortlist(NamedTuple):
    rows: Ints
    intervals: Intervals  # copies of those rows
    clearances: Floats  # rising
    centre: Floats  # the fit's z
    gram: Floats
    span: Records


def empty_shortlist() -> Shortlist:
    vector, matrix = np.zeros(0), np.zeros((0, 0))
    span = np.zeros(1, _SPAN)
    return Shortlist(np.zeros(0, np.int64), Intervals(matrix, matrix), vector, vector, matrix, span)


def shortlist_of(table: Table) -> Shortlist:
    """Rank the rows that will outlast the list."""
    oldest, end, frame = table.span[["first", "end", "frame"]].item()
    life = int(_LIFE * math.sqrt(end - oldest))
    first = oldest + life
    rows = in_order(table, first)
    x, y = framed(table, rows)
    gram = x @ x.T / len(y) + _RIDGE * np.eye(len(x))
    whitened = np.linalg.inv(gram) @ x
    centre = whitened @ y / len(y)
    slacks = rows.y_radius + np.abs(centre / table.columns["scale"][:OUTPUT]) @ rows.x_radius
    slacks -= np.abs(y - centre @ x)
    # With no size under 1, what moves every row alike can count as distance too.
    clearances = slacks / np.sqrt(np.einsum("ji,ji->i", whitened, x).clip(1))
    count = min(len(y) // 2, _MOST_LISTED)
    listed = clearances.argpartition(count)[:count]
    listed = listed[clearances[listed].argsort()]
    span = np.array([(first, end, frame, end + life)], _SPAN)
    return Shortlist(first + listed, rows.take(listed), clearances[listed], centre, gram, span)


@kernel
def at_risk(shortlist: Shortlist, table: Table, point: Floats, factors: Records, margin: float) -> int:
    """How many of the listed rows `point` could violate. If that is all of them, others could be too."""
    centre, span = shortlist.centre, shortlist.span[0]
    if span.frame != table.span[0].frame or span.first < table.span[0].first:
        return len(shortlist.rows)
    squared = tightening = 0.0
    for j in range(len(centre)):
        for k in range(len(centre)):
            squared += (point[j] - centre[j]) * shortlist.gram[j, k] * (point[k] - centre[k])
        # The slacks were measured with Uⱼ = −|βⱼ|.
        rise = factors[j].on_radius + abs(centre[j]) / table.columns[j].scale
        tightening += extent(table.radii[j], 0.0) * max(rise, 0.0)
    distance = math.sqrt(squared) + max(tightening + margin, 0.0)
    return count_below(shortlist.clearances, distance)
