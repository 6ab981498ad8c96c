"""Writing an engine's state a few keys at a time, while it runs.

Each record says which journal entry it follows, so keys need not be copied at the same moment. A rolling
snapshot copies the empty key first, since the others read its feeds. It then writes each key that had
changed, and last that first copy, which cuts the journal. A key that joins or leaves is written at once.
"""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamest.engine.engine import Engine
from streamest.engine.state.parts import Part
from streamest_adapters.store.records import Entry, Record, Shelf, pack_parts

_BATCH_SECONDS = 0.002  # of copying, during which nothing is answered
_REST = 9  # times as long before more is copied


class Copy(NamedTuple):
    """A record before it is packed, which can be done on another thread."""

    shelf: Shelf
    key: str
    position: int
    parts: list[Part]

    def packed(self) -> Record:
        return Record(self.shelf, self.key, self.position, pack_parts(self.parts))


class Snapshots:
    def __init__(self, engine: Engine, position: int) -> None:
        self._engine, self._position = engine, position
        self._base: Copy | None = None
        self._due: list[str] = []
        self._unconfirmed: set[str] = set()
        self._rest_until = 0.0

    @property
    def rolling(self) -> bool:
        return self._base is not None

    @property
    def rested(self) -> bool:
        return time.monotonic() >= self._rest_until

    def next_commit(self, events: bytes, begin: bool = False) -> tuple[list[Entry], list[Copy]]:
        """The entry for some events, and the records that go with it. `begin` starts a rolling snapshot."""
        engine, rolls = self._engine, begin or (self.rolling and self.rested)
        if not (events or rolls or engine.moved):
            return [], []
        self._position += 1
        copies = list(self._copies(engine.moved))
        if rolls:
            copies += self._roll()
        return [Entry(self._position, engine.now, events)], [*copies, self._counts()] if copies else []

    def all_at_once(self) -> Iterator[Record]:
        """Every key that has changed, in place of the whole journal. The engine must rest meanwhile."""
        self._position += 1
        self._base, self._due = None, []
        keys = (self._engine.changed | self._engine.moved | self._unconfirmed) - {""}
        yield self.copy("").packed()
        yield from map(Copy.packed, self._copies(keys))
        yield self._counts().packed()

    def confirm(self) -> None:
        """What was handed out has been stored. Until then, `all_at_once` includes it."""
        self._unconfirmed.clear()

    def copy(self, key: str) -> Copy:
        engine = self._engine
        engine.changed.discard(key)
        engine.moved.discard(key)
        self._unconfirmed.add(key)
        return Copy(
            "key", key, self._position, [*([] if key else engine.export_shared()), *engine.export_key(key)]
        )

    def _copies(self, keys: Iterable[str]) -> Iterator[Copy]:
        if keys := sorted(keys):
            present = {*self._engine.keys}
            for key in keys:
                yield self.copy(key) if key in present else self._gone(key)

    def _gone(self, key: str) -> Copy:
        self._engine.moved.discard(key)
        self._unconfirmed.add(key)
        return Copy("key", key, self._position, [])

    def _roll(self) -> list[Copy]:
        start, copies = time.monotonic(), list[Copy]()
        if not self._base:
            self._base, self._due = self.copy(""), sorted(self._engine.changed)
        while self._due and (not copies or time.monotonic() - start < _BATCH_SECONDS):
            if (key := self._due.pop()) in self._engine.changed:
                copies.append(self.copy(key))
        if not self._due:
            copies, self._base = [*copies, self._base], None
        self._rest_until = start + (1 + _REST) * (time.monotonic() - start)
        return copies

    def _counts(self) -> Copy:
        return Copy("counts", "", self._position, self._engine.export_shared())
