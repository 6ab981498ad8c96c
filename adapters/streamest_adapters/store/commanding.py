"""Giving a command to a state, whether or not its service is running."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest.engine.messages import Event
from streamest_adapters.controls import BackUp, Command
from streamest_adapters.drafts import drafted, writing
from streamest_adapters.store.database import InUse, explained, open_service_state
from streamest_adapters.store.mailbox import Mailbox
from streamest_adapters.store.recovery import recover
from streamest_adapters.store.snapshots import Snapshots


def back_up(state_file: Path, path: Path) -> None:
    _check_exists(state_file)
    try:
        store = open_service_state(state_file)
    except InUse:  # the service may be allowed to write nowhere else than beside its state
        copy = Mailbox(state_file).ask(BackUp().model_dump_json())
        try:
            with drafted(path) as draft, writing(path):
                shutil.copy(copy, draft)
        finally:
            Path(copy).unlink(missing_ok=True)
        return
    with closing(store):
        store.back_up(path)


def give(command: Command, state_file: Path) -> Any:
    """The command's result, once its effect is stored."""
    _check_exists(state_file)
    try:
        store = open_service_state(state_file)
    except InUse:
        return Mailbox(state_file).ask(command.model_dump_json())
    with closing(store):
        if not (stored := store.notes().get("config")):
            raise UserError(f"{state_file} holds no service's state")
        engine = recover(Config.model_validate_json(stored), store)  # an edited config is for the next start
        applied: list[Event] = []

        def apply(event: Event) -> None:
            applied.append(event)
            engine.apply(event)

        result = command.carry_out(engine, apply)
        if applied:
            with explained(store.path):
                store.write([], Snapshots(engine, store.last_position()).all_at_once())
        return result


def _check_exists(state_file: Path) -> None:
    if not state_file.exists():
        raise UserError(f"{state_file} does not exist; the service makes it when it first runs")
