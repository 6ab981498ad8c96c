"""`[estimators.<name>]`: a method's settings, and the signals and topic that it is wired to."""

from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, create_model, model_validator

from streamest.core.durations import Duration, to_duration
from streamest.core.registry import settings_class
from streamest.core.settings import Settings, Strict
from streamest.engine.topics import Outgoing


class Input(NamedTuple):
    signal: str
    lag: int


class Wiring(Strict):
    """The keys that every estimator has."""

    kind: str
    inputs: tuple[str, ...] = Field(min_length=1)
    """Signals. "position@4s" is that signal as it was 4 s earlier. Each sample of the first makes a step."""
    target: str
    """The signal to estimate."""
    publish: Outgoing | None = None
    """The default is streamest/<name>/<estimator>, followed by /{key} in a fleet."""
    every: Duration | None = None
    """Step on this period, not on each sample of the first input."""
    refit_every: Duration = Field("5s", validate_default=True)
    """How often the model is refitted and published to <publish>/model."""
    learn_when: str | None = None
    """Learn only while this signal is true."""

    @cached_property
    def settings(self) -> Settings:
        method = settings_class(self.kind)
        return method(
            **{name: getattr(self, name) for name in self.model_fields_set & {*method.model_fields}}
        )

    @cached_property
    def lagged(self) -> tuple[Input, ...]:
        parts = [text.partition("@") for text in self.inputs]
        return tuple(Input(name, to_duration(lag) if at else 0) for name, at, lag in parts)

    @property
    def side_signals(self) -> tuple[str, ...]:
        """The signals that it reads beside its inputs and target."""
        return self.settings.signals() + ((self.learn_when,) if self.learn_when else ())

    @property
    def modelled(self) -> tuple[str, ...]:
        """The signal of each input, and then the target."""
        return (*(signal for signal, _ in self.lagged), self.target)

    @property
    def all_signals(self) -> tuple[str, ...]:
        return (*self.modelled, *self.side_signals)

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if (self.target, 0) in self.lagged:
            raise ValueError(f'the target can be an input only with a lag, such as "{self.target}@1s"')
        self.settings.check_inputs(len(self.inputs))
        return self


@cache
def wired_class(kind: str) -> type[Wiring]:
    """A model whose keys are a method's and the wiring's, as they stand in one table."""
    method = settings_class(kind)
    bases: Any = (method, Wiring)
    return create_model(f"{kind.title()}Estimator", __base__=bases, __doc__=method.__doc__)


def _by_kind(given: object) -> object:
    return wired_class(str(given.get("kind", ""))).model_validate(given) if isinstance(given, dict) else given


WiredMethod = Annotated[SerializeAsAny[Wiring], BeforeValidator(_by_kind)]
