"""Times that a table spreads over two columns: a date and a time of day, or ROS's seconds and nanoseconds."""

from collections.abc import Iterator, Sequence

import polars as pl

from streamest.core.durations import SECOND
from streamest_adapters.tables import names
from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.headings import unit_in

ROS_FIELDS = {"sec": "nanosec", "secs": "nsecs"}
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
    """A source whose `time` column includes its `date`, and in which `stamp.sec` is also known as `stamp`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._stamps = ros_stamps(source.names)
        self._date, self._time = (_headed(words, source.names) for words in (_DATE_WORDS, _TIME_WORDS))
        parts = {part for pair in self._stamps.values() for part in pair}
        hidden = parts | set(self._stamps)
        super().__init__([*self._stamps, *(name for name in source.names if name not in hidden)])
        self.captions = source.captions

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        date = self._date if self._time in columns else None
        parts = [part for column in columns for part in self._stamps.get(column, [column])]
        for block in self._source.blocks([*parts, date] if date else parts):
            cells = block.cells
            for stamp in self._stamps.keys() & set(columns):
                seconds, rest = (cells[part].cast(pl.Int64, strict=False) for part in self._stamps[stamp])
                cells[stamp] = (seconds * SECOND + rest).cast(pl.Datetime("ns", "UTC"))
            if date and self._time and cells[self._time].dtype in (pl.String, pl.Time):
                clock = cells[self._time].cast(pl.String)
                dated = cells[date].cast(pl.String) + " " + clock
                cells[self._time] = dated.zip_with(clock.str.contains(r"^\d\d?:\d\d"), clock)
            yield block
