"""One estimator in a file of its own, in the service's format."""

from contextlib import closing
from pathlib import Path
from typing import Any

from streamest.core.errors import UserError
from streamest.core.estimator import Estimator
from streamest.core.registry import build, settings_class
from streamest.core.state import State, nest, part
from streamest.engine.state.parts import Part
from streamest_adapters.store.database import Store, explained, not_closed, read_only
from streamest_adapters.store.records import Record, pack_parts


def save_estimator(estimator: Estimator, path: Path | str) -> None:
    """Write an estimator's settings and all it has learned, in place of any that was saved there before."""
    terms = {"settings": estimator.settings.model_dump(mode="json")}
    save_model(terms, nest("model", estimator.export_state()), path)


def save_model(terms: Any, state: State, path: Path | str) -> None:
    body = pack_parts([Part("model", "", "", terms, state)])
    with closing(Store(path)) as store, explained(store.path):
        if "config" in store.notes():
            raise UserError("holds a service's state, which saving one estimator would erase")
        store.write([], [Record("key", "", 0, body)])


def load_estimator(path: Path | str, name: str = "", key: str = "") -> Estimator:
    """Read what `save_estimator` wrote, or a named estimator from the state of a service that was stopped."""
    stored = load_model(path, name, key)
    settings = stored.terms["settings"]
    estimator = build(settings_class(settings["kind"])(**settings))
    estimator.restore_state(part("model", stored.state))
    return estimator


def load_model(path: Path | str, name: str = "", key: str = "") -> Part:
    with read_only(Path(path)) as tables:
        if tables.has_journal():
            raise not_closed(Path(path).resolve())
        models = {stored.name: stored for stored in tables.parts("key", key) if stored.kind == "model"}
        if name not in models:
            keys = sorted(tables.positions("key").keys() - {""})
            raise UserError(
                f"has no estimator with the name {name!r} and key {key!r}; with that key its names are "
                f"{sorted(models)}" + f", and it has {len(keys):,} keys, such as {keys[:3]}" * bool(keys)
            )
    return models[name]
