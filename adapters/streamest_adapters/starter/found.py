"""What was found in sample data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from streamest.core.arrays import Floats, Ints
from streamest.engine.time.stamps import TimeUnit

_MOST_SIGNALS = 1000  # of payloads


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
    topic: str | None = None
    """That on which its payloads came, if that is known."""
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

    def narrowed(self, chosen: Sequence[str]) -> "Sample":
        """With no more signals than a config can usefully hold."""
        if len(self.paths) <= _MOST_SIGNALS:
            return self
        kept = sorted(self.paths, key=lambda name: name not in chosen)[:_MOST_SIGNALS]
        note = f"of {len(self.paths):,} signals, the config has {len(kept):,}; choose by --input and --target"
        return replace(self, paths={name: self.paths[name] for name in kept}, notes=[*self.notes, note])


def signal_name(path: str) -> str:
    return "value" if path == "." else path.replace("\\.", ".").replace("@", " ").strip()
