"""The one kind of error that a command reports without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause, and the fix if there is one."""


def nearest(name: str, names: Iterable[str]) -> str:
    """What a mistyped name may have meant.

    >>> nearest("presure", ["flow", "pressure"])
    'pressure'
    """
    return get_close_matches(name, list(names), n=1, cutoff=0)[0]
