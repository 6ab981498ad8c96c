"""A box around a united set, and the chords of |β| over it."""

import math

import numpy as np

from streamest.arrays import Floats, Ints, Records
from streamest.tol.program import Program, linear_terms, new_program
from streamest.tol.simplex import extents
from streamest.tol.table import Table, coefficient_map, in_order, least_squares, rounding_at, table_of
from streamest.tol.united import Group

_ROUNDS = 8
_WORTHWHILE = 0.7  # tightening goes on while it cuts some chord's excess to this share
_LONG, _BRIEF = 3, 32  # a box lasts for the samples kept, over this


def renew_chords(group: Group, inexact: Ints) -> None:
    """Box the group's set for a stretch of samples ahead, from only those rows that will outlast it."""
    status, span = group.status[0], group.table.span[0]
    seen, window, groups = int(status["seen"]), int(status["window"]), int(status["groups"])
    kept, terms = min(seen, window), None
    # Where the rows that would outlast a long stretch are too few to give a box, a brief one may do.
    for part in (_LONG, _BRIEF) if status["boxed"] else (_BRIEF,):
        stretch = kept // part
        doomed = max(0, seen + stretch - window) if stretch else 0
        first = max(-(-doomed // groups), int(span["first"]))
        if first < span["end"]:
            terms = chords(table_of(in_order(group.table, first)), inexact, group.relaxed.status["grace"][0])
        if terms is not None:
            break
    status["boxed"], status["box_until"] = terms is not None, seen + stretch + 1
    if terms is not None and terms.tobytes() != group.relaxed.terms.tobytes():
        group.relaxed.terms[:], group.relaxed.status["frame"] = terms, -1


def coefficient_bounds(cells: Floats, inexact: Ints) -> Floats | None:
    """A (low, high) row for each coefficient that holds all over the united set. None if it is empty."""
    table = table_of(cells)
    matrix, shift = coefficient_map(table)
    _, y, inverse = least_squares(table)
    grace = 4 * rounding_at(table, inverse @ y)
    terms = chords(table, inexact, grace) if len(inexact) else linear_terms(np.zeros(len(shift)))
    if terms is None:
        return np.full((len(shift), 2), (-math.inf, math.inf))
    bounds = extents(_relaxation(terms, grace), table, matrix)
    return None if bounds is None else bounds + shift[:, None]


def chords(table: Table, inexact: Ints, grace: float) -> Records | None:
    """Terms that are at most −|βⱼ| all over the united set. None if no box was found around it."""
    m = len(table.columns) // 2 - 1
    box = _first_box(table, inexact, grace)
    if box is None:
        return None
    terms = _chords_over(box, inexact, m)
    directions = np.diag(1 / table.columns["scale"][:m])[inexact]
    for _ in range(_ROUNDS):
        undecided = (box[:, 0] < 0) & (box[:, 1] > 0)
        if not undecided.any():
            break
        found = extents(_relaxation(terms, grace), table, directions[undecided])
        if found is None:
            break
        box[undecided] = np.clip(found, box[undecided, :1], box[undecided, 1:])
        looser, terms = terms, _chords_over(box, inexact, m)
        if (terms["offset"] <= _WORTHWHILE * looser["offset"]).all():
            break
    return terms


def _relaxation(terms: Records, grace: float) -> Program:
    m = len(terms)
    return new_program(terms, np.zeros((0, m + 1)), margin=False, pooled=8 * m + 8, grace=grace)


def _chords_over(box: Floats, inexact: Ints, m: int) -> Records:
    slopes, offsets = np.zeros(m), np.zeros(m)
    for j, (low, high) in zip(inexact.tolist(), box.tolist(), strict=True):
        if low < 0 < high:
            slopes[j], offsets[j] = (low + high) / (low - high), 2 * low * high / (high - low)
        else:
            slopes[j] = -1.0 if low >= 0 else 1.0
    return linear_terms(slopes, offsets)


def _first_box(table: Table, inexact: Ints, grace: float) -> Floats | None:
    """The Bauer–Skeel box of the inexact columns' coefficients, which needs no signs.

    With C a left inverse of X, |β − Cy| ≤ |C|e + |C|R|β|. That bounds |β| if |C|R is a contraction.
    """
    m, cells = len(table.columns) // 2 - 1, table.cells
    x, y, inverse = least_squares(table)
    scale, point, inverse = table.columns["scale"][inexact], inverse @ y, inverse[inexact]
    flaws = np.abs(inverse @ x.T - np.eye(m)[inexact])
    size, centre = np.abs(inverse), point[inexact]
    growth = size @ cells[m + 1 + inexact].T / scale
    if flaws.max() > 1e-6 or np.abs(np.linalg.eigvals(growth)).max() > 0.99:
        return None
    radius = size @ (cells[-1] + grace) + 2 * flaws @ np.abs(point)
    radius += growth @ np.linalg.solve(np.eye(len(inexact)) - growth, np.abs(centre) + radius)
    return np.asarray((centre[:, None] + radius[:, None] * (-1, 1)) / scale[:, None])
