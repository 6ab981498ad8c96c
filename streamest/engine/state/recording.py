"""A recording: JSON Lines, with a line for the starting state and then one for each event."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from operator import index
from typing import cast

from streamest.core.errors import UserError
from streamest.engine.messages import Adoption, Drop, Event, Message, Order
from streamest.engine.state.format1 import migrate
from streamest.engine.state.packing import FORMAT_VERSION, pack_state, unpack_state
from streamest.engine.state.parts import Part

MARK = b'{"streamest_recording":'


def start_line(parts: Iterable[Part] = ()) -> bytes:
    """Each start of a service adds one, so that a recording spans restarts."""
    return b"".join(start_line_in_pieces(parts))


def start_line_in_pieces(parts: Iterable[Part]) -> Iterator[bytes]:
    """So that a large fleet need not be copied whole."""
    yield MARK + b'%d,"state":[' % FORMAT_VERSION
    for number, part in enumerate(parts):
        yield (
            b"," * bool(number)
            + json.dumps([*part[:-1], b64encode(pack_state(part.state)).decode()]).encode()
        )
    yield b"]}\n"


def event_line(event: Event) -> bytes:
    # Escaping the bytes that are not UTF-8 keeps every payload exact, and the usual ones readable.
    fields = event._asdict().items()
    return _line(
        {
            k: v.decode(errors="surrogateescape") if isinstance(v, bytes) else v
            for k, v in fields
            if v is not False
        }
    )


def read_lines(lines: Iterable[bytes]) -> Iterator[list[Part] | Event]:
    """Raises UserError for a damaged line, unless a crash cut it short: then a start or the end follows."""
    damaged = None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if damaged and not line.startswith(MARK):
            raise UserError(f"line {damaged} of the recording is damaged")
        try:
            entry, damaged = _entry(line), None
        except UserError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            damaged = number
        else:
            yield entry


def _entry(line: bytes) -> list[Part] | Event:
    fields = json.loads(line)
    if version := fields.get("streamest_recording"):
        if version > FORMAT_VERSION:
            raise UserError(f"the recording has format {version}, from a newer streamest")
        parts = [Part._make([*names, unpack_state(b64decode(state))]) for *names, state in fields["state"]]
        return migrate(parts) if version == 1 else parts
    fields["arrival"] = index(fields["arrival"])
    if fields.keys() == {*Drop._fields}:
        return Drop(**fields)
    kind, body = (
        (Message, "payload")
        if "topic" in fields
        else (Order, "body")
        if "verb" in fields
        else (Adoption, "summary")
    )
    fields[body] = fields[body].encode(errors="surrogateescape")
    return cast(Event, kind(**fields))


def _line(fields: dict[str, object]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"
