"""What was found in sample data, and what names say."""

import re
from dataclasses import dataclass, field
from typing import cast

from streamest.core.arrays import Floats
from streamest.engine.time.stamps import TimeUnit
from streamest_adapters.tables.names import fold

_TIME_WITH_UNIT = re.compile(r"(?:t|time|timestamp|stamp)[_/(\[]+(s|ms|us|μs|ns|sec)[)\]]?")


@dataclass(frozen=True, slots=True)
class Sample:
    paths: dict[str, str]
    """Each signal's place in a payload."""
    time: str | None = None
    time_unit: TimeUnit | None = None
    samples: str | None = None
    """The path to a payload's array of samples."""
    readings: dict[str, Floats] = field(default_factory=dict)
    """A table's first rows."""


def unit_in(name: str) -> TimeUnit | None:
    match = _TIME_WITH_UNIT.fullmatch(fold(name))
    return cast(TimeUnit, {"μs": "us", "sec": "s"}.get(match[1], match[1])) if match else None


def signal_name(path: str) -> str:
    return "value" if path == "." else path.replace("\\.", ".").replace("@", " ").strip()
