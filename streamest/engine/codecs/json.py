"""JSON payloads, and bare values."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from math import isnan
from typing import Any

from pydantic_core import core_schema, from_json, to_json

from streamest.core.samples import LARGEST
from streamest.engine.codecs.codec import ABSENT, MOST_SAMPLES, Codec, Layout, Sample, Unreadable, to_reading
from streamest.engine.codecs.paths import Choice, extractor, path_steps, put, rooter
from streamest.engine.time.stamps import NANOSECONDS, read_text, to_nanoseconds

# A string, or else what C's printf and Arduino's print make of a number that is not finite.
_STRING_OR_NOT_FINITE = re.compile(
    rb'("(?:[^"\\]++|\\.)*+"?)|[-+]?\b(?:nan|inf|infinity|ovf)\b', re.IGNORECASE
)
_BETWEEN_LINES = re.compile(rb"\}\r?\n\{")


class JsonCodec(Codec):
    """
    >>> codec = JsonCodec(Layout({"x": "pos.0", "y": "load", "z": "z"}, time="t"))
    >>> (sample,) = codec.decode("rig", b'{"t": 2, "pos": ["1.5", 0], "z": nan}', arrival=0)
    >>> sample.time, sample.values
    (2000000000, [1.5, nan, inf])
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        paths = list(layout.signals.values())
        firsts = [path_steps(path)[0] for path in paths if path != "."]
        self._bare = paths == ["."] and not (layout.samples or layout.time or layout.labels)
        self._positional = not layout.samples and any(str(step).isdecimal() for step in firsts)
        self.scatters = any(isinstance(step, Choice) for step in firsts)
        self._root = rooter([*paths, *layout.fields, layout.time or "."])
        self._outer_root = rooter([layout.samples or ".", *layout.labels])
        self._outer = _as_they_are([layout.samples or ".", *layout.labels])
        self._fields = _as_they_are(layout.fields)
        self._columns = _as_they_are([*paths, *layout.fields])
        number = core_schema.float_schema(allow_inf_nan=False, ge=-LARGEST, le=LARGEST)
        word = core_schema.no_info_plain_validator_function(partial(to_reading, null=layout.null))
        reading = core_schema.union_schema([number, word], mode="left_to_right")
        self._readings = extractor(
            ({"@time": (layout.time, core_schema.any_schema(), None)} if layout.time else {})
            | {name: (path, reading, ABSENT) for name, path in layout.signals.items()}
        )

    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        document = payload.decode(errors="replace").strip().strip('"') if self._bare else parse(payload)
        samples: list[Sample] = []
        layout = self.layout
        entries = None if type(document) is dict and not layout.samples else self._entries(document)
        for entry in [document] if entries is None else entries:
            root = self._root(entry) if self._root else {"": entry}
            readings = self._readings(root)
            stamp = readings.pop("@time", None)
            if type(stamp) is list:
                samples += self._from_columns(root, stamp)
                continue
            values = [*readings.values()]
            if isnan(values[0]) and all(map(isnan, values)):
                continue
            sample = Sample(
                arrival, stamp, values, self._fields(root) if layout.fields else None, bool(entries)
            )
            samples.append(self._dated(sample) if layout.time else sample)
        if layout.labels and layout.samples:
            self._inherit_labels(samples, document)
        return samples

    def encode(self, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]) -> bytes:
        layout, given = self.layout, dict[str, Any]()
        if layout.time:
            unit = NANOSECONDS[layout.time_unit or "s"]
            given[layout.time] = time / unit if time % unit else time // unit
        chosen: dict[str, Any] = {}  # a list of the elements that paths begin by choosing
        plain: dict[str, Any] = {}
        for path, value in (given | {**fields} | {layout.signals[n]: v for n, v in readings.items()}).items():
            put(chosen if path.startswith("[") else plain, path, value)
        entries = [plain.get("", {}) | entry for entry in chosen[""]] if chosen else [plain[""]]
        if layout.samples:
            put(plain := {}, layout.samples, entries)
        return to_json(entries if chosen and not layout.samples else plain[""])

    def _entries(self, document: Any) -> list[Any] | None:
        """The array of samples, or None if the document is one sample."""
        if self.layout.samples:
            entries = self._envelope(document)[self.layout.samples]
            if not isinstance(entries, list):
                raise Unreadable(f"there is no array at {self.layout.samples!r}")
            return entries
        if self._bare:
            return None
        if type(document) is not list:
            raise Unreadable("the payload is not a JSON object or array")
        return None if self._positional and not (document and type(document[0]) is list) else document

    def _envelope(self, document: Any) -> dict[str, Any]:
        return self._outer(self._outer_root(document) if self._outer_root else {"": document})

    def _inherit_labels(self, samples: list[Sample], document: Any) -> None:
        """A batch often says once, outside its array, whose it is."""
        outer = self._envelope(document)
        for sample in samples:
            own = sample.fields or {}
            sample.fields = {**own, **{path: outer[path] for path in self.layout.labels if own[path] is None}}

    def _from_columns(self, root: dict[str, Any], stamps: list[Any]) -> Iterator[Sample]:
        """Arrays that run parallel to an array of times. A single reading is taken to be of the last."""
        if len(stamps) > MOST_SAMPLES:
            raise Unreadable(f"a payload has over {MOST_SAMPLES:,} times", "too_large")
        layout, found = self.layout, self._columns(root)
        for path, column in found.items():
            if type(column) is list and len(column) != len(stamps):
                raise Unreadable(f"{path!r} has {len(column):,} values for {len(stamps):,} times")
        columns = [
            [to_reading(cell, layout.null) for cell in column]
            if type(column := found[path]) is list
            else [ABSENT] * (len(stamps) - 1) + [to_reading(column)]
            for path in layout.signals.values()
        ]
        for row, (stamp, *values) in enumerate(zip(stamps, *columns, strict=False)):
            if not all(map(isnan, values)):
                fields = {p: found[p][row] if type(found[p]) is list else found[p] for p in layout.fields}
                yield self._dated(Sample(0, stamp, values, fields or None, in_array=True))

    def _dated(self, sample: Sample) -> Sample:
        layout, stamp = self.layout, sample.stamp
        try:
            if type(stamp) is str:
                sample.time, sample.zoneless, sample.fold = read_text(
                    stamp, layout.time_unit, layout.timezone
                )
            else:
                sample.time = to_nanoseconds(stamp, layout.time_unit)
        except ValueError as error:
            detail = "there is no time" if stamp is None else error
            raise Unreadable(f"at {layout.time!r}, {detail}", "bad_time") from None
        return sample


def _as_they_are(paths: Iterable[str]) -> Callable[[Any], dict[str, Any]]:
    return extractor({path: (path, core_schema.any_schema(), None) for path in paths})


def parse(payload: bytes) -> Any:
    """A document, or the list of those on a line each. Raises Unreadable."""
    try:
        return from_json(payload)
    except ValueError:
        mended = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"NaN", payload)
    if (listed := _BETWEEN_LINES.sub(b"},{", mended)) != mended:
        mended = b"[%s]" % listed
    try:
        return from_json(mended)
    except ValueError as error:
        raise Unreadable(f"the payload is not JSON: {error}") from None
