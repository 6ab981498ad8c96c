"""Starting the live service from what a replay learned."""

from contextlib import closing
from itertools import chain
from pathlib import Path

from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest.engine.state.snapshot import restore_parts
from streamest_adapters.controls import Import, models_of
from streamest_adapters.store.commanding import give
from streamest_adapters.store.database import Store, explained
from streamest_adapters.store.recovery import term_notes
from streamest_adapters.store.snapshots import Snapshots


def check_unused(config: Config) -> None:
    path = Path(config.state_file)
    if path.exists():
        raise UserError(
            f"{path} exists, and seeding would erase what it has learned. Move it away first, "
            f"with any {path.name}-journal or -wal beside it, which is part of it. "
            "Or replace one estimator's models, with --only."
        )
    Store(path).close()  # it can be made, and no part of an earlier one is in the way


def seed_state(config: Config, replayed: Engine) -> None:
    """Only the models go in: the history's clocks and readings say nothing about the plant today."""
    engine = Engine(config)
    for key in ("", *replayed.keys):
        restore_parts(engine, replayed.export_key(key), models_only=True)
    check_unused(config)
    with closing(Store(config.state_file)) as store, explained(store.path):
        store.write([], chain(Snapshots(engine, 0).all_at_once(), term_notes(config)))


def reseed(config: Config, replayed: Engine, estimator: str) -> int:
    """Replace an estimator's models, for the keys that the history taught. Gives their count."""
    taught = [own for own in models_of(replayed, estimator, None) if replayed.learned(own.key)[estimator]]
    return int(give(Import(models=taught), Path(config.state_file)))
