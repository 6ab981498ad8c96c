"""The range of the output over the united set of a group of samples.

If the stated errors hold for every sample of a group, the true coefficients are in its united set:

    |y − x·β| ≤ e + r·|β|   for each sample.

That is a polyhedron only within an orthant. So |βⱼ| is replaced by its chord over a box around the set.
The chord is exact where the box fixes the sign and too large elsewhere, so the range is never too narrow.
Where a chord would be much too large, both signs are solved for instead. `cover` makes these choices.

To tolerate q outliers the samples are dealt to q + 1 groups. One of them is clean, so the union of the
groups' ranges holds the truth.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from streamest.core.arrays import Floats, Ints, Record, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.core.state import flatten, unflatten
from streamest.tol.basis import Bases, new_bases
from streamest.tol.intervals import OUTPUT
from streamest.tol.program import MARGIN, STALE, Program, blank_constraints, linear_terms, new_program
from streamest.tol.shortlist import FEWEST_ROWS, Shortlist, empty_shortlist
from streamest.tol.simplex import maximise, still_optimal
from streamest.tol.table import (
    Table,
    append,
    coefficients,
    evict,
    kept,
    new_table,
    output_size,
    reframe,
    rounding,
)
from streamest.tol.vectors import STRIDE

Rows = TypeVar("Rows", int, Ints)

GRACE = 4.0  # the relaxed rows are widened by about so many times the rounding
NOTHING, COVER, SHORTLIST = range(3)  # what `enclose` needs before it can go on

_POOLED = 20  # constraints a coefficient; the relaxed pool serves objectives in every direction
_CAP = 0  # the witness's one fixed constraint: the weak margin can be unbounded, and only its sign matters
_FOREVER = np.iinfo(np.int64).max
_STATUS = np.dtype(
    [
        ("number", np.int64),  # of this group
        ("groups", np.int64),
        ("window", np.int64),
        ("seen", np.int64),  # the samples learned by all the groups
        ("covered", np.int64),  # whether the relaxed terms hold the set
        ("covered_until", np.int64),  # that stands until so many samples are seen
        ("splits", np.int64),  # how many of those terms are split
        ("refuted", np.int64),  # whether the set was empty at the last answer
        ("margin", np.float64),  # the witness's
    ]
)


class Group(NamedTuple):
    table: Table
    shortlist: Shortlist
    witness: Program  # the weak margin in one orthant: a point where it is not negative shows compatibility
    witness_bases: Bases
    relaxed: Program  # the set with chords
    relaxed_bases: Bases
    status: Records
    scratch: Floats  # an objective


def new_group(m: int, number: int, groups: int, window: int, anchor: int, *, exact: bool) -> Group:
    cap = blank_constraints(m + 1, 1)
    cap.normals[MARGIN, _CAP] = 1.0
    pooled = STRIDE * math.ceil(_POOLED * m / STRIDE)
    status = np.zeros(1, _STATUS)
    status["number"], status["groups"], status["window"] = number, groups, window
    if exact:
        status["covered"], status["covered_until"] = True, _FOREVER
    return Group(
        # The ring has room for the row just evicted, which blame for the last answer may still read.
        new_table(m, window // groups + 3, anchor),
        empty_shortlist(),
        new_program(linear_terms(np.zeros(m)), cap, margin=True, pooled=4 * m + 8),
        new_bases(m + 1),
        new_program(linear_terms(np.zeros(m)), blank_constraints(m), margin=False, pooled=pooled),
        new_bases(m, min(2 * m, 16)),
        status,
        np.zeros(m + 1),
    )


def detached(group: Group) -> Group:
    """A copy that can answer, which moves the solvers' warm starts, while `group` stays as it is."""
    copied = {name: getattr(group, name) for name in ("witness", "witness_bases", "relaxed", "relaxed_bases")}
    solvers = {name: unflatten(part, flatten(part)) for name, part in copied.items()}
    return group._replace(status=group.status.copy(), **solvers)


def sample_number(row: Rows, number: int, groups: int) -> Rows:
    """Which sample a group's row is. Each round is dealt from a scrambled start, so no cycle can alias."""
    start = (row % 1_000_003) ** 2 % 1_000_003 * 2654435761 >> 16
    sample: Rows = row * groups + (number + start) % groups
    return sample


_sample_number = kernel(sample_number)


@unchecked
@entry
def enclose(group: Group, samples: Records, outcomes: Records, start: int) -> tuple[int, int]:
    """Widen each sample's outcome, if there are any, to this group's range, and then learn the sample.

    Stops at a sample that needs a new cover or shortlist, and gives its index and what it needs.
    """
    table, status = group.table, group.status[0]
    for i in range(start, len(samples)):
        measured = not math.isnan(samples[i, OUTPUT].mid)
        if measured and kept(table) >= FEWEST_ROWS and table.span[0].end >= group.shortlist.span[0].due:
            return i, SHORTLIST
        if len(outcomes):
            if status.seen >= status.covered_until:
                return i, COVER
            _widen(group, samples[i], outcomes[i])
        if measured:
            _learn(group, samples[i])
    return len(samples), NOTHING


