"""All that the page knows, kept from the messages that it hears. Times are seconds of a steady clock."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from time import time_ns
from typing import Protocol

from pydantic import ValidationError

from streamest.engine.codecs.codec import Sample
from streamest.engine.config import Config
from streamest.engine.messages import Message
from streamest.engine.published import EstimateMessage, Status
from streamest.engine.sensors.intake import Intake, by_key
from streamest.engine.time.stamps import to_nanoseconds
from streamest.engine.topics import KEY, is_key, key_in, subscription
from streamest_adapters.mqtt.transport import Incoming
from streamest_adapters.plots.live.readings import Readings
from streamest_adapters.plots.live.trace import Trace

MOST_FOLLOWED = 16  # units of a fleet whose past is kept
_BEHIND = 1.5  # seconds
_SILENCE = 5  # seconds without a status, which comes every second


class _Reader(Protocol):
    def __call__(self, key: str, message: Incoming, now: float) -> None: ...


@dataclass
class Latest:
    """The last word of one estimator, for one unit."""

    estimate: EstimateMessage | None = None
    stamp: int | None = None  # of the sample that it answers, if that was heard
    expires: float = -math.inf
    model: bytes = b""


@dataclass
class Past:
    traces: dict[str, Trace] = field(default_factory=dict)  # by estimator
    readings: dict[str, Readings] = field(default_factory=dict)  # by source


class Board:
    """What has no `{key}` belongs to the unit ""."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.units: dict[str, dict[str, Latest]] = {}
        self.pasts: dict[str, Past] = {}  # the one that was last looked at comes last
        self.status: Status | None = None
        self.status_heard = -math.inf
        self.counts: dict[str, deque[tuple[float, int]]] = {}  # each source's latest changes of `received`
        self.caught_up: float | None = None  # all that the broker sent before this has been read
        self._intakes = {name: Intake(source, config.max_payload) for name, source in config.sources.items()}
        self.codecs = [intake.codec for intake in self._intakes.values()]
        self._keyed = {name: config.is_keyed(name) for name in config.estimators}
        self._first_source = {name: config.sources_read_by(name)[0] for name in config.estimators}
        self._readers: list[tuple[str, _Reader]] = [(config.status_topic, self._take_status)]
        for name, intake in self._intakes.items():
            self._readers += [(topic, partial(self._take_payload, name)) for topic in intake.codec.topics]
        for name in config.estimators:
            self._readers.append((config.topic_of(name), partial(self._take_estimate, name)))
            self._readers.append((f"{config.topic_of(name)}/model", partial(self._take_model, name)))
        self._readers_of = lru_cache((config.max_keys + 1) * len(self._readers))(self._match)
        self._admit("")

    @property
    def subscriptions(self) -> list[str]:
        return sorted({subscription(pattern) for pattern, _ in self._readers})

    def take(self, message: Incoming, now: float) -> None:
        if self.caught_up is not None and now - self.caught_up > _BEHIND:
            now = self.caught_up  # it may have been waiting since then
        for key, read in self._readers_of(message.topic):
            if key in self.units or self._admit(key):
                read(key, message, now)

    def trouble(self, now: float) -> tuple[str, str] | None:
        """Why no estimate can be trusted: in a word, and in full."""
        if self.caught_up is None:
            return "no broker", f"cannot reach the broker at {self.config.broker.url}"
        if now - self.caught_up > _BEHIND:
            return "behind", f"this page is {now - self.caught_up:,.0f} s behind the broker"
        if not self.status:
            return "not found", f"no service has published to {self.config.status_topic}"
        if self.status.state != "online":
            return self.status.state, f"the service is {self.status.state}"
        if now - self.status_heard > _SILENCE:
            return "silent", f"the service has not been heard for {now - self.status_heard:,.0f} s"
        return None

    def owner(self, name: str, unit: str) -> str:
        """Whose estimator it is, when the page shows this unit."""
        return unit if self._keyed[name] else ""

    def follow(self, unit: str) -> None:
        """Keep this unit's past from now on, at the cost of the one that has gone unseen the longest."""
        kept = self.pasts.pop(unit, None)
        self.pasts[unit] = kept or Past(
            {name: Trace() for name, keyed in self._keyed.items() if keyed == bool(unit)},
            {name: Readings() for name, source in self.config.sources.items() if source.keyed == bool(unit)},
        )
        if len(self.pasts) > MOST_FOLLOWED + 1:
            del self.pasts[next(key for key in self.pasts if key)]

    def inputs(self, name: str, unit: str) -> list[float]:
        """The inputs of the latest estimate, for a unit that is followed."""
        config, stamp = self.config, self.units[unit][name].stamp
        wiring = config.estimators[name]
        if wiring.derives or not all(signal in config.source_of for signal, _ in wiring.lagged):
            return [math.nan] * len(wiring.inputs)  # only the service works those out
        return [
            self._readings(source := config.source_of[signal], unit).value(
                list(config.sources[source].signals).index(signal), stamp, lag
            )
            for signal, lag in wiring.lagged
        ]

    def _match(self, topic: str) -> list[tuple[str, _Reader]]:
        matches = ((key_in(topic, pattern), KEY in pattern, read) for pattern, read in self._readers)
        return [(key, read) for key, keyed, read in matches if key is not None and bool(key) == keyed]

    def _admit(self, key: str) -> bool:
        if len(self.units) > self.config.max_keys or (key and not is_key(key)):
            return False
        self.units[key] = {name: Latest() for name, keyed in self._keyed.items() if keyed == bool(key)}
        if len(self.pasts) <= MOST_FOLLOWED:
            self.follow(key)
        return True

    def _readings(self, source: str, unit: str) -> Readings:
        return self.pasts[unit if self.config.sources[source].keyed else ""].readings[source]

    def _take_payload(self, source: str, topic_key: str, message: Incoming, now: float) -> None:
        intake = self._intakes[source]
        if message.retain or not (topic_key in self.pasts or intake.codec.sessions):
            return
        samples = intake.read(Message(message.topic, message.payload, time_ns()))
        for key, own in by_key([sample for sample in samples if sample.when in (None, "present")], topic_key):
            if (key in self.units or self._admit(key)) and key in self.pasts:
                self._take_samples(source, key, own, now)

    def _take_samples(self, source: str, key: str, samples: list[Sample], now: float) -> None:
        intake = self._intakes[source]
        for sample in samples:
            intake.convert(sample)
            sample.values = [value if math.isfinite(value) else math.nan for value in sample.values]
        times = self._readings(source, key).add(samples, now)
        for name, wiring in self.config.estimators.items():
            if wiring.target not in intake.source.signals:
                continue
            slot, first = list(intake.source.signals).index(wiring.target), self._first_source[name]
            for unit in [key] if key or not self._keyed[name] else filter(None, self.pasts):
                for sample, time in zip(samples, times, strict=True):
                    if not (math.isnan(y := sample.values[slot]) or sample.restated >> slot & 1):
                        at = (
                            time if first == source else self._readings(first, unit).time_of(sample.time, now)
                        )
                        self.pasts[unit].traces[name].add_measurement(at, y)

    def _take_estimate(self, name: str, key: str, message: Incoming, now: float) -> None:
        if message.retain:  # estimates never are, so this one's age is unknown
            return
        try:
            estimate = EstimateMessage.model_validate_json(message.payload)
        except ValidationError:
            return
        latest, source = self.units[key][name], self._first_source[name]
        latest.estimate, latest.stamp = estimate, None
        latest.expires = now + estimate.valid_for if math.isfinite(estimate.valid_for) else now
        if key in self.pasts:
            time = None
            with suppress(ValueError):
                stamp = to_nanoseconds(estimate.t, self.config.sources[source].time_unit)
                if (time := self._readings(source, key).time_of_sample(stamp)) is not None:
                    latest.stamp = stamp
            self.pasts[key].traces[name].add_estimate(now if time is None else time, latest.expires, estimate)

    def _take_model(self, name: str, key: str, message: Incoming, now: float) -> None:
        self.units[key][name].model = message.payload

    def _take_status(self, key: str, message: Incoming, now: float) -> None:
        try:
            status = Status.model_validate_json(message.payload)
        except ValidationError:
            return
        if status.state != "online":
            self.expire_all(now)
        if not self.status or status.connection != self.status.connection:
            self.counts.clear()
        self.status, self.status_heard = status, now
        # A retained status is up to a second old, which would skew the rates.
        for name in () if message.retain else self.config.sources.keys() & status.sources.keys():
            counts = self.counts.setdefault(name, deque(maxlen=6))
            if not counts or counts[-1][1] != status.sources[name].received:
                counts.append((now, status.sources[name].received))

    def expire_all(self, now: float) -> None:
        for unit in self.units.values():
            for latest in unit.values():
                latest.expires = min(latest.expires, now)
        for past in self.pasts.values():
            for trace in past.traces.values():
                trace.expire(now)
