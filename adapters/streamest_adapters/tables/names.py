"""Column names as people type them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from heapq import nlargest
from itertools import groupby, pairwise

from streamest.core.errors import UserError

TIME_NAMES = (
    "timestamp",
    "datetime",
    "time",
    "t",
    "ts",
    "stamp",
    "_time",
    "timestring",
    "lastchanged",
    "lastupdated",
    "date",
)
NO_KEY = "no"  # as --key: all the rows are one device's
_MOST_COMPARED = 1000


@lru_cache(maxsize=2**17)
def fold(name: str) -> str:
    """A name without spaces, letter case, a path's escapes, or the @ that no signal's name can hold."""
    return re.sub(r"[\s\\@]", "", unicodedata.normalize("NFKC", name)).casefold()


def words(name: str) -> list[str]:
    """
    >>> words("TimeUS"), words("flow_rate (mL/s)")
    (['time', 'us'], ['flow', 'rate', 'ml', 's'])
    """
    apart = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", apart.casefold())


def is_time_name(name: str) -> bool:
    """T is far more often a temperature."""
    return name != "T" and fold(name) in TIME_NAMES


def find(name: str, names: Sequence[str]) -> str | None:
    wanted = fold(name)
    matches = [each for each in names if each == name] or [each for each in names if fold(each) == wanted]
    if len(matches) > 1:
        raise UserError(f"{name!r} could be any of the columns {listed(matches)}. Rename all but one.")
    return matches[0] if matches else None


def first_of(usual: Sequence[str], names: Sequence[str]) -> str | None:
    """The column that has the earliest of these usual names, however its words are joined."""
    # Of t and T, the one that is spelled as usual comes last, and wins.
    ranked = sorted(names, key=lambda name: name in usual)
    by_word = {fold(name).replace("_", ""): name for name in ranked}
    return next((by_word[word] for each in usual if (word := each.replace("_", "")) in by_word), None)


def require(name: str, names: Sequence[str], kind: str = "column", hint: str = "") -> str:
    if (found := find(name, names)) is None:
        # difflib is slow, so of very many names it gets those that share the most letter pairs.
        pairs = {*pairwise(fold(name))}
        likely = nlargest(
            _MOST_COMPARED, names, key=lambda each: len(pairs.intersection(pairwise(fold(each))))
        )
        nearest = get_close_matches(name, likely, n=8, cutoff=0)
        raise UserError(f"there is no {kind} {name!r}. The nearest are {listed(nearest)}.{hint}")
    return found


def likeness(name: str) -> str:
    """What a name has in common with its mistypings."""
    return fold(name).strip(".,;:\0")


def by_likeness(names: Iterable[str]) -> dict[str, list[str]]:
    return {key: sorted(alike) for key, alike in groupby(sorted(names, key=likeness), likeness)}


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.60}" for name in names)
