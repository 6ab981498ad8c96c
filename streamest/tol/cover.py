"""Covering a united set with polyhedra: a box around it, chords of |β| over the box, and splits by sign."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.tol.box import first_box
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.program import STALE, Program, blank_constraints, linear_terms, new_program
from streamest.tol.simplex import extents
from streamest.tol.table import Table, coefficient_map, in_order, least_squares, rounding_at, table_of
from streamest.tol.united import GRACE, Group

# Shares of a sample's allowance, e + r·|β|, by which the chords may overstate it.
_UNSPLIT_GAP = 0.03  # before signs are split
_TIGHT_GAP = 0.09  # in a cover that counts as tight

# Tightening the box ends at the first of these.
_MOST_ROUNDS = 8
_MOST_TIGHTENINGS = 64  # summed over the coefficients, which bounds the worst step
_WORTHWHILE = 0.7  # a round leaves more than this share of every chord's gap

# How long a cover stands, as a share of the samples kept.
_EXACT_LIFE, _TIGHT_LIFE, _LOOSE_LIFE, _BRIEF_LIFE = 3 / 4, 1 / 3, 1 / 8, 1 / 32
_FEW = 24  # with fewer samples, splitting every sign is cheaper than boxing them so often


class Cover(NamedTuple):
    terms: Records  # their polyhedra hold the united set
    tight: bool


def renew_cover(group: Group, inexact: Ints) -> None:
    """Cover the group's set for a stretch of samples ahead."""
    status, program = group.status[0], group.relaxed
    cover, life = _lasting_cover(group, inexact)
    status["covered"], status["covered_until"] = cover is not None, status["seen"] + life + 1
    if cover and cover.terms.tobytes() != program.terms.tobytes():
        status["splits"] = cover.terms["split"].sum()
        program.terms[:], program.status["frame"] = cover.terms, STALE


def _lasting_cover(group: Group, inexact: Ints) -> tuple[Cover | None, int]:
    """A cover, and for how many samples it stands. The longer that is, the fewer rows it can rest on."""
    (seen, window, groups), program = group.status[["seen", "window", "groups"]].item(), group.relaxed
    kept, (first, end) = min(seen, window), group.table.span[["first", "end"]].item()

    def outlasting(share: float) -> Cover | None:
        oldest = max(first, math.ceil((seen + int(share * kept) - window) / groups))
        if oldest >= end:
            return _every_sign_split(inexact, len(program.terms))
        return _cover(table_of(in_order(group.table, oldest)), inexact, program.status["grace"][0])

    if kept < _FEW and (cover := _every_sign_split(inexact, len(program.terms))):
        return cover, _FEW
    if _exact(program.terms) and (cover := outlasting(_EXACT_LIFE)) and _exact(cover.terms):
        return cover, int(_EXACT_LIFE * kept)
    if cover := outlasting(_TIGHT_LIFE):
        return cover, int((_TIGHT_LIFE if cover.tight else _LOOSE_LIFE) * kept)
    return outlasting(_BRIEF_LIFE), int(_BRIEF_LIFE * kept)


def coefficient_bounds(intervals: Intervals, inexact: Ints) -> list[Floats]:
    """Boxes, each with a (low, high) row for every coefficient, that together hold the united set."""
    m = len(intervals.x)
    everything = [np.full((m, 2), (-math.inf, math.inf))]
    if not len(intervals.y):
        return everything
    table = table_of(intervals)
    matrix, shift = coefficient_map(table)
    _, y, inverse = least_squares(table)
    grace = GRACE * rounding_at(table, inverse @ y)
    cover = _cover(table, inexact, grace) if len(inexact) else _every_sign_split(inexact, m)
    if cover is None:
        return everything
    boxes, terms = [], cover.terms
    for signs in itertools.product((-1.0, 1.0), repeat=int(terms["split"].sum())):
        terms["slope"][terms["split"] > 0] = signs
        if (box := extents(_relaxation(terms, grace), table, matrix)) is not None:
            boxes.append(box + shift[:, None])
    return boxes


def _cover(table: Table, inexact: Ints, grace: float) -> Cover | None:
    """Chords over a box around the set, with those that overstate the most split instead."""
    m, box = len(table.intervals.x), first_box(table, inexact, grace)
    if box is None:
        return _every_sign_split(inexact, m)
    terms = _tighten(box, table, inexact, grace)
    if terms is None:  # the set is empty, as these chords will show
        return Cover(_chords(box, inexact, m), True)

    radii, least_sizes = table.intervals.radius.mean(axis=1), np.abs(np.clip(0, *box.T))
    allowance = radii[OUTPUT] + radii[inexact] @ least_sizes
    gaps = -terms["offset"] * radii[:OUTPUT]
    widest = np.argsort(-gaps)[: _most_splits(m)]
    # With the gap spread over many more columns than can be split, splitting costs much and gains little.
    if gaps[widest].sum() > gaps.sum() / 2:
        for j in widest:
            if gaps.sum() > _UNSPLIT_GAP * allowance:
                terms["split"][j], terms["offset"][j], terms["slope"][j], gaps[j] = True, 0.0, 1.0, 0.0
    return Cover(terms, gaps.sum() <= _TIGHT_GAP * allowance)


def _tighten(box: Floats, table: Table, inexact: Ints, grace: float) -> Records | None:
    """Shrink the box's open signs to the set that its chords give, and so on. Gives the last chords.

    None if the set turns out to be empty.
    """
    m, tightenings = len(table.intervals.x), 0
    terms, directions = _chords(box, inexact, m), np.diag(1 / table.columns["scale"][:OUTPUT])[inexact]
    for _ in range(_MOST_ROUNDS):
        undecided = (box[:, 0] < 0) & (box[:, 1] > 0)
        if not undecided.any():
            break
        found = extents(_relaxation(terms, grace), table, directions[undecided])
        if found is None:
            return None
        box[undecided] = found.clip(box[undecided, :1], box[undecided, 1:])
        looser, terms = terms, _chords(box, inexact, m)
        tightenings += undecided.sum()
        if tightenings >= _MOST_TIGHTENINGS or (terms["offset"] <= _WORTHWHILE * looser["offset"]).all():
            break
    return terms


def _exact(terms: Records) -> bool:
    """Whether every sign is decided."""
    return not (terms["split"].any() or terms["offset"].any())


def _most_splits(m: int) -> int:
    """Each split doubles the cost of an answer, which small programs can better afford."""
    return 6 if m <= 8 else 4


def _every_sign_split(inexact: Ints, m: int) -> Cover | None:
    terms = linear_terms(np.zeros(m))
    terms["split"][inexact] = True
    return Cover(terms, True) if len(inexact) <= _most_splits(m) else None


def _relaxation(terms: Records, grace: float) -> Program:
    m = len(terms)
    return new_program(terms, blank_constraints(m), margin=False, pooled=8 * m + 8, grace=grace)


def _chords(box: Floats, inexact: Ints, m: int) -> Records:
    """Terms that are at most −|βⱼ| all over the box: exact where it fixes the sign, and else at its ends."""
    slopes, offsets = np.zeros(m), np.zeros(m)
    for j, (low, high) in zip(inexact.tolist(), box.tolist(), strict=True):
        if low < 0 < high:
            slopes[j], offsets[j] = (low + high) / (low - high), 2 * low * high / (high - low)
        else:
            slopes[j] = -1.0 if low >= 0 else 1.0
    return linear_terms(slopes, offsets)
