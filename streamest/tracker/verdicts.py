"""Each way an answer can turn out, and where compiled code writes one."""

from typing import NamedTuple

import numpy as np

from streamest.estimate import Quality

VERDICTS = (
    (Quality.GOOD, None),
    (Quality.WARMING, "too little of the curve is learned yet"),
    (Quality.LOST, "no learned branch fits the recent x"),
    (Quality.EXTRAPOLATING, "x is beyond the learned range"),
    (Quality.EXTRAPOLATING, "x is further from this branch than the taught laps were"),
    (Quality.EXTRAPOLATING, "the last measurements are on no learned branch"),
    (Quality.AMBIGUOUS, "more than one branch fits the recent x"),
    (Quality.AMBIGUOUS, "x turned back mid-branch, and y may retrace it or cross to another"),
    (Quality.AMBIGUOUS, "x has not yet shown which branch it is on"),
    (Quality.AMBIGUOUS, "x says too little about y along this stretch"),
    (Quality.AMBIGUOUS, "the last y was not measured, and this method may have left its branch"),
    (Quality.EXTRAPOLATING, "too few estimates have been checked to set bounds"),
    (Quality.AMBIGUOUS, "x has just moved as no taught lap did"),
    (Quality.EXTRAPOLATING, "the plant drifted while it was taught, and has gone unmeasured too long"),
)
(
    GOOD,
    WARMING,
    OFF_THE_MAP,
    BEYOND_THE_RANGE,
    BESIDE_THE_ROUTE,
    NEW_GROUND,
    FORK,
    REVERSED,
    JUST_FOUND,
    UNSURE,
    UNANCHORED,
    UNCALIBRATED,
    UNLIKE_THE_LAPS,
    STALE,
) = range(len(VERDICTS))
QUALITY_OF = np.array([quality for quality, _ in VERDICTS], dtype=object)


class Reckoning(NamedTuple):
    value: float
    lower: float
    upper: float
    verdict: int  # a place in VERDICTS


# A row of answers is a `Reckoning` and, if there is room, these details, the receipt, and each look-ahead.
SLOPE, OFF_ROUTE, INVERSE, INVERSE_STATUS, DETAILS = range(len(Reckoning._fields), len(Reckoning._fields) + 5)
