"""An operator's commands on a state, which mean the same to a running service and to a stopped one.

A command that changes something does so by an event, so that recovery and a recording's replay agree with it.
The event bears the engine's own time, so it rings no alarm and brings no answer.
"""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue, TypeAdapter

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest.core.estimator import Estimator
from streamest.core.registry import build
from streamest.core.settings import Strict
from streamest.core.state import part
from streamest.engine.channels.oversight import Oversight
from streamest.engine.engine import Engine
from streamest.engine.messages import Drop, Event, Order
from streamest.engine.orders import model_as_text, model_from_text
from streamest.engine.state.parts import Terms
from streamest.engine.topics import is_key

Apply = Callable[[Event], object]

_NEAR = 1.0  # seconds, within which a time names a sample


class ListKeys(Strict):
    verb: Literal["list"] = "list"

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        return [
            {"key": key, "heard": engine.heard(key) / SECOND or None, "learned": {**learned}}
            for key in ("", *sorted(engine.keys))
            if (learned := engine.learned(key)) or key
        ]


class DropKeys(Strict):
    verb: Literal["drop"] = "drop"
    keys: list[str]

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        if unknown := sorted({*self.keys} - {*engine.keys}):
            raise UserError(f"the state has no key {unknown[0]!r}, so nothing was dropped")
        for key in self.keys:
            apply(Drop(key, engine.now))
        return None


class BackUp(Strict):
    """It is of the file and not of the engine, so whoever holds the file carries it out."""

    verb: Literal["backup"] = "backup"


class _OfOne(Strict):
    """About one estimator, for one key."""

    estimator: str
    key: str = ""

    def model_in(self, engine: Engine) -> Estimator:
        _check_estimator(engine, self.estimator)
        if model := engine.model(self.estimator, self.key):
            return model
        _check_keyed(engine, self.estimator, self.key)
        raise UserError(f"the state has no key {self.key!r}")


class Export(_OfOne):
    verb: Literal["export"] = "export"

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        self.model_in(engine)
        (model,) = models_of(engine, self.estimator, self.key)
        return model.model_dump()


class Reset(_OfOne):
    verb: Literal["reset"] = "reset"

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        self.model_in(engine)
        apply(Order("reset", self.estimator, self.key, b"", engine.now))
        return None


class Forget(_OfOne):
    """The samples from `start` to `end`, or with no end, the one at `start`. Gives their count."""

    verb: Literal["forget"] = "forget"
    start: float
    end: float | None = None

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        kept = self.model_in(engine).kept()
        if not kept or not len(times := kept.times[np.isfinite(kept.times)]):
            raise UserError(f"{self.estimator!r} keeps no sample with a time")
        nearest_time = float(times[np.abs(times - self.start).argmin()])
        start, end = (nearest_time, nearest_time) if self.end is None else (self.start, self.end)
        count = int(((start <= times) & (times <= end)).sum())
        if not count or abs(start - self.start) > _NEAR:
            raise UserError(f"it keeps no sample of that time; the nearest is at {nearest_time!r}")
        apply(Order("forget", self.estimator, self.key, json.dumps([start, end]).encode(), engine.now))
        return count


class Dismiss(_OfOne):
    """Forget the samples with these numbers, for a method that numbers them. Gives their count."""

    verb: Literal["dismiss"] = "dismiss"
    samples: list[int]

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        if not hasattr(model := self.model_in(engine), "dismiss"):
            raise UserError(f"{self.estimator!r} does not number its samples; give a time with --at")
        twin = deepcopy(model)
        twin.dismiss(self.samples)
        if not (count := _size(model) - _size(twin)):
            raise UserError("it keeps no sample with such a number")
        apply(Order("dismiss", self.estimator, self.key, json.dumps(self.samples).encode(), engine.now))
        return count


class Acknowledge(Strict):
    """None is every estimator, or every key. Gives the count of alarms."""

    verb: Literal["acknowledge"] = "acknowledge"
    estimator: str | None = None
    key: str | None = None

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        count = 0
        for name, key, own in _chosen(engine, self.estimator, self.key):
            alarms = own.annunciator.alarms.values()
            if waiting := sum(alarm.acknowledged is None for alarm in alarms):
                apply(Order("acknowledge", name, key, b"", engine.now))
                count += waiting
        return count


class Model(Strict):
    """A model on its way from one state to another."""

    estimator: str
    key: str
    terms: dict[str, Any]
    text: str


class Import(Strict):
    """All of the models, or none if any does not fit."""

    verb: Literal["import"] = "import"
    models: list[Model]

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        terms = Terms(engine.config)
        for model in self.models:
            _check_fit(engine, terms, model)
        joining = {model.key for model in self.models} - {"", *engine.keys}
        if joining and len(engine.keys) + len(joining) > engine.config.max_keys:
            raise UserError(f"{min(joining)!r} would be past max_keys, so nothing was changed")
        for model in self.models:
            apply(Order("import", model.estimator, model.key, model.text.encode(), engine.now))
        return len(self.models)


Command = ListKeys | DropKeys | Export | Import | Reset | Forget | Dismiss | Acknowledge
COMMANDS = TypeAdapter[Command | BackUp](Annotated[Command | BackUp, Field(discriminator="verb")])


def models_of(engine: Engine, estimator: str | None, key: str | None) -> list[Model]:
    """None is every estimator, or every key."""
    chosen = _chosen(engine, estimator, key)
    return [
        Model(estimator=own.name, key=own.key, terms=own.terms, text=model_as_text(own.state))
        for each in dict.fromkeys(each for _, each, _ in chosen)
        for own in engine.export_key(each)
        if own.kind == "model" and estimator in (None, own.name)
    ]


def _chosen(engine: Engine, estimator: str | None, key: str | None) -> list[tuple[str, str, Oversight]]:
    if estimator is not None:
        _check_estimator(engine, estimator)
    if key and key not in engine.keys:
        raise UserError(f"the state has no key {key!r}")
    names = engine.plans if estimator is None else [estimator]
    return [
        (name, each, own)
        for name in names
        for each, own in engine.oversight(name).items()
        if key in (None, each)
    ]


def _size(model: Estimator) -> int:
    return len(kept.y) if (kept := model.kept()) else 0


def _check_estimator(engine: Engine, name: str) -> None:
    if name not in engine.plans:
        raise UserError(
            f"the state has no estimator {name!r}, only {', '.join(engine.plans)}; "
            "one that is new in the config joins it when the service next starts"
        )


def _check_keyed(engine: Engine, name: str, key: str) -> None:
    if engine.plans[name].keyed != bool(key):
        raise UserError(f"{name!r} " + ("has no keys" if key else "is a fleet's, so name a unit with --key"))
    if key and not is_key(key):
        raise UserError(f"{key!r:.60} cannot be a key")


def _check_fit(engine: Engine, terms: Terms, model: Model) -> None:
    name = model.estimator
    _check_estimator(engine, name)
    _check_keyed(engine, name, model.key)
    wiring = engine.config.estimators[name]
    trial = build(wiring.settings)
    trial.defer_refits()
    try:
        trial.restore_state(part("model", model_from_text(model.text)))
        if trial.inputs not in (0, len(wiring.inputs)):
            raise ValueError(f"it has {trial.inputs} inputs, not {len(wiring.inputs)}")
        # One that was saved in Python does not know what its inputs are.
        if "units" in model.terms and not terms.model_fits(name, model.terms):
            raise ValueError("it was learned from other signals, lags or units")
    except ValueError as error:
        raise UserError(f"the model does not fit {name!r}, so nothing was changed: {error}") from None
