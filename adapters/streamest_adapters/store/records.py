"""What a state file holds, whatever the database: numbered journal entries, and records as of one of them."""

import json
import struct
from collections.abc import Iterable
from typing import Literal, NamedTuple

from streamest.engine.state.packing import pack_state, unpack_state
from streamest.engine.state.parts import Part

Shelf = Literal[
    "key",  # a key's parts. The empty key's is the base: the journal begins after it.
    "counts",  # the engine's shared parts, as of the newest record of any key
    "set_aside",  # a key's models that do not fit the config
    "note",  # JSON, by name
]
_LENGTHS = struct.Struct("<IQ")  # of a part's label and of its state


class Entry(NamedTuple):
    position: int
    now: int  # the engine's time after the events
    events: bytes  # packed, end to end


class Record(NamedTuple):
    shelf: Shelf
    key: str
    position: int
    body: bytes | None  # None removes it


def note(name: str, value: object) -> Record:
    return Record("note", name, 0, json.dumps(value).encode())


def pack_parts(parts: Iterable[Part]) -> bytes | None:
    pieces = []
    for part in parts:
        label, state = json.dumps(part[:-1]).encode(), pack_state(part.state)
        pieces += [_LENGTHS.pack(len(label), len(state)), label, state]
    return b"".join(pieces) or None


def unpack_parts(packed: bytes) -> list[Part]:
    parts, end = [], 0
    while end < len(packed):
        label_length, state_length = _LENGTHS.unpack_from(packed, end)
        middle = end + _LENGTHS.size + label_length
        end = middle + state_length
        label = json.loads(packed[middle - label_length : middle])
        parts.append(Part._make([*label, unpack_state(packed[middle:end])]))
    return parts
