"""Storing events in groups, off the event loop, and acknowledging them only then.

If a write fails, the journal has a hole, so nothing more is appended or acknowledged. The engine carries on,
and a snapshot is tried every few seconds: the first that succeeds holds everything.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from streamest.engine.engine import Engine
from streamest.engine.messages import Event
from streamest.engine.state.packing import pack_event
from streamest.engine.state.parts import Part
from streamest.engine.state.snapshot import export_parts
from streamest.engine.time.repeats import REMEMBERED
from streamest_adapters.mqtt.transport import Incoming
from streamest_adapters.service.acknowledgements import Acknowledgements
from streamest_adapters.store import Store
from streamest_adapters.store.recovery import stored_form

log = logging.getLogger("streamest")

# Whichever comes first brings a snapshot. They bound the recovery time and the file's size.
SNAPSHOT_EVENTS, SNAPSHOT_BYTES, SNAPSHOT_SECONDS = 50_000, 8 << 20, 600

_RETRY_SECONDS = 2.0
_IDLE_PAUSE = 0.2  # between commits that no acknowledgement waits on
_USUAL_WINDOW = 20  # the unacknowledged messages that Mosquitto allows by default


class Journal:
    def __init__(self, store: Store, engine: Engine, set_aside: list[Part]) -> None:
        self.failure: str | None = None
        self._store, self._engine, self._set_aside = store, engine, set_aside
        self._writer = ThreadPoolExecutor(1, "streamest-store")
        self._group: list[bytes] = []
        self.acknowledgements = Acknowledgements()
        self.notes: dict[str, Any] = {}
        self._widest_window = 0
        self._wanted, self._turn = asyncio.Event(), asyncio.Lock()
        self._events = self._bytes = 0  # since the snapshot
        # The config may have changed, so nothing is appended before a first snapshot.
        self._snapshot_time: float | None = None

    def note(self, name: str, value: Any) -> None:
        self.notes[name] = value

    def append(self, event: Event) -> None:
        if self._snapshot_time is not None:  # or else the snapshot to come holds it
            self._group.append(pack_event(event))

    def acknowledge_when_stored(self, message: Incoming) -> None:
        self._wanted.set()
        self.acknowledgements.waiting.append(message)

    @property
    def behind(self) -> bool:
        """Whether reading should wait: a crash must not bring back more than the engine can recognise."""
        return len(self.acknowledgements.waiting) >= REMEMBERED // 2 and not self.failure

    async def run(self) -> None:
        while True:
            await self.commit()
            if self.failure:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_PAUSE):
                    await self._wanted.wait()
                # Larger groups cost less, but a broker with a narrow window stops sending until we reply.
                await asyncio.sleep(0.02 if self._widest_window > _USUAL_WINDOW else 0.005)

    async def commit(self, snapshot: bool = False) -> None:
        # A commit cut short would leave it unknown what is stored.
        await self.acknowledgements.send_before(await asyncio.shield(self._commit(snapshot)))

    def close(self) -> None:
        self._writer.shutdown()
        self._store.close()

    async def _commit(self, snapshot: bool) -> int:
        async with self._turn:
            stored = self.acknowledgements.next_number
            self._widest_window = max(self._widest_window, len(self.acknowledgements.waiting))
            self._wanted.clear()
            try:
                if write := await self._next_write(snapshot):
                    await asyncio.get_running_loop().run_in_executor(self._writer, write)
            except (sqlite3.Error, OSError) as error:
                self._snapshot_time = None
                self._note(str(error))
                return 0
            self._note(None)
            return stored

    async def _next_write(self, snapshot: bool) -> Callable[[], None] | None:
        events, self._group = self._group, []
        packed, now = b"".join(events), time.monotonic()
        self._events, self._bytes = self._events + len(events), self._bytes + len(packed)
        # A large state is copied less often, so that snapshots write no more than the journal does.
        stretch = max(1, self._store.snapshot_bytes / SNAPSHOT_BYTES)
        if (
            snapshot
            or self._snapshot_time is None
            or self._events >= SNAPSHOT_EVENTS * stretch
            or self._bytes >= SNAPSHOT_BYTES * stretch
            or (self._events and now - self._snapshot_time >= SNAPSHOT_SECONDS)
        ):
            self._events, self._bytes, self._snapshot_time = 0, 0, now
            return partial(
                self._store.replace,
                stored_form(self._engine.config),
                export_parts(self._engine),
                self._set_aside,
            )
        return partial(self._store.append, packed) if events else None

    def _note(self, failure: str | None) -> None:
        if failure and not self.failure:
            where = {"file": str(self._store.path), "cause": failure}
            log.error(
                "cannot store, so acknowledging nothing; the broker will soon hold QoS 1 back", extra=where
            )
        elif self.failure and not failure:
            log.info("storing again")
        self.failure = failure
