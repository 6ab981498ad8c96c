"""Copies of a state: one that is asked for, and one at the end of each day."""

import shutil
from contextlib import closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest_adapters.store.database import Store, open_service_state
from streamest_adapters.store.recovery import recover

_ROOM = 3  # times the state's size, that a daily copy needs free. The state itself comes first.


def days_kept(state_file: Path) -> dict[date, Path]:
    """Oldest first."""
    copies = sorted(_days_folder(state_file).glob("[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9].db"))
    return {date.fromisoformat(copy.stem): copy for copy in copies}


def keep_day(store: Store, day: date, most: int) -> None:
    """Keep the state as that of the end of a day, in place of the oldest."""
    folder = _days_folder(store.path)
    folder.mkdir(exist_ok=True)
    if shutil.disk_usage(folder).free < _ROOM * store.path.stat().st_size:
        raise UserError(f"the disk has less than {_ROOM} times the state's size free")
    store.back_up(folder / f"{day}.db")
    for copy in [*days_kept(store.path).values()][:-most]:
        copy.unlink()


def copy_for(state_file: Path, wanted: str) -> Path:
    """A backup's path as it is, or the copy that holds the end of a day."""
    if Path(wanted).is_file():
        return Path(wanted)
    try:
        day = date.fromisoformat(wanted)
    except ValueError:
        raise UserError(f"{wanted!r} is neither a day, such as 2027-01-31, nor a backup") from None
    kept = days_kept(state_file)
    if not (earlier := [copy for own, copy in kept.items() if own <= day]):
        raise UserError(
            f"no copy is as old as {day}; the days kept are: {', '.join(map(str, kept)) or 'none'}"
        )
    return earlier[-1]


def engine_in(backup: Path) -> Engine:
    """Recovering writes to the file, so it is done on a copy."""
    with TemporaryDirectory() as folder:
        copy = Path(folder, backup.name)
        shutil.copyfile(backup, copy)
        with closing(open_service_state(copy)) as store:
            if not (stored := store.notes().get("config")):
                raise UserError(f"{backup} holds no service's state")
            return recover(Config.model_validate_json(stored), store)


def _days_folder(state_file: Path) -> Path:
    state = state_file.resolve()
    return state.with_name(f"{state.name}.days")
