"""Which samples are at fault when a group's data contradict the stated errors.

The solver proves a contradiction with a few samples that cannot all hold. The one that least squares predicts
worst from all the others is blamed and set aside, and so on until the rest agree.
"""

import math

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.solution import TolFit
from streamest.tol.table import in_order, least_squares, table_of
from streamest.tol.united import Group, sample_number

MOST_BLAMED = 5
_PARTS = 16  # blame is worked out again whenever this part of a group, or so many rows, has been replaced


def evidence(group: Group) -> list[int]:
    """What the last answer's contradiction rested on. Blame can stand for as long as this does."""
    first, end = _rows_answered_from(group)
    return [
        end // max(_PARTS, (end - first) // _PARTS),
        *sorted(group.witness_bases.members["row"][0].tolist()),
    ]


def oldest_sample(group: Group) -> int:
    return _number_of(group, _rows_answered_from(group)[0])


def samples_at_fault(group: Group) -> list[int]:
    """The numbers of the samples to blame for the last answer's contradiction, the worst first."""
    first, end = _rows_answered_from(group)
    return [_number_of(group, first + row) for row in _rows_at_fault(in_order(group.table, first, end))]


def _rows_at_fault(intervals: Intervals) -> list[int]:
    weak = Intervals(intervals.mid, np.vstack([-intervals.x_radius, intervals.y_radius]))
    rows, blamed, inexact = np.arange(len(weak.y)), list[int](), weak.x_radius.any(axis=1, keepdims=True)
    while len(rows) and len(blamed) < MOST_BLAMED:
        rest = weak.take(rows)
        signs, misses = _misses(rest)
        orthant = np.where((signs > 0)[:, None], (0, math.inf), (-math.inf, 0))
        try:
            fit = TolFit(rest, np.where(inexact, orthant, (-math.inf, math.inf)))
        except UserError:  # the alarm stands, even where the columns are too ill-conditioned to lay blame
            break
        if fit.verdict != "empty":
            break
        worst = int(fit.critical_rows[misses[fit.critical_rows].argmax()])
        blamed.append(int(rows[worst]))
        rows = np.delete(rows, worst)
    return blamed


def _misses(weak: Intervals) -> tuple[Floats, Floats]:
    """The signs of least squares, and how far each row lies from its fit to the others, beyond its errors."""
    table = table_of(weak)
    x, y, inverse = least_squares(table)
    point, leverage = inverse @ y, (inverse * x).sum(axis=0)
    allowed = weak.y_radius - np.abs(point / table.columns["scale"][:OUTPUT]) @ weak.x_radius
    return np.sign(point), np.abs(y - point @ x) / np.maximum(1 - leverage, 1e-9) - allowed


def _number_of(group: Group, row: int) -> int:
    return sample_number(row, int(group.status["number"][0]), int(group.status["groups"][0]))


def _rows_answered_from(group: Group) -> tuple[int, int]:
    return int(group.witness.status["first"][0]), int(group.witness_bases.stamps["checked"][0])
