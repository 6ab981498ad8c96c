"""What a column's name, or a row of units under it, says: that it is the time, its unit and its zone."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl

from streamest.core.durations import HOUR, SECOND
from streamest.core.errors import UserError
from streamest.engine.time.stamps import NANOSECONDS, TimeUnit
from streamest_adapters.tables.blocks import Block
from streamest_adapters.tables.names import TIME_NAMES, first_of, fold, words

_UNITS = {
    1: r"ns|nsec|nanos|nanosec(ond)?s?",
    10**3: r"us|μs|usec|micros|microsec(ond)?s?",
    10**6: r"ms|msec|millis|millisec(ond)?s?",
    SECOND: r"s|sec(ond)?s?",
    60 * SECOND: r"min(ute)?s?",
    HOUR: r"h|hrs?|hours?",
    24 * HOUR: r"days?",
}
_TIME_WORDS = {"t", "time", "timestamp", "stamp", "ts", "uptime", "elapsed", "zeit", "temps", "tiempo"}
_STAMP_WORDS = {"timestamp", "epoch", "unix", "unixtime", "elapsed", "uptime"}
_UNITS_ALONE = (
    "millis",
    "micros",
    "milliseconds",
    "microseconds",
    "nanoseconds",
    "seconds",
    "minutes",
    "hours",
)
_ROSTOPIC_TIME = "%time"
_CLOCK = re.compile(r"[\w/.,\s-]*\d:\d\d[\w:.,\s+-]*|\d{4}-\d\d-\d\d")
_OFFSET = re.compile(r"\b(?:UTC|GMT)(?:\s*([-+−])\s*([01]?\d)(?::?([0-5]\d))?)?\b")
_ABBREVIATION = re.compile(r"\b([ECMP][SD]T|[CEWM]ES?[TZ]|[BIJK]ST|A[ECW][SD]T|NZ[SD]T)\b")


def scale_in(name: str, captions: Iterable[str] = ()) -> int | None:
    """Nanoseconds in the unit that a time column is headed with.

    >>> scale_in("TimeUS"), scale_in("time (min)"), scale_in("Time", ["[ms]"]), scale_in("Time (h:min:s)")
    (1000, 60000000000, 1000000, None)
    """
    if name == _ROSTOPIC_TIME:
        return 1
    for text in (name, *captions):
        for scale, spellings in _UNITS.items():
            # Neither h:min:s nor 10 ms is one of these units.
            if not re.search(r":|\d\s", text) and re.fullmatch(spellings, "".join(words(text)[-1:])):
                return scale
    return None


def unit_in(name: str) -> TimeUnit | None:
    """The unit in a name such as `t_ms`, if it is a time's name and a config can state that unit."""
    scale = scale_in(name) if _is_time_with_unit(name) else None
    return next((unit for unit, each in NANOSECONDS.items() if each == scale), None)


def zone_in(name: str, captions: Iterable[str], stated: str | None) -> tzinfo | None:
    """The zone that a time column is headed with. An abbreviation needs a zone to be `stated`.

    >>> str(zone_in("Date Time, GMT-05:00", [], None)), str(zone_in("Time", ["Europe/Berlin"], None))
    ('UTC-05:00', 'Europe/Berlin')
    """
    text = " ".join([name, *captions]).replace("_UTC", " UTC")
    for place in re.findall(r"[A-Z]\w+(?:/[\w+-]+)+", text):
        if place in available_timezones():
            return ZoneInfo(place)
    if found := _OFFSET.search(text):
        east = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return timezone(east if found[1] == "+" else -east)
    if (found := _ABBREVIATION.search(text)) and not stated:
        raise UserError(
            f"the column {name!r} is in {found[0]}, which can mean several zones. "
            "Give the place, such as --timezone America/Chicago."
        )
    return None


def time_columns(names: Sequence[str], head: Block) -> list[str]:
    """The columns that could be the time, the likeliest first. `head` is the table's first block."""
    names = [name for name in names if name in head.cells]
    dated = [name for name in names if holds_clock_times(head.cells[name])]
    dated.sort(key=lambda name: ":" not in str(head.text(name).drop_nulls().first()))  # mere dates last
    # T may be a temperature, lap_time_s a reading, and time_ms the fraction of another column's second.
    with_unit = [name for name in names if _is_time_with_unit(name) and _runs_one_way(head.cells[name])]
    usual = [found for each in TIME_NAMES if (found := first_of([each], names))]
    usual = [name for name in usual if name != "T" or name in dated or _runs_one_way(head.cells[name])]
    # LabVIEW calls its times X_Value.
    stamps = [name for name in names if _is_stamp(name) or (name == "X_Value" and names[2:])]
    stamps = [name for name in stamps if names.count(name) == 1 and _runs_one_way(head.cells[name])]
    return list(dict.fromkeys([*with_unit, *usual, *dated, *stamps]))


def holds_clock_times(cells: pl.Series) -> bool:
    first = cells.drop_nulls()[:1]
    return cells.dtype.is_temporal() or any(_CLOCK.fullmatch(str(cell)) for cell in first)


def _is_stamp(name: str) -> bool:
    return words(name)[-1:] == ["stamp"] or not _STAMP_WORDS.isdisjoint(words(name))


def _is_time_with_unit(name: str) -> bool:
    named = fold(name) in (*_UNITS_ALONE, _ROSTOPIC_TIME) or bool(_TIME_WORDS & {*words(name)[:-1]})
    scale = scale_in(name)
    return named and scale is not None and not (scale > SECOND and re.match(r"T[\W_]|t/h", name))


def _runs_one_way(cells: pl.Series) -> bool:
    values = cells.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    steps = np.diff(values)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return not np.isnan(values).all() and bool(
        max(rises, falls) >= max(0.9 * (rises + falls), len(steps) > 0)
    )
