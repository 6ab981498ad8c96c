"""Where compiled code writes an answer."""

from typing import NamedTuple


class Reckoning(NamedTuple):
    value: float
    lower: float
    upper: float
    verdict: int


# A row of answers is a `Reckoning` and, if there is room, these details, the receipt, and each look-ahead.
VALUE, LOWER, UPPER, VERDICT, SLOPE, OFF_ROUTE, INVERSE, INVERSE_STATUS, DETAILS = range(9)
