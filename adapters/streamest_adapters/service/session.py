"""The service on one connection: messages in, estimates out.

It begins in the backlog, where samples are learned and not answered. The broker queues our own `starting`
status behind whatever waited for us, so when that comes back, what follows is live.
"""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from pydantic import ValidationError

from streamest.engine.messages import Adoption, Answer, Refit
from streamest.engine.published import Status
from streamest.engine.stamps import SECOND
from streamest.estimate import Quality
from streamest_adapters.mqtt.connection import until_first_ends
from streamest_adapters.mqtt.stalls import BEAT, StallWatch
from streamest_adapters.mqtt.transport import ConnectionLost, Incoming, Transport
from streamest_adapters.service.delay import QueueDelay
from streamest_adapters.service.refits import run_refits

if TYPE_CHECKING:
    from streamest_adapters.service.service import Service

log = logging.getLogger("streamest")

_TURN = 100  # messages, before the other tasks get a turn
_PATIENCE = 10  # seconds of `starting` before the log asks why


class Session:
    def __init__(self, service: "Service", transport: Transport) -> None:
        self._service, self._engine, self._config = service, service.engine, service.config
        self._transport = transport
        self._stalls = StallWatch()
        self._delays = [QueueDelay(partial(self._send_probe, qos)) for qos in (0, 1)]
        self._dropped = 0

    async def run(self) -> None:
        service = self._service
        service.state = "starting"
        # The broker may have lost its retained messages.
        for channel in self._engine.fleet.channels.values():
            channel.refit_wanted = bool(channel.model.inputs)
        refits = [run_refits(self._engine, adopted, self._finish_refit) for adopted in (False, True)]
        try:
            await until_first_ends(self._read(), self._keep_time(), self._report(), *refits)
        finally:
            service.state = "offline"
            with suppress(ConnectionLost, TimeoutError):
                await service.journal.commit()
                async with asyncio.timeout(1):
                    await self._transport.deliver(self._config.status_topic, self._status(), retain=True)

    async def _read(self) -> None:
        service, journal = self._service, self._service.journal
        own_topics, count = (self._config.status_topic, self._config.probe_topic), 0
        async for message in self._transport.messages():
            now = time.monotonic_ns()
            if message.topic in own_topics:
                self._hear_own(message, now)
                await self._transport.acknowledge([message])
                continue
            backlog = service.state != "online"
            if not (backlog and journal.is_redelivery(message)):
                waited = self._delays[message.qos > 0].waited(now, self._stalls.arrival_of_message(now))
                self._send(service.receive(message, backlog), waited)
            if message.qos:
                journal.acknowledge_when_stored(message)
            if not (count := (count + 1) % _TURN):
                await (journal.commit() if journal.behind else asyncio.sleep(0))

    async def _keep_time(self) -> None:
        while True:
            self._stalls.beat(time.monotonic_ns())
            self._send(self._engine.advance(time.time_ns()), self._longest_wait())
            await asyncio.sleep(min(BEAT, (self._engine.next_alarm - time.time_ns()) / SECOND))

    def _longest_wait(self) -> int:
        return max(delay.current(time.monotonic_ns()) for delay in self._delays)

    async def _report(self) -> None:
        config, service = self._config, self._service
        if service.former_subscriptions:
            await self._transport.unsubscribe(service.former_subscriptions)
            service.former_subscriptions = []
        await self._transport.subscribe([*config.subscriptions, config.status_topic, config.probe_topic])
        seconds = 0
        while True:
            if dropped := self._transport.dropped - self._dropped:
                self._dropped += dropped
                service.shed.note("incoming", "messages came faster than they could be served", dropped)
            self._announce()
            service.count_log.write()
            if (seconds := seconds + 1) == _PATIENCE and service.state == "starting":
                cause = "a long backlog, or access rules that keep the service from its own status"
                log.warning("not online yet", extra={"topic": config.status_topic, "cause": cause})
            await asyncio.sleep(1)

    def _announce(self) -> None:
        for delay in self._delays:
            delay.keep_probing(time.monotonic_ns())
        self._transport.send(self._config.status_topic, self._status(), qos=1, retain=True)

    def _send(self, answers: list[Answer], waited: int) -> None:
        now, shed = self._engine.now, self._service.shed
        for answer in answers:
            if self._service.state != "online" and answer.estimate.quality is not Quality.STALE:
                continue  # a periodic step, on a backlog
            if answer.expired(now, waited):
                shed.note("expired", "estimates had expired before they could be sent")
            elif not self._transport.send(answer.topic, answer.encode(now, waited)):
                shed.note("outgoing", "the broker is not taking estimates as fast as they are made")

    def _finish_refit(self, refit: Refit, summary: bytes) -> None:
        if refit.adopt:
            adoption = Adoption(refit.estimator, refit.key, summary, time.time_ns())
            self._send(self._service.apply(adoption), self._longest_wait())
        if not self._transport.send(refit.topic, summary, qos=1, retain=True):
            self._service.shed.note("outgoing", "the broker did not take a model")

    def _send_probe(self, qos: int, sent: int) -> None:
        self._transport.send(self._config.probe_topic, b"%d" % sent, qos)

    def _hear_own(self, message: Incoming, now: int) -> None:
        if message.topic == self._config.probe_topic:
            with suppress(ValueError):
                self._delays[message.qos > 0].returned(int(message.payload), now)
            return
        try:
            status = Status.model_validate_json(message.payload)
        except ValidationError:
            return
        service = self._service
        if status.connection == f"{service.instance}.{service.connections}" and service.state == "starting":
            service.state = "online"
            service.journal.end_backlog()
            self._announce()
            log.info("online", extra={"url": self._config.broker.url})
        elif not status.connection.startswith(service.instance):
            service.twins.see(status.started, service.connections)

    def _status(self) -> bytes:
        return self._service.status().model_dump_json().encode()
