"""Starting the live service from what a replay learned."""

from contextlib import closing
from pathlib import Path

from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest.engine.state.snapshot import export_parts, restore_parts
from streamest_adapters.store.database import Store
from streamest_adapters.store.recovery import stored_form


def check_unused(config: Config) -> None:
    if Path(config.state_file).exists():
        raise UserError(
            f"{config.state_file} exists, and seeding would erase what it has learned; move it away first"
        )


def seed_state(config: Config, replayed: Engine) -> None:
    """Only the models go in: the history's clocks and readings say nothing about the plant today."""
    engine = Engine(config)
    restore_parts(engine, export_parts(replayed), models_only=True)
    check_unused(config)
    with closing(Store(config.state_file)) as store:
        store.replace(stored_form(config), export_parts(engine))
