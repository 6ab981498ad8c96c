"""Recognising what was sent before."""

from collections import deque
from collections.abc import Iterable
from typing import TypeVar

from streamest.core.arrays import Ints

REMEMBERED = 10_000

Integers = TypeVar("Integers", int, Ints)


def fingerprint(time: Integers, checksum: Integers) -> Integers:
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

    def remember(self, marks: list[int]) -> None:
        """`seen` for many distinct marks."""
        new = [mark for mark in marks if mark not in self._marks]
        self._marks.update(new)
        self.in_order.extend(new)
        self._marks.difference_update(
            [self.in_order.popleft() for _ in range(len(self.in_order) - REMEMBERED)]
        )

    def seen(self, mark: int) -> bool:
        if mark in self._marks:
            return True
        self._marks.add(mark)
        self.in_order.append(mark)
        if len(self.in_order) > REMEMBERED:
            self._marks.remove(self.in_order.popleft())
        return False
