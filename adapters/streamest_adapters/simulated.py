"""A simulated plant on a real broker, in real time or faster."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest.engine.published import EstimateMessage, Status
from streamest_adapters.client import subscribe
from streamest_adapters.config_file import load_config
from streamest_adapters.mqtt.connection import connect, guest, unusable
from streamest_adapters.mqtt.transport import ConnectionLost
from streamest_adapters.pacing import Publisher, check_speed
from streamest_sim.faults import Duration
from streamest_sim.loop import Controller, Loop
from streamest_sim.readings import Plant


class LiveRig(Loop):
    """`Rig`'s loop over the config's broker, with `streamest run` as the service. Use it in a `with` block.

    It first waits up to `patience` seconds for the service to be online. Estimates come through the client.
    """

    def __init__(
        self,
        config: Config | Path | str,
        plant: Plant,
        controller: Controller | None = None,
        *,
        period: Duration,
        seed: int = 0,
        key: str = "sim",
        speed: float = 1.0,
        patience: float = 120.0,
    ) -> None:
        config = config if isinstance(config, Config) else load_config(config)
        check_speed(speed, config)
        super().__init__(config, plant, controller, period, seed, key)
        with ExitStack() as undo:
            self._runner, connections = undo.enter_context(asyncio.Runner()), AsyncExitStack()
            undo.callback(lambda: self._run(connections.aclose()))
            self._run(self._connect(connections, speed, patience))
            self._undo = undo.pop_all()

    def close(self) -> None:
        self._undo.close()

    async def _connect(self, connections: AsyncExitStack, speed: float, patience: float) -> None:
        broker = self.config.broker
        transport = await connections.enter_async_context(connect(broker, guest("sim")))
        self._estimates = {
            name: await connections.enter_async_context(subscribe(broker, topic))
            for name, topic in self._topics.items()
        }
        try:
            await asyncio.wait_for(self._service_online(), patience)
        except TimeoutError:
            raise UserError(
                f"the service {self.config.name!r} is not online at {broker.url}: use `streamest run`"
            ) from None
        self._publisher = Publisher(transport, self._simulation, speed)

    async def _service_online(self) -> None:
        async with connect(self.config.broker, guest("sim")) as transport:
            await transport.subscribe([self.config.status_topic], qos=0)
            async for message in transport.messages():
                # A retained status may be left from a service that is gone.
                with suppress(ValidationError):
                    if not message.retain and Status.model_validate_json(message.payload).state == "online":
                        return

    def _latest(self, estimator: str) -> EstimateMessage:
        return self._estimates[estimator].latest

    def _pass_period(self) -> None:
        self._run(self._publisher.pass_period())

    def _run(self, job: Coroutine[Any, Any, None]) -> None:
        try:
            self._runner.run(job)
        except ConnectionLost as error:
            raise unusable(self.config.broker, error) from None
