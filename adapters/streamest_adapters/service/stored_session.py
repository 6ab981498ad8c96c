"""The session that the broker keeps for the service: its subscriptions, and whether it came through whole."""

import asyncio

from streamest.engine.topics import KEY
from streamest_adapters.mqtt.preflight import Findings
from streamest_adapters.mqtt.transport import NEVER_EXPIRES, Transport
from streamest_adapters.service.runtime import Runtime

_LOST = (
    "the broker had lost the service's session, and with it what was published while the service was away; "
    "turn on its persistence, and check how long it keeps a session"
)
_OVERFLOWED = (
    "the broker's queue for the service was full, so it dropped messages while the service was away; "
    "raise its limit (max_queued_messages in Mosquitto)"
)
_DOTS = (
    "the broker turns each . in a topic into /, so subscribers see other topics than the config's, "
    "and a unit with a dot in its key is not heard, or is taken for another"
)


class StoredSession:
    def __init__(self, runtime: Runtime, transport: Transport, findings: Findings) -> None:
        self._runtime, self._transport, self._awaited = runtime, transport, findings.marker
        config = runtime.config
        self._former: list[str] = runtime.journal.notes.get("subscriptions", {}).get(config.name, [])
        topics = [
            *(source.topic for source in config.sources.values()),
            *map(config.topic_of, config.estimators),
        ]
        if findings.rewrites_dots and any("." in topic or KEY in topic for topic in (*topics, config.name)):
            self._note_once("dots", _DOTS)
        if (expiry := transport.session_expiry) is not None and expiry < NEVER_EXPIRES:
            self._note_once("session_expiry", f"the broker keeps the service's session for only {expiry:,} s")

    async def subscribe(self) -> None:
        transport, wanted = self._transport, self._runtime.filters.subscriptions
        unwanted = sorted({*self._former} - {*wanted})
        # Replies wait behind the backlog, so both requests leave at once.
        leaving = [transport.unsubscribe(unwanted)] if unwanted else []
        *_, downgraded = await asyncio.gather(*leaving, transport.subscribe(wanted))
        self._runtime.journal.note("subscriptions", {self._runtime.config.name: wanted})
        if downgraded:
            cause = f"the broker grants only QoS 0 for {', '.join(downgraded)}, so an outage loses those"
            self._note_once("qos_0", cause)

    def takes(self, probe: bytes) -> bool:
        """Whether this is the marker that a guest put at the end of our queue."""
        if found := probe == self._awaited:
            self._awaited = None
        return found

    def end_backlog(self) -> None:
        resumed = self._transport.resumed
        if self._former and resumed is False:
            self._runtime.faults.note("session_lost", _LOST)
        elif self._former and self._awaited:
            self._runtime.faults.note("queue_full", _OVERFLOWED if resumed else f"{_OVERFLOWED}. Or {_LOST}")

    def _note_once(self, reason: str, cause: str) -> None:
        if reason not in self._runtime.faults.reasons:
            self._runtime.faults.note(reason, cause)
