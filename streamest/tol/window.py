"""The maximum of Tol over the whole window, and the last word on each answer."""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.core.reasons import GOOD, NEW_RANGE, REFUTED, TOO_WIDE, UNBOUNDED, UNDETERMINED
from streamest.tol.basis import NONE, Bases, new_bases
from streamest.tol.intervals import OUTPUT
from streamest.tol.program import Program, lift, linear_terms, margin_objective, new_program
from streamest.tol.simplex import maximise, still_optimal
from streamest.tol.table import Table, append, coefficients, evict, kept, new_table, reframe, rounding

_BEYOND = 0.25  # an input this share of its learned range outside that range is new
_WIDE = 2.0  # bounds this many times wider than any learned sample's own are a guess
_PADDING = 16  # the most that the bounds are padded by, in roundings

OUTCOME = np.dtype(
    [
        *((name, np.float64) for name in ("value", "lower", "upper", "model_lower", "model_upper", "tol")),
        ("widening", np.float64),
        ("cause", np.int64),
        ("strong", np.int64),  # whether Tol's maximum is at least 0
        ("refuted", np.int64),  # how many groups contradict the stated errors
        ("new_input", np.int64),  # a column that is outside its range, or NONE
    ]
)
_STATUS = np.dtype([("tol", np.float64), ("output_share", np.float64), ("groups", np.int64)])


class Window(NamedTuple):
    table: Table
    program: Program
    bases: Bases
    objective: Floats
    status: Records


def new_window(
    m: int, size: int, anchor: int, inexact: list[int], output_share: float, groups: int
) -> Window:
    terms = linear_terms(np.zeros(m))
    program = new_program(terms, lift(terms, inexact, margin=True), margin=True, pooled=4 * m + 8)
    objective, status = margin_objective(program), np.array([(math.nan, output_share, groups)], _STATUS)
    return Window(new_table(m, size + 1, anchor), program, new_bases(len(objective)), objective, status)


@unchecked
@entry
def track(window: Window, samples: Records, outcomes: Records) -> None:
    """Finish each sample's outcome, if there are any, from the groups' range, and then learn the sample."""
    table = window.table
    for i in range(len(samples)):
        if len(outcomes):
            _judge(window, samples[i], outcomes[i])
            _add_output_error(window, samples[i], outcomes[i])
        if not math.isnan(samples[i, OUTPUT].mid):
            append(table, samples[i])
            if kept(table) == table.span[0].ring:
                evict(table)
            reframe(table)
            if not still_optimal(window.program, window.bases, table, None):
                window.status[0].tol = maximise(window.program, window.bases, table, window.objective, None)


@kernel
def _judge(window: Window, sample: Records, outcome: Record) -> None:
    """Give an outcome its value and its cause, and take away model bounds that do not stand."""
    table, status, point = window.table, window.status[0], window.bases.points[0]
    value, widest = _predict(table, point, sample)
    noise = rounding(table, point)
    outcome.tol, outcome.strong, outcome.new_input = (
        status.tol,
        status.tol >= -noise,
        _new_input(table, sample),
    )

    lower, upper = outcome.model_lower, outcome.model_upper
    if kept(table) < coefficients(table) * status.groups:
        outcome.cause, value, lower, upper = UNDETERMINED, math.nan, math.nan, math.nan
    elif outcome.refuted == status.groups:
        outcome.cause, lower, upper = REFUTED, math.nan, math.nan
    elif not math.isfinite(upper - lower + status.tol):
        outcome.cause, lower, upper = UNBOUNDED, math.nan, math.nan
    else:
        wide = (upper - lower) / 2 > _WIDE * (widest + _PADDING * noise)
        outcome.cause = NEW_RANGE if outcome.new_input != NONE else TOO_WIDE if wide else GOOD
        # An outlier drags the maximiser along, and inexact inputs can put it outside the united set.
        value = (lower + upper) / 2 if outcome.refuted else min(max(value, lower), upper)
    outcome.value, outcome.model_lower, outcome.model_upper = value, lower, upper


@kernel
def _predict(table: Table, point: Floats, sample: Records) -> tuple[float, float]:
    """The output x·β at `point`, and e + 2r·|β|: the radius that bounds can have at a learned sample."""
    value, widest = table.columns[OUTPUT].origin, table.radii[OUTPUT].high
    for j in range(coefficients(table)):
        column = table.columns[j]
        value += (sample[j].mid - column.origin) * point[j] / column.scale
        widest += 2 * max(table.radii[j].high, sample[j].radius) * abs(point[j]) / column.scale
    return value, widest


@kernel
def _new_input(table: Table, sample: Records) -> int:
    """The last column in which the sample is well outside the range learned, or NONE."""
    found = NONE
    for j in range(coefficients(table)):
        column = table.columns[j]
        beyond = _BEYOND * (column.high - column.low) + 2 * max(table.radii[j].high, sample[j].radius)
        if not column.low - beyond <= sample[j].mid <= column.high + beyond:
            found = j
    return found


@kernel
def _add_output_error(window: Window, sample: Records, outcome: Record) -> None:
    """Bound the measurement. Where the sample's own error has no reading, the window's largest stands in."""
    error, share = sample[OUTPUT].absolute, window.status[0].output_share
    if math.isnan(error):
        error = window.table.radii[OUTPUT].high
    outcome.lower = -_highest_reading(error - outcome.model_lower, share)
    outcome.upper = _highest_reading(outcome.model_upper + error, share)


@kernel
def _highest_reading(level: float, share: float) -> float:
    """How high a reading of `level` can be, when it is off by `share` of the larger of the two."""
    return level / (1 - share) if level > 0 else level * (1 - share)
