"""What outlasts a connection: the engine, its storage, and its status."""

import time
from typing import Literal
from uuid import uuid4

from streamest.engine.engine import Engine
from streamest.engine.messages import Answer, Event, Message
from streamest.engine.published import Status
from streamest.engine.tally import Tally
from streamest_adapters.mqtt.transport import Incoming
from streamest_adapters.service.counts import CountLog, estimator_statuses, source_statuses
from streamest_adapters.service.journal import Journal
from streamest_adapters.service.recorder import Recorder
from streamest_adapters.service.twins import TwinWatch

Phase = Literal["starting", "online", "offline"]


class Identity:
    """Which process this is, and which of its connections."""

    def __init__(self, name: str) -> None:
        self.started, self.instance = time.time(), uuid4().hex[:12]
        self.client_id, self.connections = f"streamest-{name}", 0

    @property
    def connection(self) -> str:
        return f"{self.instance}.{self.connections}"


class Runtime:
    def __init__(
        self,
        identity: Identity,
        engine: Engine,
        journal: Journal,
        recorder: Recorder | None,
        set_aside: list[str],
    ) -> None:
        self.identity, self.engine, self.journal, self.recorder = identity, engine, journal, recorder
        self.config, self._set_aside = engine.config, set_aside
        self.state: Phase = "offline"
        self.former_subscriptions: list[str] = []  # which the broker's stored session still has
        self.twins = TwinWatch(identity.started, identity.client_id)
        self.shed = Tally()
        self.count_log = CountLog(engine.fleet.tallies | {("service", self.config.name): self.shed})

    def apply(self, event: Event) -> list[Answer]:
        self.journal.append(event)
        if self.recorder:
            self.recorder.append(event)
        return self.engine.apply(event)

    def receive(self, message: Incoming, backlog: bool) -> list[Answer]:
        payload = message.payload[: self.config.max_payload + 1]  # enough to be refused again in recovery
        return self.apply(Message(message.topic, payload, time.time_ns(), message.retain, backlog))

    def status(self) -> Status:
        sources = source_statuses(self.engine)
        return Status(
            state=self.state,
            started=self.identity.started,
            connection=self.identity.connection,
            received=self.engine.received,
            rejected=sum(source.rejected for source in sources.values()),
            shed=self.shed.reasons,
            storage=f"failing: {self.journal.failure}" if self.journal.failure else "ok",
            set_aside=self._set_aside,
            sources=sources,
            estimators=estimator_statuses(self.engine),
        )
