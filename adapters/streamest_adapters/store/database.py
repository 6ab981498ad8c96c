"""The state file. Its one connection holds an exclusive lock, which a crash releases."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from streamest.core.errors import UserError
from streamest.engine.state.format1 import migrate
from streamest.engine.state.packing import FORMAT_VERSION, pack_state, unpack_state
from streamest.engine.state.parts import Part

_APPLICATION_ID = int.from_bytes(b"Stre")
_DURABILITY = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608;"
# SQLite checks its structure but not its contents, hence the checksums.
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE snapshot (
        id INTEGER PRIMARY KEY, label BLOB NOT NULL, body BLOB NOT NULL, checksum INTEGER NOT NULL
    );
    CREATE TABLE journal (id INTEGER PRIMARY KEY, body BLOB NOT NULL, checksum INTEGER NOT NULL);
    COMMIT;
"""


class Contents(NamedTuple):
    config: str | None  # JSON: what the snapshot and the journal were made under
    parts: list[Part]
    set_aside: list[Part]
    journal: list[bytes]  # groups of packed events


class Store:
    """Opens or makes the file. One that is refused, with UserError, is left as it was."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()
        with _explained(self.path):
            # Closing a writer folds the log into the file, so a file with a log is first tried read-only.
            if self.path.exists() and Path(f"{self.path}-wal").exists():
                read_contents(self.path)
            self._database = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
            try:
                self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
                contents = _read(self._database)
                self._database.executescript(_DURABILITY + ("" if contents else _SCHEMA))
            except BaseException:
                self._database.close()
                raise
        # Left by the read-only try. Under an exclusive lock, SQLite keeps that index in memory.
        Path(f"{self.path}-shm").unlink(missing_ok=True)
        self._contents = contents
        self.snapshot_bytes = 0  # of the last `replace`

    def take_contents(self) -> Contents:
        """What the file held when it was opened. It is large, so it is handed over once."""
        contents, self._contents = self._contents, None
        return contents or Contents(None, [], [], [])

    def append(self, events: bytes) -> None:
        """Durable once it returns. Raises sqlite3.Error on a full disk."""
        with self._database:
            self._database.execute("INSERT INTO journal VALUES (NULL, ?, ?)", (events, crc32(events)))

    def replace(self, config: str, parts: Iterable[Part], set_aside: Iterable[Part] = ()) -> None:
        """Put a snapshot in place of the old one and its journal, in one transaction."""

        def rows() -> Iterator[tuple[bytes, bytes, int]]:
            yield _row(["config"], config.encode())
            for role, group in (("part", parts), ("set_aside", set_aside)):
                yield from (_row([role, *part[:-1]], pack_state(part.state)) for part in group)

        with self._database:
            self._database.execute("DELETE FROM journal")
            self._database.execute("DELETE FROM snapshot")
            self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            self._database.executemany("INSERT INTO snapshot VALUES (NULL, ?, ?, ?)", rows())
        (self.snapshot_bytes,) = self._database.execute("SELECT sum(length(body)) FROM snapshot").fetchone()

    def close(self) -> None:
        self._database.close()


def read_contents(path: Path) -> Contents:
    """Read a file without changing it."""
    path = path.resolve()  # the log lies beside a link's target
    # A file without a log is complete, and opening it as immutable leaves no side files behind.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    with (
        _explained(path),
        closing(sqlite3.connect(f"{path.as_uri()}?{mode}", 1, uri=True)) as database,
    ):
        return _read(database) or Contents(None, [], [], [])


def _row(label: list[object], body: bytes) -> tuple[bytes, bytes, int]:
    text = json.dumps(label).encode()
    return text, body, crc32(body, crc32(text))


def _read(database: sqlite3.Connection) -> Contents | None:
    """None for a new file."""
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return None
    if application != _APPLICATION_ID:
        raise UserError("is not a streamest state file")
    if version > FORMAT_VERSION:
        raise UserError(
            f"has format {version}, from a newer streamest; this one reads up to {FORMAT_VERSION}"
        )
    if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))

    config, groups = None, dict[str, list[Part]](part=[], set_aside=[])
    for label, body in _verified(database.execute("SELECT label, body, checksum FROM snapshot ORDER BY id")):
        role, *names = json.loads(label)
        if role == "config":
            config = body.decode()
        else:
            groups[role].append(Part._make([*names, unpack_state(body)]))
    if version == 1:
        groups = {role: migrate(parts) for role, parts in groups.items()}
    journal = _verified(database.execute("SELECT x'', body, checksum FROM journal ORDER BY id"))
    return Contents(config, groups["part"], groups["set_aside"], [body for _, body in journal])


def _verified(rows: sqlite3.Cursor) -> Iterator[tuple[bytes, bytes]]:
    for label, body, checksum in rows.fetchall():
        if not (
            isinstance(label, bytes) and isinstance(body, bytes) and crc32(body, crc32(label)) == checksum
        ):
            raise sqlite3.DatabaseError("a record does not match its checksum")
        yield label, body


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise (error if str(error).startswith(str(path)) else UserError(f"{path} {error}")) from None
    except (sqlite3.Error, UnicodeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise UserError(f"{path} is in use by another streamest service") from None
        if code.startswith(
            ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PERM")
        ):
            raise UserError(
                f"{path} cannot be used: {error}. Check its folder, permissions and disk."
            ) from None
        raise UserError(
            f"{path} is damaged ({error}), and was left untouched. "
            "Restore a backup, or move it away to start anew."
        ) from None
