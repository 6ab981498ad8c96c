"""States and events as bytes. Both are part of the stored format, and neither can hold code."""

import json
import math
import struct
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from streamest.core.state import State
from streamest.engine.messages import Adoption, Drop, Event, Message, Order

FORMAT_VERSION = 2

_EVENT = struct.Struct("<qBHI")  # arrival, flags, and the lengths of the name and body that follow
_RETAINED, _BACKLOG, _ADOPTION, _DROP, _ORDER = 1, 2, 4, 8, 16
_layout = cache(dtype_to_descr)


def pack_state(state: State) -> bytes:
    """A line of JSON, with the plain values and the arrays' layouts, and then the arrays' bytes."""
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    header = {
        "values": {name: value for name, value in state.items() if name not in arrays},
        "arrays": {name: [_layout(array.dtype), array.shape] for name, array in arrays.items()},
    }
    return b"".join([json.dumps(header).encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def unpack_state(packed: bytes) -> State:
    """
    >>> unpack_state(pack_state({"n": 2, "rows": np.ones((1, 2))}))
    {'n': 2, 'rows': array([[1., 1.]])}
    """
    start = packed.index(b"\n") + 1
    header = json.loads(packed[:start])
    state: State = header["values"]
    for name, (layout, shape) in header["arrays"].items():
        state[name] = (
            np.frombuffer(packed, descr_to_dtype(layout), math.prod(shape), start).reshape(shape).copy()
        )
        start += state[name].nbytes
    return state


def pack_event(event: Event) -> bytes:
    if isinstance(event, Message):
        flags = event.retained * _RETAINED | event.backlog * _BACKLOG
        name, body = event.topic.encode(), event.payload
    elif isinstance(event, Adoption):
        flags, name, body = _ADOPTION, f"{event.estimator}/{event.key}".encode(), event.summary
    elif isinstance(event, Drop):
        flags, name, body = _DROP, event.key.encode(), b""
    else:
        flags, name, body = _ORDER, "/".join(event[:3]).encode(), event.body
    return _EVENT.pack(event.arrival, flags, len(name), len(body)) + name + body


def unpack_events(groups: Iterable[bytes]) -> Iterator[Event]:
    """The events of each group, which is packed events end to end."""
    for packed in groups:
        end = 0
        while end < len(packed):
            arrival, flags, name_length, body_length = _EVENT.unpack_from(packed, end)
            middle = end + _EVENT.size + name_length
            end = middle + body_length
            name, body = packed[middle - name_length : middle].decode(), packed[middle:end]
            if flags & _ADOPTION:
                estimator, key = name.split("/")
                yield Adoption(estimator, key, body, arrival)
            elif flags & _ORDER:
                yield Order._make([*name.split("/"), body, arrival])
            elif flags & _DROP:
                yield Drop(name, arrival)
            else:
                yield Message(name, body, arrival, bool(flags & _RETAINED), bool(flags & _BACKLOG))
