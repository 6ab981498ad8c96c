"""All of an engine's state as parts, and back into an engine whose config may have changed since."""

from collections.abc import Iterable
from itertools import chain

from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest.engine.state.parts import Part, Terms


def export_parts(engine: Engine) -> list[Part]:
    return [*engine.export_shared(), *chain.from_iterable(map(engine.export_key, ("", *engine.keys)))]


def restore_parts(engine: Engine, parts: Iterable[Part], *, models_only: bool = False) -> list[Part]:
    """Fill a new engine. Gives back the models that have learned something and do not fit its config.

    Of several that fit one estimator, the first is taken. `models_only` leaves out all that is dated.
    """
    by_key: dict[str, list[Part]] = {}
    for part in parts:
        if part.is_shared:
            engine.import_shared([] if models_only else [part])
        elif not models_only:
            by_key.setdefault(part.key, []).append(part)
        elif part.kind == "model":
            undated = {name: value for name, value in part.state.items() if not name.startswith("channel.")}
            by_key.setdefault(part.key, []).append(part._replace(state=undated))
    return [part for own in by_key.values() for part in engine.import_key(own)]


def misfits(config: Config, parts: Iterable[Part]) -> list[str]:
    """The config's estimators that ran under other settings when the parts were made."""
    stored = {p.name: p.terms for p in parts if p.kind == "estimator" and p.name in config.estimators}
    terms = Terms(config)
    return [name for name in stored if not terms.model_fits(name, stored[name])]
