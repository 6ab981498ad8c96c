"""The state file. Its one connection holds an exclusive lock, which a crash releases.

A commit goes into the file itself, under a rollback journal. With a write-ahead log it would cost a third
less, but SQLite takes damage in such a log for its end, and drops the commits after it without a word.
"""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from streamest.core.errors import UserError
from streamest.engine.state.packing import FORMAT_VERSION
from streamest_adapters.drafts import drafted, writing
from streamest_adapters.errors import PassingFault
from streamest_adapters.store import format1
from streamest_adapters.store.records import Entry, Record
from streamest_adapters.store.tables import APPLICATION_ID, Tables

_HEADER, _JOURNAL_HEADER = 100, 28  # bytes
_LOCK = "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"
_DURABILITY = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- macOS needs it to reach the disk
    PRAGMA journal_mode = DELETE;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA secure_delete = OFF;
"""


class InUse(UserError):
    """A service has the file."""


class Store(Tables):
    """Opens or makes the file, and upgrades it. One that is refused, with UserError, is unchanged."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()  # the side files lie beside a link's target
        self._unused = not self.path.exists()
        if self._unused:
            _check_no_remains(self.path)
        with explained(self.path):
            # Closing a writer folds format 1's log into the file, so that is first tried read-only.
            if _side_file(self.path, "wal").exists():
                with closing(_connect(self.path, "mode=ro")) as database:
                    _verified_version(database)
                format1.verify_log(_side_file(self.path, "wal"), _side_file(self.path, "shm"))
            super().__init__(_connect(self.path, "mode=rwc"))
        try:
            with explained(self.path):
                self._take_over()
        except BaseException as error:
            self._unused &= not isinstance(error, InUse)  # another service made it at the same moment
            self.close()
            raise

    def write(self, entries: Iterable[Entry], records: Iterable[Record]) -> None:
        """All or nothing, and durable once it returns. Raises sqlite3.Error on a full disk."""
        with _transaction(self._database):
            self.put(entries, records)
        self._unused = False

    def back_up(self, path: Path) -> None:
        """A whole copy, which no more people can read than can read the state."""
        with drafted(path) as draft, writing(path), explained(path):
            draft.touch(self.path.stat().st_mode & 0o777)
            with closing(sqlite3.connect(draft)) as copy:
                self._database.backup(copy)

    def close(self) -> None:
        """A file that was made here and never written to is not left behind."""
        self._database.close()
        if self._unused:
            for path in (self.path, _side_file(self.path, "journal")):
                path.unlink(missing_ok=True)
            self._unused = False

    def _take_over(self) -> None:
        self._database.executescript(_LOCK)
        version = _verified_version(self._database)
        self._database.executescript(_DURABILITY)
        with _transaction(self._database):
            if not version:
                self.create()
            elif version == 1:
                format1.upgrade(self._database)
        _side_file(self.path, "shm").unlink(missing_ok=True)


def open_service_state(path: Path | str) -> Store:
    """SQLite takes an empty file for a new one, but a service never leaves its state empty."""
    path = Path(path).resolve()
    if path.is_file() and path.stat().st_size < _HEADER and not _holds_something(_side_file(path, "journal")):
        raise UserError(
            f"{path} is empty, so its state is lost. Restore a backup, or delete it to start anew."
        )
    return Store(path)


@contextmanager
def read_only(path: Path) -> Iterator[Tables]:
    """The tables of a file that stays as it is."""
    path = path.resolve()
    with explained(path), ExitStack() as stack:
        # As immutable, format 1 leaves no side files behind. That ignores locks, so it is for no other.
        database = stack.enter_context(closing(_connect(path, "mode=ro&immutable=1")))
        if _side_file(path, "wal").exists() or database.execute("PRAGMA user_version").fetchone() != (1,):
            database = stack.enter_context(closing(_connect(path, "mode=ro")))
        if not (version := _verified_version(database)):
            raise UserError("is empty")
        if version == 1:
            original, database = database, stack.enter_context(closing(sqlite3.connect("")))
            original.backup(database)  # to a temporary file
            with _transaction(database):
                format1.upgrade(database)
        yield Tables(database)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """SQLite's errors as UserErrors that say what to do."""
    try:
        yield
    except UserError as error:
        raise (error if str(error).startswith(str(path)) else UserError(f"{path} {error}")) from None
    except (sqlite3.Error, UnicodeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise InUse(f"{path} is in use by another streamest service") from None
        if code == "SQLITE_READONLY_ROLLBACK":
            raise not_closed(path) from None
        if code.startswith(
            ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")
        ):
            # A disk with no room for a file's name gives CANTOPEN too.
            passing = code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or _has_no_room(path.parent)
            cause = f"{path} cannot be used: {error}. Check its folder, permissions and disk."
            raise (PassingFault if passing else UserError)(cause) from None
        raise UserError(
            f"{path} is damaged ({error}), and was left untouched. Restore a backup, "
            f"or move it away, with any {path.name}-journal or -wal beside it, to start anew."
        ) from None


def not_closed(path: Path) -> UserError:
    return UserError(f"{path} was not closed cleanly: start and stop its service, which recovers it")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?{mode}", 1, uri=True, check_same_thread=False)


@contextmanager
def _transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN")
        yield


def _side_file(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}-{ending}")


def _has_no_room(folder: Path) -> bool:
    return folder.is_dir() and not shutil.disk_usage(folder).free


def _holds_something(side_file: Path) -> bool:
    """Between commits, a journal's header is zeros."""
    if not side_file.is_file():
        return False
    with side_file.open("rb") as file:
        return any(file.read(_JOURNAL_HEADER))


def _check_no_remains(path: Path) -> None:
    """SQLite would discard them."""
    for remains in filter(_holds_something, (_side_file(path, "wal"), _side_file(path, "journal"))):
        raise UserError(
            f"{remains} is part of a state file that has been moved or deleted. "
            "Move it along with that file, or delete it."
        )


def _verified_version(database: sqlite3.Connection) -> int:
    """0 for a new file."""
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return 0
    if application != APPLICATION_ID or version < 1:
        raise UserError("is not a streamest state file")
    if version > FORMAT_VERSION:
        raise UserError(
            f"has format {version}, from a newer streamest; this one reads up to {FORMAT_VERSION}"
        )
    if (verdict := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))
    if version == 1:
        format1.verify(database)
    else:
        Tables(database).verify()
    return int(version)
