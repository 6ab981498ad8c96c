"""What the estimators have said, and when each wants waking."""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING

from streamest.engine.messages import Answer, Measurement

if TYPE_CHECKING:
    from streamest.engine.channel import Channel


class Agenda:
    def __init__(self) -> None:
        self.answers: list[Answer] = []
        self.measurements: list[Measurement] | None = None  # kept only for whoever puts a list here
        self.next_alarm: float = math.inf
        self.before_change: Callable[[str], None] | None = (
            None  # takes a key, while a snapshot is being copied
        )
        self._alarms: list[tuple[int, int, Channel]] = []
        self._order = count()

    def collect(self) -> list[Answer]:
        answers, self.answers = self.answers, []
        return answers

    def announce_change(self, key: str) -> None:
        if self.before_change:
            self.before_change(key)

    def set_alarm(self, channel: "Channel", due: int) -> None:
        """A channel has one alarm. An entry that it has replaced stays in the heap, and is skipped."""
        channel.alarm = due
        heappush(self._alarms, (due, next(self._order), channel))
        self.next_alarm = self._alarms[0][0]

    def ring_before(self, now: int) -> None:
        while self._alarms and self._alarms[0][0] < now:
            due, _, channel = heappop(self._alarms)
            if channel.alarm == due:
                self.announce_change(channel.key)
                channel.alarm = math.inf
                try:
                    channel.ring(due, now)
                except Exception as error:  # one estimator's fault must not stop the others
                    channel.fail(error, None, due)
        self.next_alarm = self._alarms[0][0] if self._alarms else math.inf
