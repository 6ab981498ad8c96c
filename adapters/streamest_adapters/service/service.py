"""The service across its connections: the engine, its storage, and its status."""

import asyncio
import logging
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NoReturn, Self
from uuid import uuid4

from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest.engine.messages import Answer, Event, Message
from streamest.engine.published import Status
from streamest.engine.state.snapshot import Part
from streamest.engine.tally import Tally
from streamest_adapters.mqtt.connection import stay_connected, until_first_ends
from streamest_adapters.mqtt.transport import Incoming, Login, Transport
from streamest_adapters.service.compiling import compile_estimators
from streamest_adapters.service.counts import CountLog, estimator_statuses, source_statuses
from streamest_adapters.service.journal import Journal
from streamest_adapters.service.recorder import Recorder
from streamest_adapters.service.session import Session
from streamest_adapters.service.twins import TwinWatch
from streamest_adapters.store import Store, recover

log = logging.getLogger("streamest")


class Service:
    """`async with Service(config) as service: await service.run()`. Cancel it to stop it.

    Entering recovers the stored state and compiles the estimators. Leaving takes a snapshot.
    """

    def __init__(self, config: Config, record: Path | None = None) -> None:
        self.config, self._record = config, record
        self.started, self.instance = time.time(), uuid4().hex[:12]
        self.state: Literal["starting", "online", "offline"] = "offline"
        self.connections = 0
        self.twins = TwinWatch(self.started, f"streamest-{config.name}")
        self._former_subscriptions: list[str] = []  # which the broker's stored session still has
        self._transport: Transport | None = None
        self.shed = Tally()

    async def __aenter__(self) -> Self:
        with ExitStack() as undo:
            store = Store(self.config.state_file)
            undo.callback(store.close)
            self.engine, set_aside = await asyncio.to_thread(self._prepare, store)
            self._recorder = Recorder(self._record, self.engine) if self._record else None
            undo.pop_all()
        self._set_aside = sorted({part.name for part in set_aside})
        for name in self._set_aside:
            log.warning(
                "a saved model no longer fits the config, and is set aside", extra={"estimator": name}
            )
        self.journal = Journal(store, self.engine, set_aside)
        self.count_log = CountLog(self.engine.fleet.tallies | {("service", self.config.name): self.shed})
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            self._learn_unread()
            await self.journal.commit(snapshot=True)
        finally:
            self.journal.close()
            if self._recorder:
                self._recorder.close()

    @property
    def connection(self) -> str:
        return f"{self.instance}.{self.connections}"

    @property
    def login(self) -> Login:
        """The client id and last will, which an application's own client should use too."""
        will = Status(state="offline", started=self.started, connection=self.instance)
        topic, payload = self.config.status_topic, will.model_dump_json(exclude_unset=True).encode()
        return Login(self.twins.client_id, durable=True, will=(topic, payload))

    async def run(self) -> NoReturn:
        """Serve on the configured broker, reconnecting as needed. Raises UserError if it refuses us."""
        await stay_connected(self.config.broker, self.login, self.serve)

    async def serve(self, transport: Transport) -> None:
        """Serve on one connection, until it raises ConnectionLost."""
        self._learn_unread()
        self._transport, self.connections = transport, self.connections + 1
        self.state = "starting"
        self.journal.serve(transport)
        storing = [self.journal.run(), *([self._recorder.run()] if self._recorder else [])]
        await until_first_ends(Session(self, transport).run(), *storing)

    async def drop_former_subscriptions(self, transport: Transport) -> None:
        if self._former_subscriptions:
            await transport.unsubscribe(self._former_subscriptions)
            self._former_subscriptions = []

    def go_online(self) -> None:
        """The backlog has ended."""
        self.state = "online"
        self.journal.end_backlog()

    def go_offline(self) -> None:
        self.state = "offline"

    def apply(self, event: Event) -> list[Answer]:
        self.journal.append(event)
        if self._recorder:
            self._recorder.append(event)
        return self.engine.apply(event)

    def receive(self, message: Incoming, backlog: bool) -> list[Answer]:
        payload = message.payload[: self.config.max_payload + 1]  # enough to be refused again in recovery
        return self.apply(Message(message.topic, payload, time.time_ns(), message.retain, backlog))

    def status(self) -> Status:
        sources = source_statuses(self.engine)
        return Status(
            state=self.state,
            started=self.started,
            connection=self.connection,
            received=self.engine.received,
            rejected=sum(source.rejected for source in sources.values()),
            shed=self.shed.reasons,
            storage=f"failing: {self.journal.failure}" if self.journal.failure else "ok",
            set_aside=self._set_aside,
            sources=sources,
            estimators=estimator_statuses(self.engine),
        )

    def _prepare(self, store: Store) -> tuple[Engine, list[Part]]:
        compile_estimators(self.config)
        contents = store.take_contents()
        if contents.config:
            former = Config.model_validate_json(contents.config).subscriptions
            self._former_subscriptions = sorted({*former} - {*self.config.subscriptions})
        return recover(self.config, contents)

    def _learn_unread(self) -> None:
        for message in self._transport.unread() if self._transport else ():
            if message.topic not in (self.config.status_topic, self.config.probe_topic):
                self.receive(message, backlog=True)
