"""Format 1 kept one snapshot of the whole engine, a part to a row, under a write-ahead log."""

import json
import sqlite3
import struct
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

from streamest.engine.state.format1 import migrate
from streamest.engine.state.packing import unpack_events, unpack_state
from streamest.engine.state.parts import Part
from streamest.engine.topics import subscription
from streamest_adapters.store.records import Entry, Record, Shelf, note, pack_parts
from streamest_adapters.store.tables import Tables

_FRAME = 24 + 4096  # bytes of the log: a header and a page


def verify(database: sqlite3.Connection) -> None:
    for query in ("SELECT label, body, checksum FROM snapshot", "SELECT x'', body, checksum FROM journal"):
        for label, body, checksum in database.execute(query):
            if not (
                isinstance(label, bytes) and isinstance(body, bytes) and crc32(body, crc32(label)) == checksum
            ):
                raise sqlite3.DatabaseError("a record does not match its checksum")


def verify_log(log: Path, index: Path) -> None:
    """SQLite stops at a damaged frame, as at one that a power cut tore. Only the last commit can tear.

    `index` is the -shm file that a reader has left, which has the number of frames that it accepted.
    """
    with log.open("rb") as file:
        if len(header := file.read(32)) < 32:
            return
        (accepted,), salts = (
            struct.unpack_from("=I", index.read_bytes(), 16),
            struct.unpack_from(">II", header, 16),
        )
        file.seek(32 + accepted * _FRAME)
        commits = 0
        while len(frame := file.read(_FRAME)) == _FRAME:
            _, ends_commit, *own = struct.unpack_from(">4I", frame)
            commits += bool(ends_commit) and (
                own[0] == salts[0] or own[1] == salts[1]
            )  # or it is an old frame
    if commits > 1:
        raise sqlite3.DatabaseError(f"{log.name} has commits behind a damaged one")


def upgrade(database: sqlite3.Connection) -> None:
    """Inside one transaction, so the old tables stand until the new ones are safely written."""
    database.execute("ALTER TABLE journal RENAME TO old_journal")
    tables = Tables(database)
    tables.create()
    tables.put(_entries(database), _records(database))
    database.execute("DROP TABLE old_journal")
    database.execute("DROP TABLE snapshot")


def _entries(database: sqlite3.Connection) -> Iterator[Entry]:
    for position, (body,) in enumerate(database.execute("SELECT body FROM old_journal ORDER BY id"), start=1):
        *_, last = unpack_events([body])
        yield Entry(position, last.arrival, body)


def _records(database: sqlite3.Connection) -> Iterator[Record]:
    def take(row: int) -> bytes:
        """Deleting it lets the new record have its pages."""
        body: bytes = database.execute("SELECT body FROM snapshot WHERE id = ?", (row,)).fetchone()[0]
        database.execute("DELETE FROM snapshot WHERE id = ?", (row,))
        return body

    config, shared = "", list[Part]()
    by_key: dict[tuple[Shelf, str], list[tuple[int, Part]]] = {("key", ""): []}
    for row, label in database.execute("SELECT id, label FROM snapshot ORDER BY id").fetchall():
        role, *names = json.loads(label)
        if role == "config":
            config = take(row).decode()
        elif (part := Part._make([*names, {}])).is_shared:
            shared.append(part._replace(state=unpack_state(take(row))))
        else:
            by_key.setdefault(("key" if role == "part" else "set_aside", part.key), []).append((row, part))
    if config:
        yield note("config", config)
    if any(part.kind == "engine" and part.state["received"] for part in shared):  # so it was not just seeded
        stored = json.loads(config)
        filters = sorted({subscription(source["topic"]) for source in stored["sources"].values()})
        yield note("subscriptions", {stored["name"]: filters})
    yield Record("counts", "", 0, pack_parts(migrate(shared)))
    for (shelf, key), rows in by_key.items():
        parts = migrate([*shared, *(part._replace(state=unpack_state(take(row))) for row, part in rows)])
        is_base = (shelf, key) == ("key", "")
        yield Record(shelf, key, 0, pack_parts(part for part in parts if is_base or not part.is_shared))
