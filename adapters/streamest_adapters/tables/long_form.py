"""A historian's export, with a row per reading, presented as a wide table with a row per time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from streamest.core.errors import UserError
from streamest_adapters.tables import names
from streamest_adapters.tables.blocks import BLOCK_ROWS, Block, Source
from streamest_adapters.tables.numbers import NumberReader
from streamest_adapters.tables.options import TableOptions
from streamest_adapters.tables.times import TimeReader

TAG_NAMES = ("tag", "tagname", "signal", "variable", "sensor", "point", "field", "metric", "entityid", "name")
VALUE_NAMES = ("value", "tagvalue", "val", "reading", "state")
QUALITY_NAMES = ("quality", "status")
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
    time, tag, value = (
        names.first_of(usual, source.names) for usual in (names.TIME_NAMES, TAG_NAMES, VALUE_NAMES)
    )
    return Roles(time, tag, value) if time and tag and value else None


class LongForm:
    def __init__(self, source: Source, roles: Roles, options: TableOptions, numbers: NumberReader) -> None:
        self._source, self._roles, self._options, self._numbers = source, roles, options, numbers
        self._quality = names.first_of(QUALITY_NAMES, [name for name in source.names if name not in roles])
        self.names, self._needs_sorting = _survey(frame for frame, _ in self._readings([]))

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        tags = [column for column in columns if column != self._roles.time]
        readings = self._readings(tags)
        held, done = None, 0.0
        for frame, done in _in_time_order(readings) if self._needs_sorting else readings:
            if held is not None:
                frame = pl.concat([held, frame], how="vertical_relaxed")
            # The last time's readings may go on in the next block.
            last_run = frame["time"].rle()[-1]["len"]
            cut = len(frame) - last_run if last_run <= MOST_TAGS else len(frame)
            held = frame[cut:]
            if cut:
                yield self._widen(frame[:cut], tags, done)
        if held is not None and len(held):
            yield self._widen(held, tags, done)

    def _readings(self, tags: list[str]) -> Iterator[tuple[pl.DataFrame, float]]:
        time, tag, value = self._roles
        # Only the order of the times matters here, so the unit need not be known.
        options = replace(self._options, dates=self._options.dates or "none")
        clock = TimeReader(self._source, time, None, options, self._numbers)
        for block in self._source.blocks([*self._roles, *filter(None, [self._quality])]):
            cells = block.cells
            labels = cells[tag].cast(pl.String)
            frame = pl.DataFrame(
                {"time": clock.read(block), "stamp": cells[time], "tag": labels, "line": block.lines}
            ).with_columns(value=cells[value])
            if self._quality and tags:
                frame = self._drop_bad(frame, block, self._quality, labels.is_in(tags))
            yield frame, block.done

    def _drop_bad(self, frame: pl.DataFrame, block: Block, column: str, wanted: pl.Series) -> pl.DataFrame:
        """Put its quality in place of each bad value, which then counts as unreadable."""
        quality, stated = block.cells[column].cast(pl.String).fill_null(""), self._options.good_quality
        if stated is not None:
            good = quality.str.to_lowercase() == stated.lower()
        else:
            good = quality.str.contains(r"(?i)^(good.*|ok|192|)$")
            known = good | quality.str.contains(r"(?i)^(bad|uncertain|questionable)")
            problem = "could be a good or a bad quality. Give the good one with --good-quality."
            block.refuse(column, wanted & ~known, problem)
        if good.all():
            return frame
        return frame.with_columns(value=frame["value"].cast(pl.String).zip_with(good, "quality " + quality))

    def _widen(self, frame: pl.DataFrame, tags: list[str], done: float) -> Block:
        run, lines = frame["time"].rle_id().to_numpy().astype(np.int64), frame["line"].to_numpy()
        places = {tag: frame["tag"].eq_missing(tag).arg_true().to_numpy() for tag in tags}
        # A tag that comes twice at one time starts another row, so that no reading is lost.
        repeat = np.zeros_like(run)
        for at in places.values():
            repeat[at] = np.arange(len(at)) - np.searchsorted(run[at], run[at])
        _, first, row = np.unique(run * len(run) + repeat, return_index=True, return_inverse=True)
        cells, cell_lines = {self._roles.time: frame["stamp"].gather(first)}, {}
        for tag, at in places.items():
            cells[tag] = frame["value"].clear(len(first)).scatter(row[at], frame["value"].gather(at))
            cell_lines[tag] = lines[first]
            cell_lines[tag][row[at]] = lines[at]
        return Block(cells, lines[first], done, cell_lines)


def _survey(readings: Iterator[pl.DataFrame]) -> tuple[list[str], bool]:
    """The tags, and whether the file is in some other order than time's: tag by tag, or newest first.

    If tags take turns and their own times go both ways, a clock was set back, and sorting would mix two eras.
    """
    latest = pl.DataFrame(schema={"tag": pl.String, "time": pl.Int64})
    goes_back = tag_goes_back = tag_goes_on = False
    changes_of_tag = 0
    for frame in readings:
        frame = pl.concat([latest, frame.select("tag", "time").drop_nulls()])
        since_last = frame[max(len(latest) - 1, 0) :]
        goes_back |= not since_last["time"].is_sorted()
        changes_of_tag += max(len(since_last["tag"].rle()) - 1, 0)
        steps = frame.select(pl.col("time").diff().over("tag")).to_series()
        tag_goes_back, tag_goes_on = tag_goes_back or (steps < 0).any(), tag_goes_on or (steps > 0).any()
        latest = frame.filter(frame["tag"].is_last_distinct())
        if len(latest) > MOST_TAGS:
            raise UserError(f"the table has more than {MOST_TAGS:,} tags")
    tag_by_tag = 0 < changes_of_tag == len(latest) - 1
    return sorted(latest["tag"]), goes_back and (tag_by_tag or not (tag_goes_back and tag_goes_on))


def _in_time_order(readings: Iterator[tuple[pl.DataFrame, float]]) -> Iterator[tuple[pl.DataFrame, float]]:
    """Sort on disk, and bring back one span of time after another."""
    stride = 256
    with TemporaryDirectory() as folder:
        parts, marks = [], []
        for number, (frame, _) in enumerate(readings):
            frame.write_parquet(path := Path(folder, f"{number}.parquet"), compression="lz4")
            times = np.sort(frame["time"].to_numpy())
            parts.append((path, times[0], times[-1]))
            marks.append(times[::stride].copy())
        starts = np.unique(np.sort(np.concatenate(marks))[:: 4 * BLOCK_ROWS // stride]).tolist()
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], 2**63 - 1], strict=True), start=1):
            within = pl.col("time").is_between(start, end, closed="left")
            spans = [
                pl.read_parquet(path, glob=False).filter(within)
                for path, low, high in parts
                if low < end and high >= start
            ]
            yield pl.concat(spans, how="vertical_relaxed").sort("time", "line"), number / len(starts)
