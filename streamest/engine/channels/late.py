"""Pairing a measurement that comes on its own with the inputs of its time.

Most come long after their inputs, and pair at once. One that overtakes its inputs waits for them: it must
not pair with older ones, nor be learned before the estimate for its time has gone out.
"""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.durations import SECOND, in_words
from streamest.core.learned import Learned
from streamest.core.state import State
from streamest.engine.channels.inputs import Inputs
from streamest.engine.sensors.feed import Feed
from streamest.engine.tally import Tally
from streamest.engine.time.offsets import offset
from streamest.engine.time.stamps import is_epoch

MOST_WAITING = 10_000

# A measurement that repeats may be a frozen sensor's. At an end of its range, the plant may have saturated.
SOUND, REPEATED, AT_LIMIT = range(3)


@dataclass(slots=True, order=True)
class Target:
    time: int
    arrival: int
    value: float
    doubt: int = SOUND

    def __iter__(self) -> Iterator[Any]:
        return iter((self.time, self.arrival, self.value, self.doubt))

    def at(self, time: int) -> "Target":
        return Target(time, self.arrival, self.value, self.doubt)


TARGETS = np.dtype([("time", np.int64), ("arrival", np.int64), ("value", np.float64), ("doubt", np.int8)])


class LateTargets:
    """They wait with their own clock's times, and leave with the first input's."""

    def __init__(self, inputs: Inputs, feed: Feed, tally: Tally) -> None:
        self.waiting: list[Target] = []  # in time order
        self._inputs, self._feed, self._tally = inputs, feed, tally
        self._max_delay = feed.source.longest_delay
        self._abandoned: int | None = None  # the first input's last time before its clock was reset
        self._comes_with_input = any(tap.feed is feed and not tap.lag for tap in inputs.taps)
        self._has_own_start = False  # whether it was prompt, and then rebooted while the inputs ran on

    def add(self, target: Target) -> None:
        if cause := self._hopeless(target.time):
            self._tally.note("unpaired", f"a measurement {cause}")
            return
        insort(self.waiting, target)
        if len(self.waiting) > MOST_WAITING:
            del self.waiting[0]
            self._tally.note("unpaired", f"over {MOST_WAITING} measurements are waiting for their inputs")

    def claim(self, time: int, now: int) -> Target | None:
        """The measurement of the scan at that time, if it is next in line and its inputs are all in."""
        if not self.waiting or abs(self._next().time - time) > self._inputs.scan(self._feed):
            return None
        return None if self._inputs.awaited(time, now) else self.waiting.pop(0).at(time)

    def pair(self, before: float, now: int) -> Iterator[tuple[Target, list[float]]]:
        """Each measurement before that time whose inputs are known, with those inputs."""
        inputs = self._inputs
        while self.waiting and (target := self._next()).time < before:
            row = inputs.row_at(target.time)
            # A slow tag's next sample is not worth waiting for once the first input has moved on.
            moved_on = inputs.clock.stamped and inputs.first_reached(target.time + 1, now)
            known = row is not None and moved_on
            if known and len(self.waiting) < MOST_WAITING:
                known = not inputs.is_held_back(target.time, now)
            settled = known or not inputs.awaited(target.time, now)
            if not settled and now - target.arrival <= self._max_delay:
                return
            del self.waiting[0]
            if row is None:
                self.note_unpaired(target.time, now)
            else:
                yield target, row

    def withdraw(self, target: Target) -> bool:
        """Whether it was still waiting."""
        count = len(self.waiting)
        self.waiting[:] = [
            own for own in self.waiting if (own.time, own.value) != (target.time, target.value)
        ]
        return len(self.waiting) < count

    def find(self, target: Target, kept: Learned | None) -> tuple[Floats, float] | None:
        """Its inputs and its time in seconds, if it is among a model's samples."""
        if not kept or not len(rows := np.flatnonzero(kept.y == target.value)):
            return None
        time = target.time - (offset(self._inputs.clock, self._feed.clock, may_be_late=True) or 0)
        away = np.abs(kept.times[rows] - time / SECOND)
        # The offset between two clocks may have moved a little since it was paired.
        is_near = away.min() <= max(self._inputs.scan(self._feed) / SECOND, 1)
        return (kept.x[rows[away.argmin()]], float(kept.times[rows[away.argmin()]])) if is_near else None

    def note_unpaired(self, time: int, now: int) -> None:
        self._tally.note(
            "unpaired", f"a measurement has no inputs at its time ({self._inputs.why_stale(time, now)})"
        )

    def note_clock_reset(self, feed: Feed) -> None:
        """That feed's clock is about to start again."""
        if feed is self._inputs.first.feed:
            self._abandoned, self._has_own_start = feed.clock.latest, False
        elif feed is not self._feed:
            return
        elif self._abandoned is None and feed.clock.delay.real and not is_epoch(feed.clock.latest or 0):
            was_prompt = (offset(self._inputs.clock, feed.clock) or 0) >= 0
            self._has_own_start |= was_prompt and not feed.source.max_delay
        if self.waiting:
            self._tally.note("unpaired", "a clock was reset", len(self.waiting))
            self.waiting.clear()

    def export_state(self) -> State:
        waiting = np.array([*map(tuple, self.waiting)], TARGETS)
        return {"waiting": waiting, "abandoned": self._abandoned, "own_start": self._has_own_start}

    def restore_state(self, state: State) -> None:
        self.waiting = [Target(*target) for target in state["waiting"].tolist()]
        self._abandoned, self._has_own_start = state["abandoned"], state.get("own_start", False)

    @property
    def _may_be_late(self) -> bool:
        """Otherwise its clock is aligned as an input's is."""
        return not (self._comes_with_input or self._has_own_start)

    def _next(self) -> Target:
        target = self.waiting[0]
        apart = offset(self._inputs.clock, self._feed.clock, self._may_be_late)
        return target.at(target.time - apart) if apart else target

    def _hopeless(self, time: int) -> str | None:
        history = self._inputs.first.sensor
        if not history.times:
            return None
        if (apart := offset(self._inputs.clock, self._feed.clock, self._may_be_late)) is None:
            return f"cannot be placed: {self._inputs.clocks_disagree(self._feed)}"
        newest, time = history.times[-1], time - apart
        if is_epoch(time) != is_epoch(newest):
            return "and its inputs mix epoch and relative times"
        if newest - time > self._max_delay:
            return f"came later than max_delay, {in_words(self._max_delay)}"
        if self._abandoned is not None and newest + history.max_age < time <= self._abandoned:
            return "dates from before the inputs' clock was reset"
        if not apart and self._may_be_late and self._may_have_own_start(time, newest):
            return (
                "is either late, or counts from another start than its inputs: give source "
                f"{self._feed.plan.name} a max_delay if it shares their clock, or else no time"
            )
        return None

    def _may_have_own_start(self, time: int, newest: int) -> bool:
        """Whether a board that started later would explain it as well as a steady delay does."""
        own, other, history = self._inputs.clock, self._feed.clock, self._inputs.first.sensor
        stated = self._feed.source.max_delay or own.kind or other.kind
        if is_epoch(time) or stated or own is other or not (own.delay.real and other.delay.real):
            return False
        steadily_late = other.delay.least - own.delay.least > own.silence
        return steadily_late and time < newest and history.times[history.place_at(time)] != time
