"""The signals and the time in a table or in one JSON payload."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest.engine.codecs.codec import Layout
from streamest.engine.codecs.json import JsonCodec
from streamest.engine.time.stamps import TimeUnit, to_nanoseconds
from streamest_adapters.tables import Table, TableOptions, open_table
from streamest_adapters.tables.names import TIME_NAMES, first_of, fold, is_time_name
from streamest_adapters.tables.records import leaves, path_to
from streamest_adapters.tables.split_times import ros_stamps

ROWS = 20_000
LARGEST_PAYLOAD = 2**24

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


def read_sample(path: Path, options: TableOptions, time: str | None) -> Sample:
    if path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size <= LARGEST_PAYLOAD:
        # What is not one JSON value may be JSON Lines, whose reader names the line at fault.
        with suppress(json.JSONDecodeError, UnicodeError, RecursionError):
            return _from_payload(json.loads(path.read_bytes()), time)
    return _from_table(open_table(path, options), time)


def _from_table(table: Table, time: str | None) -> Sample:
    time = (table.find(time) or time) if time else table.time or _time_column(table)
    unit = _unit_in(time or "")
    parts: dict[str, list[Floats]] = {name: [] for name in table.names if name != time}
    rows = 0
    for chunk in table.chunks(list(parts), time=time, time_unit=unit):
        for name, values in chunk.numbers.items():
            parts[name].append(values)
        if (rows := rows + len(chunk)) >= ROWS:
            break
    columns = {name: np.concatenate(values)[:ROWS] for name, values in parts.items()}
    # A column of words has more unreadable cells than readings.
    numeric = [name for name in columns if np.isfinite(columns[name]).sum() * 10 >= table.unreadable[name]]
    readings = {_signal_name(name): columns[name] for name in numeric}
    return Sample({_signal_name(name): name for name in numeric}, time, unit, readings=readings)


def _time_column(table: Table) -> str | None:
    """A column named like a time, or else one that holds times. T must rise, or it is a temperature."""
    cells = next(table.chunks([], texts=table.names)).texts
    named = [name for name in table.names if _unit_in(name)]
    named += [found for usual in TIME_NAMES if (found := first_of([usual], table.names))]
    dated = [name for name in table.names if re.search(r"\d:\d\d", cells[name][0] or "")]
    if "T" in named and "T" not in dated and not _mostly_rises(next(table.chunks(["T"])).numbers["T"]):
        named.remove("T")
    return next(iter([*named, *dated]), None)


def _mostly_rises(values: Floats) -> bool:
    return bool((np.diff(values) > 0).sum() >= 0.9 * (len(values) - 1))


def _unit_in(name: str) -> TimeUnit | None:
    match = _TIME_WITH_UNIT.fullmatch(fold(name))
    return cast(TimeUnit, {"μs": "us", "sec": "s"}.get(match[1], match[1])) if match else None


def _from_payload(document: Any, time: str | None) -> Sample:
    samples = None
    if isinstance(document, dict) and not _time_field(document):
        for key, value in document.items():
            if _is_batch(value) and _time_field(value[0]):
                samples, document = path_to(key), value
                break
    entries = document if _is_batch(document) else [document]
    fields = {path or ".": value for entry in entries for path, value in leaves(entry)}
    if time and not any(f"{path}.".startswith(f"{time}.") for path in fields):
        raise UserError(f"the payload has no field {time!r}")
    time = time or _time_field(entries[0])
    paths = [path for path in fields if not f"{path}.".startswith(f"{time}.") and _is_reading(fields[path])]
    return Sample({_signal_name(path): path for path in paths}, time, _unit_in(time or ""), samples)


def _is_batch(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(entry, dict) for entry in value)


def _time_field(entry: object) -> str | None:
    fields = {path: value for path, value in leaves(entry) if not re.search(r"(^|\.)\d+(\.|$)", path)}
    found = list(ros_stamps(list(fields)))
    for path, value in fields.items():
        key = path.rpartition(".")[2]
        if is_time_name(key) or fold(key).endswith("timestamp") or _unit_in(key):
            with suppress(ValueError):
                to_nanoseconds(value)
                found.append(path)
    return min(found, key=lambda path: path.count("."), default=None)


def _is_reading(value: object) -> bool:
    samples = JsonCodec(Layout({"value": "."})).decode("", json.dumps(value).encode(), arrival=0)
    return bool(samples) and math.isfinite(samples[0].values[0])


def _signal_name(path: str) -> str:
    return "value" if path == "." else path.replace("\\.", ".").replace("@", " ").strip()
