"""What the service says about itself on one connection, and learns from hearing that come back.

A connection begins in the backlog, where samples are learned and not answered. The broker queues our own
`starting` status behind whatever waited for us, so when that comes back, what follows is live.
"""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial
from itertools import count

from pydantic import ValidationError

from streamest.engine.published import Status
from streamest_adapters.mqtt.transport import ConnectionLost, Incoming, Transport
from streamest_adapters.service.delay import QueueDelay
from streamest_adapters.service.runtime import Runtime

log = logging.getLogger("streamest")

_PATIENCE = 10  # seconds of `starting` before the log asks why


class Presence:
    def __init__(self, runtime: Runtime, transport: Transport) -> None:
        self._runtime, self._config, self._transport = runtime, runtime.config, transport
        self.topics = self._config.status_topic, self._config.probe_topic
        self._delays = [QueueDelay(partial(self._send_probe, qos)) for qos in (0, 1)]

    async def run(self) -> None:
        """Subscribe, and then report once a second."""
        config, runtime, dropped = self._config, self._runtime, 0
        if runtime.former_subscriptions:
            await self._transport.unsubscribe(runtime.former_subscriptions)
            runtime.former_subscriptions = []
        await self._transport.subscribe([*config.subscriptions, *self.topics])
        for seconds in count():
            if more := self._transport.dropped - dropped:
                dropped += more
                runtime.shed.note("incoming", "messages came faster than they could be served", more)
            self._announce()
            runtime.count_log.write()
            if seconds == _PATIENCE and runtime.state == "starting":
                cause = "a long backlog, or access rules that keep the service from its own status"
                log.warning("not online yet", extra={"topic": config.status_topic, "cause": cause})
            await asyncio.sleep(1)

    async def hear(self, message: Incoming) -> None:
        """A message on one of `topics`."""
        if message.topic == self._config.status_topic:
            self._hear_status(message.payload)
        else:
            with suppress(ValueError):
                self._delays[message.qos > 0].returned(int(message.payload), time.monotonic_ns())
        # These need no storing, and must not use up the broker's window while the disk is full.
        await self._transport.acknowledge([message])

    def waited(self, burst: list[Incoming], now: int, arrival: int) -> int:
        """How long some messages queued. `arrival` is the earliest that they can have reached our socket."""
        if len(burst) == 1:
            return self._delays[burst[0].qos > 0].waited(now, arrival)
        queues = {message.qos > 0 for message in burst}
        return max(self._delays[queue].waited(now, arrival, len(burst)) for queue in queues)

    def longest_wait(self) -> int:
        return max(delay.current(time.monotonic_ns()) for delay in self._delays)

    async def take_leave(self) -> None:
        with suppress(ConnectionLost, TimeoutError):
            async with asyncio.timeout(1):
                await self._transport.deliver(self._config.status_topic, self._status(), retain=True)

    def _hear_status(self, payload: bytes) -> None:
        try:
            status = Status.model_validate_json(payload)
        except ValidationError:
            return
        runtime = self._runtime
        if status.connection == runtime.identity.connection and runtime.state == "starting":
            runtime.state = "online"
            runtime.journal.end_backlog()
            self._announce()
            log.info("online", extra={"url": self._config.broker.url})
        elif not status.connection.startswith(runtime.identity.instance):
            runtime.twins.see(status.started, runtime.identity.connections)

    def _announce(self) -> None:
        for delay in self._delays:
            delay.keep_probing(time.monotonic_ns())
        self._transport.send(self._config.status_topic, self._status(), qos=1, retain=True)

    def _send_probe(self, qos: int, sent: int) -> None:
        def send() -> None:
            with suppress(ConnectionLost):
                self._transport.send(self._config.probe_topic, b"%d" % sent, qos)

        asyncio.get_running_loop().call_soon(send)  # after the answers that are being made

    def _status(self) -> bytes:
        return self._runtime.status().model_dump_json().encode()
