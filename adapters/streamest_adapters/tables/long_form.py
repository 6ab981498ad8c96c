"""A historian's export, with a row per reading, presented as a wide table with a row per time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from streamest.core.errors import UserError
from streamest_adapters.tables import names, order
from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.headings import time_columns
from streamest_adapters.tables.order import Order
from streamest_adapters.tables.qualities import is_good
from streamest_adapters.tables.times import TimeReader

TAG_NAMES = (
    *("tag", "tagname", "tagpath", "signal", "variable", "varname", "parameter", "field", "metric", "sensor"),
    *("point", "pointname", "entityid", "name", "channel", "itemid"),
)
VALUE_NAMES = ("value", "tagvalue", "varvalue", "val", "reading", "state")
QUALITY_NAMES = ("quality", "status", "statuscode", "validity", "valid")
MOST_TAGS = 100_000


class Roles(NamedTuple):
    time: str
    tag: str
    value: str


def long_form_roles(source: Source, stated: str | None) -> Roles | None:
    """The columns of a long-form table, or None for a wide one."""
    if stated == "no":
        return None
    if stated:
        if stated.count(",") != 2:
            raise UserError(f"--long-form takes three columns, as TIME,TAG,VALUE, or 'no', not {stated!r}")
        return Roles(*(names.require(name, source.names) for name in stated.split(",")))
    tag, value = (names.first_of(usual, source.names) for usual in (TAG_NAMES, VALUE_NAMES))
    if not (tag and value):
        return None
    if (head := next(source.blocks(source.names), None)) is None:
        return None
    others = [name for name in source.names if name not in (tag, value)]
    times = time_columns(others, head)
    time = names.first_of(names.TIME_NAMES, others) or next(iter(times), None)
    unread = [name for name in others if name not in times and _holds_fractions(head.text(name))]
    # A machine's name and state also stand beside its readings.
    if not time or (unread and names.fold(value) == "state"):
        return None
    if unread:
        source.notes.append(
            f"read as a row for each {tag!r}, without {names.listed(unread[:8])}. --long-form no reads those."
        )
    return Roles(time, tag, value)


def _holds_fractions(cells: pl.Series) -> bool:
    return bool(cells.head(100).str.contains(r"^[-+]?\d{0,9}[.,]\d*[1-9]").any())


class LongForm:
    """`rough_clock` gives a new reader of the times, which need only get their order right."""

    def __init__(
        self, source: Source, roles: Roles, good_quality: str | None, rough_clock: Callable[[], TimeReader]
    ) -> None:
        self._source, self.roles, self._good, self._rough_clock = source, roles, good_quality, rough_clock
        self._quality = names.first_of(QUALITY_NAMES, [name for name in source.names if name not in roles])
        self.tags, plain = self._survey(())
        self._orders: dict[tuple[str, ...], Order] = {(): plain}
        self.others = [name for name in source.names if name not in (*roles, self._quality, *self.tags)]
        """Columns that can label a row, as a device's name does."""

    def blocks(self, columns: Sequence[str], clock: TimeReader) -> Iterator[Block]:
        labels = tuple(column for column in columns if column in self.others)
        tags = [column for column in columns if column not in (self.roles.time, *labels)]
        if labels not in self._orders:
            self._orders[labels] = self._survey(labels)[1]
        readings = self._in_order(tags, labels, clock, self._orders[labels])
        held, done = None, 0.0
        for frame, done in readings:
            if held is not None:
                frame = pl.concat([held, frame], how="vertical_relaxed")
            # The last time's readings may go on in the next block.
            last_run = frame["time"].rle()[-1]["len"]
            cut = len(frame) - last_run if last_run <= MOST_TAGS else len(frame)
            held = frame[cut:]
            if cut:
                yield self._widen(frame[:cut], tags, labels, done)
        if held is not None and len(held):
            yield self._widen(held, tags, labels, done)

    def _in_order(
        self, tags: list[str], labels: Sequence[str], clock: TimeReader, found: Order
    ) -> Iterator[tuple[pl.DataFrame, float]]:
        readings = self._readings(tags, labels, clock, found)
        if not found.sorts:
            yield from readings
            return
        for frame, done in order.in_time_order((frame for frame, _ in readings), found.way):
            if found.apart and "visit" in frame and not (settled := clock.is_settled(frame["visit"])).all():
                doubt = "in either pass of the repeated hour at " + frame["stamp"].cast(pl.String)
                frame = frame.with_columns(value=frame["value"].cast(pl.String).zip_with(settled, doubt))
            yield frame, done

    def _readings(
        self, tags: list[str], labels: Sequence[str], clock: TimeReader, found: Order
    ) -> Iterator[tuple[pl.DataFrame, float]]:
        time, tag, value = self.roles
        for block in self._source.blocks([*self.roles, *labels, *filter(None, [self._quality])]):
            series = block.labels([tag, *labels])
            times, visits = clock.in_zone(block, clock.as_written(block), series, found)
            frame = pl.DataFrame(
                {"time": times, "stamp": block.cells[time], "tag": block.text(tag), "line": block.lines}
                | {"value": block.cells[value]}
                | {str(at): block.text(label) for at, label in enumerate(labels)}
                | ({} if visits is None else {"visit": visits})
            )
            wanted = frame["tag"].is_in(tags).fill_null(False)
            if found.sorts and found.turns_back:
                order.refuse_second_pass(frame.with_columns(series=series).filter(wanted), found.way)
            if self._quality and not (good := is_good(block, self._quality, wanted, self._good)).all():
                # The quality stands in for each bad value, which then counts as unreadable.
                bad = "quality " + block.text(self._quality).fill_null("")
                frame = frame.with_columns(value=frame["value"].cast(pl.String).zip_with(good, bad))
            yield frame, block.done

    def _widen(self, frame: pl.DataFrame, tags: list[str], labels: Sequence[str], done: float) -> Block:
        run = frame["time"].rle_id().to_numpy().astype(np.int64)
        if labels:  # each device of a run of equal times gets a row
            devices = frame.select(pl.struct(pl.Series(run).alias("run"), *map(str, range(len(labels)))))
            run = devices.to_series().rank("dense").to_numpy().astype(np.int64)
            frame, run = frame[np.argsort(run, kind="stable")], np.sort(run)
        places = {tag: frame["tag"].eq_missing(tag).arg_true().to_numpy() for tag in tags}
        # A tag that comes twice at one time starts another row, so that no reading is lost.
        repeat = np.zeros_like(run)
        for at in places.values():
            repeat[at] = np.arange(len(at)) - np.searchsorted(run[at], run[at])
        _, first, row = np.unique(run * len(run) + repeat, return_index=True, return_inverse=True)
        cells = {self.roles.time: frame["stamp"].gather(first)}
        cells |= {label: frame[str(at)].gather(first) for at, label in enumerate(labels)}
        lines, cell_lines = frame["line"].to_numpy(), {}
        for tag, at in places.items():
            cells[tag] = frame["value"].clear(len(first)).scatter(row[at], frame["value"].gather(at))
            cell_lines[tag] = lines[first]
            cell_lines[tag][row[at]] = lines[at]
        return Block(cells, lines[first], done, cell_lines, frame["time"].to_numpy()[first])

    def _survey(self, labels: Sequence[str]) -> tuple[list[str], Order]:
        """The tags, and how the series lie in the file.

        If they take turns and their own times go both ways, a clock was set back: sorting would mix eras.
        """
        time, tag, _ = self.roles
        clock = self._rough_clock()
        latest = pl.DataFrame(schema={"tag": pl.String, "series": pl.String, "time": pl.Int64})
        # Steps forward and back: from row to row, and within each series.
        in_file, in_series, changes = np.zeros(2, int), np.zeros(2, int), 0
        for block in self._source.blocks([time, tag, *labels]):
            rows = {
                "tag": block.text(tag),
                "series": block.labels([tag, *labels]),
                "time": clock.as_written(block),
            }
            frame = pl.concat([latest, pl.DataFrame(rows).drop_nulls()])
            since_last = frame[max(len(latest) - 1, 0) :]
            changes += max(len(since_last["series"].rle()) - 1, 0)
            in_file += _ways(since_last["time"].diff())
            in_series += _ways(frame.select(pl.col("time").diff().over("series")).to_series())
            latest = frame.filter(frame["series"].is_last_distinct())
            if len(latest) > MOST_TAGS:
                raise UserError(f"the table has more than {MOST_TAGS:,} tags")
        way = order.direction(*in_series)
        out_of_order, turns_back = (bool(steps[int(way > 0)]) for steps in (in_file, in_series))
        one_by_one = 0 < changes == len(latest) - 1
        apart = self._source.series_apart or (out_of_order and (one_by_one or not turns_back))
        return sorted(set(latest["tag"])), Order(way, apart, apart or way < 0, turns_back)


def _ways(steps: pl.Series) -> tuple[int, int]:
    return int((steps > 0).sum()), int((steps < 0).sum())
