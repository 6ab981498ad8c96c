"""Exported state: a flat mapping of names to arrays and JSON values."""

from typing import Any, TypeVar

import numpy as np

State = dict[str, Any]
Group = TypeVar("Group", bound=tuple[Any, ...])


def nest(prefix: str, state: State) -> State:
    """`state` with its names moved under `prefix`."""
    return {f"{prefix}.{name}": value for name, value in state.items()}


def part(prefix: str, state: State) -> State:
    """The inverse of `nest`."""
    start = f"{prefix}."
    return {name.removeprefix(start): value for name, value in state.items() if name.startswith(start)}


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
            stored = state[name]
            # Kernels do not check bounds, so another layout must never reach them.
            if (stored.dtype, stored.ndim) != (value.dtype, value.ndim):
                raise ValueError(f"the stored array {name!r} has another layout than this estimator's")
            fields[name] = np.array(stored, value.dtype, order="C")
        else:
            fields[name] = type(value)(state[name])
    return type(fresh)(**fields)
