"""Reason codes: each way that an answer can turn out, with its quality and its words.

Compiled code names a reason by its place in `REASONS`. The codes are never stored. An estimator fills in the
`{blanks}` of a wording.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.estimate import Quality


class Reason(NamedTuple):
    quality: Quality
    wording: str | None


REASONS: list[Reason] = []


def _code(quality: Quality, wording: str | None) -> int:
    REASONS.append(Reason(quality, wording))
    return len(REASONS) - 1


GOOD = _code(Quality.GOOD, None)

WARMING = _code(Quality.WARMING, "too few measurements so far")
UNDETERMINED = _code(Quality.WARMING, "fewer than {needed} samples learned{readings}")
UNFITTED = _code(Quality.WARMING, "waiting for the first fit")
CALIBRATING = _code(Quality.WARMING, "too few measurements to bound at this coverage")

NEW_RANGE = _code(Quality.EXTRAPOLATING, "{input} is outside the range learned")
VOID = _code(Quality.EXTRAPOLATING, "nothing was learned near this combination of inputs")
PAST_UNKNOWN = _code(Quality.EXTRAPOLATING, "the inputs' recent past has a gap, or is too short")
BETWEEN_LEVELS = _code(Quality.EXTRAPOLATING, "{input} is in a void between the fitted levels")
UNBOUNDED = _code(
    Quality.EXTRAPOLATING, "the inputs in the window have varied too little to bound the output here"
)
TOO_WIDE = _code(
    Quality.EXTRAPOLATING, "the bounds are wide: the inputs are in a new combination, or too inexact"
)
NO_ERROR_READING = _code(Quality.EXTRAPOLATING, "no bounds without a reading of {signals}")

CONTRADICTED = _code(Quality.INCONSISTENT, "the latest measurements are far from their estimates")
REFUTED = _code(
    Quality.INCONSISTENT,
    "the data contradict the stated errors{details}: y_error would have to grow by {widening:.3g}",
)
MISFIT = _code(Quality.INCONSISTENT, "the model misses the replicates by more than their noise")
CHANGED = _code(Quality.INCONSISTENT, "the process has changed since the fit")

UNDEFINED = _code(Quality.LOST, "the fitted model has no finite value at this input")

# Of readings that are screened out before a method sees them.
FAULT_CODE = _code(Quality.LOST, "{input} reads {value:.10g}, which is a fault code")
WILD_INPUT = _code(Quality.EXTRAPOLATING, "{input} reads {value:.4g}, far from all its other readings")
WILD_TARGET = _code(Quality.INCONSISTENT, "the last measurement, {value:.4g}, is far from all the others")

# Of curves with several y for one x.
OFF_THE_MAP = _code(Quality.LOST, "no learned branch fits the recent x")
BEYOND_THE_RANGE = _code(Quality.EXTRAPOLATING, "x is beyond the learned range")
BESIDE_THE_ROUTE = _code(Quality.EXTRAPOLATING, "x is too far from the taught passes to tell the ground")
NEW_GROUND = _code(Quality.EXTRAPOLATING, "the last measurements are on no learned branch")
UNCALIBRATED = _code(Quality.EXTRAPOLATING, "too few estimates have been checked to set bounds")
DRIFTED = _code(
    Quality.EXTRAPOLATING, "the plant drifted while it was taught, and has gone unmeasured too long"
)
NEW_RATE = _code(Quality.EXTRAPOLATING, "y depends on how fast x moves, and this rate was not taught")
FORK = _code(Quality.AMBIGUOUS, "more than one branch fits the recent x")
REVERSED = _code(Quality.AMBIGUOUS, "x turned back mid-branch, and y may retrace it or cross to another")
JUST_FOUND = _code(Quality.AMBIGUOUS, "x has not yet shown which branch it is on")
UNSURE = _code(Quality.AMBIGUOUS, "x says too little about y along this stretch")
UNANCHORED = _code(Quality.AMBIGUOUS, "the last y was not measured, and this method may have left its branch")
UNLIKE_THE_LAPS = _code(Quality.AMBIGUOUS, "x has moved as no taught lap did")
JOLTED = _code(Quality.AMBIGUOUS, "x has just changed speed abruptly, and y may not have followed")

# Of tags that are watched with no target.
_READING = "{input} reads {value:.5g} where {expected:.5g} is expected"
OUT_OF_LIMITS = _code(Quality.INCONSISTENT, _READING)
JUMPED = _code(Quality.INCONSISTENT, _READING + ", and has jumped")
DRIFTING = _code(Quality.INCONSISTENT, _READING + ", and is drifting")
NOISY = _code(Quality.INCONSISTENT, _READING + ", and has grown noisy")
FROZEN = _code(Quality.INCONSISTENT, "{input} is frozen, where {expected:.5g} is expected")
BETWEEN_MODES = _code(Quality.AMBIGUOUS, "the plant is in none of its modes, and may be passing between two")
FEW_TAGS = _code(Quality.AMBIGUOUS, "most of the tags have no reading")
NO_TAGS = _code(Quality.LOST, "no tag has a reading")

QUALITY_OF = np.array([reason.quality for reason in REASONS], dtype=object)


def explain(code: int, **facts: object) -> tuple[Quality, str | None]:
    """
    >>> explain(NEW_RANGE, input="flow")[1]
    'flow is outside the range learned'
    """
    quality, wording = REASONS[code]
    return quality, wording and wording.format_map(facts)
