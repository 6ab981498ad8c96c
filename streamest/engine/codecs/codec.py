"""What a codec is, and how one is found by a source's `format`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, ClassVar, NamedTuple

from streamest.core.registry import Registry
from streamest.engine.time.stamps import TimeUnit

# What stands in a sample where there is no number. The last two also end the reading that is held.
ABSENT, UNREADABLE, WITHDRAWN = math.nan, math.inf, -math.inf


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


class Layout(NamedTuple):
    """Where a source's config says that things are. A path means what the format makes of it."""

    signals: Mapping[str, str]
    """Each signal's path."""
    time: str | None = None
    time_unit: TimeUnit | None = None
    timezone: tzinfo | None = None
    samples: str | None = None
    fields: tuple[str, ...] = ()
    """The paths of qualities and ids, whose values are wanted as they are."""
    null: float = ABSENT
    """What a null reading stands for."""


class Unreadable(ValueError):
    """A payload that is refused whole. The text goes into the status, so it must not quote the payload."""

    def __init__(self, detail: str, cause: str = "unreadable") -> None:
        super().__init__(detail)
        self.cause = cause


class Codec(ABC):
    """Reads one source's payloads. The constructor raises ValueError for a layout that it cannot serve."""

    stamps: ClassVar[bool] = False
    """Whether the format has stamps of its own, so that a source needs no `time`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @abstractmethod
    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        """Raises Unreadable."""

    def encode(self, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]) -> bytes:
        """The payload that `decode` would read these from. The rig, `sim` and `play` need it."""
        raise NotImplementedError(f"{type(self).__name__} cannot write payloads")


CODECS = Registry[Codec](
    "format", "streamest.codecs", Codec, {"json": "streamest.engine.codecs.json:JsonCodec"}
)
