"""`[sources.<name>]`: a topic, and where the readings are in its payloads."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator, model_validator

from streamest.core.durations import HOUR, Duration
from streamest.core.errors import nearest
from streamest.core.settings import Strict
from streamest.engine.codecs import opc_ua
from streamest.engine.codecs.codec import ABSENT, CODECS, WITHDRAWN, Codec, Layout
from streamest.engine.codecs.paths import label
from streamest.engine.codecs.per_tag import PerTagCodec
from streamest.engine.time.delay import ClockKind
from streamest.engine.time.stamps import TimeUnit
from streamest.engine.topics import KEY, TAG, Pattern

Path = Annotated[str, Field(min_length=1)]
Label = bool | int | str


def _from_path(given: object) -> object:
    return {"path": given} if isinstance(given, str) else given


class QualityField(Strict):
    """A field that must be good for a reading to count."""

    path: Path
    good: tuple[bool | int | str, ...] | Literal["opc_ua"] = (True, "good")
    """The values that mean good, in any letter case. "opc_ua" judges a status code by its severity."""
    optional: bool = False
    """Whether a sample without the field is good. With "opc_ua", it always is."""

    def accepts(self, value: object) -> bool:
        if self.good == "opc_ua" or (isinstance(value, dict) and value.keys() <= {"Code", "Symbol"}):
            return not opc_ua.is_not_good(value)
        if value is None:
            return self.optional
        return str(label(value)).lower() in [str(good).lower() for good in self.good]


QualityOrPath = Annotated[
    QualityField, BeforeValidator(_from_path, json_schema_input_type=str | QualityField)
]


class Signal(Strict):
    """One reading in a payload."""

    path: Path | None = None
    """Keys and list positions joined by dots; "." is the whole payload. The default is the signal's name."""
    scale: float = 1
    """The reading is multiplied by this."""
    offset: float = 0
    """Then this is added."""
    range: tuple[float, float] | None = None
    """A reading outside this, after scale and offset, is bad, and is counted."""
    period: NonNegativeFloat | None = None
    """For an angle, or anything else that wraps: 360 for a heading in degrees. 0 says that it does not."""
    quality: QualityOrPath | None = None
    """A field that must be good for this reading to count."""
    may_hold: bool = False
    """Whether it can stand exactly still although it is noisy, so that it is never taken for frozen."""

    @field_validator("range")
    @classmethod
    def _check_order(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] > ends[1]:
            raise ValueError("the lower end must come first")
        return ends


SignalOrPath = Annotated[Signal, BeforeValidator(_from_path, json_schema_input_type=str | Signal)]


class Source(Strict):
    """A topic that samples arrive on."""

    topic: Pattern
    """May hold + and #. A {key} level gives each unit of a fleet its own estimators. A {tag} level
    names the one signal that a message holds."""
    signals: dict[str, SignalOrPath] = Field(min_length=1)
    """A list of names, or a table from each name to its path or its settings."""
    format: str = "json"
    """The codec that reads the payloads: json, line, senml, sparkplug, or one of another package."""
    key: Path | None = None
    """The path to the name of a fleet's unit, where the topic has no {key}."""
    where: dict[Path, Label | Annotated[tuple[Label, ...], Field(min_length=1)]] = Field(default_factory=dict)
    """Only samples with these values at these paths are read. A list allows any of its values."""
    value: Path = "."
    """With a {tag} in the topic: the path to the reading. Each signal's path is then its tag."""
    passive: bool = False
    """For Sparkplug: never ask an edge node for a rebirth."""
    time: Path | None = None
    """The path to the sample time. Without it, a sample's time is its arrival."""
    time_unit: TimeUnit | None = None
    """The unit of numeric times. The default goes by their size."""
    timezone: str | None = None
    """The zone of stamps that state none, such as "Europe/Berlin". The default is UTC."""
    clock: ClockKind | None = None
    """Stamps that are right however late they come, or a simulator's. By default, arrivals tell."""
    on_change: bool = False
    """Whether a reading is sent only when it changes, so that the last one stands, retained or not."""
    null: Literal["absent", "bad"] = "absent"
    """Whether a null reading leaves the last one standing, or ends it."""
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
        return KEY in self.topic or bool(self.key)

    @property
    def topics(self) -> list[str]:
        """The patterns of all that it must hear, which is up to its format."""
        return self.codec().topics

    @property
    def stamped(self) -> bool:
        return bool(self.time) or CODECS.load(self.format).stamps

    @property
    def qualities(self) -> list[tuple[QualityField, list[str]]]:
        """Each field that must be good, with the signals that it speaks for."""
        stated = [(self.quality, [*self.signals])] + [(s.quality, [name]) for name, s in self.signals.items()]
        usual: dict[str, list[str]] = {}
        for name, path in self.paths.items() if self.format == "json" else ():
            for status in opc_ua.status_paths(self.value if TAG in self.topic else path):
                usual.setdefault(status, []).append(name)
        unstated = [(QualityField(path=path, good="opc_ua"), names) for path, names in usual.items()]
        return [(field, names) for field, names in stated if field] + unstated

    @property
    def fields(self) -> tuple[str, ...]:
        """The paths that are read beside the signals and the time."""
        qualities = [field.path for field, _ in self.qualities]
        return tuple(dict.fromkeys(filter(None, [*qualities, self.id, *self.labels])))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.key, *self.where]))

    @property
    def allowed(self) -> dict[str, list[str | None]]:
        """The labels that `where` lets through, by path."""
        return {path: [*map(label, v if isinstance(v, tuple) else [v])] for path, v in self.where.items()}

    @property
    def longest_delay(self) -> int:
        return self.max_delay or 8 * HOUR

    @property
    def paths(self) -> dict[str, str]:
        return {name: signal.path or name for name, signal in self.signals.items()}

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    def codec(self) -> Codec:
        null = WITHDRAWN if self.null == "bad" else ABSENT
        layout = Layout(self.paths, self.time, self.time_unit, self.zone, self.samples, self.fields, null)
        layout = layout._replace(labels=self.labels, topic=self.topic, passive=self.passive)
        kind = CODECS.load(self.format)
        return PerTagCodec(kind, layout, self.value) if TAG in self.topic else kind(layout)

    @model_validator(mode="before")
    @classmethod
    def _hold_values_of_a_session(cls, given: object) -> object:
        if isinstance(given, dict) and isinstance(name := given.get("format"), str):
            return given | {"on_change": True} if CODECS.load(name).sessions else given
        return given

    @model_validator(mode="after")
    def _suit_the_codec(self) -> Self:
        if self.key and KEY in self.topic:
            raise ValueError(f"a unit has one name: give key, or {KEY} in the topic, and not both")
        if self.value != "." and TAG not in self.topic:
            raise ValueError(f"value needs a {TAG} level in the topic")
        self.codec()
        return self

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in (zones := available_timezones()):
            raise ValueError(f"{name!r} is no time zone; the nearest is {nearest(name, zones or ['UTC'])!r}")
        return name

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
