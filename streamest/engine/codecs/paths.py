"""Paths into a JSON document: keys and list positions joined by dots, with "." for the whole."""

import re
from collections.abc import Callable
from typing import Any

from pydantic_core import SchemaValidator, core_schema

_UNESCAPED_DOT = re.compile(r"(?<!\\)\.")
_MOST_SPELLINGS = 256  # each number in a path doubles them


def path_steps(path: str) -> list[str]:
    return [] if path == "." else [step.replace("\\.", ".") for step in _UNESCAPED_DOT.split(path)]


def extractor(fields: dict[str, tuple[str, core_schema.CoreSchema, Any]]) -> Callable[[Any], dict[str, Any]]:
    """One call that follows each field's path from `{"": document}`, and coerces what it finds.

    A field is its path, its schema, and what stands for it when it is absent.
    """
    schema = {
        name: core_schema.typed_dict_field(
            core_schema.with_default_schema(kind, default=default), validation_alias=_spellings(path)
        )
        for name, (path, kind, default) in fields.items()
    }
    return SchemaValidator(
        core_schema.typed_dict_schema(schema, config={"loc_by_alias": False})
    ).validate_python


def put(root: dict[str, Any], path: str, value: object) -> None:
    """Set a value in the document `root[""]`."""
    *way, last = "", *path_steps(path)
    for step in way:
        root = root.setdefault(step, {})
    root[last] = value


def _spellings(path: str) -> list[list[str | int]]:
    """The ways to follow a path: a number is a position or a key, and the whole may be one key with dots."""
    ways: list[list[str | int]] = [[""]]
    for step in path_steps(path):
        readings: list[str | int] = [int(step), step] if step.isdecimal() and len(step) < 10 else [step]
        ways = [[*way, reading] for way in ways for reading in readings][:_MOST_SPELLINGS]
    return [*ways, ["", path]] if len(ways[0]) > 2 else ways
