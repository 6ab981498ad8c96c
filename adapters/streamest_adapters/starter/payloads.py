"""The signals and the time in a sample payload."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from streamest.core.errors import UserError
from streamest.engine.codecs.codec import Layout
from streamest.engine.codecs.json import JsonCodec
from streamest.engine.time.stamps import to_nanoseconds
from streamest_adapters.starter.found import Sample, signal_name
from streamest_adapters.tables.headings import unit_in
from streamest_adapters.tables.names import fold, is_time_name
from streamest_adapters.tables.records import leaves, path_to
from streamest_adapters.tables.split_times import ros_stamps


def from_json(document: Any, time: str | None) -> Sample:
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
    return Sample({signal_name(path): path for path in paths}, time, unit_in(time or ""), samples)


def _is_batch(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(entry, dict) for entry in value)


def _time_field(entry: object) -> str | None:
    fields = {path: value for path, value in leaves(entry) if not re.search(r"(^|\.)\d+(\.|$)", path)}
    found = list(ros_stamps(list(fields)))
    for path, value in fields.items():
        key = path.rpartition(".")[2]
        if is_time_name(key) or fold(key).endswith("timestamp") or unit_in(key):
            with suppress(ValueError):
                to_nanoseconds(value)
                found.append(path)
    return min(found, key=lambda path: path.count("."), default=None)


def _is_reading(value: object) -> bool:
    samples = JsonCodec(Layout({"value": "."})).decode("", json.dumps(value).encode(), arrival=0)
    return bool(samples) and math.isfinite(samples[0].values[0])
