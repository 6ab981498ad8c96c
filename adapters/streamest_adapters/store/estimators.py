"""One estimator in a file of its own, in the service's format."""

from contextlib import closing
from pathlib import Path

from streamest.core.errors import UserError
from streamest.core.estimator import Estimator
from streamest.core.registry import build, settings_class
from streamest.core.state import nest, part
from streamest.engine.state.parts import Part
from streamest_adapters.store.database import Store, read_contents


def save_estimator(estimator: Estimator, path: Path | str) -> None:
    """Write an estimator's settings and all it has learned, in place of any that was saved there before."""
    terms = {"settings": estimator.settings.model_dump(mode="json")}
    with closing(Store(path)) as store:
        if store.take_contents().config:
            raise UserError(f"{path} holds a service's state, which saving one estimator would erase")
        store.replace("", [Part("model", "", "", terms, nest("model", estimator.export_state()))])


def load_estimator(path: Path | str, name: str = "", key: str = "") -> Estimator:
    """Read what `save_estimator` wrote, or a named estimator from the state of a service that was stopped."""
    contents = read_contents(Path(path))
    if contents.journal:
        raise UserError(f"{path} was not closed cleanly: start and stop its service, which recovers it")
    models = {(stored.name, stored.key): stored for stored in contents.parts if stored.kind == "model"}
    if (name, key) not in models:
        names = sorted({name for name, _ in models})
        raise UserError(
            f"{path} has no estimator with the name {name!r} and key {key!r}; its names are {names}"
        )
    settings = models[name, key].terms["settings"]
    estimator = build(settings_class(settings["kind"])(**settings))
    estimator.restore_state(part("model", models[name, key].state))
    return estimator
