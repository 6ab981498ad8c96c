"""MQTT topic patterns. `{key}` is a level that matches like `+`, and names a unit of a fleet."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Annotated

from pydantic import AfterValidator

KEY, TAG = "{key}", "{tag}"
_ONE_LEVEL = ("+", KEY)
_LONGEST_KEY = 200


def subscription(pattern: str) -> str:
    return pattern.replace(KEY, "+")


def is_key(text: str) -> bool:
    """Whether it can stand as a level of any topic that we publish to."""
    return 0 < len(text) <= _LONGEST_KEY and text.isprintable() and text[0] != "$" and not {*text} & {*"/+#"}


def key_in(topic: str, pattern: str) -> str | None:
    """The `{key}` level of a topic that the pattern matches, "" if it has none, or None for no match.

    >>> key_in("fleet/r2/pose", "fleet/{key}/#"), key_in("a/b", "a/+"), key_in("a/b", "a")
    ('r2', '', None)
    """
    key = ""
    for level, wanted in zip_longest(topic.split("/"), pattern.split("/")):
        if wanted == "#":
            break
        if level is None or (wanted not in _ONE_LEVEL and level != wanted):
            return None
        if wanted == KEY:
            key = level
    return key


def key_among(topic: str, patterns: Iterable[str]) -> str | None:
    """`key_in` for the first of the patterns that matches."""
    return next((key for pattern in patterns if (key := key_in(topic, pattern)) is not None), None)


def overlap(first: str, second: str) -> bool:
    """Whether some topic matches both patterns."""
    for levels in zip_longest(first.split("/"), second.split("/")):
        if "#" in levels:
            return True
        if None in levels or (levels[0] != levels[1] and not set(levels) & set(_ONE_LEVEL)):
            return False
    return True


def covers(wide: str, narrow: str) -> bool:
    """Whether every topic that one subscription matches, the wide one does too.

    >>> covers("a/#", "a/+"), covers("a/+", "a/b"), covers("a/+", "a/#"), covers("a/b", "a/+")
    (True, True, False, False)
    """
    for level, wanted in zip_longest(narrow.split("/"), wide.split("/")):
        if wanted == "#":
            break
        if level in (None, "#") or wanted not in ("+", level):
            return False
    return wide.startswith("$") or not narrow.startswith("$")  # a leading wildcard skips $ topics


def _pattern(text: str) -> str:
    levels = text.split("/")
    if not text or not text.isprintable() or len(text) > 1000:
        raise ValueError("a topic must have 1 to 1,000 printable characters")
    if levels[0] == "$share":
        raise ValueError("$share deals one stream out among consumers, which ruins a model; split by topic")
    mixed = any(set(level) & set("+#{}") and level not in (*_ONE_LEVEL, TAG, "#") for level in levels)
    if mixed or "#" in levels[:-1] or levels.count(KEY) > 1 or levels.count(TAG) > 1:
        raise ValueError(
            f"in {text!r}, +, #, {KEY} and {TAG} must be whole levels, with # last and each name once"
        )
    return text


def _outgoing(text: str) -> str:
    if set(_pattern(text)) & set("+#") or TAG in text or text.startswith("$"):
        raise ValueError(f"{text!r} cannot be published to: it has a wildcard or starts with $")
    return text


def _level(text: str) -> str:
    if not text or not text.isprintable() or set(text) & set("/+#{}"):
        raise ValueError(f"{text!r} goes into topics, so it must be printable text without /, +, #, {{ or }}")
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]
Outgoing = Annotated[str, AfterValidator(_outgoing)]
Level = Annotated[str, AfterValidator(_level)]
