"""A sender's least delay from stamp to arrival, by which a sample's age is judged.

A delay is arrival − stamp: the clocks' offset, plus the way, plus any time in a queue. Its lower envelope has
no queue in it, so whatever exceeds that is age. This is the minimum filter of NTP, on one-way times.

That holds only for a clock that keeps real time. The envelope is followed in windows, and its slope from one
to the next tells a real clock, which is level, from a simulator's, whose samples have no age.
"""

import math
from typing import Literal

from streamest.core.durations import HOUR, SECOND
from streamest.core.state import State
from streamest.engine.time.stamps import is_epoch

ClockKind = Literal["synchronized", "simulated"]

JITTER = SECOND // 10  # least delays that differ by less may differ only in their ways through the network
WIDEST_ZONE = 15 * HOUR

_WINDOW = SECOND
_LEVEL = 0.02  # the steepest slope that counts as real time
_DRIFT = 0.001  # the fastest that a real clock loses time
_PATIENCE = 3  # windows of a delay that does not drain, after which it may be a simulator's own
_PROBATION = 30  # level windows that a clock needs once it has been seen to slow down
_PROVEN = 600 * SECOND  # no simulator holds a crystal's rate for so long


class LeastDelay:
    __slots__ = (
        "_base", "_base_at", "_end", "_end_time", "_kind", "_lagging", "_low", "_previous", "_unproven",
        "least", "real",
    )  # fmt: skip

    def __init__(self, kind: ClockKind | None) -> None:
        self.real = False  # whether the clock keeps real time, so that `least` means something
        self.least = 0
        self._kind = kind
        self._low: int | None = None  # the least delay of this window
        self._previous: int | None = None  # and of the last
        self._end = self._end_time = 0  # the arrival and stamp at which the last window ended
        self._lagging = 0  # windows in a row that were late and did not drain, or −1 for a proven queue
        self._unproven = 1  # level windows still needed
        self._base = self._base_at = 0  # a least delay that it has kept to within its drift, and since when

    def excess(self, time: int, arrival: int) -> int:
        excess = arrival - time - self.least
        return excess if excess > 0 and self.real else 0

    def observe(self, time: int, arrival: int) -> None:
        """Take in a sample that came straight from its sender, with a stamp later than the last."""
        delay = arrival - time
        if abs(delay) <= JITTER and self.least < -2 * JITTER and self._was_on_time():
            self.restart(time, arrival)  # it was ahead of our clock, and has been put right
        if self._low is None:
            self._low, self._end, self._end_time = delay, arrival, time
        elif arrival - self._end >= _WINDOW:
            # A window closes as a later message comes, so the samples of an array stay together.
            self._close_window(self._low, time, arrival)
            self._previous, self._low, self._end, self._end_time = self._low, delay, arrival, time
        elif delay < self._low:
            self._low = delay
        if delay < self.least:
            self.least = delay

    def restart(self, time: int, arrival: int) -> None:
        """The sender's clock was set. It is the same clock, with another offset."""
        self._low = self._previous = None
        self._rebase(arrival - time, arrival)

    def shift(self, step: int) -> None:
        """Our own clock has moved by `step`."""
        self._low = self._previous = None
        self._rebase(self.least + step, self._base_at + step)

    def export_state(self) -> State:
        return {name.lstrip("_"): getattr(self, name) for name in self.__slots__ if name != "_kind"}

    def restore_state(self, state: State) -> None:
        for name in self.__slots__:
            setattr(self, name, state.get(name.lstrip("_"), getattr(self, name)))
        self.real &= self._kind != "simulated"

    def _close_window(self, low: int, time: int, arrival: int) -> None:
        # After an outage only one of the two spans is long, unless the sender itself was away.
        span = min(arrival - self._end, time - self._end_time)
        if self._previous is None:
            slope = (arrival - time - low) / span if span > 0 else math.inf
        else:
            slope = (low - self._previous) / span if span > 0 else math.inf
        if not self.real:
            self._unproven -= abs(slope) <= _LEVEL
            if self._unproven <= 0 and self._kind != "simulated":
                self.real = True
                self._rebase(low, arrival)
            return

        # A clock that shows today's date is no simulator's, unless it has always run a little slow.
        dated = self._kind == "synchronized" or (is_epoch(time) and abs(self.least) < WIDEST_ZONE)
        proven = self._kind == "synchronized" or arrival - self._base_at > _PROVEN
        may_be_slow = abs(slope) <= _LEVEL and not (proven or (dated and self._lagging))
        self.least = min(low, self.least + int(span * (_LEVEL if may_be_slow else _DRIFT)))
        if self.least - self._base > JITTER + _DRIFT * (arrival - self._base_at):
            self._base, self._base_at = self.least, arrival
        if low - self.least <= JITTER:
            self._lagging = 0
        elif self._lagging >= 0:
            self._lagging = 0 if slope < -_LEVEL else self._lagging + 1
        if self._lagging < _PATIENCE:
            return
        if slope <= _LEVEL:
            # A simulator that was paused, or a clock that was ahead of ours and has been put right.
            if (least := min(low, 0) if dated else low) > self.least:
                self._rebase(least, arrival)
        elif dated or proven:
            self._lagging = -1
        else:
            self.real, self._unproven = False, _PROBATION

    def _was_on_time(self) -> bool:
        return self.real and self._low is not None and self._low - self.least <= JITTER

    def _rebase(self, least: int, arrival: int) -> None:
        self.least, self._base, self._base_at, self._lagging = least, least, arrival, 0
