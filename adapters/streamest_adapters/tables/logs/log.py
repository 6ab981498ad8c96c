"""A log of topics as one table, with a column `TOPIC.PATH` for each field and a row for each stamp."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest_adapters.tables.blocks import BLOCK_ROWS, Block, Source, Topic

TIME = "time"
MOST_FIELDS = 100_000
MOST_READINGS = 10**8


class Log(Source):
    """The fields that are asked for are held in memory, since stamps need not come in order."""

    time = TIME

    def __init__(self, topics: Mapping[str, Topic]) -> None:
        super().__init__([f"{name}.{path}" for name, topic in topics.items() for path in topic.paths])
        self.topics = topics
        if not self.names:
            raise UserError("no message in this log holds a number")
        if len(self.names) > MOST_FIELDS:
            raise UserError(f"the log has more than {MOST_FIELDS:,} fields")

    @abstractmethod
    def read(self, wanted: Mapping[str, Sequence[str]]) -> list[pl.DataFrame]:
        """For each topic, these paths under their columns' names, and `time` in nanoseconds."""

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        asked = set(columns)
        fields = {
            name: [p for p in topic.paths if f"{name}.{p}" in asked] for name, topic in self.topics.items()
        }
        wanted = {name: paths for name, paths in fields.items() if paths}
        if not wanted:
            return
        if sum(self.topics[name].messages for name in wanted) * len(asked) > MOST_READINGS:
            raise UserError(
                f"these topics make a table of over {MOST_READINGS:,} cells. Cut the log shorter."
            )
        # Messages of one topic with the same stamp each keep a row.
        repeat = pl.int_range(pl.len()).over(TIME).alias("repeat")
        frames = [frame.with_columns(repeat) for frame in self.read(wanted)]
        rows = pl.concat(frames, how="align").sort(TIME, "repeat")
        for first in range(0, len(rows), BLOCK_ROWS):
            part = rows[first : first + BLOCK_ROWS]
            cells = part.to_dict() | {TIME: _in_seconds(part[TIME])}
            lines = first + 1 + np.arange(len(part))
            yield Block(cells, lines, lines[-1] / len(rows), times=part[TIME].to_numpy())


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """On a damaged file, these libraries raise whatever their parsing runs into."""
    try:
        yield
    except (UserError, OSError):
        raise
    except Exception as error:
        raise UserError(
            f"this is not {kind}, or it is damaged ({str(error) or type(error).__name__:.200})"
        ) from None


def _in_seconds(times: pl.Series) -> pl.Series:
    sign, size = times.lt(0).replace_strict({True: "-", False: ""}), times.abs()
    return sign + (size // SECOND).cast(pl.String) + "." + (size % SECOND).cast(pl.String).str.zfill(9)
