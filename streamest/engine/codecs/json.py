"""JSON payloads, and bare values."""

import re
from collections.abc import Mapping
from math import isnan
from typing import Any

from pydantic_core import core_schema, from_json, to_json

from streamest.core.samples import LARGEST
from streamest.engine.codecs.codec import ABSENT, UNREADABLE, Codec, Layout, Sample, Unreadable
from streamest.engine.codecs.paths import extractor, path_steps, put
from streamest.engine.time.stamps import NANOSECONDS, read_text, to_nanoseconds

_SWITCHES = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}
# A string, or else what C's printf and Arduino's print make of a number that is not finite.
_STRING_OR_NOT_FINITE = re.compile(
    rb'("(?:[^"\\]++|\\.)*+"?)|[-+]?\b(?:nan|inf|infinity|ovf)\b', re.IGNORECASE
)


class JsonCodec(Codec):
    """
    >>> codec = JsonCodec(Layout({"x": "pos.0", "y": "load", "z": "z"}, time="t"))
    >>> (sample,) = codec.decode("rig", b'{"t": 2, "pos": ["1.5", 0], "z": nan}', arrival=0)
    >>> sample.time, sample.values
    (2000000000, [1.5, nan, inf])
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        paths, anything = list(layout.signals.values()), core_schema.any_schema()
        self._bare = paths == ["."] and not layout.samples and not layout.time
        self._positional = not layout.samples and any(
            path_steps(path)[0].isdecimal() for path in paths if path != "."
        )
        self._array = extractor({"samples": (layout.samples or ".", anything, None)})
        self._fields = extractor({path: (path, anything, None) for path in layout.fields})
        number = core_schema.float_schema(allow_inf_nan=False, ge=-LARGEST, le=LARGEST)
        word = core_schema.no_info_plain_validator_function(self._from_word)
        reading = core_schema.union_schema([number, word], mode="left_to_right")
        self._readings = extractor(
            ({"@time": (layout.time, anything, None)} if layout.time else {})
            | {name: (path, reading, ABSENT) for name, path in layout.signals.items()}
        )

    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        document = payload.decode(errors="replace").strip().strip('"') if self._bare else _parse(payload)
        samples, entries, layout = [], self._entries(document), self.layout
        for entry in [document] if entries is None else entries:
            root = {"": entry}
            readings = self._readings(root)
            stamp = readings.pop("@time", None)
            values = [*readings.values()]
            if isnan(values[0]) and all(map(isnan, values)):
                continue
            sample = Sample(
                arrival, stamp, values, self._fields(root) if layout.fields else None, bool(entries)
            )
            try:
                if type(stamp) is str:
                    sample.time, sample.zoneless, sample.fold = read_text(
                        stamp, layout.time_unit, layout.timezone
                    )
                elif layout.time:
                    sample.time = to_nanoseconds(stamp, layout.time_unit)
            except ValueError as error:
                detail = "there is no time" if stamp is None else error
                raise Unreadable(f"at {layout.time!r}, {detail}", "bad_time") from None
            samples.append(sample)
        return samples

    def encode(self, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]) -> bytes:
        layout = self.layout
        root: dict[str, Any] = {}
        if layout.time:
            unit = NANOSECONDS[layout.time_unit or "s"]
            put(root, layout.time, time / unit if time % unit else time // unit)
        for path, value in fields.items():
            put(root, path, value)
        for name, value in readings.items():
            put(root, layout.signals[name], value)
        if layout.samples:
            put(root, layout.samples, [root.pop("")])
        return to_json(root[""])

    def _entries(self, document: Any) -> list[Any] | None:
        """The array of samples, or None if the document is one sample."""
        if self.layout.samples:
            entries = self._array({"": document})["samples"]
            if not isinstance(entries, list):
                raise Unreadable(f"there is no array at {self.layout.samples!r}")
            return entries
        if type(document) is dict or self._bare:
            return None
        if type(document) is not list:
            raise Unreadable("the payload is not a JSON object or array")
        return None if self._positional and not (document and type(document[0]) is list) else document

    def _from_word(self, given: object) -> float:
        word = "null" if given is None else given.lower() if isinstance(given, str) else ""
        return self.layout.null if word == "null" else _SWITCHES.get(word, UNREADABLE)


def _parse(payload: bytes) -> Any:
    try:
        return from_json(payload)
    except ValueError:
        mended = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"NaN", payload)
    try:
        return from_json(mended)
    except ValueError as error:
        raise Unreadable(f"the payload is not JSON: {error}") from None
