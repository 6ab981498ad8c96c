"""Rows that a file keeps in another order than time's: newest first, or one series after another."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from streamest.core.errors import UserError
from streamest_adapters.tables.blocks import BLOCK_ROWS

_MARK_EVERY = 256  # rows, of which one time is kept to find the spans
_MOSTLY = 4  # times as many steps one way as the other
_SECOND_PASS = 5  # rows behind for each step back: fewer are stragglers


class Order(NamedTuple):
    way: int = 1
    """−1 for newest first."""
    apart: bool = False
    """Whether the file holds one series after another, and not all of them in step."""
    sorts: bool = False
    turns_back: bool = True
    """Whether a series may go against the `way`."""


def direction(rises: int, falls: int) -> int:
    """−1 if these steps in time are those of rows that run newest first, and else 1."""
    return -1 if falls > max(_MOSTLY * rises, 1) else 1


def refuse_second_pass(frame: pl.DataFrame, way: int) -> None:
    """Sorting a `series` that goes through the same `time`s twice would shuffle two runs or two devices."""
    time = pl.col("time") * way
    steps = frame.select(
        "line", back=time.diff().over("series") < 0, behind=time < time.cum_max().over("series")
    )
    if steps["behind"].sum() >= _SECOND_PASS * steps["back"].sum() > 0:
        raise UserError(
            f"from line {steps.filter('back')['line'][0]}, a series goes through the same times again, so it "
            "cannot be sorted. If a column tells devices apart, give it with --key. Otherwise split the file."
        )


def in_time_order(frames: Iterable[pl.DataFrame], way: int) -> Iterator[tuple[pl.DataFrame, float]]:
    """Sort by `time` and `line` on disk, and give one span of time after another, with the share done."""
    with TemporaryDirectory() as folder:
        parts, marks = [], []
        for number, frame in enumerate(frames):
            if len(frame):
                frame.write_parquet(path := Path(folder, f"{number}.parquet"), compression="lz4")
                times = np.sort(frame["time"].to_numpy())
                parts.append((path, times[0], times[-1]))
                marks.append(times[::_MARK_EVERY].copy())
        starts = np.unique(np.sort(np.concatenate(marks))[:: 4 * BLOCK_ROWS // _MARK_EVERY]).tolist()
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], 2**63 - 1], strict=True), start=1):
            within = pl.col("time").is_between(start, end, closed="left")
            spans = [
                pl.read_parquet(path, glob=False).filter(within)
                for path, low, high in parts
                if low < end and high >= start
            ]
            span = pl.concat(spans, how="vertical_relaxed").sort("time", "line", descending=[False, way < 0])
            yield span, number / len(starts)
