"""Sample times, however they are spelled, as integer nanoseconds."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple

from streamest.core.durations import HOUR, SECOND

TimeUnit = Literal["s", "ms", "us", "ns"]
NANOSECONDS: dict[TimeUnit, int] = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
# A number with no stated unit is in the first unit whose limit it stays below, and else in nanoseconds.
UNIT_LIMITS: dict[TimeUnit, float] = {"s": 1e11, "ms": 1e14, "us": 1e17}
# Earlier times, before September 2001, count from some device's start and not from 1970.
FIRST_EPOCH_TIME = 10**9 * SECOND
# Stamps are stored in 64 bits, with room left for lags and delays.
LAST_TIME = 8 * 10**18

_SCALES = [(limit, NANOSECONDS[unit]) for unit, limit in UNIT_LIMITS.items()]
_EPOCH, _ONE_SECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(seconds=1)
_DECADE = 3650 * 24 * HOUR
_NO_TIME, _TOO_FAR = "the stamp is not a time", "the stamp is more than 250 years from 1970"
_FRACTION = re.compile(r"(:\d\d:\d\d|\D\d{6})?[.,](\d+)(?![\d:])")
_NUMBER = re.compile(r"[-+]?(?:(\d+)|\d*(?:\.\d*)?(?:[eE][-+]?\d+)?)")


class Moment(NamedTuple):
    time: int
    zoneless: bool = False  # a date and time in no known zone, taken as UTC
    fold: int = 0  # how much later it may be, in the hour that repeats when summer time ends


def to_nanoseconds(stamp: object, unit: TimeUnit | None = None) -> int:
    """Read a number, ISO 8601 text (UTC without a zone) or `{sec, nanosec}`.

    Raises ValueError otherwise, with words that do not quote the stamp.

    >>> to_nanoseconds(1.5), to_nanoseconds("1970-01-01T01:00:01.000000005+01:00")
    (1500000000, 1000000005)
    """
    if isinstance(stamp, str):
        return read_text(stamp, unit).time
    try:
        time = stamp * _scale(stamp, unit) if type(stamp) is int else _read(stamp, unit)
    except (ValueError, OverflowError):
        raise ValueError(_NO_TIME) from None
    if abs(time) > LAST_TIME:
        raise ValueError(f"{_TOO_FAR}, read in the stated time_unit, {unit}" if unit else _TOO_FAR)
    return time


def read_text(stamp: str, unit: TimeUnit | None = None, zone: tzinfo | None = None) -> Moment:
    """`zone` is that of a date and time which states none."""
    text = stamp.strip()
    try:
        number = _NUMBER.fullmatch(text)
        read = _read_iso(text, zone) if not number else int(text) if number[1] else float(text)
    except (ValueError, OverflowError):
        raise ValueError(_NO_TIME) from None
    if not isinstance(read, Moment):
        return Moment(to_nanoseconds(read, unit))
    if abs(read.time) > LAST_TIME:
        raise ValueError(_TOO_FAR)
    return read


def suspect_unit(stamp: object, time: int, arrival: int) -> bool:
    """Whether a stated unit puts a stamp decades away, where it cannot be a count from a device's start."""
    if abs(time - arrival) < _DECADE or not isinstance(stamp, int | float):
        return False
    return time > arrival or abs(stamp * _scale(stamp, None) - arrival) < 24 * HOUR


def is_epoch(time: int) -> bool:
    return time >= FIRST_EPOCH_TIME


def _read(stamp: object, unit: TimeUnit | None) -> int:
    if type(stamp) is float:
        whole, scale = int(stamp), _scale(stamp, unit)
        # A float holds epoch seconds to a quarter of a microsecond; finer digits would spoil equal times.
        grain = 1000 if whole * scale >= FIRST_EPOCH_TIME and scale > 1000 else 1
        return whole * scale + round((stamp - whole) * scale / grain) * grain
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


def _read_iso(text: str, zone: tzinfo | None) -> Moment:
    written = datetime.fromisoformat(text)
    moment = written if written.tzinfo else written.replace(tzinfo=zone or UTC)
    seconds, fold = (moment - _EPOCH) // _ONE_SECOND, 0
    if zone and not written.tzinfo:
        fold = max(0, (moment.replace(fold=1) - _EPOCH) // _ONE_SECOND - seconds) * SECOND
    # datetime stops at microseconds.
    fraction = _FRACTION.search(text)
    if fraction and not fraction[1]:  # of an hour or a minute, which datetime takes for one of a second
        raise ValueError
    time = seconds * SECOND + (int(fraction[2][:9].ljust(9, "0")) if fraction else 0)
    return Moment(time, not (zone or written.tzinfo), fold)