@kernel
def _learn(group: Group, sample: Records) -> None:
    """Keep the sample if it is dealt to this group, and forget a row that has left the window."""
    table, status, span = group.table, group.status[0], group.table.span[0]
    if _sample_number(span.end, status.number, status.groups) == status.seen:
        append(table, sample)
    status.seen += 1
    if _sample_number(span.first, status.number, status.groups) < status.seen - status.window:
        evict(table)
    if kept(table):
        reframe(table)


@kernel
def _widen(group: Group, sample: Records, outcome: Record) -> None:
    status = group.status[0]
    if status.number == 0:
        outcome.model_lower, outcome.model_upper = math.inf, -math.inf
        outcome.refuted, outcome.widening = 0, math.inf
    lower, upper, witnessed = -math.inf, math.inf, True
    if kept(group.table):
        if not still_optimal(group.witness, group.witness_bases, group.table, group.shortlist):
            _find_witness(group)
        noise = rounding(group.table, group.witness_bases.points[0])
        witnessed = not status.margin < -noise
        _allow_for(group.relaxed, noise)
        if status.covered:
            lower, upper = _output_range(group, sample)
    status.refuted = upper == -math.inf and not witnessed
    if status.refuted:
        outcome.refuted += 1
        outcome.widening = min(outcome.widening, -status.margin)
    else:
        # A set found empty in spite of a witness bounds nothing.
        outcome.model_lower = min(outcome.model_lower, lower if math.isfinite(lower) else -math.inf)
        outcome.model_upper = max(outcome.model_upper, upper if math.isfinite(upper) else math.inf)


@kernel
def _find_witness(group: Group) -> None:
    """Look for a point of the united set, going on to the orthant of each best point while that helps."""
    table, program, status, objective = group.table, group.witness, group.status[0], group.scratch
    for j in range(len(objective)):
        objective[j] = 0.0
    objective[MARGIN], program.pool.limits[_CAP] = 1.0, output_size(table)
    for _ in range(len(objective)):
        status.margin = maximise(program, group.witness_bases, table, objective, group.shortlist)
        if status.margin >= 0 or not _enter_orthant(program, table, group.witness_bases.points[0]):
            return


@kernel
def _enter_orthant(program: Program, table: Table, point: Floats) -> bool:
    """Make Uⱼ = −|βⱼ| at `point` for each inexact input. True if any term had to change."""
    for j in range(coefficients(table)):
        term = program.terms[j]
        if table.radii[j].high > 0 and point[j] != 0 and term.slope * point[j] >= 0:
            term.slope, program.status[0].frame = -math.copysign(1.0, point[j]), STALE
    return bool(program.status[0].frame == STALE)


@kernel
def _allow_for(program: Program, noise: float) -> None:
    """Keep the program's grace above the rounding `noise`. Each change ends all warm starts."""
    status = program.status[0]
    if not noise <= status.grace <= GRACE**2 * noise:
        status.grace, status.frame = GRACE * noise, STALE


@kernel
def _output_range(group: Group, sample: Records) -> tuple[float, float]:
    """The least and the largest output over the cover, or (inf, -inf) if it is empty."""
    program, lower, upper = group.relaxed, math.inf, -math.inf
    for orthant in range(1 << group.status[0].splits):
        _set_split_signs(program, orthant)
        for side in (-1.0, 1.0):
            constant = _aim(group, sample, side)
            reach = maximise(program, group.relaxed_bases, group.table, group.scratch, group.shortlist)
            if reach == -math.inf and side < 0:
                break
            if not math.isfinite(reach + constant):
                return -math.inf, math.inf
            lower, upper = min(lower, side * (reach + constant)), max(upper, side * (reach + constant))
    return lower, upper


@kernel
def _set_split_signs(program: Program, orthant: int) -> None:
    """Give the split terms their signs from the bits of `orthant`."""
    for term in program.terms:
        if term.split:
            term.slope, program.status[0].frame = 1.0 if orthant & 1 else -1.0, STALE
            orthant >>= 1


@kernel
def _aim(group: Group, sample: Records, side: float) -> float:
    """Write side·x·β + r·|β| as an objective in the scratch. Gives its constant, or NaN if unbounded."""
    table = group.table
    constant = side * table.columns[OUTPUT].origin
    for j in range(coefficients(table)):
        column, term, cell = table.columns[j], group.relaxed.terms[j], sample[j]
        slope = (side * (cell.mid - column.origin) - cell.radius * term.slope) / column.scale
        unknown = math.isnan(slope) or (column.spread == 0 and slope != 0)
        group.scratch[j] = 0.0 if unknown else slope
        constant -= math.nan if unknown else cell.radius * term.offset
    return float(constant)
