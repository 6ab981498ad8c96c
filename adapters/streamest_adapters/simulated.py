"""A simulated plant on a real broker, in real time or faster."""

import asyncio
import math
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from streamest.engine.config import Config
from streamest.engine.published import EstimateMessage, Status
from streamest.engine.stamps import SECOND
from streamest.errors import UserError
from streamest_adapters.client import subscribe
from streamest_adapters.config_file import load_config
from streamest_adapters.mqtt.connection import connect, guest, unusable
from streamest_adapters.mqtt.transport import ConnectionLost, Transport
from streamest_sim.faults import Duration
from streamest_sim.loop import Controller, Loop
from streamest_sim.readings import Plant
from streamest_sim.simulation import Simulation


class Publisher:
    """Sends a simulation's messages when they are due. Its clock starts now, and runs at `speed`."""

    def __init__(self, transport: Transport, simulation: Simulation, speed: float) -> None:
        self._transport, self._simulation, self._speed = transport, simulation, speed
        self._began = time.monotonic()
        self.sent = 0
        simulation.start = simulation.now = round(time.time_ns(), -6)

    async def pass_period(self) -> None:
        for message in self._simulation.due():
            await self._wait_until(message.arrival)
            await self._transport.deliver(message.topic, message.payload)
            self.sent += 1
        await self._wait_until(self._simulation.now)

    async def _wait_until(self, simulated: int) -> None:
        seconds = (simulated - self._simulation.start) / SECOND / self._speed
        await asyncio.sleep(self._began + seconds - time.monotonic())


def check_speed(speed: float, config: Config | None) -> None:
    if math.isnan(speed) or speed <= 0:
        raise UserError(f"the speed must be above zero, but it is {speed:g}")
    for name, wiring in config.estimators.items() if config and speed != 1 else ():
        if wiring.every:
            raise UserError(
                f"estimator {name!r} has `every`, which goes by the wall clock, so the speed must be 1"
            )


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
