"""Telling signals and units apart by the labels that come with readings, in any format."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from streamest.core.errors import UserError
from streamest.engine.codecs.codec import UNREADABLE, to_reading
from streamest.engine.codecs.paths import Choice, choosing, label, path_steps
from streamest_adapters.tables.names import NO_KEY

_UNIT = re.compile(
    r"(dev(ice)?|host|machine|asset|station|robot|vehicle|equipment|serial)(id|name|eui|no|number)?|unitid"
)
_UNIT_IF_IT_VARIES = re.compile(
    r"(unit|sensor|node|site|room|line|plant|source|src|client|mac|bn)(id|name)?|id|name"
)
_KIND = re.compile(r"(msg|message|event)?(type|kind)|event")
_QUALITY = re.compile(r"q|qc|quality(code)?|valid")
GENERIC = ("v", "val", "value")  # names that say nothing of what was measured


class Entry(NamedTuple):
    """One sample as it was sent."""

    fields: dict[str, object]
    """Every plain value, by path."""
    series: dict[str, str]
    """The labels that the format says tell one series from another, by path."""


class Reading(NamedTuple):
    name: str
    path: str
    quality: dict[str, object] | None = None


def word(path: str) -> str:
    """A path's last step, in lower-case letters."""
    return re.sub(r"[^a-z0-9]", "", re.split(r"(?<!\\)[.\]]", path)[-1].lower())


def is_reading(value: object) -> bool:
    return to_reading(value, UNREADABLE) != UNREADABLE


def find_key(entries: list[Entry], stated: str | None, time: str | None = None) -> str | None:
    values = _labels(entries)
    if stated:
        if stated != NO_KEY and stated not in values:
            raise UserError(f"the payload has no field {stated!r}")
        return None if stated == NO_KEY else stated
    named = [path for path in values if _UNIT.fullmatch(word(path))]
    # A tag's name or a message's id varies too, but the first is a series' and the second never recurs.
    varying = [
        path
        for path, seen in values.items()
        if _UNIT_IF_IT_VARIES.fullmatch(word(path))
        and len(seen) > 1
        and (word(path) != "id" or len(seen) < len(entries))
        and not (word(path) in ("id", "name", "sensor", "unit") and path in entries[0].series)
    ]
    varying += [p for p in values if p not in entries[0].series and _takes_turns(entries, p, time)]
    return max([*named, *varying], key=lambda path: len(values[path]) > 1, default=None)


def find_filter(entries: list[Entry]) -> dict[str, str]:
    """Of several kinds of message, the one with the most readings."""
    for path, seen in _labels(entries).items():
        if _KIND.fullmatch(word(path)) and len(seen) > 1 and path not in entries[0].series:
            counts = Counter[str]()
            for entry in entries:
                counts[label(entry.fields.get(path)) or ""] += sum(map(is_reading, entry.fields.values()))
            return {path: counts.most_common(1)[0][0]}
    return {}


def find_readings(entries: list[Entry], others: Iterable[str]) -> list[Reading]:
    """A field that comes with several values of a label is a signal for each. `others` are no signals."""
    others, by_field = tuple(f"{path}." for path in others), dict[str, list[Entry]]()
    for entry in entries:
        for path, value in entry.fields.items():
            if path not in entry.series and is_reading(value) and not f"{path}.".startswith(others):
                by_field.setdefault(path, []).append(entry)
    readings: dict[str, Reading] = {}
    for path, own in by_field.items():
        if _QUALITY.fullmatch(word(path)) and _is_verdict(own[0].fields[path]):
            continue
        is_generic = word(path) in GENERIC
        telling = [
            name
            for name in dict.fromkeys(name for entry in own for name in entry.series)
            if f"{name}." not in others
            and not _QUALITY.fullmatch(word(name))
            and len({entry.series.get(name) for entry in own}) > 1
        ]
        if is_generic and not telling:
            telling = [name for name in own[0].series if f"{name}." not in others][-1:]
        for entry in own:
            labels = {name: entry.series[name] for name in telling if name in entry.series}
            choices = "".join(choosing(*item) for item in labels.items())
            if (full := f"{choices}.{path}" if choices else path) not in readings:
                name = " ".join([*labels.values(), *([] if is_generic and labels else [_name(path)])])
                readings[full] = Reading(name, full, _quality(entry, path))
    return list(readings.values())


def _name(path: str) -> str:
    """
    >>> _name("values[id=PLC.flow].v"), _name("motors[name=left].rpm"), _name("fields.load"), _name("a.b")
    ('PLC.flow', 'left rpm', 'load', 'a.b')
    """
    steps = path_steps(path)
    if chosen := [step.label for step in steps if isinstance(step, Choice)]:
        last = [step for step in steps[-1:] if isinstance(step, str) and step.lower() not in GENERIC]
        return " ".join(chosen + last)
    return path.removeprefix("fields.")


def _takes_turns(entries: list[Entry], path: str, time: str | None) -> bool:
    """Whether a word changes from one sample to the next as senders do, and a mode does not."""
    words = [entry.fields.get(path) for entry in entries]
    if path == time or any(not isinstance(text, str) or is_reading(text) for text in words):
        return False
    at_once = time and len({entry.fields.get(time) for entry in entries}) * 2 <= len(entries)
    recurs = at_once or len({*words}) * 2 <= len(words)
    return bool(recurs) and sum(a != b for a, b in pairwise(words)) * 2 >= len(words)


def _labels(entries: list[Entry]) -> dict[str, set[str]]:
    values: dict[str, set[str]] = {}
    for entry in entries:
        for path, value in entry.fields.items():
            if "[" not in path and type(value) in (str, int) and value != "":
                values.setdefault(path, set()).add(str(value))
    return values


def _is_verdict(value: object) -> bool:
    return isinstance(value, bool) or str(value).lower() in ("good", "bad", "192")


def _quality(entry: Entry, path: str) -> dict[str, object] | None:
    """A field beside the reading that says whether it is good."""
    parent = re.sub(r"(\\.|[^.\]\\])*$", "", path)
    for name in ("q", "qc", "quality", "Quality", "valid"):
        if _is_verdict(verdict := entry.fields.get(parent + name)):
            found: dict[str, object] = {"path": parent + name}
            return found | {"good": [192]} if str(verdict) == "192" else found
    return None
