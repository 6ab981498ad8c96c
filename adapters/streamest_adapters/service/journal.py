"""Storing events in groups, off the event loop, and acknowledging them only then.

If a write fails, the journal has a hole, so nothing more is appended or acknowledged. The engine carries on,
and a snapshot of all that has changed is tried every few seconds: the first that succeeds holds everything.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

from streamest.engine.engine import Engine
from streamest.engine.messages import Event
from streamest.engine.state.packing import pack_event, unpack_events
from streamest_adapters.errors import PassingFault
from streamest_adapters.mqtt.transport import Incoming
from streamest_adapters.service.acknowledgements import Acknowledgements
from streamest_adapters.store import Store
from streamest_adapters.store.records import Entry, Record, note
from streamest_adapters.store.snapshots import Copy, Snapshots

log = logging.getLogger("streamest")

_USUAL_BYTES = 256  # of a message. A larger one counts as several towards `max_journal`.
_SNAPSHOT_SECONDS = 600  # at most, between snapshots of a state that is changing
_RETRY_SECONDS = 2.0
_STALLED_SECONDS = 10
_IDLE_PAUSE = 0.2  # between commits that no acknowledgement waits on
_USUAL_WINDOW = 20  # the unacknowledged messages that Mosquitto allows by default
_MOST_WAITING = 5000  # unacknowledged messages, which a crash would bring back
_FAULTS = (sqlite3.Error, OSError)


class Journal:
    def __init__(self, store: Store, engine: Engine) -> None:
        self.failure: str | None = None
        self.acknowledgements = Acknowledgements()
        self.notes = store.notes()
        self._store, self._engine = store, engine
        self._snapshots = Snapshots(engine, store.last_position())
        self._writer = ThreadPoolExecutor(1, "streamest-store")
        self._group: list[bytes] = []
        self._new_notes: dict[str, Record] = {}
        self._widest_window = 0
        self._wanted, self._turn = asyncio.Event(), asyncio.Lock()
        self._writing_since: float | None = None
        self._retry_at = 0.0
        # Since the last snapshot began.
        self._events = sum(1 for _ in unpack_events(entry.events for entry in store.journal()))
        self._bytes = sum(len(entry.events) for entry in store.journal())
        self._snapshot_time = time.monotonic()

    @property
    def storage(self) -> str:
        if self._writing_since and time.monotonic() - self._writing_since > _STALLED_SECONDS:
            return f"stalled: a write has taken over {_STALLED_SECONDS} s"
        return f"failing: {self.failure}" if self.failure else "ok"

    @property
    def behind(self) -> bool:
        """Whether reading should wait for the disk."""
        return len(self.acknowledgements.waiting) >= _MOST_WAITING and not self.failure

    def append(self, events: Iterable[Event]) -> None:
        if not self.failure:  # or else the snapshot to come holds them
            self._group += map(pack_event, events)

    def note(self, name: str, value: object) -> None:
        """Keep some JSON beside the engine's state, from the next commit on."""
        if self.notes.get(name) != value:
            self.notes[name], self._new_notes[name] = value, note(name, value)

    def acknowledge_when_stored(self, messages: list[Incoming]) -> None:
        self.acknowledgements.waiting += messages
        self._wanted.set()

    async def run(self) -> None:
        while True:
            await self.commit()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.02 if self._snapshots.rolling else _IDLE_PAUSE):
                    await self._wanted.wait()
                # Larger groups cost less, but a broker with a narrow window stops sending until we reply.
                await asyncio.sleep(0.02 if self._widest_window > _USUAL_WINDOW else 0.005)

    async def commit(self) -> None:
        await self.acknowledgements.send_before(await self.store())

    async def store(self) -> int:
        """Gives the number of the first message that is not stored."""
        return await asyncio.shield(self._store_group())  # cut short, it would be unknown what is stored

    async def with_store(self, work: Callable[[Store], None]) -> None:
        """Run it between commits, once all so far is stored."""
        await self.store()
        await asyncio.wrap_future(self._writer.submit(work, self._store))

    async def close(self) -> None:
        """Take a last snapshot, with the engine at rest. Raises PassingFault if something is unstored."""
        try:
            await self.store()
            async with self._turn:
                await asyncio.wrap_future(self._write([], self._snapshots.all_at_once()))
        except _FAULTS as error:
            if self.failure:
                raise PassingFault(
                    f"{self._store.path} lacks what was learned since storing failed ({error}). The broker "
                    "will send the QoS 1 samples again. The others are lost."
                ) from None
            log.warning("no last snapshot; the journal holds everything", extra={"cause": str(error)})
        finally:
            self._writer.shutdown()
            self._store.close()

    async def _store_group(self) -> int:
        async with self._turn:
            self._widest_window = max(self._widest_window, len(self.acknowledgements.waiting))
            self._wanted.clear()
            if self.failure and time.monotonic() < self._retry_at:
                return 0
            self._writing_since = time.monotonic()
            try:
                stored = await (self._mend() if self.failure else self._append())
            except _FAULTS as error:
                self._fail(error)
                return 0
            finally:
                self._writing_since = None
            self._snapshots.confirm()
            return stored

    async def _append(self) -> int:
        stored, events, self._group = self.acknowledgements.next_number, self._group, []
        packed, now, snapshots = b"".join(events), time.monotonic(), self._snapshots
        self._events, self._bytes = self._events + len(events), self._bytes + len(packed)
        due = max(self._events, self._bytes // _USUAL_BYTES) >= self._engine.config.max_journal
        if now - self._snapshot_time >= _SNAPSHOT_SECONDS:
            due = bool(self._events or self._engine.changed)
        if begin := due and snapshots.rested and not snapshots.rolling:
            self._events, self._bytes, self._snapshot_time = 0, 0, now
        entries, copies = snapshots.next_commit(packed, begin)
        if entries or self._new_notes:
            await asyncio.wrap_future(self._write(entries, map(Copy.packed, copies)))
        return stored

    async def _mend(self) -> int:
        # The snapshot holds up the event loop, so a small write first shows whether it has a chance.
        await asyncio.wrap_future(self._write([], [note("retried", time.time())]))
        self._write([], self._snapshots.all_at_once()).result()
        self.failure, self._events, self._bytes = None, 0, 0
        log.info("storing again")
        return self.acknowledgements.next_number

    def _write(self, entries: list[Entry], records: Iterable[Record]) -> Future[None]:
        notes, self._new_notes = self._new_notes, {}
        return self._writer.submit(self._store.write, entries, chain(records, notes.values()))

    def _fail(self, error: Exception) -> None:
        if not self.failure:
            where = {"file": str(self._store.path), "cause": str(error)}
            log.error(
                "cannot store, so acknowledging nothing; the broker will soon hold QoS 1 back", extra=where
            )
        now = time.monotonic()
        self._retry_at = now + max(_RETRY_SECONDS, 10 * (now - (self._writing_since or now)))
        self.failure, self._group = str(error), []
        self._new_notes = {name: note(name, value) for name, value in self.notes.items()}
