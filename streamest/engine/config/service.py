"""The whole config, and the checks that span its tables."""

import tomllib
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from streamest.core.errors import UserError, nearest
from streamest.core.settings import Strict
from streamest.engine.config.broker import Broker
from streamest.engine.config.derived import Definitions
from streamest.engine.config.outputs import Outputs
from streamest.engine.config.source import Signal, Source
from streamest.engine.config.wiring import WiredMethod, Wiring
from streamest.engine.topics import KEY, Level, covers, overlap, subscription

VALUE = ".value"  # after an estimator's name, it names the signal of its estimates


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
    keep_days: int = Field(7, ge=0)
    """How many days' copies of the state are kept, for `streamest state rollback`."""
    broker: Broker = Broker()
    sources: dict[str, Source] = Field(min_length=1)
    derived: dict[str, str] = {}  # noqa: RUF012
    """Signals worked out from others, such as ratio = "a / b"."""
    estimators: dict[Level, WiredMethod] = Field(min_length=1)
    outputs: Outputs = Outputs()

    @cached_property
    def source_of(self) -> dict[str, str]:
        """The name of each signal's source."""
        return {signal: name for name, source in self.sources.items() for signal in source.signals}

    @cached_property
    def relays(self) -> dict[str, Source]:
        """For each estimate that another estimator reads, a source of that name inside the engine."""
        read = {signal for wiring in self.estimators.values() for signal in wiring.all_signals}
        return {
            signal: Source(
                topic=self.topic_of(name),
                time="t",
                clock=self.sources[self.sources_read_by(name)[0]].clock,
                signals={signal: Signal(may_hold=True, period=self._period(self.estimators[name], -1))},
            )
            for name in self.estimators
            if (signal := f"{name}{VALUE}") in read and signal not in self.source_of
        }

    def origin(self, signal: str) -> tuple[str, Source]:
        """The source or the relay that has a signal, and its name."""
        name = self.source_of.get(signal)
        return (name, self.sources[name]) if name else (signal, self.relays[signal])

    def signal(self, name: str) -> Signal:
        return self.origin(name)[1].signals[name]

    @property
    def state_file(self) -> str:
        return self.state or f"{self.name}.db"

    @property
    def status_topic(self) -> str:
        return f"streamest/{self.name}/status"

    def news_topic(self, news: Literal["alarms", "residuals"], estimator: str) -> str:
        """A fleet's alarms have a `{key}` level. Its residuals share one topic."""
        keyed = news == "alarms" and self.is_keyed(estimator)
        return f"{self.status_topic}/{news}/{estimator}" + f"/{KEY}" * keyed

    @property
    def probe_topic(self) -> str:
        return f"{self.status_topic}/probe"

    @property
    def subscriptions(self) -> list[str]:
        """Without those that another covers, which some brokers would deliver twice."""
        wanted = {subscription(topic) for source in self.sources.values() for topic in source.topics}
        wanted |= {*map(subscription, self.question_topics.values())}
        return sorted(one for one in wanted if not any(covers(other, one) for other in wanted - {one}))

    @property
    def question_topics(self) -> dict[str, str]:
        """Of the estimators that take questions."""
        return {
            name: f"{self.topic_of(name)}/ask" for name, wiring in self.estimators.items() if wiring.questions
        }

    def sources_read_by(self, estimator: str) -> list[str]:
        """Directly, or through the estimators that it reads. That of its first input comes first."""
        sources: list[str] = []
        for signal in self.estimators[estimator].all_signals:
            own = self.source_of.get(signal)
            sources += [own] if own else self.sources_read_by(signal.removesuffix(VALUE))
        return list(dict.fromkeys(sources))

    def makes_steps(self, source: str) -> bool:
        """Of sources that share a message or a row, these go last, to see the others' readings."""
        return any(
            self.source_of.get(w.lagged[0].signal) == source and not w.every for w in self.estimators.values()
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
        self._resolve_names()
        self._hand_on_periods()
        self._check_topics()
        self._check_feedback()
        return self

    def _check_signals(self) -> None:
        for name, source in self.sources.items():
            for signal in source.signals:
                if (other := self.source_of[signal]) != name:
                    raise ValueError(f"sources {name!r} and {other!r} both have the signal {signal!r}")
        for name in self.derived:
            if name in self.source_of or "@" in name:
                raise ValueError(f"derived.{name}: its name must be its own, and cannot hold @")

    def _resolve_names(self) -> None:
        for name, wiring in self.estimators.items():
            try:
                wiring.resolve(Definitions(self.derived, self._signal_called))
            except ValueError as error:
                raise ValueError(f"estimators.{name}: {error}") from None
            if len({self.source_of.get(signal, signal) for signal in wiring.target_signals}) > 1:
                raise ValueError(f"estimators.{name}: a derived target's signals must come in one message")
        graph = {
            name: [
                signal.removesuffix(VALUE) for signal in wiring.all_signals if signal not in self.source_of
            ]
            for name, wiring in self.estimators.items()
        }
        if loop := _cycle(graph):
            raise ValueError(f"estimator {loop[0]!r} would read its own value ({' → '.join(loop)})")

    def _signal_called(self, name: str) -> str:
        if name in self.source_of:
            return name
        if (estimator := name.removesuffix(VALUE)) in self.estimators:
            return f"{estimator}{VALUE}"
        meant = nearest(name, [*self.source_of, *self.derived])
        raise UserError(f"no source has the signal {name!r}; the nearest is {meant!r}")

    def _period(self, wiring: Wiring, place: int) -> float | None:
        """Of an input, or at −1, of the target."""
        meaning = wiring.meaning(wiring.names[place])
        if not meaning.is_signal:
            return None
        (signal,) = meaning.reach
        if signal in self.source_of:
            return self.signal(signal).period or None
        return self._period(self.estimators[signal.removesuffix(VALUE)], -1)

    def _hand_on_periods(self) -> None:
        """A signal's `period` becomes a setting of each estimator that reads it."""
        for name, wiring in self.estimators.items():
            inputs = [self._period(wiring, place) for place in range(len(wiring.inputs))]
            if not any((*inputs, target := self._period(wiring, -1))):
                continue
            if "target_period" not in type(wiring).model_fields:
                raise ValueError(
                    f"estimators.{name}: kind {wiring.kind!r} cannot model a signal with a period"
                )
            periods = {"input_periods": inputs if any(inputs) else (), "target_period": target}
            self.estimators[name] = type(wiring)(**wiring.model_dump(exclude_unset=True) | periods)
            self.estimators[name].resolve(Definitions(self.derived, self._signal_called))

    def _check_topics(self) -> None:
        taken = [("the status", f"{self.status_topic}/#")]
        for name in self.estimators:
            topic = self.topic_of(name)
            if (KEY in topic) != self.is_keyed(name):
                raise ValueError(
                    f"estimators.{name}.publish must have {KEY} exactly when a source of it does"
                )
            taken += [(f"estimator {name!r}", topic), (f"the model of {name!r}", f"{topic}/model")]
            if self.estimators[name].questions:
                taken += [(f"the questions to {name!r}", f"{topic}/{way}") for way in ("ask", "reply")]
            if self.estimators[name].start_from and not self.is_keyed(name):
                raise ValueError(f"estimators.{name}.start_from names a unit, but this is no fleet")
        if line := self.outputs.line:
            if KEY in line.topic or any(overlap(line.topic, heard) for heard in self.subscriptions):
                raise ValueError(f"outputs.line.topic cannot have {KEY}, nor be a source's")
            taken.append(("outputs.line", line.topic))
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
        if loop := _cycle(graph):
            raise ValueError(
                f"estimator {loop[0]!r} would read its own output, {self.topic_of(loop[0])} "
                f"({' → '.join(loop)}); change a topic, or set feedback = true on the source"
            )


def _cycle(graph: dict[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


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
