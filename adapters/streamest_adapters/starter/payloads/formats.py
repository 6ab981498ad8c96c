"""The source that would read some payloads of one kind."""

from collections import Counter
from contextlib import suppress
from typing import Any

from streamest.engine.codecs import line, senml
from streamest.engine.codecs.codec import Unreadable
from streamest.engine.codecs.json import parse
from streamest.engine.codecs.paths import label
from streamest_adapters.starter.found import Sample, signal_name
from streamest_adapters.starter.payloads.documents import read_documents
from streamest_adapters.starter.payloads.series import (
    Entry,
    Reading,
    find_filter,
    find_key,
    find_readings,
    is_reading,
)
from streamest_adapters.tables.headings import unit_in

_SENML_LABELS = {"bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"}


def from_payloads(payloads: list[bytes], time: str | None, key: str | None) -> Sample | None:
    """None if they are in no format that is known."""
    documents, points = [], list[line.Point]()
    for payload in payloads:
        with suppress(Unreadable):
            points += [*line.points(payload)]
            continue
        try:
            documents.append(parse(payload))
        except Unreadable:
            documents += filter(is_reading, [payload.decode(errors="replace").strip()])
    if len(points) > len(documents):
        return _from_points(points, key)
    if documents and all(map(_is_senml, documents)):
        with suppress(Unreadable):
            return _from_records([record for payload in payloads for record in senml.records(payload)], key)
    return _from_documents(documents, time, key) if documents else None


def sample_of(readings: list[Reading], keys: dict[str, object], **more: Any) -> Sample:
    """A name that several readings would have gives way to their paths."""
    counts = Counter(signal_name(reading.name) for reading in readings)
    named = {signal_name(r.name if counts[signal_name(r.name)] == 1 else r.path): r for r in readings}
    return Sample(
        {name: reading.path for name, reading in named.items()},
        keys={key: value for key, value in keys.items() if value},
        signal_keys={name: {"quality": r.quality} for name, r in named.items() if r.quality},
        **more,
    )


def _from_documents(documents: list[Any], time: str | None, key: str | None) -> Sample:
    entries, samples, time = read_documents(documents, time)
    where = find_filter(entries)
    entries = [entry for entry in entries if all(label(entry.fields.get(p)) == v for p, v in where.items())]
    key = find_key(entries, key, time)
    readings = find_readings(entries, filter(None, [time, key, *where]))
    keys: dict[str, object] = {"key": key, "where": where}
    return sample_of(readings, keys, time=time, time_unit=unit_in(time or ""), samples=samples)


def _from_points(points: list[line.Point], key: str | None) -> Sample:
    entries = []
    for point in points:
        labels = point.labels()
        fields = {name: line.field_value(text) for name, text in point.fields.items()}
        entries.append(Entry({**labels, **fields}, labels))
    key = find_key(entries, key)
    return sample_of(find_readings(entries, filter(None, [key])), {"format": "line", "key": key})


def _is_senml(document: Any) -> bool:
    if not (isinstance(document, list) and all(isinstance(record, dict) for record in document)):
        return False
    labels = {name for record in document for name in record}
    # Times in milliseconds show a gateway's own list of names and values.
    return labels <= _SENML_LABELS and bool(labels & {"n", "bn"}) and not any(map(_is_far_on, document))


def _is_far_on(record: dict[str, Any]) -> bool:
    return isinstance(time := record.get("t"), int | float) and time > 1e11


def _from_records(records: list[senml.Record], key: str | None) -> Sample:
    records = [record for record in records if is_reading(record.value)]
    series = {(record.sender, record.name) for record in records}
    names = dict.fromkeys(record.name or record.base_name for record in records)
    is_fleet = len(series) > len(names) or key == senml.BASE_NAME
    keys: dict[str, object] = {"format": "senml", "key": senml.BASE_NAME * is_fleet}
    return sample_of([Reading(name, name) for name in names], keys)
