"""The service on one connection: messages in, estimates out."""

import asyncio
import time
from contextlib import suppress

from streamest.core.durations import SECOND
from streamest.engine.messages import Adoption, Answer, Refit
from streamest.engine.questions import Questions
from streamest_adapters.mqtt.connection import until_first_ends
from streamest_adapters.mqtt.preflight import Findings
from streamest_adapters.mqtt.stalls import BEAT, StallWatch
from streamest_adapters.mqtt.transport import ConnectionLost, Incoming, Transport
from streamest_adapters.service.news import publish_alarms, publish_residuals
from streamest_adapters.service.presence import Presence
from streamest_adapters.service.refits import run_refits
from streamest_adapters.service.runtime import Runtime

_BACK_TO_BACK = 30_000  # nanoseconds. A message read this soon after the last one was waiting behind it.
_LONGEST_BURST = 64
_PARTING_SECONDS = 3


class Session:
    """A lone message is served at once. A burst is served stage by stage, which keeps each stage's code in
    the CPU's caches, and so costs a third less."""

    def __init__(self, runtime: Runtime, transport: Transport, findings: Findings) -> None:
        self._runtime, self._engine, self._transport = runtime, runtime.engine, transport
        self._presence, self._stalls = Presence(runtime, transport, findings), StallWatch()
        self._questions = Questions(self._engine)
        self._burst: list[Incoming] = []
        self._burst_began = asyncio.Event()
        self._silenced: set[str] = set()  # topics whose latest estimate was held back

    async def run(self) -> None:
        runtime = self._runtime
        self._engine.want_refits()  # the broker may have lost its retained messages
        refits = [run_refits(self._engine, adopted, self._finish_refit) for adopted in (False, True)]
        news = publish_alarms(runtime, self._transport), publish_residuals(self._engine, self._transport)
        try:
            await until_first_ends(
                self._read(), self._end_bursts(), self._keep_time(), self._presence.run(), *refits, *news
            )
        finally:
            runtime.state = "offline"
            self._engine.unwatch()
            with suppress(ConnectionLost):
                self._serve_burst()
            with suppress(TimeoutError):  # acknowledging can hang on a dead connection
                async with asyncio.timeout(_PARTING_SECONDS):
                    await runtime.journal.commit()
            await self._presence.take_leave()

    async def _read(self) -> None:
        journal, burst, free_since = self._runtime.journal, self._burst, 0
        meant, own = self._runtime.filters.meant, self._runtime.filters.own
        async for message in self._transport.messages():
            if (topic := meant(message.topic)) in own:
                self._serve_burst()
                await self._presence.hear(topic, message)
                continue
            burst.append(message)
            if len(burst) >= _LONGEST_BURST:
                self._serve_burst()
                await (journal.commit() if journal.behind else asyncio.sleep(0))
            elif time.monotonic_ns() - free_since > _BACK_TO_BACK:
                self._serve_burst()
            elif len(burst) == 1:
                self._burst_began.set()
            free_since = time.monotonic_ns()

    async def _end_bursts(self) -> None:
        """It gets its turn when `_read` has run out of messages."""
        while await self._burst_began.wait():
            self._burst_began.clear()
            self._serve_burst()

    def _serve_burst(self) -> None:
        if not self._burst:
            return
        runtime, journal, now = self._runtime, self._runtime.journal, time.monotonic_ns()
        backlog, news = runtime.state != "online", self._burst
        waited = self._presence.waited(self._burst, now, self._stalls.arrival_of_message(now))
        if self._questions.topics:
            news = [message for message in news if not self._answers_question(message, backlog)]
        if backlog:
            news = [message for message in news if not journal.acknowledgements.is_redelivery(message)]
        answers = runtime.receive(news, backlog)
        if owed := [message for message in self._burst if message.qos]:
            journal.acknowledge_when_stored(owed)
        self._burst.clear()
        self._send(answers, waited)

    def _answers_question(self, message: Incoming, backlog: bool) -> bool:
        """Whether it was one. A question that has waited is about a place that its asker has left."""
        topic = self._runtime.filters.meant(message.topic) or ""
        waited = backlog or message.retain
        reply = self._questions.reply(topic, b"" if waited else message.payload)
        if reply and not waited:
            self._transport.send(*reply)
        return bool(reply)

    async def _keep_time(self) -> None:
        while True:
            self._stalls.beat(time.monotonic_ns())
            self._serve_burst()
            self._send(self._engine.advance(time.time_ns()), self._presence.wait_of_held_inputs())
            await asyncio.sleep(min(BEAT, (self._engine.next_alarm - time.time_ns()) / SECOND))

    def _send(self, answers: list[Answer], waited: int) -> None:
        runtime, now, silenced = self._runtime, self._engine.now, self._silenced
        messages = []
        for answer in answers:
            if answer.expired(now, waited):
                runtime.shed.note("expired", "estimates had expired before they could be sent")
                reason = "its inputs waited too long for the service"
            elif runtime.state != "online" and not answer.is_stale:  # a periodic step
                reason = "the service is working off a backlog"
            else:
                silenced.discard(answer.topic)
                messages.append((answer, answer.encode(now, waited)))
                continue
            if answer.topic not in silenced:
                silenced.add(answer.topic)
                messages.append((answer, answer.as_stale(reason).encode(now)))
        for answer, payload in messages:
            runtime.published.add(answer.estimator)
            if not self._transport.send(answer.topic, payload):
                runtime.shed.note("outgoing", "the broker is not taking estimates as fast as they are made")

    async def _finish_refit(self, refit: Refit, summary: bytes) -> None:
        runtime = self._runtime
        if not self._engine.stands(refit):
            return
        if refit.adopt:
            adoption = Adoption(refit.estimator, refit.key, summary, time.time_ns())
            self._send(runtime.apply(adoption), self._presence.wait_of_held_inputs())
        if await runtime.retained.publish(self._transport, refit.topic, summary):
            runtime.published.add(f"{refit.estimator}/model")
