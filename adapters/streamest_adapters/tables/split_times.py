"""Times that a table spreads over several columns."""

from collections.abc import Iterator, Sequence
from itertools import chain, takewhile, zip_longest

import polars as pl

from streamest.core.durations import SECOND
from streamest_adapters.tables import names
from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.headings import unit_in

ROS_FIELDS = {"sec": "nanosec", "secs": "nsecs"}
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_MILLISECONDS = ("millitm", "millisecond", "milliseconds", "msec")
_DATE_WORDS, _TIME_WORDS = ("date", "datum", "fecha"), ("time", "zeit", "uhrzeit", "heure", "hora")


def ros_stamps(paths: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The path of each ROS stamp among these, with the paths of its seconds and nanoseconds."""
    stamps = {}
    for path in paths:
        stamp, _, field = path.rpartition(".")
        if stamp and field in ROS_FIELDS and (rest := f"{stamp}.{ROS_FIELDS[field]}") in paths:
            stamps[stamp] = path, rest
    return stamps


def _headed(words: Sequence[str], columns: Sequence[str]) -> str | None:
    """The column that has one of these names, or else one such as "Time (UTC)"."""
    parts = {
        name: {*names.words(name)} & {*_DATE_WORDS, *_TIME_WORDS} for name in columns if not unit_in(name)
    }
    longer = (name for name, found in parts.items() if len(found) == 1 and found <= {*words})
    return names.first_of(words, columns) or next(longer, None)


class SplitTimes(Source):
    """Its time column takes in a date and milliseconds, or is made of a calendar's parts.

    ROS's `stamp.sec` and `stamp.nanosec` are known as `stamp`.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._stamps = source, ros_stamps(source.names)
        self._date, self._time = (_headed(words, source.names) for words in (_DATE_WORDS, _TIME_WORDS))
        self._milliseconds = self._time and names.first_of(_MILLISECONDS, source.names)
        calendar = [*takewhile(bool, (names.first_of([part], source.names) or "" for part in _CALENDAR))]
        self._calendar = calendar if len(calendar) >= 3 and not (self._date or self._time) else []
        self.parts = [*self._calendar, *filter(None, [self._milliseconds])]
        """The columns of numbers that went into the time, and can still be read."""
        hidden = {*self._stamps, *chain(*self._stamps.values())}
        made = [*self._stamps, *["time"] * bool(self._calendar)]
        super().__init__([*made, *(name for name in source.names if name not in hidden)])
        self.captions, self.notes = source.captions, source.notes

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        time = self._time if self._time in columns else None
        parts_of = {**self._stamps, **({"time": self._calendar} if self._calendar else {})}
        parts = [part for column in columns for part in parts_of.get(column, [column])]
        for block in self._source.blocks(
            [*parts, *filter(None, [self._date, self._milliseconds] if time else [])]
        ):
            cells = block.cells
            for stamp in self._stamps.keys() & set(columns):
                seconds, rest = (cells[part].cast(pl.Int64, strict=False) for part in self._stamps[stamp])
                cells[stamp] = (seconds * SECOND + rest).cast(pl.Datetime("ns", "UTC"))
            if self._calendar and "time" in columns:
                cells["time"] = _from_calendar([block.text(part) for part in self._calendar])
            if time and cells[time].dtype in (pl.String, pl.Time):
                cells[time] = self._completed(block, cells[time].cast(pl.String))
            yield block

    def _completed(self, block: Block, clock: pl.Series) -> pl.Series:
        if self._milliseconds:
            count = block.text(self._milliseconds)
            fits = (clock.str.contains(r":\d\d:\d\d$") & count.str.contains(r"^\d{1,3}$")).fill_null(False)
            clock = (clock + "." + count.str.zfill(3)).zip_with(fits, clock)
        if self._date:
            dated = block.cells[self._date].cast(pl.String) + " " + clock
            clock = dated.zip_with(clock.str.contains(r"^\d\d?:\d\d"), clock)
        return clock


def _from_calendar(parts: list[pl.Series]) -> pl.Series:
    text = parts[0]
    for mark, part in zip_longest("-- ::", parts[1:]):
        text = text + mark + ("00" if part is None else part.str.zfill(2))
    return text
