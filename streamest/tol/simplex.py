"""A dense dual simplex method, for programs with few variables and many constraints.

An answer is accepted only with its proof, checked against the constraints themselves: the vertex satisfies
every row, and multipliers of the right sign sum the tight normals to the objective. The value returned is the
multipliers' sum of limits, which no feasible point exceeds.
"""

import math

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.tol.basis import (
    NONE,
    UNSOLVED,
    Bases,
    Basis,
    Scratch,
    exchange,
    express,
    gives_way,
    lean,
    leaving,
    nearest,
    new_bases,
    proven_value,
    refine,
    reinvert,
    restart,
    steepest,
)
from streamest.tol.pricing import first_met, most_violated, price_pool, scan
from streamest.tol.program import Program, catch_up, mark_used
from streamest.tol.shortlist import Shortlist
from streamest.tol.table import Table, output_size
from streamest.tol.vectors import add_scaled, dot

_TOLERANCE = 1e-13  # of a violation, against the size of the terms that cancel in it
_ROUGHEST = 1e-9  # what the tolerance may grow to, when rounding keeps a solve from settling
_PATIENCE = 40  # pivots a variable before ties are shuffled, and between rises of the tolerance
_CLIMBS = 4  # the most primal pivots a variable
_FLAT = 1e-14  # a slope that rounding can explain
_FURTHER = 1e3  # the growth of a loose constraint's reach
_ENDLESS = 1e13  # a reach of so many output sizes counts as unbounded


@kernel
def maximise(
    program: Program, bases: Bases, table: Table, objective: Floats, shortlist: Shortlist | None
) -> float:
    """The largest objective·z: +inf if unbounded, -inf if nothing is feasible, and NaN if left unproven."""
    catch_up(program, table)
    goal, version = bases.scratch.goal, program.status[0].version
    length = _normalise(objective, goal)
    k = nearest(bases, version)
    basis, stamp = Basis(bases.normals[k], bases.edges[k], bases.members[k], bases.points[k]), bases.stamps[k]
    moved = _start(program, basis, table, goal, stamp.version == version)
    value = _settle(program, basis, table, shortlist, bases.scratch, 0 if moved else stamp.checked)
    if math.isfinite(value):
        stamp.version, stamp.checked = version, table.span[0].end
    else:
        stamp.version = UNSOLVED
    return length * value


@kernel
def still_optimal(program: Program, bases: Bases, table: Table, shortlist: Shortlist | None) -> bool:
    """Whether a lone basis has kept its rows and satisfies the new ones, so that its last maximum stands."""
    catch_up(program, table)
    stamp, point = bases.stamps[0], bases.points[0]
    if stamp.version != program.status[0].version or _lost_a_row(bases.members[0], table):
        return False
    if scan(program, table, shortlist, point, stamp.checked, _TOLERANCE * _size(point, output_size(table))):
        return False
    stamp.checked = table.span[0].end
    return True


@unchecked
@entry
def solve(program: Program, bases: Bases, table: Table, objective: Floats) -> float:
    """`maximise`, for callers in Python."""
    return maximise(program, bases, table, objective, None)


def extents(program: Program, table: Table, directions: Floats) -> Floats | None:
    """The least and the largest direction·z, a row for each direction. None if nothing is feasible."""
    variables = len(program.pool.normals)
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
def _normalise(objective: Floats, goal: Floats) -> float:
    """Scale `objective` into `goal`, to a largest component of 1. Gives the divisor."""
    length = 1e-300
    for j in range(len(goal)):
        length = max(length, abs(objective[j]))
    for j in range(len(goal)):
        goal[j] = objective[j] / length
    return length


