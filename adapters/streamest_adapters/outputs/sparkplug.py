"""Estimates as the metrics of a Sparkplug B edge node."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from streamest.core.durations import SECOND
from streamest.engine.codecs.codec import Unreadable
from streamest.engine.codecs.sparkplug import wire
from streamest.engine.codecs.sparkplug.edge import EdgeNode, Value, Void
from streamest.engine.codecs.sparkplug.metrics import asks_rebirth
from streamest.engine.config import Config
from streamest.engine.config.outputs import SparkplugOutput
from streamest.engine.published import EXPIRED, NONE_YET, EstimateMessage
from streamest_adapters.outputs.output import Output, Publication

_NUMBERS = ("value", "lower", "upper")


class Edge(Output):
    """A host holds a value until it is told otherwise, so an estimate that expires is withdrawn."""

    def __init__(self, config: Config, settings: SparkplugOutput, session: int) -> None:
        self._node = EdgeNode(settings.group, settings.node or config.name, session % wire.SEQUENCE_LENGTH)
        self.commands, self.will = self._node.address.commands, Publication(*self._node.death())
        self._unknown = {False: dict[str, Value](), True: dict[str, Value]()}  # by whether a unit has them
        for name in config.estimators:
            self._unknown[config.is_keyed(name)] |= _stale(name, NONE_YET)
        self._node.values[""] = dict(self._unknown[False])
        self._expiries: dict[tuple[str, str], float] = {}

    def begin(self, now: int) -> Iterable[Publication]:
        return [Publication(*birth) for birth in self._node.births(now)]

    def take(self, estimator: str, key: str, estimate: EstimateMessage, now: int) -> Iterable[Publication]:
        expiry = ((estimate.sent or 0) + estimate.valid_for) * SECOND
        self._expiries.pop((estimator, key), None)
        if estimate.quality == "stale" or expiry < now:
            return self._report(key, _stale(estimator, estimate.reason or EXPIRED), now)
        self._expiries[estimator, key] = expiry
        # Not every host heeds the Quality property, so a number that is not good is null as well.
        numbers = [getattr(estimate, name) if estimate.quality == "good" else None for name in _NUMBERS]
        values = [Void(wire.BAD) if number is None else number for number in numbers]
        return self._report(key, _metrics(estimator, values, estimate.quality.value, estimate.reason), now)

    def tick(self, now: int) -> Iterator[Publication]:
        for estimator, key in [owner for owner, expiry in self._expiries.items() if expiry < now]:
            del self._expiries[estimator, key]
            yield from self._report(key, _stale(estimator, EXPIRED), now)

    def obey(self, command: bytes, now: int) -> Iterable[Publication]:
        with suppress(Unreadable):
            return self.begin(now) if asks_rebirth(wire.parse(command)) else ()
        return ()

    def _report(self, key: str, values: dict[str, Value], now: int) -> list[Publication]:
        if (known := self._node.values.get(key)) is None:
            changed = self._unknown[True] | values
        else:
            changed = {name: value for name, value in values.items() if value != known[name]}
        return [Publication(*message) for message in self._node.report(key, changed, now)] if changed else []


def _metrics(estimator: str, numbers: Iterable[Value], quality: str, reason: str | None) -> dict[str, Value]:
    values = dict(zip(_NUMBERS, numbers, strict=True)) | {"quality": quality, "reason": reason or ""}
    return {f"{estimator}/{name}": value for name, value in values.items()}


def _stale(estimator: str, reason: str) -> dict[str, Value]:
    return _metrics(estimator, [Void(wire.STALE)] * len(_NUMBERS), "stale", reason)
