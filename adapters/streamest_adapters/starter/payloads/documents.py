"""Where the samples and the time are in JSON documents."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from streamest.core.errors import UserError
from streamest.engine.codecs.paths import choosing, label
from streamest.engine.time.stamps import to_nanoseconds
from streamest_adapters.starter.payloads.series import GENERIC, Entry, word
from streamest_adapters.tables.headings import unit_in
from streamest_adapters.tables.names import fold, is_time_name
from streamest_adapters.tables.records import path_to
from streamest_adapters.tables.split_times import ros_stamps

_TAG_NAME = re.compile(r"(tag|node|item|point|display)?(id|name)|tag|key|n|address|metric|channel|variable")


class Documents(NamedTuple):
    entries: list[Entry]
    samples: str | None
    time: str | None


def read_documents(documents: list[Any], time: str | None) -> Documents:
    samples = next(filter(None, map(_array_of_samples, documents)), None)
    entries = []
    for document in documents:
        envelope: dict[str, object] = {}
        if samples and isinstance(document, dict):
            rest = {key: value for key, value in document.items() if key != samples}
            envelope = {path: value for path, value in _fields(rest) if isinstance(value, str)}
            document = document.get(samples)
        for element in document if _is_batch(document) else [] if samples else [document]:
            fields = {path or ".": value for path, value in _fields(element)}
            entries.append(
                Entry(fields | {k: v for k, v in envelope.items() if k not in fields}, _series(element))
            )
    if time and not any(f"{path}.".startswith(f"{time}.") for entry in entries for path in entry.fields):
        raise UserError(f"the payload has no field {time!r}")
    time = time or next(filter(None, (_time_field(entry.fields) for entry in entries[:10])), None)
    return Documents(entries, path_to(samples) if samples else None, time)


def _array_of_samples(document: Any) -> str | None:
    """The key of a list whose elements have their own times."""
    for key, value in document.items() if isinstance(document, dict) else ():
        if _is_batch(value) and _time_field(dict(_fields(value[0]))):
            outer = dict(_fields({name: each for name, each in document.items() if name != key}))
            if _series(value[0]) or not _time_field(outer):
                return str(key)
    return None


def _fields(value: Any, path: str = "", rows: int | None = None) -> Iterator[tuple[str, object]]:
    """Each plain value. A named element goes by its name, and an array beside times by its first value."""
    if isinstance(value, dict):
        times = (
            each for key, each in value.items() if type(each) is list and each and _is_time(key, each[0])
        )
        rows = next(map(len, times), rows)
        for key, child in value.items():
            yield from _fields(
                child, path_to(key, path).replace("[", "\\[") if "=" in key else path_to(key, path), rows
            )
    elif _is_batch(value) and (name := _naming_key(value)):
        for element in value:
            rest = {key: child for key, child in element.items() if key != name}
            yield from _fields(rest, path + choosing(path_to(name), label(element[name]) or ""))
    elif isinstance(value, list) and len(value) == rows:
        yield path, next((cell for cell in value if cell is not None), None)
    elif isinstance(value, list):
        for place, child in enumerate(value):
            yield from _fields(child, path_to(place, path))
    else:
        yield path, value


def _naming_key(elements: list[dict[str, Any]]) -> str | None:
    """A key under which every element has a name of its own."""
    usual = [key for key in elements[0] if _TAG_NAME.fullmatch(word(key))]
    for key in [*usual, *(key for key, value in elements[0].items() if isinstance(value, str))]:
        names = {label(element.get(key)) for element in elements}
        if None not in names and (len(names) == len(elements) or key in usual):
            return key
    return None


def _series(element: Any) -> dict[str, str]:
    """Telegraf's name and tags, or the name that goes with a nameless value."""
    if not isinstance(element, dict):
        return {}
    if isinstance(element.get("fields"), dict):
        labels = _fields({key: element[key] for key in ("name", "tags") if key in element})
        return {path: value for path, value in labels if isinstance(value, str)}
    if any(key.lower() in GENERIC for key in element):
        names = ((key, label(value)) for key, value in element.items() if _TAG_NAME.fullmatch(word(key)))
        return next(({path_to(key): name} for key, name in names if name), {})
    return {}


def _is_batch(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(entry, dict) for entry in value)


def _is_time(key: str, value: object) -> bool:
    single = fold(key).removesuffix("s") if len(key) > 2 else key
    if is_time_name(key) or is_time_name(single) or single.endswith("timestamp") or unit_in(key):
        with suppress(ValueError):
            to_nanoseconds(value)
            return True
    return False


def _time_field(fields: dict[str, object]) -> str | None:
    paths = [path for path in fields if not re.search(r"(^|\.)\d+(\.|$)|\[", path)]
    found = [*ros_stamps(paths), *(path for path in paths if _is_time(path.rpartition(".")[2], fields[path]))]
    return min(found, key=lambda path: path.count("."), default=None)
