"""Times that a table spreads over two columns: a date and a time of day, or ROS's seconds and nanoseconds."""

from collections.abc import Iterator, Sequence

import polars as pl

from streamest.core.durations import SECOND
from streamest_adapters.tables import names
from streamest_adapters.tables.blocks import Block, Source

ROS_FIELDS = {"sec": "nanosec", "secs": "nsecs"}


def ros_stamps(paths: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The path of each ROS stamp among these, with the paths of its seconds and nanoseconds."""
    stamps = {}
    for path in paths:
        stamp, _, field = path.rpartition(".")
        if stamp and field in ROS_FIELDS and (rest := f"{stamp}.{ROS_FIELDS[field]}") in paths:
            stamps[stamp] = path, rest
    return stamps


class SplitTimes:
    """A source whose `time` column includes its `date`, and in which `stamp.sec` is also known as `stamp`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._stamps = ros_stamps(source.names)
        self._date, self._time = (names.first_of([name], source.names) for name in ("date", "time"))
        parts = {part for pair in self._stamps.values() for part in pair}
        hidden = parts | set(self._stamps)
        self.names = [*self._stamps, *(name for name in source.names if name not in hidden)]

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
