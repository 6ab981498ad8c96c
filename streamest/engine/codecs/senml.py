"""Sensor Measurement Lists (RFC 8428), in JSON."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic_core import to_json

from streamest.core.durations import SECOND
from streamest.core.samples import LARGEST
from streamest.engine.codecs.codec import ABSENT, MOST_SAMPLES, Codec, Layout, Sample, Unreadable, to_reading
from streamest.engine.codecs.json import parse
from streamest.engine.time.stamps import to_nanoseconds

BASE_NAME = "bn"

_FIRST_ABSOLUTE_TIME = 2**28  # seconds. An earlier time counts from now.
_VERSION = 10
_LONGEST_NAME = 1000
_NUMBERS = ("bt", "bv", "bs", "bver", "t", "s")


class Record(NamedTuple):
    """With the base fields applied."""

    base_name: str
    name: str
    time: float
    value: object

    @property
    def sender(self) -> str:
        return self.base_name.rstrip(":/.")


class SenmlCodec(Codec):
    """A signal's path is a record's name, with its base name or without.

    >>> codec = SenmlCodec(Layout({"u": "pump:voltage", "i": "current"}))
    >>> pack = b'[{"bn": "pump:", "bt": 1.7e9, "n": "voltage", "v": 230}, {"n": "current", "t": -5, "v": 2}]'
    >>> [(sample.stamp, sample.values) for sample in codec.decode("", pack, 0)]
    [(1700000000.0, [230.0, nan]), (1699999995.0, [nan, 2.0])]
    """

    stamps = scatters = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        layout.refuse("time", "time_unit", "samples")
        if {*layout.fields} - {BASE_NAME}:
            raise ValueError(f'SenML has no quality or id, and key and where can name only "{BASE_NAME}"')
        self._paths = list(layout.signals.values())
        self._wanted = {*self._paths}

    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        samples = []
        for record in records(payload):
            if names := self._wanted.intersection((record.name, record.base_name + record.name)):
                reading = to_reading(record.value, self.layout.null)
                values = [reading if path in names else ABSENT for path in self._paths]
                fields = {BASE_NAME: record.sender} if self.layout.fields else None
                samples.append(Sample(*_dated(record.time, arrival), values, fields, in_array=True))
        return samples

    def encode(self, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]) -> bytes:
        first, *rest = ({"n": self.layout.signals[name], "v": value} for name, value in readings.items())
        base = {"bt": time / SECOND} | {name: f"{sender}:" for name, sender in fields.items()}
        return to_json([base | first, *rest])


def records(payload: bytes) -> Iterator[Record]:
    """Those that have a value or a sum. Raises Unreadable."""
    pack = parse(payload)
    base: dict[str, Any] = {"bn": "", "bt": 0, "bv": 0, "bs": 0}
    if type(pack) is not list:
        raise Unreadable("a SenML payload must be a JSON array")
    if len(pack) > MOST_SAMPLES:
        raise Unreadable(f"a payload has over {MOST_SAMPLES:,} records", "too_large")
    for record in pack:
        _check(record)
        base |= {name: record[name] for name in base.keys() & record.keys()}
        if kind := next((kind for kind in ("v", "vb", "vs", "s") if kind in record), None):
            value, offset = record[kind], base.get(f"b{kind}")
            if offset and type(value) in (int, float, str):
                value = to_reading(value) + to_reading(offset)
            yield Record(base["bn"], record.get("n", ""), base["bt"] + record.get("t", 0), value)


def _check(record: Any) -> None:
    if type(record) is not dict:
        raise Unreadable("a SenML record must be a JSON object")
    for name, value in record.items():
        if name in _NUMBERS and not (type(value) in (int, float) and abs(value) <= LARGEST):
            raise Unreadable(f"{name} of a record is not a number")
        if name in ("bn", "n") and not (type(value) is str and len(value) <= _LONGEST_NAME):
            raise Unreadable(f"{name} of a record is not text of up to {_LONGEST_NAME:,} characters")
        if name.endswith("_") or (name == "bver" and value > _VERSION):
            raise Unreadable("a record needs an extension of SenML to be understood")


def _dated(seconds: float, arrival: int) -> tuple[int, float | None]:
    """A sample's time and stamp."""
    try:
        time = to_nanoseconds(seconds, "s")
    except ValueError:
        raise Unreadable("a record's time is more than 250 years from 1970", "bad_time") from None
    return (time, seconds) if seconds >= _FIRST_ABSOLUTE_TIME else (arrival + time, None)
