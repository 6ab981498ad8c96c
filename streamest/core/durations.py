"""Lengths of time as people write them, held as integer nanoseconds."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

SECOND = 10**9
HOUR = 3600 * SECOND

_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND}
_UNITS |= {"m": 60 * SECOND, "min": 60 * SECOND, "h": HOUR, "d": 24 * HOUR}
_TERM = re.compile(r"\s*(\d+(?:\.\d+)?|\.\d+)\s*(ns|us|µs|ms|min|s|m|h|d)\s*")
_LONGEST = 3650 * _UNITS["d"]


def to_duration(given: object) -> int:
    """Read text such as "50ms" or "1h30m", or a number of seconds.

    >>> to_duration("1m 0.5s"), to_duration(2)
    (60500000000, 2000000000)
    """
    text = f"{given:.9f}s" if isinstance(given, int | float) and not isinstance(given, bool) else str(given)
    if _TERM.sub("", text) or not text:
        raise ValueError(f'{given!r} is not a duration, such as "50ms", "4s", "30min", "8h" or "2d"')
    length = int(sum(Decimal(number) * _UNITS[unit] for number, unit in _TERM.findall(text)))
    if not 0 < length <= _LONGEST:
        raise ValueError(f"a duration must be above zero and at most ten years, but it is {given!r}")
    return length


def in_words(length: int) -> str:
    """
    >>> in_words(50_012_345), in_words(2 * HOUR + 1234)
    ('0.05 s', '7200 s')
    """
    seconds = length / SECOND
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:.0f} s"


Duration = Annotated[
    int,
    BeforeValidator(to_duration, json_schema_input_type=str | float),
    PlainSerializer(lambda length: f"{length}ns", return_type=str),
]
