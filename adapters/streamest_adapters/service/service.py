"""The service's life: recovery, one connection after another, and a last snapshot.

Each part knows only those after it: `Service` → `Session` → `Presence` → `Runtime` → `Journal` → the store.
"""

import asyncio
import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from streamest.engine.config import Config
from streamest.engine.published import Status
from streamest_adapters.mqtt.connection import stay_connected, until_first_ends
from streamest_adapters.mqtt.preflight import Findings, preflight
from streamest_adapters.mqtt.requests import pass_on_requests
from streamest_adapters.mqtt.transport import Login, Transport
from streamest_adapters.outputs.relay import Relay
from streamest_adapters.service.commands import keep_days, take_commands
from streamest_adapters.service.compiling import compile_estimators
from streamest_adapters.service.echoes import EchoCheck
from streamest_adapters.service.journal import Journal
from streamest_adapters.service.recorder import Recorder
from streamest_adapters.service.runtime import Identity, Phase, Runtime
from streamest_adapters.service.session import Session
from streamest_adapters.store import Store, recover
from streamest_adapters.store.database import open_service_state

log = logging.getLogger("streamest")


class Service:
    """`async with Service(config) as service: await service.run()`. Cancel it to stop it.

    Entering recovers the stored state and compiles the estimators. Leaving takes a snapshot, and raises
    PassingFault if something that was learned could not be stored.
    """

    def __init__(self, config: Config, record: Path | None = None) -> None:
        self.config, self._record = config, record
        self.identity = Identity(config.name)
        self._transport: Transport | None = None
        self._findings = Findings()

    async def __aenter__(self) -> Self:
        with ExitStack() as undo:
            store = await asyncio.to_thread(open_service_state, self.config.state_file)
            undo.callback(store.close)
            self.runtime = await asyncio.to_thread(self._recover, store)
            undo.pop_all()
        self._duties = [asyncio.create_task(duty(self.runtime)) for duty in (take_commands, keep_days)]
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            for duty in self._duties:
                duty.cancel()
            await asyncio.wait(self._duties)
            self._learn_unread()
            await self.runtime.journal.close()
        finally:
            if self.runtime.recorder:
                self.runtime.recorder.close()

    @property
    def state(self) -> Phase:
        return self.runtime.state

    @property
    def login(self) -> Login:
        """The client id and last will, which an application's own client should use too."""
        will = Status(state="offline", started=self.identity.started, connection=self.identity.instance)
        topic, payload = self.config.status_topic, will.model_dump_json(exclude_unset=True).encode()
        return Login(self.identity.client_id, durable=True, will=(topic, payload))

    def status(self) -> Status:
        return self.runtime.status()

    async def run(self) -> None:
        """Serve on the configured broker, reconnecting as needed. Raises UserError if it refuses us."""
        serving = stay_connected(self.config.broker, self.login, self.serve, self._try_broker)
        await until_first_ends(serving, EchoCheck(self.runtime).run(), Relay(self.config).run())

    async def serve(self, transport: Transport) -> None:
        """Serve on one connection, until it raises ConnectionLost."""
        runtime = self.runtime
        self._learn_unread()
        self._transport, runtime.state = transport, "starting"
        self.identity.connections += 1
        runtime.journal.acknowledgements.reconnected(transport)
        runtime.retained.reconnected()
        storing = [runtime.journal.run(), *([runtime.recorder.run()] if runtime.recorder else [])]
        asking = pass_on_requests(transport, runtime.engine.codecs.values(), lambda: self.state == "online")
        await until_first_ends(Session(runtime, transport, self._findings).run(), asking, *storing)

    async def _try_broker(self) -> None:
        self.runtime.beat()
        self._findings = await preflight(self.config.broker, self.config.probe_topic)

    def _recover(self, store: Store) -> Runtime:
        compile_estimators(self.config)
        engine = recover(self.config, store)
        recorder = Recorder(self._record, engine) if self._record else None
        runtime = Runtime(self.identity, engine, Journal(store, engine), recorder)
        for name in runtime.status().set_aside:
            log.warning(
                "a saved model no longer fits the config, and is set aside", extra={"estimator": name}
            )
        return runtime

    def _learn_unread(self) -> None:
        if self._transport:
            filters = self.runtime.filters
            unread = [
                each for each in self._transport.unread() if filters.meant(each.topic) not in filters.own
            ]
            self.runtime.receive(unread, backlog=True)
