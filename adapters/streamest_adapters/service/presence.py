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

from streamest.core.durations import SECOND
from streamest.engine.published import Status
from streamest_adapters.mqtt.connection import until_first_ends
from streamest_adapters.mqtt.preflight import Findings
from streamest_adapters.mqtt.transport import ConnectionLost, Incoming, Transport
from streamest_adapters.service.delay import QueueDelay
from streamest_adapters.service.runtime import Runtime
from streamest_adapters.service.stored_session import StoredSession

log = logging.getLogger("streamest")

_PATIENCE = 10  # seconds of `starting` before the log asks why
_GRACE = 5  # seconds of silence beyond those after which the client itself should have given up


class Presence:
    def __init__(self, runtime: Runtime, transport: Transport, findings: Findings) -> None:
        self._runtime, self._config, self._transport = runtime, runtime.config, transport
        self._stored_session = StoredSession(runtime, transport, findings)
        self._delays = [QueueDelay(partial(self._send_probe, qos)) for qos in (0, 1)]
        self._news = asyncio.Event()
        self._heard = 0

    async def run(self) -> None:
        await until_first_ends(self._report(), self._keep_watch())

    async def hear(self, topic: str, message: Incoming) -> None:
        """A message on one of the service's own topics."""
        self._heard += 1
        if topic == self._config.status_topic:
            self._hear_status(message.payload)
        elif not self._stored_session.takes(message.payload):
            with suppress(ValueError):
                self._delays[message.qos > 0].returned(int(message.payload), time.monotonic_ns())
        await self._transport.acknowledge([message])  # these need no storing

    def waited(self, burst: list[Incoming], now: int, arrival: int) -> int:
        """How long some messages queued. `arrival` is the earliest that they can have reached our socket."""
        if len(burst) == 1:
            return self._delays[burst[0].qos > 0].waited(now, arrival)
        queues = {message.qos > 0 for message in burst}
        return max(self._delays[queue].waited(now, arrival, len(burst)) for queue in queues)

    def wait_of_held_inputs(self) -> int:
        return max(delay.of_latest(time.monotonic_ns()) for delay in self._delays)

    async def take_leave(self) -> None:
        with suppress(ConnectionLost, TimeoutError):
            async with asyncio.timeout(1):
                await self._announce()

    async def _report(self) -> None:
        await self._stored_session.subscribe()
        while True:
            self._news.clear()
            for delay in self._delays:
                delay.keep_probing(time.monotonic_ns())
            await self._announce()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._news.wait()

    async def _keep_watch(self) -> None:
        """Seconds are counted and not read from a clock, as the process itself may have been stopped."""
        runtime, dropped, heard, last_heard = self._runtime, 0, 0, 0
        longest_silence = 2 * self._config.broker.keepalive // SECOND + _GRACE
        for seconds in count():
            if more := self._transport.dropped - dropped:
                dropped += more
                runtime.shed.note("incoming", "messages came faster than they could be served", more)
            runtime.beat()
            if seconds == _PATIENCE and runtime.state == "starting":
                cause = "a long backlog, or access rules that keep the service from its own status"
                log.warning("not online yet", extra={"topic": self._config.status_topic, "cause": cause})
            if heard != (heard := self._heard + runtime.engine.received):
                last_heard = seconds
            elif seconds - last_heard > longest_silence:
                raise ConnectionLost(f"nothing has come for {longest_silence} s, not even our own status")
            await asyncio.sleep(1)

    def _hear_status(self, payload: bytes) -> None:
        try:
            status = Status.model_validate_json(payload)
        except ValidationError:
            return
        runtime, identity = self._runtime, self._runtime.identity
        if status.connection == identity.connection and runtime.state == "starting":
            runtime.state = "online"
            runtime.journal.acknowledgements.end_backlog()
            self._stored_session.end_backlog()
            self._news.set()
            log.info("online", extra={"url": self._config.broker.url})
        elif not status.connection.startswith(identity.instance):
            runtime.twins.see(status.started, identity.connections)

    async def _announce(self) -> None:
        runtime, status = self._runtime, self._runtime.status()
        # Only a status at QoS 1 marks the backlog's end. Afterwards, see `_send_probe`.
        qos = 0 if runtime.journal.failure and runtime.state == "online" else 1
        for left_out in (None, {"sources", "estimators"}):
            payload = status.model_dump_json(exclude=left_out).encode()
            if await runtime.retained.publish(self._transport, self._config.status_topic, payload, qos):
                return

    def _send_probe(self, qos: int, sent: int) -> None:
        def send() -> None:
            with suppress(ConnectionLost):
                self._transport.send(self._config.probe_topic, b"%d" % sent, qos)

        # Acknowledgements leave in order. Behind an unstored sample, our own messages would fill the
        # broker's window, and then the queue that is to keep the samples.
        if not (qos and self._runtime.journal.failure):
            asyncio.get_running_loop().call_soon(send)  # after the answers that are being made
