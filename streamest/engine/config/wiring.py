"""`[estimators.<name>]`: a method's settings, and the signals and topic that it is wired to."""

from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    PrivateAttr,
    SerializeAsAny,
    StrictInt,
    create_model,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from streamest.core.durations import Duration, to_duration
from streamest.core.errors import UserError
from streamest.core.registry import settings_class
from streamest.core.settings import Settings, Strict
from streamest.engine.config.derived import Definitions, Expression
from streamest.engine.topics import Outgoing


class Input(NamedTuple):
    signal: str
    lag: int


class Wiring(Strict):
    """The keys that every estimator has."""

    kind: str
    inputs: tuple[str, ...] = Field(min_length=1)
    """Signals. "position@4s" is that signal as it was 4 s earlier. Each sample of the first makes a step."""
    target: str = Field(min_length=1)
    """The signal to estimate."""
    publish: Outgoing | None = None
    """The default is streamest/<name>/<estimator>, followed by /{key} in a fleet."""
    every: Duration | None = None
    """Step on this period, not on each sample of the first input."""
    refit_every: Duration = Field("5s", validate_default=True)
    """How often the model is refitted and published to <publish>/model."""
    learn_when: str | None = None
    """Learn only while this signal, or this expression, is true."""
    questions: bool = False
    """Answer questions about other inputs, such as a planned path, from <publish>/ask on <publish>/reply."""
    start_from: str | None = None
    """In a fleet, the key whose model a new unit starts with."""
    alarm_after: PositiveInt = 3
    """An alarm is raised once so many answers have had its cause."""
    clear_after: PositiveInt = 10
    """It clears once so many in a row have not."""

    _meanings: dict[str, Expression] = PrivateAttr(default_factory=dict)

    @cached_property
    def settings(self) -> Settings:
        method = settings_class(self.kind)
        return method(**self.model_dump(include=self.model_fields_set & {*method.model_fields}))

    @property
    def named_inputs(self) -> list[Input]:
        """As they are written, derived ones included."""
        parts = [text.partition("@") for text in self.inputs]
        return [Input(name, to_duration(lag) if at else 0) for name, at, lag in parts]

    @property
    def names(self) -> list[str]:
        """Of each input, and then of the target if there is one."""
        return [*(name for name, _ in self.named_inputs), *filter(None, [self.target])]

    @property
    def flow(self) -> str:
        """What it does, in a few words."""
        return f"{self.target} from {', '.join(self.inputs)}"

    def resolve(self, definitions: Definitions) -> None:
        """Give each name its meaning. The config does so before anything else is asked."""
        self._meanings = {name: definitions.of_name(name) for name in self.names}
        if text := self.learn_when:
            self._meanings[text] = definitions.of_name_or_text(text)
        for name in self.settings.signals():
            self._meanings[name] = definitions.of_name(name)
        if not self.target:
            return
        if any(self.meaning(self.target).reach.values()):
            raise UserError(f"the target {self.target!r} is a measurement, so it cannot look back")
        own = {*self.target_signals} & {signal for signal, lag in self.lagged if not lag}
        if own == {*self.target_signals}:
            raise UserError(
                f"the inputs give away the target, since they read {', '.join(sorted(own))} with no lag"
            )

    def meaning(self, name: str) -> Expression:
        return self._meanings[name]

    @property
    def derives(self) -> bool:
        """Whether an input or the target is worked out from others."""
        return not all(self.meaning(name).is_signal for name in self.names)

    @cached_property
    def lagged(self) -> tuple[Input, ...]:
        """The signals that its inputs read. Each sample of the first makes a step."""
        return tuple(
            Input(signal, lag) for name, lag in self.named_inputs for signal in self.meaning(name).reach
        )

    @property
    def target_signals(self) -> tuple[str, ...]:
        return (*self.meaning(self.target).reach,) if self.target else ()

    @property
    def side_names(self) -> tuple[str, ...]:
        return self.settings.signals() + ((self.learn_when,) if self.learn_when else ())

    @property
    def side_signals(self) -> tuple[str, ...]:
        """The signals that it reads beside its inputs and target."""
        return tuple(signal for name in self.side_names for signal in self.meaning(name).reach)

    @property
    def all_signals(self) -> tuple[str, ...]:
        return (*(signal for signal, _ in self.lagged), *self.target_signals, *self.side_signals)

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if (self.target, 0) in self.named_inputs:
            raise ValueError(f'the target can be an input only with a lag, such as "{self.target}@1s"')
        self.settings.check_inputs(len(self.inputs))
        return self


def _no_target(target: str) -> str:
    if target:
        raise ValueError("a monitor has none; list every tag under inputs")
    return target


def _a_duration(text: str) -> str:
    to_duration(text)
    return text


class MonitorWiring(Wiring):
    """The keys of an estimator that has no target."""

    target: SkipJsonSchema[Annotated[str, AfterValidator(_no_target)]] = ""
    reference: Annotated[StrictInt, Field(gt=0)] | Annotated[str, AfterValidator(_a_duration)] = 1000
    """Without `learn_when`, the first stretch that is taken as sound: so many samples, or a duration."""

    @cached_property
    def first_stretch(self) -> tuple[int, int]:
        """Its samples, and its length."""
        return (self.reference, 0) if isinstance(self.reference, int) else (0, to_duration(self.reference))

    @property
    def flow(self) -> str:
        return f"watches {', '.join(self.inputs)}"


@cache
def wired_class(kind: str) -> type[Wiring]:
    """A model whose keys are a method's and the wiring's, as they stand in one table."""
    method = settings_class(kind)
    bases: Any = (method, Wiring if method.has_target else MonitorWiring)
    return create_model(f"{kind.title()}Estimator", __base__=bases, __doc__=method.__doc__)


def _by_kind(given: object) -> object:
    return wired_class(str(given.get("kind", ""))).model_validate(given) if isinstance(given, dict) else given


WiredMethod = Annotated[SerializeAsAny[Wiring], BeforeValidator(_by_kind)]
