"""Recognising what was sent before."""

from collections import deque
from collections.abc import Iterable

REMEMBERED = 10_000


def fingerprint(time: int, checksum: int) -> int:
    """64 bits from a time and a CRC-32. Unlike `hash`, it is the same in every process."""
    return time ^ checksum << 31


class Repeats:
    """The latest distinct fingerprints.

    >>> repeats = Repeats()
    >>> [repeats.seen(mark) for mark in (1, 2, 1)]
    [False, False, True]
    """

    def __init__(self, marks: Iterable[int] = ()) -> None:
        self.in_order = deque(marks)
        self._marks = set(self.in_order)

    def seen(self, mark: int) -> bool:
        if mark in self._marks:
            return True
        self._marks.add(mark)
        self.in_order.append(mark)
        if len(self.in_order) > REMEMBERED:
            self._marks.remove(self.in_order.popleft())
        return False
