"""Which of a table's columns stands for which part of a config."""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.durations import SECOND
from streamest.core.errors import UserError, nearest
from streamest.engine.codecs.codec import UNREADABLE
from streamest.engine.config import Config, Source
from streamest.engine.time.stamps import TimeUnit
from streamest_adapters.tables import Chunk, Table
from streamest_adapters.tables.names import NO_KEY, by_likeness, listed
from streamest_adapters.tables.times import NO_TIMES

# A table's columns share one clock, and its rows have no way to travel.
_AS_A_TABLE = {"format": "json", "time": "t", "id": None, "clock": "simulated"}


class Columns:
    """`config` is the user's, with every source stamped, and a source for each delayed signal."""

    def __init__(
        self, config: Config, table: Table, time: str | None, key: str | None, delays: Mapping[str, int]
    ) -> None:
        _check_delays(config, delays)
        self._table, self._column_of = table, _signal_columns(config, table)
        self.time, self._unit = _time_column(config, table, time)
        self._zone = _zone(config, table)
        self.delays: dict[str, int] = {}  # by source
        self.notes = [] if self.time else [NO_TIMES]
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
        self._one_device = key == NO_KEY
        self.key = _key_column(self.config, table, key)
        fields = [path for source in sources.values() for path in source.fields if table.find(path)]
        self._texts = [*fields, *filter(None, [self.key])]
        if not self._one_device:
            labels = [self.key, *(path for source in sources.values() for path in source.where)]
            table.refuse_devices(self.time, [*filter(None, (table.find(label) for label in labels if label))])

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
        done, keys = 0, set[str | None]()
        for chunk in self._table.chunks(
            [*self._column_of.values()],
            time=self.time,
            time_unit=self._unit,
            timezone=self._zone,
            texts=self._texts,
            one_device=self._one_device,
        ):
            yield chunk, SECOND * np.arange(done, done + len(chunk)) if chunk.times is None else chunk.times
            done += len(chunk)
            keys.update(chunk.texts[self.key] if self.key else ())
        alike = [each for each in by_likeness(filter(None, keys)).values() if len(each) > 1]
        self.notes += [f"the keys {listed(each)} are taken for different units" for each in alike[:8]]


def _zone(config: Config, table: Table) -> str | None:
    zones = sorted({source.timezone for source in config.sources.values() if source.timezone})
    if len(zones) > 1 and not table.options.timezone:
        raise UserError(f"the sources are in {' and '.join(zones)}. Give the table's zone with --timezone.")
    return zones[0] if zones else None


def _key_column(config: Config, table: Table, stated: str | None) -> str | None:
    if not any(source.keyed for source in config.sources.values()):
        return None
    usual = [stated] if stated else [*filter(None, (source.key for source in config.sources.values())), "key"]
    if found := next(filter(table.find, usual), None):
        return found
    raise UserError(f"the config has a key, and {table.path} has no column {usual[0]!r}; name one with --key")


def _check_delays(config: Config, delays: Mapping[str, int]) -> None:
    for signal in delays:
        if signal not in config.source_of:
            meant = nearest(signal, config.source_of)
            raise UserError(f"--delay: no source has the signal {signal!r}; the nearest is {meant!r}")
    for name, wiring in config.estimators.items():
        if (first := wiring.lagged[0].signal) in delays and not wiring.every:
            raise UserError(f"--delay: {first!r} makes the steps of {name!r}, so it is never late")


def _signal_columns(config: Config, table: Table) -> dict[str, str]:
    """The column of each signal that is used: by its name, its topic and path, or a path of its own."""
    paths = {signal: path for source in config.sources.values() for signal, path in source.paths.items()}
    used = dict.fromkeys(
        signal for wiring in config.estimators.values() for signal in wiring.all_signals if signal in paths
    )
    signal_in: dict[str, str] = {}
    for signal in used:
        topic = config.sources[config.source_of[signal]].topic.strip("/")
        column = table.find(signal) or (table.find(f"{topic}.{paths[signal]}") if table.topics else None)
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
