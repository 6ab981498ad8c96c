"""Paths into a JSON document: keys and list positions joined by dots, with "." for the whole.

`[id=flow]` chooses, of a list, the element whose `id` is `flow`. Of an object, it asks that this is so.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator, core_schema

from streamest.engine.codecs.codec import Unreadable

_UNESCAPED_DOT = re.compile(r"(?<!\\)\.")
_CHOICE = re.compile(r"(?<!\\)\[([^][=]+)=((?:\\.|[^]\\])*+)\]\.?")
_MOST_SPELLINGS = 256  # each number in a path doubles them
_AS_SAMPLES = "read the list by samples, or choose more narrowly"


class Choice(NamedTuple):
    path: str
    label: str


Step = str | Choice


@lru_cache(4096)
def path_steps(path: str) -> tuple[Step, ...]:
    """
    >>> path_steps("values[id=PLC.flow].v.0")
    ('values', Choice(path='id', label='PLC.flow'), 'v', '0')
    """
    if path == ".":
        return ()
    if choice := _CHOICE.search(path):
        before, after = (path_steps(part or ".") for part in (path[: choice.start()], path[choice.end() :]))
        return (*before, Choice(choice[1], re.sub(r"\\([]\\])", r"\1", choice[2])), *after)
    return tuple(step.replace("\\.", ".").replace("\\[", "[") for step in _UNESCAPED_DOT.split(path))


def choosing(path: str, label: str) -> str:
    """A choice as it is written."""
    return "[{}={}]".format(path, re.sub(r"[]\\]", r"\\\g<0>", label))


def label(value: object) -> str | None:
    """A value as it is compared with a config's, or names a unit.

    >>> [label(value) for value in ("a", 7, 7.0, True, None, [])]
    ['a', '7', '7', 'true', None, None]
    """
    if isinstance(value, str):
        return value
    return str(value).lower().removesuffix(".0") if isinstance(value, int | float) else None


def extractor(fields: dict[str, tuple[str, core_schema.CoreSchema, Any]]) -> Callable[[Any], dict[str, Any]]:
    """One call that follows each field's path from a root, and coerces what it finds.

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


def rooter(paths: Iterable[str]) -> Callable[[Any], dict[str, Any]] | None:
    """Makes a document's root: it is at "", beside what each path with a choice finds. None if none has one.

    A list is gone through once, however many paths choose from it.
    """
    wanted: dict[tuple[tuple[Step, ...], tuple[Step, ...]], dict[str | None, dict[str, Sequence[Step]]]] = {}
    for path in paths:
        for at, step in enumerate(steps := path_steps(path)):
            if isinstance(step, Choice):
                by_label = wanted.setdefault((steps[:at], path_steps(step.path)), {})
                by_label.setdefault(step.label, {})[path] = steps[at + 1 :]
                break

    def root(document: Any) -> dict[str, Any]:
        found = {"": document}
        for (to_list, to_label), by_label in wanted.items():
            for element in _elements(_follow(document, to_list)):
                for name in _follow(element, to_label):
                    for path, rest in by_label.get(label(name), {}).items():
                        for value in _follow(element, rest):
                            if path in found:
                                raise Unreadable(f"several elements fit {path!r}; {_AS_SAMPLES}")
                            found[path] = value
        return found

    return root if wanted else None


def put(root: dict[str, Any], path: str, value: object) -> None:
    """Set a value in the document `root[""]`."""
    holder, key, labels = root, "", dict[str, str]()
    for step in path_steps(path):
        if isinstance(step, Choice):
            labels[step.path] = step.label
        else:
            holder = _element(holder.setdefault(key, []), labels) if labels else holder.setdefault(key, {})
            key, labels = step, {}
    holder[key] = value


def _element(elements: list[Any], labels: dict[str, str]) -> Any:
    """The one with these labels, which is added if there is none."""
    for element in elements:
        if all(_follow(element, path_steps(path)) == [name] for path, name in labels.items()):
            return element
    root: dict[str, Any] = {}
    for path, name in labels.items():
        put(root, path, name)
    elements.append(root[""])
    return root[""]


def _follow(value: Any, steps: Sequence[Step]) -> list[Any]:
    """All that the steps lead to."""
    for at, step in enumerate(steps):
        if isinstance(step, Choice):
            to_label, rest = path_steps(step.path), steps[at + 1 :]
            chosen = (one for one in _elements([value]) if step.label in map(label, _follow(one, to_label)))
            return [found for one in chosen for found in _follow(one, rest)]
        if type(value) is dict and step in value:
            value = value[step]
        elif type(value) is list and _is_position(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return []
    return [value]


def _elements(found: list[Any]) -> list[Any]:
    return found[0] if found and type(found[0]) is list else found


def _is_position(step: str) -> bool:
    return step.isdecimal() and len(step) < 10


def _spellings(path: str) -> list[list[str | int]]:
    """The ways to follow a path: a number is a position or a key, and the whole may be one key as it is."""
    ways: list[list[str | int]] = [[""]]
    for step in path_steps(path):
        if isinstance(step, Choice):
            return [[path], ["", path]]
        readings: list[str | int] = [int(step), step] if _is_position(step) else [step]
        ways = [[*way, reading] for way in ways for reading in readings][:_MOST_SPELLINGS]
    return [*ways, ["", path]] if len(ways[0]) > 2 else ways
