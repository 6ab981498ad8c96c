"""A dense dual simplex method, for programs with few variables and many constraints.

An answer is accepted only with its proof, checked against the constraints themselves: the vertex satisfies
every row, and multipliers of the right sign sum the tight normals to the objective. The value returned is the
multipliers' sum of limits, which no feasible point exceeds.
"""

import math

import numpy as np

from streamest.arrays import Floats
from streamest.compiled import entry, kernel, unchecked
from streamest.tol.basis import (
    Bases,
    Basis,
    add_scaled,
    dot,
    exchange,
    express,
    gives_way,
    lean,
    leaving,
    new_bases,
    refine,
    reinvert,
    restart,
    steepest,
)
from streamest.tol.pricing import first_met, most_violated, scan
from streamest.tol.program import Program, catch_up
from streamest.tol.table import Table, output_size

_TOLERANCE = 1e-13  # of a violation, against the size of the terms that cancel in it
_ROUGHEST = 1e-9  # what the tolerance may grow to, when rounding keeps a solve from settling
_PATIENCE = 40  # pivots a variable before ties are shuffled, and between rises of the tolerance
_FLAT = 1e-14  # a slope that rounding can explain
_FURTHER = 1e3  # the growth of a loose constraint's reach
_ENDLESS = 1e13  # a reach of so many output sizes counts as unbounded


@entry
def maximise(program: Program, bases: Bases, table: Table, objective: Floats) -> float:
    """The largest objective·z: +inf if unbounded, -inf if nothing is feasible, and NaN if left unproven."""
    catch_up(program, table)
    status, span = program.status[0], table.span[0]
    goal, normal, residual = bases.scratch[0], bases.scratch[1], bases.scratch[2]
    length = 1e-300
    for j in range(len(goal)):
        length = max(length, abs(objective[j]))
    for j in range(len(goal)):
        goal[j] = objective[j] / length

    nearest = _nearest(bases, goal, status.version)
    basis = Basis(bases.normals[nearest], bases.edges[nearest], bases.members[nearest], bases.points[nearest])
    stamp = bases.stamps[nearest]
    cold = stamp.version != status.version
    for i in range(len(goal)):
        cold |= basis.members[i].row < span.first
    if cold:
        restart(basis)
    for i in range(len(goal)):
        basis.members[i].weight = dot(basis.edges[i], goal)
    reach = unit = output_size(table)
    moved = cold or _climb(program, basis, normal, _TOLERANCE * unit)
    checked = 0 if lean(basis, reach, 0.0) or moved else stamp.checked
    stamp.version = 0  # until it is solved

    patience, tolerance, error = _PATIENCE * (len(goal) + 2), _TOLERANCE, math.inf
    for turn in range(1, 10 * patience):
        if turn % patience == 0:
            tolerance = min(10 * tolerance, _ROUGHEST)
        size = unit
        for j in range(len(goal)):
            size += abs(basis.point[j])
        entering = most_violated(program, basis.point, tolerance * size)
        if entering >= 0:
            checked = 0
            largest = _express(program, basis, entering, normal)
            place = leaving(basis.members, largest, turn * (turn > patience))
            if place >= 0:
                _pivot(program, basis, entering, normal, place)
                error = math.inf
                continue
        before, error = error, refine(basis, goal, residual, size)
        if error > tolerance:
            if error > before / 10 and before > tolerance:
                reinvert(basis)
                error = math.inf
        elif entering >= 0 and not gives_way(basis.members):
            # Real constraints alone contradict this one, unless it is by no more than rounding.
            if tolerance >= _ROUGHEST or most_violated(program, basis.point, _ROUGHEST * size) == entering:
                return -math.inf
            tolerance *= 10
        elif entering < 0 and scan(program, table, basis.point, checked, 2 * tolerance * size):
            continue
        elif lean(basis, reach * _FURTHER, _FLAT if entering < 0 else 0.0):
            checked, reach = 0, reach * _FURTHER
            if reach > _ENDLESS * unit:
                return math.inf
        elif entering < 0:
            stamp.version, stamp.checked = status.version, span.end
            return length * _proven_value(basis)
    return math.nan


solve = unchecked(maximise)  # for callers in Python


def extents(program: Program, table: Table, directions: Floats) -> Floats | None:
    """The least and the largest direction·z, a row for each direction. None if nothing is feasible."""
    variables = len(program.pool) - 1
    bases, objective, found = new_bases(variables), np.zeros(variables), np.empty((len(directions), 2))
    for k, direction in enumerate(directions):
        for end, side in enumerate((-1, 1)):
            objective[: len(direction)] = side * direction
            value = solve(program, bases, table, objective)
            if value == -math.inf:
                return None
            found[k, end] = side * (math.inf if math.isnan(value) else value)
    return found


@kernel
def _nearest(bases: Bases, goal: Floats, version: int) -> int:
    """A basis that is out of use, or else the one whose vertex scores best."""
    nearest, best = 0, -math.inf
    for k in range(len(bases.stamps)):
        if bases.stamps[k].version != version:
            return k
        score = dot(bases.points[k], goal)
        if score > best:
            nearest, best = k, score
    return nearest


@kernel
def _climb(program: Program, basis: Basis, normal: Floats, tolerance: float) -> bool:
    """Head for a new objective along the pool's steepest edges, as the primal method does. True if it moved.

    This only gives the dual method a nearer start, in fewer pivots than it would take itself.
    """
    for turn in range(4 * len(normal)):
        place = steepest(basis)
        entering = -1 if place < 0 else first_met(program, basis.point, basis.edges[place], turn, tolerance)
        if entering < 0:
            return turn > 0
        _express(program, basis, entering, normal)
        _pivot(program, basis, entering, normal, place)
    return True


@kernel
def _express(program: Program, basis: Basis, entering: int, normal: Floats) -> float:
    for j in range(len(normal)):
        normal[j] = program.pool[j, entering]
    return express(basis, normal)


@kernel
def _pivot(program: Program, basis: Basis, entering: int, normal: Floats, place: int) -> None:
    """Put the pooled constraint last expressed into the basis, and move to the new vertex."""
    exchange(basis, place)
    member, entry, status = basis.members[place], program.entries[entering], program.status[0]
    member.row, member.loose, member.limit = entry.row, False, program.pool[-1, entering]
    for j in range(len(normal)):
        basis.normals[place, j] = normal[j]
    add_scaled(basis.point, member.limit - dot(normal, basis.point), basis.edges[place])
    status.clock += 1
    entry.used = status.clock


@kernel
def _proven_value(basis: Basis) -> float:
    total = 0.0
    for i in range(len(basis.members)):
        member = basis.members[i]
        total += 0.0 if member.loose else member.weight * member.limit
    return total
