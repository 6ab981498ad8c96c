"""Sample times, however they are spelled, as integer nanoseconds."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal

from streamest.core.durations import SECOND

TimeUnit = Literal["s", "ms", "us", "ns"]
NANOSECONDS: dict[TimeUnit, int] = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
# A number with no stated unit is in the first unit whose limit it stays below, and else in nanoseconds.
UNIT_LIMITS: dict[TimeUnit, float] = {"s": 1e11, "ms": 1e14, "us": 1e17}
# Earlier times, before September 2001, count from some device's start and not from 1970.
FIRST_EPOCH_TIME = 10**9 * SECOND
# Stamps are stored in 64 bits, with room left for lags and delays.
LAST_TIME = 8 * 10**18

_SCALES = [(limit, NANOSECONDS[unit]) for unit, limit in UNIT_LIMITS.items()]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTION = re.compile(r"(:\d\d:\d\d|\D\d{6})?[.,](\d+)(?![\d:])")
_NUMBER = re.compile(r"[-+]?(?:(\d+)|\d*(?:\.\d*)?(?:[eE][-+]?\d+)?)")


def to_nanoseconds(stamp: object, unit: TimeUnit | None = None) -> int:
    """Read a number, ISO 8601 text (UTC without a zone) or `{sec, nanosec}`. Raises ValueError otherwise.

    >>> to_nanoseconds(1.5), to_nanoseconds("1970-01-01T01:00:01.000000005+01:00")
    (1500000000, 1000000005)
    """
    try:
        time = stamp * _scale(stamp, unit) if type(stamp) is int else _read(stamp, unit)
    except (ValueError, OverflowError):
        raise ValueError(f"{stamp!r:.60} is not a time") from None
    if abs(time) > LAST_TIME:
        raise ValueError(f"the time {stamp!r:.60} is more than 250 years from 1970")
    return time


def is_epoch(time: int) -> bool:
    return time >= FIRST_EPOCH_TIME


def _read(stamp: object, unit: TimeUnit | None) -> int:
    if type(stamp) is float:
        whole, scale = int(stamp), _scale(stamp, unit)
        # A float holds epoch seconds to a quarter of a microsecond; finer digits would spoil equal times.
        grain = 1000 if whole * scale >= FIRST_EPOCH_TIME and scale > 1000 else 1
        return whole * scale + round((stamp - whole) * scale / grain) * grain
    if isinstance(stamp, str):
        if number := _NUMBER.fullmatch(stamp.strip()):
            return to_nanoseconds(int(stamp) if number[1] else float(stamp), unit)
        return _read_iso(stamp.strip())
    match stamp:
        case {"sec": int(seconds), "nanosec": int(rest)} | {"secs": int(seconds), "nsecs": int(rest)}:
            return seconds * SECOND + rest
    raise ValueError


def _scale(number: float, unit: TimeUnit | None) -> int:
    if unit:
        return NANOSECONDS[unit]
    size = abs(number)
    for limit, scale in _SCALES:
        if size < limit:
            return scale
    return 1


def _read_iso(text: str) -> int:
    moment = datetime.fromisoformat(text)
    seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(seconds=1)
    # datetime stops at microseconds.
    fraction = _FRACTION.search(text)
    if fraction and not fraction[1]:  # of an hour or a minute, which datetime takes for one of a second
        raise ValueError
    return seconds * SECOND + (int(fraction[2][:9].ljust(9, "0")) if fraction else 0)
