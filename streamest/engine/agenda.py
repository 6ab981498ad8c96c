"""What the estimators have said, and when each wants waking."""

import math
from collections.abc import Iterator
from heapq import heappop, heappush

from streamest.engine.codecs.codec import Sample
from streamest.engine.messages import Answer, Measurement, Notice
from streamest.engine.sensors.feed import Feed
from streamest.engine.time.sequence import Mode

_SPARE_ALARMS = 16


class Agenda:
    def __init__(self) -> None:
        self.answers: list[Answer] = []
        self.measurements: list[Measurement] | None = None  # kept only for whoever puts a list here
        self.notices: list[Notice] | None = None  # and so are these
        self.relayed: list[tuple[Feed, Sample, Mode]] = []  # estimates on their way to other estimators
        self.next_alarm: float = math.inf
        self._alarms: list[tuple[int, str, str]] = []
        self._standing: dict[tuple[str, str], int] = {}

    def collect(self) -> list[Answer]:
        answers, self.answers = self.answers, []
        return answers

    def set_alarm(self, due: int, estimator: str, key: str) -> None:
        """An alarm that its owner has since replaced may stay here a while, and the owner ignores it."""
        self._standing[estimator, key] = due
        heappush(self._alarms, (due, estimator, key))
        if len(self._alarms) > 2 * len(self._standing) + _SPARE_ALARMS:
            self._alarms = sorted((due, *owner) for owner, due in self._standing.items())
        self.next_alarm = self._alarms[0][0]

    def due_before(self, now: int) -> Iterator[tuple[int, str, str]]:
        while self._alarms and self._alarms[0][0] < now:
            alarm = heappop(self._alarms)
            if self._standing.get(alarm[1:]) == alarm[0]:
                del self._standing[alarm[1:]]
            yield alarm
        self.next_alarm = self._alarms[0][0] if self._alarms else math.inf
