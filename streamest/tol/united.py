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
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import entry, kernel
from streamest.state import flatten, unflatten
from streamest.tol.basis import Bases, new_bases
from streamest.tol.program import Program, linear_terms, new_program
from streamest.tol.simplex import maximise
from streamest.tol.table import Table, append, coefficients, evict, new_table, output_size, reframe, rounding

_COUNTS = ("number", "groups", "window", "seen", "covered", "covered_until", "splits", "refuted")
_STATUS = np.dtype([*((name, np.int64) for name in _COUNTS), ("margin", np.float64)])


class Group(NamedTuple):
    """`seen` counts the samples of all groups. The relaxed terms hold until it reaches `covered_until`."""

    table: Table
    witness: Program  # the weak margin in one orthant: a point where it is not negative shows compatibility
    witness_bases: Bases
    relaxed: Program  # the set with chords
    relaxed_bases: Bases
    status: Records
    scratch: Floats


def new_group(m: int, number: int, groups: int, window: int, anchor: int, *, exact: bool) -> Group:
    cap = np.zeros((1, m + 2))
    cap[0, m] = 1.0
    return Group(
        # The ring has room for the row just evicted, which blame for the last answer may still read.
        new_table(m, window // groups + 3, anchor),
        new_program(linear_terms(np.zeros(m)), cap, margin=True, pooled=4 * m + 8),
        new_bases(m + 1),
        new_program(linear_terms(np.zeros(m)), np.zeros((0, m + 1)), margin=False, pooled=20 * m + 4),
        new_bases(m, min(2 * m, 16)),
        np.array([(number, groups, window, 0, exact, 2**62 if exact else 0, 0, False, 0.0)], _STATUS),
        np.zeros(m + 1),
    )


def detached(group: Group) -> Group:
    """A copy that can answer, which moves the solvers' warm starts, while `group` stays as it is."""
    copied = {name: getattr(group, name) for name in ("witness", "witness_bases", "relaxed", "relaxed_bases")}
    solvers = {name: unflatten(part, flatten(part)) for name, part in copied.items()}
    return group._replace(status=group.status.copy(), **solvers)


def sample_number(row: int, number: int, groups: int) -> int:
    """Which sample a group's row is. Each round is dealt from a scrambled start, so no cycle can alias."""
    start = (row % 1_000_003) ** 2 % 1_000_003 * 2654435761 >> 16
    return row * groups + (number + start) % groups


_sample_number = kernel(sample_number)


@entry
def enclose(group: Group, samples: Floats, answers: Records, start: int) -> int:
    """Widen each answer, if there are any, to this group's range, and then learn its sample.

    Stops at a sample that needs a new cover, and gives its index.
    """
    table, status = group.table, group.status[0]
    span, m = table.span[0], coefficients(table)
    for i in range(start, len(samples)):
        if len(answers):
            if status.seen >= status.covered_until:
                return i
            _answer(group, samples[i], answers[i:])
        if not math.isnan(samples[i, m]):
            if _sample_number(span.end, status.number, status.groups) == status.seen:
                append(table, samples[i])
            status.seen += 1
            if _sample_number(span.first, status.number, status.groups) < status.seen - status.window:
                evict(table)
            if span.first < span.end:
                reframe(table)
    return len(samples)


@kernel
def _answer(group: Group, sample: Floats, answers: Records) -> None:
    table, status, answer = group.table, group.status[0], answers[0]
    if status.number == 0:
        answer.model_lower, answer.model_upper = math.inf, -math.inf
        answer.refuted, answer.widening = 0, math.inf
    lower, upper, witnessed = -math.inf, math.inf, True
    if table.span[0].first < table.span[0].end:
        witnessed = _find_witness(group)
        if status.covered:
            lower, upper = _output_range(group, sample)
    status.refuted = upper == -math.inf and not witnessed
    if status.refuted:
        answer.refuted += 1
        answer.widening = min(answer.widening, -status.margin)
    else:
        # A set found empty in spite of a witness bounds nothing.
        answer.model_lower = min(answer.model_lower, lower if math.isfinite(lower) else -math.inf)
        answer.model_upper = max(answer.model_upper, upper if math.isfinite(upper) else math.inf)


@kernel
def _output_range(group: Group, sample: Floats) -> tuple[float, float]:
    """The least and the largest output over the cover, or (inf, -inf) if it is empty."""
    program, lower, upper = group.relaxed, math.inf, -math.inf
    for orthant in range(1 << group.status[0].splits):
        signs = orthant
        for term in program.terms:
            if term.split:
                term.slope, signs, program.status[0].frame = 2.0 * (signs & 1) - 1, signs >> 1, -1
        for side in (-1.0, 1.0):
            constant = _aim(group, sample, side)
            reach = maximise(program, group.relaxed_bases, group.table, group.scratch)
            if reach == -math.inf and side < 0:
                break
            if not math.isfinite(reach + constant):
                return -math.inf, math.inf
            lower, upper = min(lower, side * (reach + constant)), max(upper, side * (reach + constant))
    return lower, upper


@kernel
def _find_witness(group: Group) -> bool:
    """Look for a point of the united set, going on to the orthant of each best point while that helps."""
    table, program, status = group.table, group.witness, group.status[0]
    objective, point, m = group.scratch, group.witness_bases.points[0], coefficients(table)
    for j in range(m + 1):
        objective[j] = 1.0 if j == m else 0.0
    # The weak margin can be unbounded, and only its sign matters.
    program.pool[-1, 0] = output_size(table)
    for _ in range(m + 1):
        status.margin = maximise(program, group.witness_bases, table, objective)
        if status.margin >= 0:
            break
        for j in range(m):
            if table.columns[m + 1 + j].high > 0 and program.terms[j].slope * point[j] >= 0 and point[j] != 0:
                program.terms[j].slope, program.status[0].frame = -math.copysign(1.0, point[j]), -1
        if program.status[0].frame >= 0:
            break
    noise, relaxed = rounding(table, point), group.relaxed.status[0]
    if not noise <= relaxed.grace <= 16 * noise:
        relaxed.grace, relaxed.frame = 4 * noise, -1
    return not status.margin < -noise


@kernel
def _aim(group: Group, sample: Floats, side: float) -> float:
    """Write side·x·β + r·|β| as an objective in the scratch. Gives its constant, or NaN if unbounded."""
    table, m = group.table, coefficients(group.table)
    constant = side * table.columns[m].origin
    for j in range(m):
        column, term, radius = table.columns[j], group.relaxed.terms[j], sample[m + 1 + j]
        slope = (side * (sample[j] - column.origin) - radius * term.slope) / column.scale
        unknown = math.isnan(slope) or (column.spread == 0 and slope != 0)
        group.scratch[j] = 0.0 if unknown else slope
        constant -= math.nan if unknown else radius * term.offset
    return float(constant)
