"""Gathering sample payloads from a broker, as a guest."""

import asyncio
import time

from streamest.engine.codecs.sparkplug.edge import rebirth_request
from streamest.engine.codecs.sparkplug.wire import Address
from streamest.engine.config import Broker
from streamest_adapters.mqtt.connection import listen, until_first_ends, visit
from streamest_adapters.mqtt.transport import Incoming, Transport

_MOST_TOPICS, _MOST_PAYLOADS, _MOST_BYTES = 2000, 200, 1 << 22  # the payloads are of each topic
_PAUSE = 0.1  # seconds
_NOT_READINGS = ("streamest/", "homeassistant/")


class Listener:
    def __init__(self, pattern: str) -> None:
        self.heard: dict[str, list[bytes]] = {}
        self._pattern, self._bytes = pattern, 0

    async def listen(self, broker: Broker, seconds: float, passive: bool) -> None:
        async with visit(broker, "init") as transport:
            asking = [] if passive else [self._ask_for_births(transport)]
            await until_first_ends(
                listen(transport, [self._pattern], self._take), asyncio.sleep(seconds), *asking
            )

    def _take(self, message: Incoming) -> None:
        topic, address = message.topic, Address.of(message.topic)
        if self._pattern == "#" and topic.startswith(_NOT_READINGS):
            return
        payload = b"" if address and not address.kind.endswith("BIRTH") else message.payload
        if self._bytes + len(payload) <= _MOST_BYTES and (
            topic in self.heard or len(self.heard) < _MOST_TOPICS
        ):
            payloads = self.heard.setdefault(topic, [])
            if len(payloads) < _MOST_PAYLOADS:
                payloads.append(payload)
                self._bytes += len(payload)

    async def _ask_for_births(self, transport: Transport) -> None:
        """Only a birth names a node's metrics. A rebirth costs every host, so one node alone is asked."""
        node = None
        while not node:
            await asyncio.sleep(_PAUSE)
            addresses = filter(None, map(Address.of, [self._pattern, *self.heard]))
            node = next((at for at in addresses if not {at.group, at.node} & {"+", "#", "STATE"}), None)
        transport.send(node.commands, rebirth_request(time.time_ns()))
        await asyncio.Future()
