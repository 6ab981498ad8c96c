"""How long a message has waited for us in the broker's queue and the socket's.

A message carries no trace of that wait, and under overload it can be minutes. So the service sends numbered
probes to itself through the same queues. While a probe has not come back, whatever is read was ahead of it,
and has waited at least as long. Brokers queue QoS 0 and QoS 1 apart, so each has its own probes.
"""

from collections import deque
from collections.abc import Callable

from streamest.core.durations import SECOND

_BUSY_MESSAGES, _BUSY_PERIOD = 50, SECOND // 20
_LONGEST_TRIP = SECOND // 5  # more than this is a queue, even if no probe has been quicker
_MOST_AWAY = 10_000


class QueueDelay:
    """Times are monotonic nanoseconds."""

    def __init__(self, send: Callable[[int], object]) -> None:
        self._send = send
        self._away: deque[tuple[int, int]] = (
            deque()
        )  # each probe's time of sending, and of what is ahead of it
        self._sent = self._messages = self._stall = self._latest = 0
        self._round_trip: int | None = None  # the least seen. Until a probe returns, none is believed.

    def waited(self, now: int, arrival: int, messages: int = 1) -> int:
        """For messages read now, which reached our socket no earlier than `arrival`."""
        self._messages += messages
        if self._stall < arrival < now:
            self._stall = arrival
            self._away = deque((sent, min(since, arrival)) for sent, since in self._away)
            self._probe(now, arrival)
        elif self._messages >= _BUSY_MESSAGES and now - self._sent >= _BUSY_PERIOD:
            self._probe(now, now)
        self._latest = self._current(now)
        return self._latest

    def of_latest(self, now: int) -> int:
        """The wait of what was last read. A queue that has since stopped makes that no older."""
        return min(self._latest, self._current(now))

    def _current(self, now: int) -> int:
        if not self._away or self._round_trip is None:
            return 0
        return max(0, now - self._away[0][1] - self._round_trip)

    def keep_probing(self, now: int) -> None:
        if now - self._sent >= SECOND:
            self._probe(now, now)

    def returned(self, sent: int, now: int) -> None:
        if self._away and self._away[0][0] <= sent <= self._sent:
            self._round_trip = min(self._round_trip or _LONGEST_TRIP, now - sent)
            while self._away and self._away[0][0] <= sent:
                self._away.popleft()

    def _probe(self, now: int, since: int) -> None:
        self._sent, self._messages = now, 0
        if len(self._away) >= _MOST_AWAY:  # the oldest matter most
            self._away.pop()
        self._away.append((now, since))
        self._send(now)
