"""Noticing that this process was held up, and that the messages it reads now may have waited meanwhile."""

import time

BEAT = 0.02  # seconds between calls of `beat`
_STALL = 50_000_000
_CATCHING_UP = 2 * _STALL  # other overdue work may run before the socket is read


class StallWatch:
    """Times are monotonic nanoseconds."""

    def __init__(self) -> None:
        self._awake = time.monotonic_ns()
        self._stall_began = self._stall_over = 0

    def beat(self, now: int) -> None:
        if now - self._awake > _STALL:
            if self._awake >= self._stall_over:
                self._stall_began = self._awake
            self._stall_over = now + _CATCHING_UP
        self._awake = now

    def arrival_of_message(self, now: int) -> int:
        """The earliest that a message being read now can have reached our socket."""
        self.beat(now)
        return self._stall_began if now < self._stall_over else now
