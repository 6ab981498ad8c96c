"""The recent past of a signal, and of an estimator's receipts."""

from array import array
from bisect import bisect_left, bisect_right
from itertools import pairwise

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.state import State
from streamest.engine.clock import INTERVALS, default_max_age

_SPARE = 16  # samples kept beyond the horizon, for the median interval and for samples out of order


class Timeline:
    """Rows of `width` numbers in time order: those within `horizon` of the newest, up to about `cap`."""

    __slots__ = ("_cap", "_horizon", "_trim_at", "times", "values", "width")

    def __init__(self, horizon: int, cap: int) -> None:
        self.times, self.values, self.width = array("q"), array("d"), 1
        self._horizon, self._cap, self._trim_at = horizon, cap, 0

    def clear(self) -> None:
        del self.times[:], self.values[:]

    def export_state(self) -> State:
        rows = np.array(self.values).reshape(len(self.times), self.width)
        return {"times": np.array(self.times), "values": rows, "trim_at": self._trim_at}

    def restore_state(self, state: State) -> None:
        self.times, self.values = array("q", state["times"].tobytes()), array("d", state["values"].tobytes())
        self.width, self._trim_at = state["values"].shape[1], state["trim_at"]

    def _trim(self) -> None:
        times = self.times
        if times:
            cut = max(bisect_right(times, times[-1] - self._horizon) - _SPARE, len(times) - self._cap, 0)
            del times[:cut], self.values[: cut * self.width]
        # Trimming moves every row, so it waits until there is a good share to drop.
        self._trim_at = len(times) + max(4 * _SPARE, len(times) // 8)


class History(Timeline):
    """One signal's readings. Of two at one time, the later to arrive stands.

    >>> history = History(horizon=100, cap=1000, max_age=5)
    >>> for time, value in [(10, 1.0), (20, 3.0), (12, 2.0)]:
    ...     history.add(time, value, arrival=0)
    >>> [history.fresh_at(time) for time in (9, 11, 17, 18, 20)]
    [None, 1.0, 2.0, None, 3.0]
    """

    __slots__ = ("_least_age", "_max_age", "_stated_age", "heard")

    def __init__(self, horizon: int, cap: int, max_age: int | None, least_age: int = 0) -> None:
        super().__init__(horizon, cap)
        self.heard = 0  # when the newest reading arrived
        self._stated_age = self._max_age = max_age
        self._least_age = least_age

    @property
    def max_age(self) -> int:
        if self._max_age is None:
            self._max_age = self._max_age_at(len(self.times) - 1)
        return self._max_age

    def add(self, time: int, value: float, arrival: int) -> None:
        times = self.times
        if len(times) >= self._trim_at:
            self._trim()
        self._max_age = self._stated_age
        if not times or time > times[-1]:
            times.append(time)
            self.values.append(value)
            self.heard = arrival
        elif times[place := bisect_left(times, time)] == time:
            self.values[place] = value
            self.heard = arrival if time == times[-1] else self.heard
        else:
            times.insert(place, time)
            self.values.insert(place, value)

    def extend(self, times: Ints, values: Floats, arrival: int) -> None:
        """`add` for readings in strict time order, all after those kept."""
        self.times.frombytes(times.tobytes())
        self.values.frombytes(values.tobytes())
        self._max_age, self.heard = self._stated_age, arrival
        self._trim()

    def held_at(self, time: int) -> float | None:
        """The last reading up to that time, however old."""
        place = bisect_right(self.times, time)
        return self.values[place - 1] if place else None

    def fresh_at(self, time: int) -> float | None:
        """The last reading up to that time, unless it is older than `max_age` by then."""
        place = bisect_right(self.times, time) - 1
        if place < 0:
            return None
        if age := time - self.times[place]:
            recent = self._stated_age or place >= len(self.times) - 1
            if age > (self.max_age if recent else self._max_age_at(place)):
                return None
        return self.values[place]

    def export_state(self) -> State:
        return super().export_state() | {"heard": self.heard}

    def restore_state(self, state: State) -> None:
        super().restore_state(state)
        self.heard = state["heard"]

    def _max_age_at(self, place: int) -> int:
        """The default, by the pace up to that reading."""
        recent = self.times[max(0, place - INTERVALS) : place + 1]
        return max(self._least_age, default_max_age([later - earlier for earlier, later in pairwise(recent)]))


class Receipts(Timeline):
    """The receipt of each estimate, so that a late measurement is compared with what was said at its time."""

    __slots__ = ()

    def add(self, time: int, receipt: tuple[float, ...]) -> None:
        if len(self.times) >= self._trim_at:
            self._trim()
        if not self.times or time >= self.times[-1]:
            self.width = len(receipt)
            self.times.append(time)
            self.values.extend(receipt)

    def latest_between(self, start: int, end: int) -> tuple[float, ...]:
        place = bisect_right(self.times, end) - 1
        if place < 0 or self.times[place] < start:
            return ()
        return tuple(self.values[place * self.width : (place + 1) * self.width])
