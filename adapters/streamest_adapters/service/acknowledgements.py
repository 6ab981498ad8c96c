"""The QoS 1 messages that the broker is still waiting to have acknowledged."""

import asyncio
from collections import Counter
from contextlib import suppress

from streamest_adapters.mqtt.transport import ConnectionLost, Incoming, Transport


class Acknowledgements:
    """Messages are numbered in the order of their arrival, across connections."""

    def __init__(self) -> None:
        self.waiting: list[Incoming] = []
        self._first = 0  # the number of the first that waits
        self._transport: Transport | None = None
        self._coming_again: Counter[int] = Counter()
        self._turn = asyncio.Lock()

    @property
    def next_number(self) -> int:
        return self._first + len(self.waiting)

    def reconnected(self, transport: Transport) -> None:
        """The broker sends again whatever an earlier connection did not acknowledge."""
        self._coming_again.update(map(_mark, self.waiting))
        self._transport, self._first, self.waiting = transport, self.next_number, []

    def is_redelivery(self, message: Incoming) -> bool:
        """For the backlog. The engine would not recognise a sample without a stamp."""
        if found := self._coming_again[_mark(message)] > 0:
            self._coming_again[_mark(message)] -= 1
        return found

    def end_backlog(self) -> None:
        self._coming_again.clear()

    async def send_before(self, number: int) -> None:
        async with self._turn:
            if self._transport and (messages := self.waiting[: max(0, number - self._first)]):
                with suppress(ConnectionLost):
                    await self._transport.acknowledge(messages)
                    del self.waiting[: len(messages)]
                    self._first += len(messages)


def _mark(message: Incoming) -> int:
    return hash((message.topic, message.payload))
