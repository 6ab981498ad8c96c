"""From a payload's bytes to samples."""

import re
from math import isnan, nan
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import SchemaValidator, core_schema, from_json

from streamest.core.samples import LARGEST
from streamest.engine.config import Source
from streamest.engine.stamps import to_nanoseconds

_WORDS = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0, "null": nan}
_UNESCAPED_DOT = re.compile(r"(?<!\\)\.")
_MOST_SPELLINGS = 256  # each number in a path doubles them


class Sample(NamedTuple):
    time: int
    stamp: Any  # the time as it was spelled, or None if the sample had none
    values: list[float]  # in the order of the source's signals, with NaN for no reading
    quality: Any = None
    id: Any = None
    in_array: bool = False  # arrays and tables can overlap, and so repeat a sample


class Unreadable(ValueError):
    """A payload that is refused whole. `reason` is what it is counted as."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Decoder:
    """Reads one source's payloads.

    >>> source = Source(topic="rig", time="t", signals={"x": "pos.0", "y": "load"})
    >>> Decoder(source).decode(b'{"t": 2, "pos": ["1.5", 0]}', arrival=0)
    [Sample(time=2000000000, stamp=2, values=[1.5, nan], quality=None, id=None, in_array=False)]
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        paths = list(source.paths.values())
        self._bare = paths == ["."] and not source.samples and not source.time
        self._positional = not source.samples and any(
            path_steps(path)[0].isdecimal() for path in paths if path != "."
        )
        self._array = _extractor({"samples": (source.samples or ".", core_schema.any_schema(), None)})
        extras = {"time": source.time, "quality": source.quality and source.quality.path, "id": source.id}
        self._fields = _extractor(
            {f"@{name}": (path, core_schema.any_schema(), None) for name, path in extras.items() if path}
            | {name: (path, _reading(), nan) for name, path in source.paths.items()}
        )

    def decode(self, payload: bytes, arrival: int) -> list[Sample]:
        """Raises Unreadable. A sample with no readings is left out."""
        try:
            document = payload.decode().strip().strip('"') if self._bare else from_json(payload)
        except ValueError as error:
            raise Unreadable("unreadable", f"{payload[:60]!r} is not JSON: {error}") from None
        samples, entries, source = [], self._entries(document), self._source
        stamped, unit, in_array = source.time, source.time_unit, entries is not None
        for entry in [document] if entries is None else entries:
            try:
                fields = self._fields({"": entry})
                stamp = fields.pop("@time", None)
                quality, identifier = fields.pop("@quality", None), fields.pop("@id", None)
                values = [*fields.values()]
                if not (isnan(values[0]) and all(map(isnan, values))):
                    time = to_nanoseconds(stamp, unit) if stamped else arrival
                    samples.append(Sample(time, stamp, values, quality, identifier, in_array))
            except ValidationError as error:
                mistake = error.errors()[0]
                detail = f"{mistake['loc'][0]}: {mistake['input']!r:.60} is not a finite number"
                raise Unreadable("unreadable", detail) from None
            except ValueError as error:
                detail = f"there is no time at {stamped!r}" if stamp is None else str(error)
                raise Unreadable("bad_time", detail) from None
        return samples

    def _entries(self, document: Any) -> list[Any] | None:
        """The array of samples, or None if the document is one sample."""
        if self._source.samples:
            entries = self._array({"": document})["samples"]
            if not isinstance(entries, list):
                raise Unreadable("unreadable", f"there is no array at {self._source.samples!r}")
            return entries
        if type(document) is dict or self._bare:
            return None
        if type(document) is not list:
            raise Unreadable("unreadable", f"{document!r:.60} is not a JSON object or array")
        return None if self._positional and not (document and type(document[0]) is list) else document


def _reading() -> core_schema.CoreSchema:
    number = core_schema.float_schema(allow_inf_nan=False, ge=-LARGEST, le=LARGEST)
    word = core_schema.no_info_plain_validator_function(_from_word)
    return core_schema.union_schema([number, word], mode="left_to_right")


def _from_word(given: object) -> float:
    word = "null" if given is None else given
    if not isinstance(word, str) or word.lower() not in _WORDS:
        raise ValueError
    return _WORDS[word.lower()]


def _extractor(fields: dict[str, tuple[str, core_schema.CoreSchema, Any]]) -> Any:
    """One call that follows each path from `{"": document}`, and coerces what it finds."""
    schema = {
        name: core_schema.typed_dict_field(
            core_schema.with_default_schema(kind, default=default), validation_alias=_spellings(path)
        )
        for name, (path, kind, default) in fields.items()
    }
    return SchemaValidator(
        core_schema.typed_dict_schema(schema, config={"loc_by_alias": False})
    ).validate_python


def path_steps(path: str) -> list[str]:
    return [] if path == "." else [step.replace("\\.", ".") for step in _UNESCAPED_DOT.split(path)]


def _spellings(path: str) -> list[list[str | int]]:
    """The ways to follow a path: a number is a position or a key, and the whole may be one key with dots."""
    ways: list[list[str | int]] = [[""]]
    for step in path_steps(path):
        readings: list[str | int] = [int(step), step] if step.isdecimal() and len(step) < 10 else [step]
        ways = [[*way, reading] for way in ways for reading in readings][:_MOST_SPELLINGS]
    return [*ways, ["", path]] if len(ways[0]) > 2 else ways
