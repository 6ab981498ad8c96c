"""What a codec is, and how one is found by a source's `format`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, ClassVar, Literal, NamedTuple

from streamest.core.registry import Registry
from streamest.core.samples import LARGEST
from streamest.core.state import State
from streamest.engine.tally import Tally
from streamest.engine.time.stamps import TimeUnit

# What stands in a sample where there is no number. The last two also end the reading that is held.
ABSENT, UNREADABLE, WITHDRAWN = math.nan, math.inf, -math.inf
MOST_SAMPLES = 100_000  # of one payload, in a format that is read record by record

_SWITCHES = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}


@dataclass(slots=True)
class Sample:
    """One sender's readings at one time."""

    time: int
    """Nanoseconds, by the sender's clock. For a sample with no stamp, its arrival."""
    stamp: Any
    """The time as it was spelled, which the answer echoes, or None."""
    values: list[float]
    """In the order of the source's signals."""
    fields: Mapping[str, Any] | None = None
    """What was found at the layout's `fields`."""
    in_array: bool = False
    """Arrays and tables can overlap, so such a sample is recognised by its readings, not its message."""
    zoneless: bool = False
    """Whether the stamp is a date and time in no stated zone."""
    fold: int = 0
    """How much later the stamp may mean, in the hour that repeats when summer time ends."""
    key: str | None = None
    """Its unit of a fleet, if the topic's `{key}` does not say."""
    replaces: tuple[int, list[float]] | None = None
    """The time and values of the result that it corrects. The engine fills this in."""
    restated: int = 0
    """A bit for each of `values` that merely still stands. It serves as an input, and is no measurement."""
    when: Literal["past", "present", "latest"] | None = None
    """For a format that knows more than its stamps say. "past" is never answered, and "present" always is.
    "latest" amends its sender's newest sample, and takes that one's time."""


class Layout(NamedTuple):
    """Where a source's config says that things are. A path means what the format makes of it."""

    signals: Mapping[str, str]
    """Each signal's path."""
    time: str | None = None
    time_unit: TimeUnit | None = None
    timezone: tzinfo | None = None
    samples: str | None = None
    fields: tuple[str, ...] = ()
    """The paths of qualities, ids and labels, whose values are wanted as they are."""
    null: float = ABSENT
    """What a null reading stands for."""
    labels: tuple[str, ...] = ()
    """Those of `fields` that say whose a sample is: the source's `key` and `where`."""
    topic: str = "#"
    passive: bool = False

    def refuse(self, *keys: str) -> None:
        """Raise ValueError if the source states any of these keys."""
        for key in keys:
            if getattr(self, key):
                raise ValueError(f"{key} has no meaning in this format, which says itself where that is")


class Unreadable(ValueError):
    """A payload that is refused whole. The text goes into the status, so it must not quote the payload."""

    def __init__(self, detail: str, cause: str = "unreadable") -> None:
        super().__init__(detail)
        self.cause = cause


class Codec(ABC):
    """Reads one source's payloads. The constructor raises ValueError for a layout that it cannot serve."""

    stamps: ClassVar[bool] = False
    """Whether the format has stamps of its own, so that a source needs no `time`."""
    sessions: ClassVar[bool] = False
    """Whether a sender announces itself and its end, and between them sends only what has changed."""
    scatters = False
    """Whether the readings of one time may be several samples of a payload, which are then joined."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.topics = [layout.topic]
        """The patterns of the topics that it must hear."""
        self.tally = Tally()
        """The source's counts, for what is left out of a payload that is not refused whole."""
        self.requests: dict[str, bytes] = {}
        """Payloads for its senders, by topic. Whoever publishes them takes them out."""
        self.plant: dict[str, Any] = {}
        """For `messages` to keep things in. The codecs that write for one plant share it."""

    @abstractmethod
    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        """Raises Unreadable."""

    def encode(self, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]) -> bytes:
        """The payload that `decode` would read these from. The rig, `sim` and `play` need it."""
        raise NotImplementedError(f"{type(self).__name__} cannot write payloads")

    def messages(
        self, topic: str, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]
    ) -> list[tuple[str, bytes]]:
        """`encode` with topics, for a format that needs several messages."""
        return [(topic, self.encode(readings, time, fields))]

    def greet(self, now: int) -> None:  # noqa: B027
        """A connection has begun, and messages may have been missed. It may add to `requests`."""

    def export_state(self) -> State:
        """A copy of what it remembers from one payload to the next."""
        return {}

    def restore_state(self, state: State) -> None:  # noqa: B027
        """In place of all that it remembers."""


def to_reading(given: object, null: float = ABSENT) -> float:
    """
    >>> [to_reading(given) for given in (2, " 2.5", True, "OFF", None, "unavailable", 1e200)]
    [2.0, 2.5, 1.0, 0.0, nan, inf, inf]
    """
    if given is None:
        return null
    if not isinstance(given, str | int | float):
        return UNREADABLE
    try:
        number = float(given)
    except (ValueError, OverflowError):
        word = str(given).lower() if isinstance(given, str) else ""
        return null if word == "null" else _SWITCHES.get(word, UNREADABLE)
    return number if -LARGEST <= number <= LARGEST else UNREADABLE


CODECS = Registry[Codec](
    "format",
    "streamest.codecs",
    Codec,
    {
        "json": "streamest.engine.codecs.json:JsonCodec",
        "line": "streamest.engine.codecs.line:LineCodec",
        "senml": "streamest.engine.codecs.senml:SenmlCodec",
        "sparkplug": "streamest.engine.codecs.sparkplug.host:SparkplugCodec",
    },
)
