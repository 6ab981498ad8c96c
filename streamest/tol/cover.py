"""Covering a united set with polyhedra: a box around it, chords of |β| over the box, and splits by sign."""

import itertools
import math

import numpy as np

from streamest.arrays import Floats, Ints, Records
from streamest.tol.box import first_box
from streamest.tol.intervals import OUTPUT, Intervals
from streamest.tol.program import STALE, Program, blank_constraints, linear_terms, new_program
from streamest.tol.simplex import extents
from streamest.tol.table import Table, coefficient_map, in_order, least_squares, rounding_at, table_of
from streamest.tol.united import GRACE, Group

_LOOSE = 0.03  # chords may overstate a sample's allowance by this share before signs are split
_ROUNDS = 8  # of tightening; fewer when many signs are open, which bounds the worst step
_MOST_TIGHTENINGS = 64
_WORTHWHILE = 0.7  # tightening goes on until it leaves this share of every chord's gap
_LONG, _SHORT, _BRIEF = 3, 8, 32  # a tight cover, a loose one, or none stands for the samples kept over this
_FEW = 24  # with fewer samples, splitting every sign is cheaper than boxing them so often


def renew_cover(group: Group, inexact: Ints) -> None:
    """Cover the group's set for a stretch of samples ahead, from only those rows that will outlast it."""
    status, (first, end) = group.status[0], group.table.span[["first", "end"]].item()
    seen, window, groups = int(status["seen"]), int(status["window"]), int(status["groups"])
    kept = min(seen, window)
    terms, stretch, tight = _every_sign_split(inexact, len(group.relaxed.terms)), _FEW, True
    if kept >= _FEW or terms is None:
        # The rows that outlast a long stretch can be too few to box the set.
        for stretch in (kept // _LONG, kept // _BRIEF):
            lasting = max(first, math.ceil((seen + stretch - window) / groups))
            if lasting < end:
                table = table_of(in_order(group.table, lasting))
                terms, tight = _cover(table, inexact, group.relaxed.status["grace"][0])
            if terms is not None:
                break
        stretch = stretch if tight else min(stretch, kept // _SHORT)
    status["covered"], status["covered_until"] = terms is not None, seen + stretch + 1
    if terms is not None and terms.tobytes() != group.relaxed.terms.tobytes():
        status["splits"] = terms["split"].sum()
        group.relaxed.terms[:], group.relaxed.status["frame"] = terms, STALE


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
    terms = _cover(table, inexact, grace)[0] if len(inexact) else linear_terms(np.zeros(m))
    if terms is None:
        return everything
    boxes = []
    for signs in itertools.product((-1.0, 1.0), repeat=int(terms["split"].sum())):
        terms["slope"][terms["split"] > 0] = signs
        if (box := extents(_relaxation(terms, grace), table, matrix)) is not None:
            boxes.append(box + shift[:, None])
    return boxes


def _cover(table: Table, inexact: Ints, grace: float) -> tuple[Records | None, bool]:
    """Terms whose polyhedra hold the united set, if any were found, and whether they hold it tightly."""
    m = len(table.intervals.x)
    box = first_box(table, inexact, grace)
    if box is None:
        return _every_sign_split(inexact, m), len(inexact) <= _most_splits(m)
    terms = _chords(box, inexact, m)
    directions = np.diag(1 / table.columns["scale"][:m])[inexact]
    tightenings = 0
    for _ in range(_ROUNDS):
        undecided = (box[:, 0] < 0) & (box[:, 1] > 0)
        if not undecided.any():
            return terms, True
        found = extents(_relaxation(terms, grace), table, directions[undecided])
        if found is None:
            return terms, True
        box[undecided] = found.clip(box[undecided, :1], box[undecided, 1:])
        looser, terms = terms, _chords(box, inexact, m)
        tightenings += undecided.sum()
        if tightenings >= _MOST_TIGHTENINGS or (terms["offset"] <= _WORTHWHILE * looser["offset"]).all():
            break

    radii = table.intervals.radius.mean(axis=1)
    allowed = _LOOSE * (radii[OUTPUT] + radii[inexact] @ np.abs(np.clip(0, box[:, 0], box[:, 1])))
    gaps = -terms["offset"] * radii[:OUTPUT]
    widest = np.argsort(-gaps)[: _most_splits(m)]
    # With the gap spread over many more columns than can be split, splitting costs much and gains little.
    for j in widest if gaps[widest].sum() > gaps.sum() / 2 else ():
        if gaps.sum() > allowed:
            terms[j], gaps[j] = (j, 1.0, 0.0, True), 0.0
    return terms, gaps.sum() <= 3 * allowed


def _most_splits(m: int) -> int:
    """Each split doubles the cost of an answer, which small programs can better afford."""
    return 6 if m <= 8 else 4


def _every_sign_split(inexact: Ints, m: int) -> Records | None:
    terms = linear_terms(np.zeros(m))
    terms["split"][inexact] = True
    return terms if len(inexact) <= _most_splits(m) else None


def _relaxation(terms: Records, grace: float) -> Program:
    m = len(terms)
    return new_program(terms, blank_constraints(m), margin=False, pooled=8 * m + 8, grace=grace)


def _chords(box: Floats, inexact: Ints, m: int) -> Records:
    """Terms that are at most −|βⱼ| all over the box."""
    slopes, offsets = np.zeros(m), np.zeros(m)
    for j, (low, high) in zip(inexact.tolist(), box.tolist(), strict=True):
        if low < 0 < high:
            slopes[j], offsets[j] = (low + high) / (low - high), 2 * low * high / (high - low)
        else:
            slopes[j] = -1.0 if low >= 0 else 1.0
    return linear_terms(slopes, offsets)
