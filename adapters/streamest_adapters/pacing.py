"""Sending made-up or recorded messages when they are due, in real time or faster."""

import asyncio
import math
import time

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest_adapters.mqtt.transport import Transport
from streamest_sim.simulation import Simulation


class Pace:
    """A clock that starts now, at the epoch time `start`, and runs at `speed`."""

    def __init__(self, speed: float) -> None:
        self.start = round(time.time_ns(), -6)
        self._began, self._speed = time.monotonic(), speed

    async def wait_until(self, moment: int) -> None:
        await asyncio.sleep(self._began + (moment - self.start) / SECOND / self._speed - time.monotonic())


class Publisher:
    """Sends a simulation's messages."""

    def __init__(self, transport: Transport, simulation: Simulation, speed: float) -> None:
        self._transport, self._simulation, self._pace = transport, simulation, Pace(speed)
        self.sent = 0
        simulation.start = simulation.now = self._pace.start

    async def pass_period(self) -> None:
        for message in self._simulation.due():
            await self._pace.wait_until(message.arrival)
            await self._transport.deliver(message.topic, message.payload)
            self.sent += 1
        await self._pace.wait_until(self._simulation.now)


def check_speed(speed: float, config: Config | None) -> None:
    if math.isnan(speed) or speed <= 0:
        raise UserError(f"the speed must be above zero, but it is {speed:g}")
    for name, wiring in config.estimators.items() if config and speed != 1 else ():
        if wiring.every:
            raise UserError(
                f"estimator {name!r} has `every`, which goes by the wall clock, so the speed must be 1"
            )
