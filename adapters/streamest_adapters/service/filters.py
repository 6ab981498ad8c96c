"""What the service subscribes to, and what a delivered topic means."""

from functools import lru_cache
from itertools import combinations, islice, zip_longest

from streamest.engine.config import Config
from streamest.engine.topics import key_in, overlap


class Filters:
    def __init__(self, config: Config) -> None:
        self.own = config.status_topic, config.probe_topic
        self.subscriptions = [*disjoint(config.subscriptions), *self.own]
        self._patterns = [*self.own, *config.subscriptions]
        self.meant = lru_cache(4 * config.max_keys)(self._meant)

    def brings(self, topic: str) -> bool:
        """A merged filter brings topics that no source wants."""
        return any(
            key_in(topic, pattern.replace(".", dot)) is not None
            for pattern in self.subscriptions
            for dot in "./"
        )

    def _meant(self, topic: str) -> str | None:
        """The topic as the config spells it, or None if nothing there asks for it."""
        if any(key_in(topic, pattern) is not None for pattern in self._patterns):
            return topic
        return next(filter(None, (with_dots(topic, pattern) for pattern in self._patterns)), None)


def disjoint(patterns: list[str]) -> list[str]:
    """Filters that match all that the patterns do, and no topic twice: a broker may send a copy for each.

    >>> disjoint(["plant/+/flow", "plant/a/+", "lab/#"])
    ['lab/#', 'plant/+/+']
    """
    for first, second in combinations(patterns, 2):
        if overlap(first, second):
            return disjoint([*{*patterns} - {first, second}, _cover(first, second)])
    return sorted(patterns)


def with_dots(topic: str, pattern: str) -> str | None:
    """The topic that matched the pattern at a broker that then turned its dots into slashes.

    >>> with_dots("v1/0/r2/pose", "v1.0/+/#"), with_dots("v1/1/r2", "v1.0/+/#")
    ('v1.0/r2/pose', None)
    """
    if key_in(topic, pattern.replace(".", "/")) is None:
        return None
    pieces = iter(topic.split("/"))
    named = (level for level in pattern.split("/") if level != "#")
    return "/".join([*(".".join(islice(pieces, level.count(".") + 1)) for level in named), *pieces])


def _cover(first: str, second: str) -> str:
    levels: list[str] = []
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return "/".join([*levels, "#"])
        levels.append(one if one == other else "+")
    return "/".join(levels)
