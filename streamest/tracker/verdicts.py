"""Each way an answer can turn out. Compiled code names a verdict by its place in `VERDICTS`."""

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
    (Quality.AMBIGUOUS, "x has not followed this branch for long enough"),
    (Quality.AMBIGUOUS, "x says too little about the place along this stretch"),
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
) = range(len(VERDICTS))
QUALITY_OF = np.array([quality for quality, _ in VERDICTS], dtype=object)
