"""Recognising what a sender has sent before, however long ago, in bounded memory."""

from array import array
from bisect import bisect_left, bisect_right
from typing import Literal

import numpy as np

from streamest.core.arrays import Ints
from streamest.core.state import State

REMEMBERED = 10_000  # the samples of a sender that are known one by one; in a fleet, a tenth of this

_FIRST = 16  # are never forgotten, since a clock that starts again comes by them
_MOST_SPANS = 256
_HOLE = 1.5  # usual intervals: a sample could be missing

Finding = Literal[
    "repeat",
    "forgotten",  # within a stretch that was received whole, so presumably a repeat
    "in a hole",
    "clashes",  # another sample had this stamp
    "new",
]


class Ledger:
    """The stamp and checksum of each recent sample, and the stretches of time that earlier ones covered.

    >>> ledger = Ledger(size=100)
    >>> for time in [*range(0, 3000, 10), *range(4000, 9000, 10)]:
    ...     ledger.add(time, mark=1)
    >>> [ledger.find(time, 1, interval=10) for time in (8990, 2000, 3500, 8985)]
    ['repeat', 'forgotten', 'in a hole', 'new']
    """

    __slots__ = ("_marks", "_room", "_size", "_spans", "_times")

    def __init__(self, size: int) -> None:
        self._times, self._marks, self._size = array("q"), array("I"), size
        self._room = _FIRST + size + size // 4  # forgetting moves every entry, so it is done seldom
        self._spans: list[int] = []  # starts and ends by turns, ascending

    def find(self, time: int, mark: int, interval: int) -> Finding:
        times = self._times
        if times and time > times[-1] and not (self._spans and time <= self._spans[-1]):
            return "new"
        first, end = bisect_left(times, time), bisect_right(times, time)
        if first < end:
            return "repeat" if mark in self._marks[first:end] else "clashes"
        if bisect_left(self._spans, time) % 2 or bisect_right(self._spans, time) % 2:
            return "forgotten"
        return (
            "in a hole"
            if 0 < first < len(times) and times[first] - times[first - 1] > _HOLE * interval
            else "new"
        )

    def add(self, time: int, mark: int) -> None:
        times = self._times
        if not times or time >= times[-1]:
            times.append(time)
            self._marks.append(mark)
        else:
            times.insert(place := bisect_right(times, time), time)
            self._marks.insert(place, mark)
        if len(times) > self._room:
            self._forget()

    def extend(self, times: Ints, marks: Ints) -> None:
        """`add` for samples in order, all after those kept."""
        self._times.frombytes(times.tobytes())
        self._marks.frombytes(marks.astype(np.uint32).tobytes())
        if len(self._times) > self._room:
            self._forget()

    def clear(self) -> None:
        del self._times[:], self._marks[:], self._spans[:]

    def export_state(self) -> State:
        return {"times": np.array(self._times), "marks": np.array(self._marks), "spans": list(self._spans)}

    def restore_state(self, state: State) -> None:
        self._times, self._marks = array("q", state["times"].tobytes()), array("I", state["marks"].tobytes())
        self._spans = list(state["spans"])

    def _forget(self) -> None:
        end = len(self._times) - self._size
        times = np.array(self._times[_FIRST : end + 1])  # with the next, so that spans meet
        del self._times[_FIRST:end], self._marks[_FIRST:end]
        intervals = np.diff(times)
        usual = np.median(intervals[intervals > 0]) if intervals.any() else 0
        holes = np.flatnonzero(intervals > _HOLE * usual)
        spans = np.array(self._spans, np.int64)
        starts = np.sort(np.r_[times[0], times[holes + 1], spans[::2]])
        ends = np.sort(np.r_[times[holes], times[-1], spans[1::2]])
        # Of too many holes the widest stay open, since a backlog is most likely to fill those.
        widths = starts[1:] - ends[:-1]
        kept = np.flatnonzero(widths > _HOLE * usual)
        kept = np.sort(kept[np.argsort(-widths[kept], kind="stable")[: _MOST_SPANS - 1]])
        self._spans = np.c_[np.r_[starts[0], starts[kept + 1]], np.r_[ends[kept], ends[-1]]].ravel().tolist()


class Identifiers:
    """The digests of the latest distinct ids."""

    __slots__ = ("_digests",)

    def __init__(self) -> None:
        self._digests: dict[int, None] = {}

    def seen(self, digest: int) -> bool:
        if digest in self._digests:
            return True
        self._digests[digest] = None
        if len(self._digests) > 2 * REMEMBERED:
            self._digests = dict.fromkeys([*self._digests][-REMEMBERED:])
        return False

    def export_state(self) -> Ints:
        return np.fromiter(self._digests, np.int64)

    def restore_state(self, digests: Ints) -> None:
        self._digests = dict.fromkeys(digests.tolist())
