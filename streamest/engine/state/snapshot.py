"""All of an engine's state as parts, and back into an engine whose config may have changed since."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal, NamedTuple

from streamest.core.registry import settings_class
from streamest.core.state import State, nest, part
from streamest.engine.config import Config
from streamest.engine.engine import Engine


class Part(NamedTuple):
    kind: Literal["engine", "source", "feed", "estimator", "model"]
    name: str
    key: str
    terms: Any  # JSON: the settings that give its numbers their meaning
    state: State


class Snapshot:
    """The engine as it is now, copied a key at a time so that a large fleet holds up no answer.

    The engine may carry on between calls of `copy`: a key is copied before anything changes it.
    """

    def __init__(self, engine: Engine) -> None:
        config, fleet = engine.config, engine.fleet
        self._fleet = fleet
        self._sources = {name: _source_terms(config, name) for name in config.sources}
        self._models = {name: _model_terms(config, name) for name in config.estimators}
        self._shared = [Part("engine", "", "", None, {"now": engine.now, "received": engine.received})]
        for name, intake in fleet.intakes.items():
            self._shared.append(Part("source", name, "", None, intake.export_state()))
        for name, plan in fleet.plans.items():
            self._shared.append(Part("estimator", name, "", self._models[name], plan.tally.export_state()))
        self._by_key: dict[str, list[Part]] = {key: [] for key in ("", *fleet.keys)}
        self._uncopied = set(self._by_key)
        fleet.agenda.before_change = self.copy

    def uncopied(self) -> Iterator[str]:
        return (key for key in self._by_key if key in self._uncopied)

    def parts(self) -> list[Part]:
        for key in self.uncopied():
            self.copy(key)
        return [*self._shared, *chain.from_iterable(self._by_key.values())]

    def copy(self, key: str) -> None:
        if key not in self._uncopied:
            return
        for name, terms in self._sources.items():
            if feed := self._fleet.feeds.get((name, key)):
                self._by_key[key].append(Part("feed", name, key, terms, feed.export_state()))
        for name, terms in self._models.items():
            if channel := self._fleet.channels.get((name, key)):
                state = nest("model", channel.model.export_state()) | nest("channel", channel.export_state())
                self._by_key[key].append(Part("model", name, key, terms, state))
        self._uncopied.remove(key)
        if not self._uncopied:
            self._fleet.agenda.before_change = None


def export_parts(engine: Engine) -> list[Part]:
    return Snapshot(engine).parts()


def restore_parts(engine: Engine, parts: Iterable[Part], *, models_only: bool = False) -> list[Part]:
    """Fill a new engine. Gives back the models that have learned something and do not fit its config.

    Of several that fit one estimator, the first is taken. `models_only` leaves out all that is dated.
    """
    config, fleet = engine.config, engine.fleet
    sources = {name: _source_terms(config, name) for name in config.sources}
    models = {name: _model_terms(config, name) for name in config.estimators}
    set_aside, filled = [], set()
    for stored in parts:
        kind, name, key, terms, state = stored
        if kind == "model":
            fits = name in models and config.is_keyed(name) == bool(key) and _fits(terms, models[name])
            if fits and (name, key) not in filled:
                fleet.enlist(key)
                channel = fleet.channels[name, key]
                channel.model.restore_state(part("model", state))
                channel.refit_wanted = True
                if not models_only:
                    channel.restore_state(part("channel", state))
                if channel.alarm < engine.now:  # it was set aside for a while
                    channel.reschedule(engine.now)
                filled.add((name, key))
            elif state["model.inputs"]:
                set_aside.append(stored)
        elif models_only:
            continue
        elif kind == "engine":
            engine.now, engine.received = state["now"], state["received"]
        elif kind == "source" and name in sources:
            fleet.intakes[name].restore_state(state)
        elif kind == "estimator" and name in models:
            fleet.plans[name].tally.restore_state(state)
        elif kind == "feed" and terms == sources.get(name):
            fleet.enlist(key)
            fleet.feeds[name, key].restore_state(state)
    return set_aside


def misfits(config: Config, parts: Iterable[Part]) -> list[str]:
    """The config's estimators that ran under other settings when the parts were made."""
    stored = {p.name: p.terms for p in parts if p.kind == "estimator" and p.name in config.estimators}
    return [name for name, terms in stored.items() if not _fits(terms, _model_terms(config, name))]


def _source_terms(config: Config, name: str) -> Any:
    source = config.sources[name]
    return {"stamped": bool(source.time), "keyed": source.keyed, "units": _units(config, source.signals)}


def _model_terms(config: Config, name: str) -> Any:
    wiring = config.estimators[name]
    signals = [*wiring.lagged, (wiring.target, 0)]
    return {
        "settings": wiring.settings.model_dump(mode="json"),
        "lags": [lag for _, lag in signals],
        "units": _units(config, (signal for signal, _ in signals)),
    }


def _units(config: Config, names: Iterable[str]) -> list[list[Any]]:
    signals = ((name, config.sources[config.source_of[name]].signals[name]) for name in names)
    return [[name, signal.scale, signal.offset] for name, signal in signals]


def _fits(stored: Any, wanted: Any) -> bool:
    if stored == wanted:
        return True
    try:
        settings_class(wanted["settings"]["kind"])(**wanted["settings"]).check_can_continue(
            stored["settings"]
        )
    except ValueError:
        return False
    return bool(stored | {"settings": None} == wanted | {"settings": None})
