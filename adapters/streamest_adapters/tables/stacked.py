"""A trend export, in which each signal has a time column of its own, presented in long form."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.headings import scale_in, time_columns
from streamest_adapters.tables.long_form import Roles
from streamest_adapters.tables.names import words

_TAG, _VALUE = "tag", "value"


class Stacked(Source):
    """`time_of` gives each signal's time column. The first one lends its name to them all."""

    series_apart = True

    def __init__(self, source: Source, time_of: dict[str, str]) -> None:
        self._source, self._time_of, self._time = source, time_of, next(iter(time_of.values()))
        self.roles = Roles(self._time, _TAG, _VALUE)
        super().__init__([*self.roles])
        self.captions, self.notes = source.captions, source.notes

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        for block in self._source.blocks(self._source.names):
            parts = (
                pl.DataFrame(
                    {"time": block.text(time), _TAG: signal, _VALUE: block.text(signal), "line": block.lines}
                )
                for signal, time in self._time_of.items()
            )
            # A signal with fewer readings than the others ends in empty cells.
            rows = pl.concat(parts).filter(pl.any_horizontal(pl.col("time", _VALUE).is_not_null()))
            if len(rows):
                cells = {self._time: rows["time"], _TAG: rows[_TAG], _VALUE: rows[_VALUE]}
                yield Block(cells, rows["line"].to_numpy(), block.done)


def stacked(source: Source) -> Stacked | None:
    """For columns that go time, signal, time, signal, or with as many signals after each time."""
    names = source.names
    timed = sum(not {"time", "timestamp", "t"}.isdisjoint(words(name)) for name in names)
    if timed < 2 or len(set(names)) < len(names) or (head := next(source.blocks(names), None)) is None:
        return None
    places = sorted(map(names.index, time_columns(names, head)))
    strides = set(np.diff([*places, len(names)]).tolist())
    if not 2 <= len(places) <= timed or places[0] or len(strides) > 1 or strides == {1}:
        return None
    if len({scale_in(names[at]) for at in places}) > 1:
        return None
    ends = pairwise([*places, len(names)])
    return Stacked(source, {name: names[at] for at, end in ends for name in names[at + 1 : end]})
