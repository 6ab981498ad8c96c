"""Where compiled code writes an answer, and what it is asked to do with a sample."""

from typing import NamedTuple


class Answer(NamedTuple):
    value: float
    lower: float
    upper: float
    reason: int


# A row is an `Answer` and, if there is room, these details, the receipt, and each look-ahead with its bounds.
VALUE, LOWER, UPPER, REASON, SLOPE, OFF_ROUTE, INVERSE, INVERSE_STATUS, DETAILS = range(9)

# What comes with a sample's x: its y, its time, the y that is wanted, and the samples since the last one.
Y, TIME, WANTED, TICKS, GIVEN = range(5)

STEP = 0  # answer it, and then learn it
LEARN = 1  # only learn it: its row is its receipt
LOCATE = 2  # only take it for the present place
