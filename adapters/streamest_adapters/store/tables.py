"""The state file's tables. SQLite checks its structure but not its contents, hence the checksums."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any
from zlib import crc32

from streamest.engine.state.packing import FORMAT_VERSION
from streamest.engine.state.parts import Part
from streamest_adapters.store.records import Entry, Record, Shelf, unpack_parts

APPLICATION_ID = int.from_bytes(b"Stre")
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE record (shelf TEXT, key TEXT, position INTEGER, checksum INTEGER, body BLOB)",
    "CREATE INDEX by_key ON record (shelf, key)",
    "CREATE TABLE journal (position INTEGER PRIMARY KEY, now INTEGER, checksum INTEGER, body BLOB)",
)


class Tables:
    """Nothing here holds more than one key in memory. The caller begins and ends transactions."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def positions(self, shelf: Shelf) -> dict[str, int]:
        return dict(self._database.execute("SELECT key, position FROM record WHERE shelf = ?", (shelf,)))

    def parts(self, shelf: Shelf, key: str) -> list[Part]:
        found = self._database.execute("SELECT body FROM record WHERE shelf = ? AND key = ?", (shelf, key))
        return [part for (body,) in found for part in unpack_parts(body)]

    def notes(self) -> dict[str, Any]:
        found = self._database.execute("SELECT key, body FROM record WHERE shelf = 'note'")
        return {name: json.loads(body) for name, body in found}

    def journal(self) -> Iterator[Entry]:
        return map(Entry._make, self._database.execute("SELECT position, now, body FROM journal ORDER BY 1"))

    def has_journal(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM journal LIMIT 1").fetchall())

    def last_position(self) -> int:
        query = (
            "SELECT max(position) FROM (SELECT position FROM journal UNION ALL SELECT position FROM record)"
        )
        return self._database.execute(query).fetchone()[0] or 0

    def create(self) -> None:
        for statement in _SCHEMA:
            self._database.execute(statement)

    def put(self, entries: Iterable[Entry], records: Iterable[Record]) -> None:
        execute = self._database.execute
        for position, now, events in entries:
            row = position, now, _checksum(events, position, now), events
            execute("INSERT INTO journal VALUES (?, ?, ?, ?)", row)
        for shelf, key, position, body in records:
            if (shelf, key) == ("key", ""):
                execute("DELETE FROM journal WHERE position <= ?", (position,))
            # The old record goes last: pages that are reused in their own transaction are written twice.
            new_row = None
            if body is not None:
                fields = shelf, key, position, _checksum(body, shelf, key, position), body
                new_row = execute("INSERT INTO record VALUES (?, ?, ?, ?, ?)", fields).lastrowid
            execute(
                "DELETE FROM record WHERE shelf = ? AND key = ? AND rowid IS NOT ?", (shelf, key, new_row)
            )

    def verify(self) -> None:
        """Raises sqlite3.DatabaseError."""
        for columns, table in (("shelf, key, position", "record"), ("position, now", "journal")):
            for *label, checksum, body in self._database.execute(
                f"SELECT {columns}, checksum, body FROM {table}"
            ):
                if not isinstance(body, bytes) or _checksum(body, *label) != checksum:
                    raise sqlite3.DatabaseError("a record does not match its checksum")
        (entries,) = self._database.execute("SELECT count(*) FROM journal").fetchone()
        if self.positions("key").get("", 0) + entries != self.last_position():
            raise sqlite3.DatabaseError("a part of the journal is missing")


def _checksum(body: bytes, *label: object) -> int:
    return crc32(body, crc32(json.dumps(label, default=repr).encode()))
