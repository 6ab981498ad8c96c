"""The whole config, and the checks that span its tables."""

import tomllib
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from streamest.core.errors import UserError, nearest
from streamest.core.settings import Strict
from streamest.engine.config.broker import Broker
from streamest.engine.config.source import Signal, Source
from streamest.engine.config.wiring import WiredMethod
from streamest.engine.topics import KEY, Level, covers, overlap, subscription


class Config(Strict):
    """A streamest service."""

    name: Level = "streamest"
    """Goes into the client id and the default topics. The default is the file's stem."""
    state: str | None = None
    """The file that keeps what was learned. The default is <name>.db, beside the config."""
    max_keys: int = Field(1000, ge=1)
    """The most units of a fleet. Messages from further ones are rejected."""
    max_payload: int = Field(1 << 20, ge=1, le=1 << 24)
    """The largest payload, in bytes."""
    max_history: int = Field(250_000, ge=100)
    """The most samples of one signal kept for lags and late targets."""
    max_journal: int = Field(50_000, ge=100)
    """The messages between snapshots. More means less writing, and a longer recovery after a crash."""
    broker: Broker = Broker()
    sources: dict[str, Source] = Field(min_length=1)
    estimators: dict[Level, WiredMethod] = Field(min_length=1)

    @cached_property
    def source_of(self) -> dict[str, str]:
        """The name of each signal's source."""
        return {signal: name for name, source in self.sources.items() for signal in source.signals}

    def signal(self, name: str) -> Signal:
        return self.sources[self.source_of[name]].signals[name]

    @property
    def state_file(self) -> str:
        return self.state or f"{self.name}.db"

    @property
    def status_topic(self) -> str:
        return f"streamest/{self.name}/status"

    @property
    def probe_topic(self) -> str:
        return f"{self.status_topic}/probe"

    @property
    def subscriptions(self) -> list[str]:
        """Without those that another covers, which some brokers would deliver twice."""
        wanted = {subscription(topic) for source in self.sources.values() for topic in source.topics}
        return sorted(one for one in wanted if not any(covers(other, one) for other in wanted - {one}))

    def sources_read_by(self, estimator: str) -> list[str]:
        return list(dict.fromkeys(self.source_of[name] for name in self.estimators[estimator].all_signals))

    def makes_steps(self, source: str) -> bool:
        """Of sources that share a message or a row, these go last, to see the others' readings."""
        return any(
            self.source_of[w.lagged[0].signal] == source and not w.every for w in self.estimators.values()
        )

    def is_keyed(self, estimator: str) -> bool:
        return any(self.sources[name].keyed for name in self.sources_read_by(estimator))

    def topic_of(self, estimator: str) -> str:
        """Where an estimator publishes. In a fleet it has a `{key}` level."""
        default = f"streamest/{self.name}/{estimator}" + f"/{KEY}" * self.is_keyed(estimator)
        return self.estimators[estimator].publish or default

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_signals()
        self._hand_on_periods()
        self._check_topics()
        self._check_feedback()
        return self

    def _check_signals(self) -> None:
        for name, source in self.sources.items():
            for signal in source.signals:
                if (other := self.source_of[signal]) != name:
                    raise ValueError(f"sources {name!r} and {other!r} both have the signal {signal!r}")
        for name, wiring in self.estimators.items():
            for signal in wiring.all_signals:
                if signal not in self.source_of:
                    meant = nearest(signal, self.source_of)
                    raise ValueError(
                        f"estimators.{name}: no source has the signal {signal!r}; the nearest is {meant!r}"
                    )

    def _hand_on_periods(self) -> None:
        """A signal's `period` becomes a setting of each estimator that reads it."""
        for name, wiring in self.estimators.items():
            *inputs, target = (self.signal(signal).period for signal in wiring.modelled)
            if not any((*inputs, target)):
                continue
            if "target_period" not in type(wiring).model_fields:
                raise ValueError(
                    f"estimators.{name}: kind {wiring.kind!r} cannot model a signal with a period"
                )
            periods = {"input_periods": inputs if any(inputs) else (), "target_period": target}
            self.estimators[name] = type(wiring)(**wiring.model_dump(exclude_unset=True) | periods)

    def _check_topics(self) -> None:
        taken = [("the status", f"{self.status_topic}/#")]
        for name in self.estimators:
            topic = self.topic_of(name)
            if (KEY in topic) != self.is_keyed(name):
                raise ValueError(
                    f"estimators.{name}.publish must have {KEY} exactly when a source of it does"
                )
            taken += [(f"estimator {name!r}", topic), (f"the model of {name!r}", f"{topic}/model")]
        for (first, topic), (second, other) in combinations(taken, 2):
            if overlap(topic, other):
                raise ValueError(f"{first} and {second} would both publish to {other}")

    def _check_feedback(self) -> None:
        def reads(reader: str, writer: str) -> bool:
            topics = (self.topic_of(writer), f"{self.topic_of(writer)}/model")
            sources = [self.sources[name] for name in self.sources_read_by(reader)]
            heard = [pattern for source in sources if not source.feedback for pattern in source.topics]
            return any(overlap(pattern, topic) for pattern in heard for topic in topics)

        graph = {name: [other for other in self.estimators if reads(name, other)] for name in self.estimators}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            loop = error.args[1]
            raise ValueError(
                f"estimator {loop[0]!r} would read its own output, {self.topic_of(loop[0])} "
                f"({' → '.join(loop)}); change a topic, or set feedback = true on the source"
            ) from None


def parse_config(text: str, name: str = "streamest") -> Config:
    """Read TOML, with `name` as the default name. Raises UserError, with a line for each mistake."""
    try:
        return Config.model_validate({"name": name} | tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"not valid TOML: {error}") from None
    except ValidationError as error:
        raise UserError("\n".join(map(_describe, error.errors()))) from None


def _describe(error: ErrorDetails) -> str:
    place = [str(part) for part in error["loc"] if part != "[key]"]
    message = error["msg"].removeprefix("Value error, ")
    return f"{'.'.join(place)}: {message}" if place else message
