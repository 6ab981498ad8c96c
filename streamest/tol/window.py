"""The maximum of Tol over the whole window, and the last word on each answer."""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import entry, kernel
from streamest.estimate import EXTRAPOLATING, GOOD, INCONSISTENT, WARMING
from streamest.tol.basis import Bases, new_bases
from streamest.tol.program import Program, lift, linear_terms, new_program
from streamest.tol.simplex import maximise
from streamest.tol.table import Table, append, coefficients, evict, new_table, reframe, rounding

_BEYOND = 0.25  # an input this share of its learned range outside that range is new
_WIDE = 2.0  # bounds this many times wider than any learned sample's own are a guess

# Why an answer is what it is.
SOUND, TOO_FEW, REFUTED, UNBOUNDED, NEW_RANGE, TOO_WIDE = range(6)
QUALITY_OF = np.array([GOOD, WARMING, INCONSISTENT, EXTRAPOLATING, EXTRAPOLATING, EXTRAPOLATING])

ANSWER = np.dtype(
    [
        (name, np.float64)
        for name in ("value", "lower", "upper", "model_lower", "model_upper", "tol", "widening")
    ]
    + [(name, np.int64) for name in ("cause", "strong", "refuted", "new_input")]
)
_STATUS = np.dtype([("tol", np.float64), ("share", np.float64), ("needed", np.int64), ("groups", np.int64)])


class Window(NamedTuple):
    table: Table
    program: Program
    bases: Bases
    objective: Floats
    status: Records  # `share` is the output's relative error


def new_window(m: int, size: int, anchor: int, inexact: list[int], share: float, groups: int) -> Window:
    terms = linear_terms(np.zeros(m))
    fixed = lift(terms, inexact, margin=True)
    objective = np.zeros(fixed.shape[1] - 1)
    objective[-1] = 1.0
    return Window(
        new_table(m, size + 1, anchor),
        new_program(terms, fixed, margin=True, pooled=4 * m + 8),
        new_bases(len(objective)),
        objective,
        np.array([(math.nan, share, m * groups, groups)], _STATUS),
    )


@entry
def track(window: Window, samples: Floats, answers: Records) -> None:
    """Finish each answer, if there are any, from the groups' range, and then learn its sample."""
    table = window.table
    span = table.span[0]
    for i in range(len(samples)):
        if len(answers):
            _finish(window, samples[i], answers[i:])
        if not math.isnan(samples[i, coefficients(table)]):
            append(table, samples[i])
            if span.end - span.first == span.ring:
                evict(table)
            reframe(table)
            window.status[0].tol = maximise(window.program, window.bases, table, window.objective)


@kernel
def _finish(window: Window, sample: Floats, answers: Records) -> None:
    table, status, answer, point = window.table, window.status[0], answers[0], window.bases.points[0]
    m, span = coefficients(table), table.span[0]
    value, widest, answer.new_input = table.columns[m].origin, table.columns[2 * m + 1].high, -1
    for j in range(m):
        column, radius = table.columns[j], max(table.columns[m + 1 + j].high, sample[m + 1 + j])
        value += (sample[j] - column.origin) * point[j] / column.scale
        widest += 2 * radius * abs(point[j]) / column.scale
        beyond = _BEYOND * (column.high - column.low) + 2 * radius
        if not column.low - beyond <= sample[j] <= column.high + beyond:
            answer.new_input = j
    noise = rounding(table, point)
    answer.tol, answer.strong = status.tol, status.tol >= -noise

    lower, upper = answer.model_lower, answer.model_upper
    if span.end - span.first < status.needed:
        answer.cause, value, lower, upper = TOO_FEW, math.nan, math.nan, math.nan
    elif answer.refuted == status.groups:
        answer.cause, lower, upper = REFUTED, math.nan, math.nan
    elif not math.isfinite(upper - lower + status.tol):
        answer.cause, lower, upper = UNBOUNDED, math.nan, math.nan
    else:
        wide = upper - lower > 2 * _WIDE * (widest + 16 * noise)
        answer.cause = NEW_RANGE if answer.new_input >= 0 else TOO_WIDE if wide else SOUND
        # An outlier drags the maximiser along, and inexact inputs can put it outside the united set.
        value = (lower + upper) / 2 if answer.refuted else min(max(value, lower), upper)
    error = sample[-1] if not math.isnan(sample[-1]) else table.columns[2 * m + 1].high
    answer.value, answer.model_lower, answer.model_upper = value, lower, upper
    answer.lower = -_highest_reading(error - lower, status.share)
    answer.upper = _highest_reading(upper + error, status.share)


@kernel
def _highest_reading(level: float, share: float) -> float:
    """How high a reading of `level` can be, when it is off by `share` of the larger of the two."""
    return level / (1 - share) if level > 0 else level * (1 - share)
