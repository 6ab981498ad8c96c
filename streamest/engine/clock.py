"""One sender's clock: how fast it ticks, and whether a stamp can be believed.

A stamp that goes back by less than `max_age` is late. One that goes back further, or leaps over both an hour
and 1,000 intervals, is either a glitch or a reset, and only the next stamp can tell which. A leap needs no
second opinion if as much time has passed by our own clock: the sender was simply away.
"""

from collections import deque
from collections.abc import Collection
from typing import Literal

from streamest.core.durations import HOUR, SECOND
from streamest.core.state import State

INTERVALS = 9  # the recent intervals, whose median is the usual one
LEAST_SILENCE = SECOND
_UNKNOWN_PACE_AGE = 60 * SECOND

Verdict = Literal["in order", "late", "jump"]


def default_max_age(intervals: Collection[int]) -> int:
    """Five times the median interval. A single interval may be an outage, so it cannot prove a slow pace."""
    if len(intervals) > 1:
        return 5 * _median(intervals)
    return min(_UNKNOWN_PACE_AGE, 5 * _median(intervals)) if intervals else _UNKNOWN_PACE_AGE


def _median(intervals: Collection[int]) -> int:
    return sorted(intervals)[(len(intervals) - 1) // 2]


class Clock:
    __slots__ = ("_intervals", "_max_age", "_pauses", "heard", "latest", "live", "silence")

    def __init__(self, max_age: int | None) -> None:
        self.latest: int | None = None  # the newest stamp
        self.heard = 0  # when it arrived
        self.live = False  # whether it came straight from the sender, so that `heard` dates it
        self.silence = max_age or _UNKNOWN_PACE_AGE  # how long after `heard` the sender counts as silent
        self._max_age = max_age
        self._intervals: deque[int] = deque(maxlen=INTERVALS)  # between stamps
        self._pauses: deque[int] = deque(maxlen=INTERVALS)  # between arrivals, which differ for batches

    def judge(self, time: int, arrival: int, patience: float = 0) -> Verdict:
        """`patience` is how far back a stamp may go and still be merely late, if that exceeds `max_age`."""
        if self.latest is None or 0 <= time - self.latest <= HOUR:
            return "in order"
        if time >= self.latest:
            return "jump" if self.leaps(time - self.latest, arrival - self.heard) else "in order"
        allowed = max(patience, self._max_age or default_max_age(self._intervals))
        return "late" if self.latest - time < allowed else "jump"

    def leaps(self, by_stamps: int, by_arrival: int) -> bool:
        if by_stamps <= HOUR or not self._intervals or by_stamps <= by_arrival + HOUR:
            return False
        return by_stamps > 1000 * _median(self._intervals)

    def advance(self, time: int, arrival: int, live: bool) -> None:
        if self.latest is not None:
            if time > self.latest:
                self._intervals.append(time - self.latest)
            if not self._max_age and self._intervals:
                if arrival > self.heard:
                    self._pauses.append(arrival - self.heard)
                by_arrival = default_max_age(self._pauses) if self._pauses else 0
                self.silence = max(LEAST_SILENCE, default_max_age(self._intervals), by_arrival)
        self.latest, self.heard, self.live = time, arrival, live

    def export_state(self) -> State:
        state = {"latest": self.latest, "heard": self.heard, "live": self.live, "silence": self.silence}
        return state | {"intervals": list(self._intervals), "pauses": list(self._pauses)}

    def restore_state(self, state: State) -> None:
        self.latest, self.heard, self.live = state["latest"], state["heard"], state["live"]
        self.silence = self._max_age or state["silence"]
        self._intervals.extend(state["intervals"])
        self._pauses.extend(state["pauses"])
