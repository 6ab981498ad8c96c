"""InfluxDB line protocol: `measurement,tag=value field=1.5,count=3i 1700000000000000000`, a point a line."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from streamest.engine.codecs.codec import (
    ABSENT,
    MOST_SAMPLES,
    UNREADABLE,
    Codec,
    Layout,
    Sample,
    Unreadable,
    to_reading,
)
from streamest.engine.codecs.paths import Choice, label, path_steps
from streamest.engine.time.stamps import NANOSECONDS, TimeUnit, is_epoch, to_nanoseconds

MEASUREMENT = "_measurement"  # it is read like a tag of this name, as in Flux

_NAME = r"(?:[^,= \\\n]++|\\.)++"
_VALUE = r'"(?:[^"\\]++|\\.)*+"|[^, "\n]++'
_POINT = re.compile(
    rf"(?P<measurement>(?:[^, \\\n]++|\\.)++)(?P<tags>(?:,{_NAME}=(?:[^, \\\n]++|\\.)++)*+)"
    rf" ++(?P<fields>{_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)"
    r"(?: ++(?P<stamp>-?\d{1,19}))?[ \r]*+(?:\n|\Z)"
)
_IGNORED = re.compile(r"(?:\s++|#.*+)*+")
_TAG = re.compile(rf",({_NAME})=((?:[^,\\]++|\\.)++)")
_FIELD = re.compile(rf"({_NAME})=({_VALUE}),?")
_ESCAPE = re.compile(r"\\([,= ])")
_STRING_ESCAPE = re.compile(r'\\(["\\])')
_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], True)
_BOOLEANS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], False)


class Point(NamedTuple):
    measurement: str
    tags: str
    """As they were written: see `labels`."""
    fields: dict[str, str]
    """Each value as it was written: see `field_value`."""
    stamp: int | None

    def labels(self) -> dict[str, str]:
        tags = {_unescaped(name): _unescaped(text) for name, text in _TAG.findall(self.tags)}
        return {MEASUREMENT: _unescaped(self.measurement)} | tags


class LineCodec(Codec):
    """A signal's path is a field's name, after any choices by tag.

    >>> codec = LineCodec(Layout({"n": "count", "flow": "[sensor=f1].value"}))
    >>> [sample.values for sample in codec.decode("", b"pump,sensor=f1 value=1.5,count=3i 1700000000", 0)]
    [[3.0, 1.5]]
    """

    stamps = scatters = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        layout.refuse("time", "samples")
        self._paths = {name: _split(path) for name, path in layout.signals.items()}
        self._names = [field for _, field in self._paths.values()]
        self._choices = [(slot, tags.items()) for slot, (tags, _) in enumerate(self._paths.values()) if tags]

    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        layout, samples = self.layout, []
        for point in points(payload):
            texts = [*map(point.fields.get, self._names)]
            if self._choices or layout.fields:
                labels = point.labels()
                for slot, wanted in self._choices:
                    texts[slot] = texts[slot] if wanted <= labels.items() else None
            if not any(texts):
                continue
            time = arrival if point.stamp is None else _time(point.stamp, layout.time_unit)
            values = [to_reading(field_value(text)) if text else ABSENT for text in texts]
            sample = Sample(time, point.stamp, values, in_array=True)
            if layout.fields:
                sample.fields = {
                    name: field_value(point.fields[name]) if name in point.fields else labels.get(name)
                    for name in layout.fields
                }
            samples.append(sample)
        return samples

    def encode(self, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]) -> bytes:
        labels = {name: label(value) or "" for name, value in fields.items() if name in self.layout.labels}
        others = {name: value for name, value in fields.items() if name not in labels}
        series: dict[tuple[tuple[str, str], ...], dict[str, Any]] = {}
        for name, value in readings.items():
            tags, field = self._paths[name]
            series.setdefault((*tags.items(),), dict(others))[field] = value
        stamp = time // NANOSECONDS[self.layout.time_unit or "ns"]
        return b"".join(
            write_point({MEASUREMENT: "sample"} | labels | dict(tags), own, stamp)
            for tags, own in series.items()
        )


def points(payload: bytes) -> Iterator[Point]:
    """Raises Unreadable."""
    if payload.count(b"\n") > MOST_SAMPLES:
        raise Unreadable(f"a payload has over {MOST_SAMPLES:,} lines", "too_large")
    text, at = payload.decode(errors="replace"), 0
    while at < len(text):
        if text[at] in "# \t\r\n" and (ignored := _IGNORED.match(text, at)):
            at = ignored.end()
            continue
        if not (found := _POINT.match(text, at)):
            line = text.count("\n", 0, at) + 1
            raise Unreadable(f"line {line:,} of the payload is not line protocol")
        (measurement, tags, written, stamp), at = found.groups(), found.end()
        fields = dict(_FIELD.findall(written))
        if "\\" in written:
            fields = {_unescaped(name): value for name, value in fields.items()}
        yield Point(measurement, tags, fields, int(stamp) if stamp else None)


def field_value(text: str) -> str | bool | float:
    r"""
    >>> [field_value(text) for text in ("1.5", "-3i", "3u", "T", r'"a \"b\""', "1.5.2")]
    [1.5, -3.0, 3.0, True, 'a "b"', inf]
    """
    if text[0] == '"':
        return _STRING_ESCAPE.sub(r"\1", text[1:-1])
    try:
        return float(text[:-1] if text[-1] in "iu" else text)
    except ValueError:
        return _BOOLEANS.get(text.rstrip(), UNREADABLE)


def write_point(labels: Mapping[str, str], fields: Mapping[str, Any], stamp: int) -> bytes:
    r"""
    >>> write_point({MEASUREMENT: "pump", "site": "north 1"}, {"flow": 1.5, "n": 2, "mode": "a"}, 7)
    b'pump,site=north\\ 1 flow=1.5,n=2i,mode="a" 7\n'
    """
    tags = [
        f"{_escaped(n)}={_escaped(text)}" for n, text in sorted(labels.items()) if n != MEASUREMENT and text
    ]
    series = ",".join([_escaped(labels[MEASUREMENT], "[, ]"), *tags])
    written = ",".join(f"{_escaped(name)}={_written(value)}" for name, value in fields.items())
    return f"{series} {written} {stamp}\n".encode()


def _time(stamp: int, unit: TimeUnit | None) -> int:
    """Nanoseconds, unless only a coarser precision makes a date of it."""
    try:
        time = to_nanoseconds(stamp, unit)
    except ValueError as error:
        if unit or abs(stamp) > 10**18:
            raise Unreadable(str(error), "bad_time") from None
        return stamp
    return time if unit or is_epoch(time) else stamp


def _split(path: str) -> tuple[dict[str, str], str]:
    """The tags that a path chooses by, and its field."""
    steps = path_steps(path)
    if not (field := ".".join(step for step in steps if isinstance(step, str))):
        raise ValueError(f"in line protocol a path must name a field, and {path!r} does not")
    return dict(step for step in steps if isinstance(step, Choice)), field


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


def _escaped(text: str, special: str = "[,= ]") -> str:
    # The format has no way to write a line's end in a name, nor a backslash before a separator.
    return re.sub(special, r"\\\g<0>", re.sub(r"\n|\\(?=[,= \\\n]|$)", "_", text))


def _written(value: object) -> str:
    if isinstance(value, str):
        return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", " "))
    return str(value).lower() + "i" * (type(value) is int)
