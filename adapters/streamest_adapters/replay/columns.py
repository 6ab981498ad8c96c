"""Which of a table's columns stands for which part of a config."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

import numpy as np

from streamest.arrays import Floats, Ints
from streamest.engine.config import Config, Source
from streamest.engine.stamps import SECOND
from streamest.errors import UserError
from streamest_adapters.tables import Chunk, Table


class Columns:
    """`config` is the user's, with every source stamped, and a source for each delayed signal."""

    def __init__(
        self, config: Config, table: Table, time: str | None, key: str, delays: Mapping[str, int]
    ) -> None:
        used = {signal for wiring in config.estimators.values() for signal in wiring.all_signals}
        for signal in delays.keys() - config.source_of.keys():
            (nearest,) = get_close_matches(signal, config.source_of, n=1, cutoff=0)
            raise UserError(f"--delay: no source has the signal {signal!r}; the nearest is {nearest!r}")
        for name, wiring in config.estimators.items():
            if wiring.lagged[0].signal in delays and not wiring.every:
                raise UserError(
                    f"--delay: {wiring.lagged[0].signal!r} makes the steps of {name!r}, so it is never late"
                )

        self._table, self._column_of = table, dict[str, str]()
        self.delays: dict[str, int] = {}
        self.notes: list[str] = []
        sources: dict[str, Source] = {}
        paths = [path for source in config.sources.values() for path in source.paths.values()]
        for name, source in config.sources.items():
            quality = source.quality if source.quality and table.find(source.quality.path) else None
            if source.quality and not quality:
                self.notes.append(
                    f"{name}: there is no column {source.quality.path!r}, so every row counts as good"
                )
            for signal, path in source.paths.items():
                if signal in used:
                    by_path = not table.find(signal) and table.find(path) and paths.count(path) == 1
                    self._column_of[signal] = path if by_path else signal
                    own = f"{name} ({signal}, delayed)" if signal in delays else name
                    signals = (sources[own].signals if own in sources else {}) | {
                        signal: source.signals[signal]
                    }
                    changes = {"signals": signals, "time": "t", "id": None, "quality": quality}
                    sources[own], self.delays[own] = source.model_copy(update=changes), delays.get(signal, 0)
        self.config = Config(
            **{name: getattr(config, name) for name in Config.model_fields} | {"sources": sources}
        )

        named = [source for source in config.sources.values() if source.time and table.find(source.time)]
        self.time = time or table.time or (named[0].time if named else None)
        self._unit = next((source.time_unit for source in named if source.time == self.time), None)
        self.key = key if any(source.keyed for source in sources.values()) else None
        if self.key and not table.find(key):
            raise UserError(
                f"the config has a {{key}}, and {table.path} has no column {key!r}; name one with --key"
            )

    def chunks(self) -> Iterator[tuple[Chunk, Ints]]:
        """Each with its rows' times, which are 1 s apart if the table has none."""
        texts = [source.quality.path for source in self.config.sources.values() if source.quality]
        texts += [self.key] if self.key else []
        done = 0
        for chunk in self._table.chunks(
            [*self._column_of.values()], time=self.time, time_unit=self._unit, texts=texts
        ):
            yield chunk, SECOND * np.arange(done, done + len(chunk)) if chunk.times is None else chunk.times
            done += len(chunk)

    def readings(self, chunk: Chunk, source: str) -> Floats:
        signals = self.config.sources[source].signals
        return np.column_stack([chunk.numbers[self._column_of[signal]] for signal in signals])
