"""`[sources.<name>]`: a topic, and where the readings are in its payloads."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from streamest.core.durations import HOUR, Duration
from streamest.core.settings import Strict
from streamest.engine.stamps import TimeUnit
from streamest.engine.topics import KEY, Pattern

Path = Annotated[str, Field(min_length=1)]


def _from_path(given: object) -> object:
    return {"path": given} if isinstance(given, str) else given


class Signal(Strict):
    """One reading in a payload."""

    path: Path | None = None
    """Keys and list positions joined by dots; "." is the whole payload. The default is the signal's name."""
    scale: float = 1
    """The reading is multiplied by this."""
    offset: float = 0
    """Then this is added."""
    range: tuple[float, float] | None = None
    """A reading outside this, after scale and offset, is no reading, and is counted."""

    @field_validator("range")
    @classmethod
    def _check_order(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] > ends[1]:
            raise ValueError("the lower end must come first")
        return ends


class QualityField(Strict):
    """A field that must be good for its sample to count."""

    path: Path
    good: tuple[bool | int | str, ...] = (True, "good")
    """The values that mean good. Letter case does not matter."""
    optional: bool = False
    """Whether a sample without the field is good, as in OPC UA."""

    def accepts(self, value: object) -> bool:
        return self.optional if value is None else str(value).lower() in [str(g).lower() for g in self.good]


SignalOrPath = Annotated[Signal, BeforeValidator(_from_path, json_schema_input_type=str | Signal)]
QualityOrPath = Annotated[
    QualityField, BeforeValidator(_from_path, json_schema_input_type=str | QualityField)
]


class Source(Strict):
    """A topic that samples arrive on."""

    topic: Pattern
    """May hold + and #. A {key} level gives each unit of a fleet its own estimators."""
    signals: dict[str, SignalOrPath] = Field(min_length=1)
    """A list of names, or a table from each name to its path or its settings."""
    time: Path | None = None
    """The path to the sample time. Without it, a sample's time is its arrival."""
    time_unit: TimeUnit | None = None
    """The unit of numeric times. The default goes by their size."""
    max_age: Duration | None = None
    """How long a reading stays fresh. The default is five times the median recent interval."""
    max_delay: Duration | None = None
    """How late a target may come. The default is 8 h, for a target that does not come with the inputs."""
    samples: Path | None = None
    """The path to an array of samples, which the other paths then start from."""
    answer: Literal["each", "last"] = "each"
    """Which samples of an array get an estimate. All are learned."""
    quality: QualityOrPath | None = None
    """A field that must be good."""
    id: Path | None = None
    """The path to an identifier. A sample whose identifier was seen before is ignored."""
    feedback: bool = False
    """Allows an estimator to read its own output through this source."""

    @property
    def keyed(self) -> bool:
        return KEY in self.topic

    @property
    def longest_delay(self) -> int:
        return self.max_delay or 8 * HOUR

    @property
    def paths(self) -> dict[str, str]:
        return {name: signal.path or name for name, signal in self.signals.items()}

    @field_validator("signals", mode="before", json_schema_input_type=list[str] | dict[str, SignalOrPath])
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        if isinstance(given, list) and all(isinstance(name, str) for name in given):
            return {name: {} for name in given}
        if not isinstance(given, dict):
            raise ValueError('write a list of names, such as ["x", "y"], or a table, such as { x = "pos.0" }')
        return given

    @field_validator("signals")
    @classmethod
    def _check_names(cls, signals: dict[str, Signal]) -> dict[str, Signal]:
        for name in signals:
            if not name or "@" in name:
                raise ValueError(f"{name!r} cannot name a signal: @ marks a lag, and a name cannot be empty")
        return signals
