"""A simplex basis: as many tight constraints as variables, the vertex where they meet, and their multipliers.

A loose constraint is no part of the program. It holds a direction that no real constraint holds yet, and once
it has left the basis it never returns. Any basis becomes dual feasible for a new objective if each constraint
with a negative multiplier is turned round and made loose. So one mechanism gives cold and warm starts.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.tol.program import NO_ROW
from streamest.tol.vectors import add_scaled, dot

NONE = -1  # the place of nothing
UNSOLVED = 0  # the version of a basis that is out of use

# For an objective whose largest component is 1.
_NO_WEIGHT = 3e-11
_RATIO_SLACK = 1e-13
_NO_PIVOT = 1e-11  # below `_NO_WEIGHT`, or a direction could matter and yet never be held

_KNUTH_HASH = 2654435761

_MEMBER = np.dtype(
    [
        ("row", np.int64),
        ("loose", np.int64),
        ("limit", np.float64),
        ("weight", np.float64),  # its multiplier: the objective is Σ weight·normal
        ("share", np.float64),  # the normal last expressed is Σ share·normal
    ]
)
_STAMP = np.dtype(
    [
        ("version", np.int64),  # the program's, when the basis was solved
        ("checked", np.int64),  # its vertex satisfies the rows before this one
    ]
)


class Basis(NamedTuple):
    normals: Floats  # a row for each member
    edges: Floats  # the inverse, transposed: edges[i] · normals[k] is 1 if i = k, and else 0
    members: Records
    point: Floats


class Scratch(NamedTuple):
    goal: Floats  # the objective, scaled so that its largest component is 1
    residual: Floats  # what the multipliers leave of the goal


class Bases(NamedTuple):
    """Several bases of one program, stacked, so that a solve can start from the nearest."""

    normals: Floats
    edges: Floats
    members: Records
    points: Floats
    stamps: Records
    scratch: Scratch


def new_bases(variables: int, count: int = 1) -> Bases:
    square, flat = (count, variables, variables), (count, variables)
    members, stamps = np.zeros(flat, _MEMBER), np.zeros(count, _STAMP)
    scratch = Scratch(np.zeros(variables), np.zeros(variables))
    return Bases(np.zeros(square), np.zeros(square), members, np.zeros(flat), stamps, scratch)


@kernel
def nearest(bases: Bases, version: int) -> int:
    """A basis that is out of use, or else the one whose vertex scores best on the goal."""
    chosen, best = 0, -math.inf
    for k in range(len(bases.stamps)):
        if bases.stamps[k].version != version:
            return k
        score = dot(bases.points[k], bases.scratch.goal)
        if score > best:
            chosen, best = k, score
    return chosen


@kernel
def restart(basis: Basis) -> None:
    """Hold every variable at zero by a loose constraint."""
    for i in range(len(basis.point)):
        member = basis.members[i]
        member.row, member.loose, member.limit, basis.point[i] = NO_ROW, True, 0.0, 0.0
        for j in range(len(basis.point)):
            basis.normals[i, j] = basis.edges[i, j] = 1.0 if i == j else 0.0


@kernel
def lean(basis: Basis, reach: float, flat: float) -> bool:
    """Move out by `reach` along each edge on which the objective would still rise. True if there was one.

    A loose member's edge that rises by less than `flat` a unit of its length does not count.
    """
    moved = False
    for i in range(len(basis.point)):
        member = basis.members[i]
        if member.loose and member.weight**2 < flat**2 * dot(basis.edges[i], basis.edges[i]):
            continue
        if member.weight < -_NO_WEIGHT:
            member.row, member.loose = NO_ROW, True
            member.limit, member.weight = -member.limit, -member.weight
            for j in range(len(basis.point)):
                basis.normals[i, j], basis.edges[i, j] = -basis.normals[i, j], -basis.edges[i, j]
        if member.loose and member.weight > _NO_WEIGHT:
            member.limit += reach
            add_scaled(basis.point, reach, basis.edges[i])
            moved = True
    return moved


@kernel
def steepest(basis: Basis) -> int:
    """The member whose release would raise the objective fastest, or NONE."""
    chosen, best = NONE, 0.0
    for i in range(len(basis.point)):
        weight = basis.members[i].weight
        if weight < -_NO_WEIGHT:
            slope = weight * weight / dot(basis.edges[i], basis.edges[i])
            if slope > best:
                chosen, best = i, slope
    return chosen


@kernel
def express(basis: Basis, normal: Floats) -> None:
    """Write `normal` as a sum of shares of the members' normals."""
    for i in range(len(normal)):
        basis.members[i].share = dot(basis.edges[i], normal)


