"""Pairing a measurement that comes on its own with the inputs of its time.

Most come long after their inputs, and pair at once. One that overtakes its inputs waits for them: it must
not pair with older ones, nor be learned before the estimate for its time has gone out.
"""

import math
from bisect import bisect_right, insort
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamest.core.durations import in_words
from streamest.core.state import State, nest, part
from streamest.engine.alignment import Inputs
from streamest.engine.history import Receipts
from streamest.engine.stamps import is_epoch
from streamest.engine.tally import Tally

MOST_WAITING = 10_000


class Target(NamedTuple):
    time: int
    arrival: int
    value: float


_TARGETS = np.dtype([("time", np.int64), ("arrival", np.int64), ("value", np.float64)])


class LateTargets:
    def __init__(self, inputs: Inputs, max_delay: int, receipts: Receipts, tally: Tally) -> None:
        self.waiting: list[Target] = []  # in time order
        self.receipts = receipts
        self._inputs, self._max_delay, self._tally = inputs, max_delay, tally
        self._abandoned: int | None = None  # the first input's last time before its clock was reset

    def add(self, target: Target) -> None:
        if cause := self._hopeless(target.time):
            self._tally.note("unpaired", f"a measurement {cause}")
            return
        insort(self.waiting, target)
        if len(self.waiting) > MOST_WAITING:
            del self.waiting[0]
            self._tally.note("unpaired", f"over {MOST_WAITING} measurements are waiting for their inputs")

    def claim(self, time: int, now: int) -> float:
        """The measurement of exactly that time, if it is next in line and its inputs are all in, or NaN."""
        ready = self.waiting and self.waiting[0].time == time and not self._inputs.awaited(time, now)
        return self.waiting.pop(0).value if ready else math.nan

    def pair(self, before: float, now: int) -> Iterator[tuple[Target, list[float]]]:
        """Each measurement before that time whose inputs are known, with those inputs."""
        while self.waiting and (target := self.waiting[0]).time < before:
            row = self._inputs.row_at(target.time)
            # A slow tag's next sample is not worth waiting for once the first input has moved on.
            settled = row is not None and self._inputs.first_passed(target.time, now)
            if (
                not settled
                and self._inputs.awaited(target.time, now)
                and now - target.arrival <= self._max_delay
            ):
                return
            del self.waiting[0]
            if row is None:
                self.note_unpaired(target.time, now)
            else:
                yield target, row

    def note_unpaired(self, time: int, now: int) -> None:
        self._tally.note(
            "unpaired", f"a measurement has no inputs at its time ({self._inputs.why_stale(time, now)})"
        )

    def receipt_at(self, time: int, period: int | None) -> tuple[float, ...]:
        """The receipt of the estimate that stood at that time, if there was one."""
        if period:
            return self.receipts.latest_between(time - period + 1, time)
        steps = self._inputs.first.history.times
        return self.receipts.latest_between(steps[max(0, bisect_right(steps, time) - 1)], time)

    def forget(self) -> None:
        if self.waiting:
            self._tally.note("unpaired", "the inputs' clock was reset", len(self.waiting))
        self._abandoned = self._inputs.first.feed.clock.latest
        self.waiting.clear()
        self.receipts.clear()

    def export_state(self) -> State:
        state = {"waiting": np.array(self.waiting, _TARGETS), "abandoned": self._abandoned}
        return state | nest("receipts", self.receipts.export_state())

    def restore_state(self, state: State) -> None:
        self.waiting = [Target(*target) for target in state["waiting"].tolist()]
        self._abandoned = state["abandoned"]
        self.receipts.restore_state(part("receipts", state))

    def _hopeless(self, time: int) -> str | None:
        history = self._inputs.first.history
        if not history.times:
            return None
        newest = history.times[-1]
        if is_epoch(time) != is_epoch(newest):
            return "and its inputs mix epoch and relative times"
        if newest - time > self._max_delay:
            return f"came later than max_delay, {in_words(self._max_delay)}"
        if self._abandoned is not None and newest + history.max_age < time <= self._abandoned:
            return "dates from before the inputs' clock was reset"
        return None
