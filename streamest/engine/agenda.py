"""What the estimators have said, and when each wants waking."""

import math
from collections.abc import Iterator
from heapq import heappop, heappush

from streamest.engine.codecs.codec import Sample
from streamest.engine.messages import Answer, Measurement, Notice
from streamest.engine.sensors.feed import Feed
from streamest.engine.time.sequence import Mode


class Agenda:
    def __init__(self) -> None:
        self.answers: list[Answer] = []
        self.measurements: list[Measurement] | None = None  # kept only for whoever puts a list here
        self.notices: list[Notice] | None = None  # and so are these
        self.relayed: list[tuple[Feed, Sample, Mode]] = []  # estimates on their way to other estimators
        self.next_alarm: float = math.inf
        self._alarms: list[tuple[int, str, str]] = []

    def collect(self) -> list[Answer]:
        answers, self.answers = self.answers, []
        return answers

    def set_alarm(self, due: int, estimator: str, key: str) -> None:
        """An alarm that its owner has since replaced stays here, and the owner ignores it."""
        heappush(self._alarms, (due, estimator, key))
        self.next_alarm = self._alarms[0][0]

    def due_before(self, now: int) -> Iterator[tuple[int, str, str]]:
        while self._alarms and self._alarms[0][0] < now:
            yield heappop(self._alarms)
        self.next_alarm = self._alarms[0][0] if self._alarms else math.inf