@kernel
def _start(program: Program, basis: Basis, table: Table, goal: Floats, solved: bool) -> bool:
    """Make the basis dual feasible for `goal`, from its last vertex if that stands. True if it moved."""
    cold, unit = not solved or _lost_a_row(basis.members, table), output_size(table)
    if cold:
        restart(basis)
    for i in range(len(goal)):
        basis.members[i].weight = dot(basis.edges[i], goal)
    moved = cold or _climb(program, basis, _TOLERANCE * unit)
    return lean(basis, unit, 0.0) or moved


@kernel
def _climb(program: Program, basis: Basis, tolerance: float) -> bool:
    """Head for a new objective along the pool's steepest edges, as the primal method does. True if it moved.

    This only gives the dual method a nearer start, in fewer pivots than it would take itself.
    """
    place = steepest(basis)
    if place == NONE:
        return False
    price_pool(program, basis.point)
    for turn in range(_CLIMBS * len(basis.point)):
        entering = NONE if place == NONE else first_met(program, basis.edges[place], tolerance)
        if entering == NONE:
            return turn > 0
        express(basis, program.pool.normals[:, entering])
        _pivot(program, basis, entering, place)
        place = steepest(basis)
    return True


@kernel
def _settle(
    program: Program, basis: Basis, table: Table, shortlist: Shortlist | None, scratch: Scratch, checked: int
) -> float:
    """The dual method, from a vertex that satisfies the rows before `checked`. Gives the goal's maximum.

    Each turn does the first of these that applies: pivot on a violated constraint of the pool; remove
    rounding error; find the program infeasible; pool violated rows; move the loose constraints out; finish.
    """
    reach = unit = output_size(table)
    patience, tolerance, error = _PATIENCE * (len(basis.point) + 2), _TOLERANCE, math.inf
    for turn in range(1, 10 * patience):
        if turn % patience == 0:
            tolerance = min(10 * tolerance, _ROUGHEST)
        size = _size(basis.point, unit)
        entering = most_violated(program, basis.point, tolerance * size)
        satisfied = entering == NONE
        if not satisfied:
            checked = 0
            express(basis, program.pool.normals[:, entering])
            place = leaving(basis.members, turn if turn > patience else 0)
            if place != NONE:
                _pivot(program, basis, entering, place)
                error = math.inf
                continue
        before, error = error, refine(basis, scratch, size)
        if error > tolerance:
            if error > before / 10 and before > tolerance:  # refinement has stalled
                reinvert(basis)
                error = math.inf
        elif not satisfied and not gives_way(basis.members):
            # Real constraints alone contradict this one, unless it is by no more than rounding.
            beyond_rounding = most_violated(program, basis.point, _ROUGHEST * size) == entering
            if beyond_rounding or tolerance >= _ROUGHEST:
                return -math.inf
            tolerance *= 10
        elif satisfied and scan(program, table, shortlist, basis.point, checked, 2 * tolerance * size):
            continue
        elif lean(basis, reach * _FURTHER, _FLAT if satisfied else 0.0):
            checked, reach = 0, reach * _FURTHER
            if reach > _ENDLESS * unit:
                return math.inf
        elif satisfied:
            return proven_value(basis)
    return math.nan


@kernel
def _pivot(program: Program, basis: Basis, entering: int, place: int) -> None:
    """Put the pooled constraint last expressed into the basis, and move to the new vertex."""
    exchange(basis, place)
    member, normal = basis.members[place], basis.normals[place]
    member.row, member.loose = program.entries[entering].row, False
    member.limit = program.pool.limits[entering]
    for j in range(len(normal)):
        normal[j] = program.pool.normals[j, entering]
    add_scaled(basis.point, member.limit - dot(normal, basis.point), basis.edges[place])
    mark_used(program, entering)


@kernel
def _lost_a_row(members: Records, table: Table) -> bool:
    lost = False
    for member in members:
        lost |= member.row < table.span[0].first
    return lost


@kernel
def _size(point: Floats, unit: float) -> float:
    """About the size of the terms that cancel in a violation at `point`."""
    for coordinate in point:
        unit += abs(coordinate)
    return unit
