"""A table with a column for each signal, given its times and put oldest first."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from streamest_adapters.tables import order
from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.times import TimeReader


def timed_blocks(
    source: Source, columns: Sequence[str], clock: TimeReader, key: Sequence[str]
) -> Iterator[Block]:
    """`key` is the columns that tell devices apart. The first block shows which way the rows run."""
    written = ((block, clock.as_written(block)) for block in source.blocks(columns))
    if (first := next(written, None)) is None:
        return
    steps = np.diff(first[1])
    way = order.direction((steps > 0).sum(), (steps < 0).sum())
    found = order.Order(way, apart=bool(key), sorts=way < 0)
    blocks = (
        block._replace(times=clock.in_zone(block, times, block.labels(key), found)[0])
        for block, times in chain([first], written)
    )
    if way > 0:
        yield from blocks
        return
    for span, done in order.in_time_order((_frame(block, columns, key) for block in blocks), way):
        cells = {column: span[str(at)] for at, column in enumerate(columns)}
        yield Block(cells, span["line"].to_numpy(), done, times=span["time"].to_numpy())


def _frame(block: Block, columns: Sequence[str], key: Sequence[str]) -> pl.DataFrame:
    cells = {str(at): block.cells[column] for at, column in enumerate(columns)}
    frame = pl.DataFrame({"time": block.times, "line": block.lines, "series": block.labels(key), **cells})
    order.refuse_second_pass(frame, -1)
    return frame
