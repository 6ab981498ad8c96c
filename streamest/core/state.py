"""Exported state: a flat mapping of names to arrays and JSON values."""

import json
from functools import cache
from typing import Any, TypeVar
from zlib import crc32

import numpy as np

State = dict[str, Any]
Group = TypeVar("Group", bound=tuple[Any, ...])

_layout = cache(str)


def nest(prefix: str, state: State) -> State:
    """`state` with its names moved under `prefix`."""
    return {f"{prefix}.{name}": value for name, value in state.items()}


def part(prefix: str, state: State) -> State:
    """The inverse of `nest`."""
    start = f"{prefix}."
    return {name.removeprefix(start): value for name, value in state.items() if name.startswith(start)}


def checksum(state: State) -> int:
    """Of every name, layout and value. It survives storing the values as JSON, in any order."""
    total, outline = 0, []
    for name, value in sorted(state.items()):
        if isinstance(value, np.ndarray):
            total, value = crc32(value.tobytes(), total), [_layout(value.dtype), value.shape]
        outline.append([name, value])
    return crc32(json.dumps(outline).encode(), total)


def flatten(group: Any) -> State:
    """Copy a NamedTuple of arrays, numbers and further NamedTuples. A field named `scratch` is left out."""
    state: State = {}
    for name, value in group._asdict().items():
        if name == "scratch":
            continue
        if isinstance(value, tuple):
            state |= nest(name, flatten(value))
        else:
            state[name] = value.copy() if isinstance(value, np.ndarray) else value
    return state


def unflatten(fresh: Group, state: State) -> Group:
    """The inverse of `flatten`. `fresh` is a new group, which gives the types and the scratch."""
    fields: State = {}
    for name, value in zip(fresh._fields, fresh, strict=True):  # type: ignore[attr-defined]
        if name == "scratch":
            fields[name] = value
        elif isinstance(value, tuple):
            fields[name] = unflatten(value, part(name, state))
        elif isinstance(value, np.ndarray):
            fields[name] = np.array(state[name], value.dtype, order="C")
        else:
            fields[name] = type(value)(state[name])
    return type(fresh)(**fields)
