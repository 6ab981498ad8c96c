"""The last word on each answer, from the window's fit and the groups' range."""

import math

import numpy as np

from streamest.core.arrays import Record, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.core.reasons import GOOD, NEW_RANGE, REFUTED, TOO_WIDE, UNBOUNDED, UNDETERMINED
from streamest.tol.basis import NONE

_WIDE = 2.0  # bounds this many times wider than any learned sample's own are a guess

OUTCOME = np.dtype(
    [
        *((name, np.float64) for name in ("value", "lower", "upper", "model_lower", "model_upper", "tol")),
        ("widening", np.float64),
        ("cause", np.int64),
        ("strong", np.int64),  # whether Tol's maximum is at least 0
        ("refuted", np.int64),  # how many groups contradict the stated errors
        ("new_input", np.int64),  # a column that is outside its range, or NONE
        ("kept", np.int64),  # how many samples the window held
        ("usual_radius", np.float64),  # the most that the bounds' radius can be at a learned sample
        ("y_error", np.float64),  # the part of the measurement's error that is not relative
    ]
)


@unchecked
@entry
def conclude(outcomes: Records, groups: int, samples_needed: int, output_share: float) -> None:
    """Give each outcome its cause, its value and the bounds on its measurement."""
    for outcome in outcomes:
        _judge(outcome, groups, samples_needed)
        outcome.lower = -_highest_reading(outcome.y_error - outcome.model_lower, output_share)
        outcome.upper = _highest_reading(outcome.model_upper + outcome.y_error, output_share)


@kernel
def _judge(outcome: Record, groups: int, samples_needed: int) -> None:
    """Name the cause, and take away model bounds that do not stand."""
    value, lower, upper = outcome.value, outcome.model_lower, outcome.model_upper
    if outcome.kept < samples_needed:
        outcome.cause, value, lower, upper = UNDETERMINED, math.nan, math.nan, math.nan
    elif outcome.refuted == groups:
        outcome.cause, lower, upper = REFUTED, math.nan, math.nan
    elif not math.isfinite(upper - lower + outcome.tol):
        outcome.cause, lower, upper = UNBOUNDED, math.nan, math.nan
    else:
        wide = (upper - lower) / 2 > _WIDE * outcome.usual_radius
        outcome.cause = NEW_RANGE if outcome.new_input != NONE else TOO_WIDE if wide else GOOD
        # An outlier drags the maximiser along, and inexact inputs can put it outside the united set.
        value = (lower + upper) / 2 if outcome.refuted else min(max(value, lower), upper)
    outcome.value, outcome.model_lower, outcome.model_upper = value, lower, upper


@kernel
def _highest_reading(level: float, share: float) -> float:
    """How high a reading of `level` can be, when it is off by `share` of the larger of the two."""
    return level / (1 - share) if level > 0 else level * (1 - share)
