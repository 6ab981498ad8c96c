"""What was found in sample data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from streamest.core.arrays import Floats, Ints
from streamest.engine.time.stamps import TimeUnit


class Origin(NamedTuple):
    """A robot log's topic."""

    topic: str
    time: str | None
    time_unit: TimeUnit | None


@dataclass(frozen=True, slots=True)
class Sample:
    paths: dict[str, str]
    """Each signal's place in a payload."""
    time: str | None = None
    time_unit: TimeUnit | None = None
    samples: str | None = None
    """The path to a payload's array of samples."""
    keys: dict[str, object] = field(default_factory=dict)
    """Further keys of its source."""
    signal_keys: dict[str, dict[str, object]] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    """By signal, for those that do not share one topic."""
    readings: dict[str, Floats] = field(default_factory=dict)
    """A table's first rows, of one device."""
    times: Ints | None = None
    bookkeeping: frozenset[str] = frozenset()
    """Counters, stamps and qualities, which are estimated or used as inputs only if the user asks."""
    notes: list[str] = field(default_factory=list)


def signal_name(path: str) -> str:
    return "value" if path == "." else path.replace("\\.", ".").replace("@", " ").strip()
