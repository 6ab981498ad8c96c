"""What outlasts a connection: the engine, its storage, and its status."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal
from uuid import uuid4

from streamest.engine.engine import Engine
from streamest.engine.messages import Answer, Event, Message
from streamest.engine.published import Status
from streamest.engine.supervision import Supervisor
from streamest.engine.tally import Tally
from streamest_adapters.mqtt.transport import Incoming
from streamest_adapters.service.counts import CountLog, Lockout, estimator_statuses, source_statuses
from streamest_adapters.service.filters import Filters
from streamest_adapters.service.journal import Journal
from streamest_adapters.service.recorder import Recorder
from streamest_adapters.service.retained import RetainedOutlet
from streamest_adapters.service.twins import TwinWatch

Phase = Literal["starting", "online", "offline"]

_STUCK_SECONDS = 60  # more than the slowest attempt to connect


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
    ) -> None:
        self.identity, self.engine, self.journal, self.recorder = identity, engine, journal, recorder
        self.config = engine.config
        self.state: Phase = "offline"
        self.filters = Filters(self.config)
        self.twins = TwinWatch(identity.started, identity.client_id)
        self.shed, self.faults = Tally(), Tally()  # what overload has cost, and what the broker has
        self.retained = RetainedOutlet(self.faults)
        self.published: set[str] = set()  # the estimators that have, and those with /model for their models
        own = {("service", self.config.name): self.shed, ("broker", self.config.broker.url): self.faults}
        self._count_log = CountLog(engine.tallies | own)
        self._lockout = Lockout(engine)
        self._supervisors = {name: Supervisor() for name in engine.plans}
        self._last_beat = time.monotonic()

    def beat(self) -> None:
        """Each second of a connection, and at each attempt to make one."""
        self._last_beat = time.monotonic()
        self._count_log.write()

    @property
    def stuck(self) -> bool:
        return time.monotonic() - self._last_beat > _STUCK_SECONDS

    def apply(self, event: Event) -> list[Answer]:
        self._store([event])
        return self.engine.apply(event)

    def receive(self, incoming: Iterable[Incoming], backlog: bool) -> list[Answer]:
        messages, longest = [], self.config.max_payload + 1  # enough to be refused again in recovery
        for each in incoming:
            if (topic := self.filters.meant(each.topic)) is not None:
                messages.append(Message(topic, each.payload[:longest], time.time_ns(), each.retain, backlog))
            elif not self.filters.brings(each.topic):
                self.faults.note("unmatched", f"no source has the topic {each.topic!r:.200}")
        self._store(messages)
        return self.engine.receive(messages)

    def _store(self, events: Sequence[Event]) -> None:
        self.journal.append(events)
        if self.recorder:
            for event in events:
                self.recorder.append(event)

    def status(self) -> Status:
        sources = source_statuses(self.engine)
        return Status(
            state=self.state,
            started=self.identity.started,
            connection=self.identity.connection,
            received=self.engine.received,
            rejected=sum(source.rejected for source in sources.values()),
            shed=self.shed.reasons,
            storage=self.journal.storage,
            fleet=self._lockout.describe(),
            broker=self.faults.examples,
            set_aside=self.journal.notes.get("set_aside", []),
            sources=sources,
            estimators=estimator_statuses(self.engine, self._supervisors),
        )
