"""The recent past of a signal, and of an estimator's answers."""

import math
from array import array
from bisect import bisect_left, bisect_right
from itertools import pairwise

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.durations import HOUR, SECOND
from streamest.core.state import State
from streamest.engine.time.clock import INTERVALS, default_max_age, is_regular, median
from streamest.engine.time.stamps import LAST_TIME

SPARE = 96  # rows kept beyond the horizon, for a signal's pace and noise and for samples out of order

# Each divides the next, so what one grid has kept, a coarser one can use.
_GRIDS = (
    *(SECOND // n for n in (1000, 100, 10, 2, 1)),
    10 * SECOND,
    60 * SECOND,
    600 * SECOND,
    HOUR,
    24 * HOUR,
)


class Timeline:
    """Rows of `width` numbers in time order, back to `horizon` before the newest.

    Past `cap` rows, the older ones are thinned to the last before each line of a grid. A time on the grid,
    such as a lab sample's whole second, then still finds exactly the row that stood at it.
    """

    __slots__ = ("_cap", "_horizon", "_trim_at", "grid", "thinned_until", "times", "values", "width")

    def __init__(self, horizon: int, cap: int) -> None:
        self.times, self.values, self.width = array("q"), array("d"), 1
        self.grid, self.thinned_until = 0, -LAST_TIME
        self._horizon, self._cap, self._trim_at = horizon, max(cap, 2 * SPARE), 0

    def append(self, time: int, row: tuple[float, ...]) -> None:
        """A row that is behind the newest is left out."""
        if len(row) != self.width:
            self.clear()
            self.width = len(row)
        if len(self.times) >= self._trim_at:
            self._trim()
        if not self.times or time >= self.times[-1]:
            self.times.append(time)
            self.values.extend(row)

    def latest_between(self, start: int, end: int) -> tuple[float, ...]:
        place = bisect_right(self.times, end) - 1
        if place < 0 or self.times[place] < start:
            return ()
        return tuple(self.values[place * self.width : (place + 1) * self.width])

    def clear(self) -> None:
        del self.times[:], self.values[:]
        self.grid, self.thinned_until = 0, -LAST_TIME

    def export_state(self) -> State:
        rows = np.array(self.values).reshape(len(self.times), self.width)
        thinning = {"grid": self.grid, "thinned_until": self.thinned_until, "trim_at": self._trim_at}
        return {"times": np.array(self.times), "values": rows} | thinning

    def restore_state(self, state: State) -> None:
        self.times, self.values = array("q", state["times"].tobytes()), array("d", state["values"].tobytes())
        self.width, self._trim_at = state["values"].shape[1], state["trim_at"]
        self.grid, self.thinned_until = state["grid"], state["thinned_until"]

    def _trim(self) -> None:
        if times := self.times:
            cut = max(bisect_right(times, times[-1] - self._horizon) - SPARE, 0)
            del times[:cut], self.values[: cut * self.width]
        if len(times) > self._cap:
            self._thin()
        # Trimming moves every row, so it waits until there is a good share to drop.
        self._trim_at = len(self.times) + max(SPARE // 2, len(self.times) // 8)

    def _thin(self) -> None:
        """Leave the newest quarter of the cap whole, and at most half the cap before it."""
        times, rows = np.array(self.times), np.array(self.values).reshape(-1, self.width)
        older, room = len(times) - max(self._cap // 4, SPARE), self._cap // 2
        for grid in (grid for grid in _GRIDS if grid >= self.grid):
            lines = -(-times[: older + 1] // grid)
            if len(kept := np.flatnonzero(np.diff(lines))) <= room:
                break
        kept = np.r_[kept[-room:], older : len(times)]
        self.grid, self.thinned_until = grid, int(times[older])
        self.times, self.values = array("q", times[kept].tobytes()), array("d", rows[kept].tobytes())


class History(Timeline):
    """One signal's readings. Of two at one time, the later to arrive stands. An infinite one ends the last.

    >>> history = History(horizon=100, cap=1000, max_age=5)
    >>> for time, value in [(10, 1.0), (20, 3.0), (12, 2.0), (22, math.inf)]:
    ...     history.add(time, value, heard=0)
    >>> [history.fresh_at(time) for time in (9, 11, 17, 18, 20, 22)]
    [None, 1.0, 2.0, None, 3.0, None]
    """

    __slots__ = ("_least_age", "_pace", "_pace_at", "_stated_age", "heard")

    def __init__(self, horizon: int, cap: int, max_age: int | None, least_age: int = 0) -> None:
        super().__init__(horizon, cap)
        self.heard = 0  # when the newest reading would have arrived, had it waited nowhere
        self._stated_age, self._least_age = max_age, least_age
        self._pace, self._pace_at = (0, 0), -LAST_TIME  # `interval` and the default `max_age`, and as of when

    @property
    def max_age(self) -> int:
        return self._stated_age or self._recent_pace()[1]

    @property
    def interval(self) -> int:
        """The usual one of late, or 0 while there has been none."""
        return self._recent_pace()[0]

    @property
    def is_regular(self) -> bool:
        return is_regular(self._intervals_until(len(self.times) - 1))

    def add(self, time: int, value: float, heard: int) -> None:
        if len(self.times) >= self._trim_at:
            self._trim()
        times = self.times
        if not times or time > times[-1]:
            times.append(time)
            self.values.append(value)
            self.heard = heard
        elif times[place := bisect_left(times, time)] == time:
            self.values[place] = value
            self.heard = heard if time == times[-1] else self.heard
        else:
            times.insert(place, time)
            self.values.insert(place, value)
            self._pace_at = -LAST_TIME

    def extend(self, times: Ints, values: Floats, heard: int) -> None:
        """`add` for readings in strict time order, all after those kept."""
        self.times.frombytes(times.tobytes())
        self.values.frombytes(values.tobytes())
        self.heard = heard
        self._trim()

    def place_at(self, time: int, scan: int = 0) -> int:
        """Of the last reading up to that time, or −1. One just after it, in its `scan`, beats an older."""
        times = self.times
        place = bisect_right(times, time)
        if scan and place < len(times) and times[place] - time <= scan:
            return place if not place or time - times[place - 1] > scan else place - 1
        return place - 1

    def held_at(self, time: int) -> float | None:
        """The last reading up to that time, however old."""
        place = self.place_at(time)
        return self.values[place] if place >= 0 and math.isfinite(self.values[place]) else None

    def fresh_at(self, time: int, scan: int = 0) -> float | None:
        """The reading at `place_at`, unless it is older than `max_age` by then."""
        place = self.place_at(time, scan)
        if place < 0 or not math.isfinite(value := self.values[place]):
            return None
        if (age := time - self.times[place]) > 0:
            if time < self.thinned_until:
                allowed = self.max_age + min(self.grid, SECOND)
            else:
                allowed = (
                    self.max_age
                    if self._stated_age or place == len(self.times) - 1
                    else self._max_age_at(place)
                )
            if age > allowed:
                return None
        return value

    def export_state(self) -> State:
        return super().export_state() | {"heard": self.heard}

    def restore_state(self, state: State) -> None:
        super().restore_state(state)
        self.heard = state["heard"]

    def _recent_pace(self) -> tuple[int, int]:
        if not self.times or self._pace_at != self.times[-1] or len(self.times) <= INTERVALS:
            intervals = self._intervals_until(len(self.times) - 1)
            self._pace = (
                median(intervals) if intervals else 0,
                max(self._least_age, default_max_age(intervals)),
            )
            self._pace_at = self.times[-1] if self.times else -LAST_TIME
        return self._pace

    def _max_age_at(self, place: int) -> int:
        """The default, by the pace up to that reading."""
        return max(self._least_age, default_max_age(self._intervals_until(place)))

    def _intervals_until(self, place: int) -> list[int]:
        return [
            later - earlier for earlier, later in pairwise(self.times[max(0, place - INTERVALS) : place + 1])
        ]
