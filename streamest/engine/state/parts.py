"""Stored state comes in parts. Each carries the terms under which its numbers mean something."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from streamest.core.state import State
from streamest.engine.config import Config


class Part(NamedTuple):
    """The kinds "unit", "feed" and "model" belong to a key. The others are shared."""

    kind: Literal["engine", "source", "codec", "estimator", "unit", "feed", "model"]
    name: str
    key: str
    terms: Any  # JSON
    state: State

    @property
    def is_shared(self) -> bool:
        return self.kind in ("engine", "source", "codec", "estimator")


class Terms:
    """What a config makes of the numbers of each source and estimator."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.sources = {
            name: {"stamped": source.stamped, "keyed": source.keyed, "units": self._units(source.signals)}
            for name, source in (config.sources | config.relays).items()
        }
        self.codecs = {
            name: [source.format, source.topic, *source.paths.values()]
            for name, source in (config.sources | config.relays).items()
        }
        self.models = {name: self._of_model(name) for name in config.estimators}

    def fit(self, part: Part) -> bool:
        """Whether the config has a place for a feed or a model, where its numbers mean what they did."""
        if part.kind == "model":
            return self.model_fits(part.name, part.terms) and self._config.is_keyed(part.name) == bool(
                part.key
            )
        return part.kind == "feed" and part.terms == self.sources.get(part.name)

    def model_fits(self, name: str, stored: Any) -> bool:
        if name not in self.models:
            return False
        if stored == self.models[name]:
            return True
        try:
            self._config.estimators[name].settings.check_can_continue(stored["settings"])
        except ValueError:
            return False
        return bool(stored | {"settings": None} == self.models[name] | {"settings": None})

    def _of_model(self, name: str) -> Any:
        wiring = self._config.estimators[name]
        signals = [*wiring.lagged, *((signal, 0) for signal in wiring.target_signals)]
        derived = {"derived": [wiring.meaning(name).text for name in wiring.names]} if wiring.derives else {}
        return derived | {
            "settings": wiring.settings.model_dump(mode="json"),
            "lags": [lag for _, lag in signals],
            "units": self._units(signal for signal, _ in signals),
        }

    def _units(self, names: Iterable[str]) -> list[list[Any]]:
        return [[name, self._config.signal(name).scale, self._config.signal(name).offset] for name in names]
