"""The signals and the time in a table or in one JSON payload."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from streamest.core.arrays import Floats
from streamest_adapters.starter.found import Sample, signal_name, unit_in
from streamest_adapters.starter.payloads import from_json
from streamest_adapters.tables import Table, TableOptions, open_table
from streamest_adapters.tables.names import TIME_NAMES, first_of

ROWS = 20_000
LARGEST_PAYLOAD = 2**24


def read_sample(path: Path, options: TableOptions, time: str | None) -> Sample:
    if path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size <= LARGEST_PAYLOAD:
        # What is not one JSON value may be JSON Lines, whose reader names the line at fault.
        with suppress(json.JSONDecodeError, UnicodeError, RecursionError):
            return from_json(json.loads(path.read_bytes()), time)
    return _from_table(open_table(path, options), time)


def _from_table(table: Table, time: str | None) -> Sample:
    time = (table.find(time) or time) if time else table.time or _time_column(table)
    unit = unit_in(time or "")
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
    readings = {signal_name(name): columns[name] for name in numeric}
    return Sample({signal_name(name): name for name in numeric}, time, unit, readings=readings)


def _time_column(table: Table) -> str | None:
    """A column named like a time, or else one that holds times. T must rise, or it is a temperature."""
    cells = next(table.chunks([], texts=table.names)).texts
    named = [name for name in table.names if unit_in(name)]
    named += [found for usual in TIME_NAMES if (found := first_of([usual], table.names))]
    dated = [name for name in table.names if re.search(r"\d:\d\d", cells[name][0] or "")]
    if "T" in named and "T" not in dated and not _mostly_rises(next(table.chunks(["T"])).numbers["T"]):
        named.remove("T")
    return next(iter([*named, *dated]), None)


def _mostly_rises(values: Floats) -> bool:
    return bool((np.diff(values) > 0).sum() >= 0.9 * (len(values) - 1))
