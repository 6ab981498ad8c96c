"""Which of a table's columns stands for which part of a config."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

import numpy as np
import polars as pl

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.durations import SECOND
from streamest.core.errors import UserError, nearest
from streamest.engine.codecs.codec import UNREADABLE
from streamest.engine.config import Config, Source
from streamest.engine.time.stamps import LAST_TIME, TimeUnit
from streamest_adapters.tables import Chunk, Table

# A table's columns share one clock, and its rows have no way to travel.
_AS_A_TABLE = {"format": "json", "time": "t", "id": None, "clock": "simulated"}
_WALL_CLOCK = re.compile(r".*:\d\d([.,]\d+)?\s*([AP]M)?\s*", re.IGNORECASE)


class Columns:
    """`config` is the user's, with every source stamped, and a source for each delayed signal."""

    def __init__(
        self, config: Config, table: Table, time: str | None, key: str, delays: Mapping[str, int]
    ) -> None:
        _check_delays(config, delays)
        self._table, self._column_of = table, _signal_columns(config, table)
        self.time, self._unit = _time_column(config, table, time)
        self.delays: dict[str, int] = {}  # by source
        self.notes: list[str] = []
        sources: dict[str, Source] = {}
        for name, source in config.sources.items():
            stated = [source.quality, *(signal.quality for signal in source.signals.values())]
            self.notes += [
                f"{name}: there is no column {field.path!r}, so every row counts as good"
                for field in stated
                if field and not table.find(field.path)
            ]
            for signal in (signal for signal in source.signals if signal in self._column_of):
                own = f"{name} ({signal}, delayed)" if signal in delays else name
                if own not in sources:
                    sources[own] = source.model_copy(update=_AS_A_TABLE | {"signals": {}})
                    self.delays[own] = delays.get(signal, 0)
                sources[own].signals[signal] = source.signals[signal]
        self.config = Config(
            **{name: getattr(config, name) for name in Config.model_fields} | {"sources": sources}
        )
        self.key = key if any(source.keyed for source in sources.values()) else None
        if self.key and not table.find(key):
            raise UserError(
                f"the config has a {{key}}, and {table.path} has no column {key!r}; name one with --key"
            )

    def chunks(self) -> Iterator[tuple[Chunk, Ints, Ints]]:
        """Each with its rows' times and arrivals.

        One wild stamp must not move the clock, so a row arrives at the median of three times.
        """
        before = None
        for current, following in pairwise(chain(self._timed_chunks(), [None])):
            assert current
            chunk, times = current
            earlier = np.r_[times[0] if before is None else before, times[:-1]]
            later = np.r_[times[1:], following[1][0] if following else times[-1]]
            yield chunk, times, np.clip(times, np.minimum(earlier, later), np.maximum(earlier, later))
            before = times[-1]

    def readings(self, chunk: Chunk, source: str) -> Floats:
        signals = self.config.sources[source].signals
        columns = [self._column_of[signal] for signal in signals]
        readings = np.column_stack([chunk.numbers[column] for column in columns])
        for slot, column in enumerate(columns):
            readings[chunk.faulty.get(column, []), slot] = UNREADABLE
        for path, labels in self.config.sources[source].allowed.items():
            if path in chunk.texts:
                readings[[cell not in labels for cell in chunk.texts[path]]] = np.nan
        return readings

    def _timed_chunks(self) -> Iterator[tuple[Chunk, Ints]]:
        """Rows are 1 s apart if the table has no times."""
        sources = self.config.sources.values()
        zone = next((source.timezone for source in sources if source.timezone), None)
        texts = [path for source in sources for path in source.fields if self._table.find(path)]
        texts += [self.key] if self.key else []
        done, newest = 0, -LAST_TIME
        for chunk in self._table.chunks(
            [*self._column_of.values()], time=self.time, time_unit=self._unit, texts=texts
        ):
            times = SECOND * np.arange(done, done + len(chunk)) if chunk.times is None else chunk.times
            if zone and chunk.spelled is not None and _WALL_CLOCK.fullmatch(chunk.spelled[0]):
                before = np.maximum.accumulate(np.r_[newest, times])
                times, newest = _from_wall_clock(times, times < before[:-1], zone), before[-1]
            yield chunk, times
            done += len(chunk)


def _from_wall_clock(times: Ints, behind: Bools, zone: str) -> Ints:
    """In the hour that repeats when summer time ends, its second pass begins where the rows go back."""
    wall = pl.Series(times).cast(pl.Datetime("ns"))
    first, second = (
        wall.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").to_physical()
        for which in ("earliest", "latest")
    )
    if first.has_nulls():
        raise UserError(f"the time {wall.filter(first.is_null())[0]} does not exist in {zone}")
    repeats, rows = (first != second).to_numpy(), np.arange(len(times))
    went_back = np.maximum.accumulate(np.where(behind, rows, -1)) > np.maximum.accumulate(
        np.where(repeats, -1, rows)
    )
    return np.where(went_back, second, first)


def _check_delays(config: Config, delays: Mapping[str, int]) -> None:
    for signal in delays:
        if signal not in config.source_of:
            meant = nearest(signal, config.source_of)
            raise UserError(f"--delay: no source has the signal {signal!r}; the nearest is {meant!r}")
    for name, wiring in config.estimators.items():
        if (first := wiring.lagged[0].signal) in delays and not wiring.every:
            raise UserError(f"--delay: {first!r} makes the steps of {name!r}, so it is never late")


def _signal_columns(config: Config, table: Table) -> dict[str, str]:
    """The column of each signal that is used: by its name, or else by a path that is its alone."""
    paths = {signal: path for source in config.sources.values() for signal, path in source.paths.items()}
    used = dict.fromkeys(
        signal for wiring in config.estimators.values() for signal in wiring.all_signals if signal in paths
    )
    signal_in: dict[str, str] = {}
    for signal in used:
        column = table.find(signal)
        if not column and [*paths.values()].count(paths[signal]) == 1:
            column = table.find(paths[signal])
        # A column that is missing is reported when the table is read.
        if (other := signal_in.setdefault(column or signal, signal)) != signal:
            raise UserError(
                f"{table.path}: the column {column!r} could be the signal {other!r} or {signal!r}. "
                "Name a column after each."
            )
    return {signal: column for column, signal in signal_in.items()}


def _time_column(config: Config, table: Table, stated: str | None) -> tuple[str | None, TimeUnit | None]:
    """The column, and the unit that a source gives for it."""
    units: dict[str, TimeUnit | None] = {}
    for source in config.sources.values():
        column = source.time and table.find(source.time)
        # Names match despite letter case, but the signal T is not the time t.
        if column and (column == source.time or column not in config.source_of):
            units[column] = units.get(column) or source.time_unit
    time = (table.find(stated) or stated) if stated else table.time or next(iter(units), None)
    return time, units.get(time) if time else None
