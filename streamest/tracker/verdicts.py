"""Each way an answer can turn out, and where compiled code writes one."""

from typing import NamedTuple

import numpy as np

from streamest.estimate import Quality

VERDICTS: list[tuple[Quality, str | None]] = []


def _verdict(quality: Quality, reason: str | None) -> int:
    """Compiled code names a verdict by its place in VERDICTS."""
    VERDICTS.append((quality, reason))
    return len(VERDICTS) - 1


GOOD = _verdict(Quality.GOOD, None)
WARMING = _verdict(Quality.WARMING, "too little of the curve is learned yet")
OFF_THE_MAP = _verdict(Quality.LOST, "no learned branch fits the recent x")
BEYOND_THE_RANGE = _verdict(Quality.EXTRAPOLATING, "x is beyond the learned range")
BESIDE_THE_ROUTE = _verdict(Quality.EXTRAPOLATING, "x is further from this branch than the taught laps were")
NEW_GROUND = _verdict(Quality.EXTRAPOLATING, "the last measurements are on no learned branch")
FORK = _verdict(Quality.AMBIGUOUS, "more than one branch fits the recent x")
REVERSED = _verdict(Quality.AMBIGUOUS, "x turned back mid-branch, and y may retrace it or cross to another")
JUST_FOUND = _verdict(Quality.AMBIGUOUS, "x has not yet shown which branch it is on")
UNSURE = _verdict(Quality.AMBIGUOUS, "x says too little about y along this stretch")
UNANCHORED = _verdict(
    Quality.AMBIGUOUS, "the last y was not measured, and this method may have left its branch"
)
UNCALIBRATED = _verdict(Quality.EXTRAPOLATING, "too few estimates have been checked to set bounds")
UNLIKE_THE_LAPS = _verdict(Quality.AMBIGUOUS, "x has just moved as no taught lap did")
DRIFTED = _verdict(
    Quality.EXTRAPOLATING, "the plant drifted while it was taught, and has gone unmeasured too long"
)
IN_A_GAP = _verdict(Quality.EXTRAPOLATING, "y was never measured along this stretch")
JOLTED = _verdict(Quality.AMBIGUOUS, "x has just changed speed abruptly, and y may not have followed")
QUALITY_OF = np.array([quality for quality, _ in VERDICTS], dtype=object)


class Reckoning(NamedTuple):
    value: float
    lower: float
    upper: float
    verdict: int


# A row of answers is a `Reckoning` and, if there is room, these details, the receipt, and each look-ahead.
VALUE, LOWER, UPPER, VERDICT, SLOPE, OFF_ROUTE, INVERSE, INVERSE_STATUS, DETAILS = range(9)