@kernel
def leaving(members: Records, shuffle: int) -> int:
    """Harris's ratio test: of the members whose multipliers reach zero first, the steadiest pivot; or NONE.

    A `shuffle` other than 0 breaks the ties at random instead, which ends any cycle.
    """
    step, least = math.inf, _least_pivot(members)
    for i in range(len(members)):
        share = _usable_share(members, i)
        if share > least:
            step = min(step, (max(members[i].weight, 0.0) + _RATIO_SLACK) / share)
    chosen, best = NONE, 0.0
    for i in range(len(members)):
        share = _usable_share(members, i)
        if share > least and members[i].weight <= step * share:
            merit = share * (1 + (shuffle * (i + 1) * _KNUTH_HASH >> 8) % 256)
            if merit > best:
                chosen, best = i, merit
    return chosen


@kernel
def gives_way(members: Records) -> bool:
    """Whether the normal last expressed involves a loose member, which can be moved out of its way."""
    loosest = 0.0
    for i in range(len(members)):
        loosest = max(loosest, abs(members[i].share) * members[i].loose)
    return loosest > _least_pivot(members)


@kernel
def _least_pivot(members: Records) -> float:
    largest = 0.0
    for i in range(len(members)):
        largest = max(largest, abs(members[i].share))
    return _NO_PIVOT * largest


@kernel
def _usable_share(members: Records, i: int) -> float:
    """A loose member that bears no weight can give way in either direction."""
    member = members[i]
    return float(abs(member.share) if member.loose and member.weight <= _NO_WEIGHT else member.share)


@kernel
def exchange(basis: Basis, place: int) -> None:
    """Update the edges and multipliers for the normal last expressed, which takes over `place`."""
    members, edge = basis.members, basis.edges[place]
    inverse = 1 / members[place].share
    for j in range(len(edge)):
        edge[j] *= inverse
    members[place].weight *= inverse
    for i in range(len(edge)):
        if i != place and members[i].share != 0:
            add_scaled(basis.edges[i], -members[i].share, edge)
            members[i].weight -= members[i].share * members[place].weight


@kernel
def refine(basis: Basis, scratch: Scratch, size: float) -> float:
    """A round of iterative refinement of the vertex and multipliers. Gives the relative error it met."""
    (goal, residual), error, weight = scratch, 0.0, 1.0
    for j in range(len(goal)):
        residual[j] = goal[j]
    for i in range(len(goal)):
        member = basis.members[i]
        gap = member.limit - dot(basis.normals[i], basis.point)
        add_scaled(basis.point, gap, basis.edges[i])
        add_scaled(residual, -member.weight, basis.normals[i])
        error, weight = max(error, abs(gap) / size), weight + abs(member.weight)
    for i in range(len(goal)):
        basis.members[i].weight += dot(basis.edges[i], residual)
        error = max(error, abs(residual[i]) / weight)
    return error


@kernel
def reinvert(basis: Basis) -> None:
    """Clear the rounding that has built up in the edges, by exchanging each member for itself."""
    for i in range(len(basis.point)):
        express(basis, basis.normals[i])
        exchange(basis, i)


@kernel
def proven_value(basis: Basis) -> float:
    """Σ weight·limit over the real members, which no feasible point's score exceeds."""
    total = 0.0
    for i in range(len(basis.members)):
        member = basis.members[i]
        total += 0.0 if member.loose else member.weight * member.limit
    return total
