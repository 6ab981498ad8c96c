"""A pump that holds its flow without a flow meter. Add --live to run it over the broker."""

import math
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from streamest.engine.published import EstimateMessage
from streamest_adapters.simulated import LiveRig
from streamest_sim import Loop, Rig, faults

CONFIG = Path(__file__).with_name("pump.toml")
WANTED = 12.0  # m³/h


class Pump:
    """The plant: any object with this `step`. It gives true values, and the rig adds the faults."""

    def __init__(self) -> None:
        self.t, self.speed = 0.0, 0.85

    def step(self, dt: float, command: float | None) -> dict[str, float]:
        self.t += dt
        sweep = 0.85 + 0.14 * math.sin(self.t / 7)  # until there is a controller
        self.speed += ((sweep if command is None else command) - self.speed) * -math.expm1(-dt / 2)
        resistance = 0.08 + 0.03 * math.sin(self.t / 31)  # someone keeps turning a valve downstream
        flow = math.sqrt(max(0, 40 * self.speed**2 - 10) / (0.05 + resistance))
        return {"speed": self.speed, "head": 10 + resistance * flow**2, "flow": flow}


class FlowController:
    """Integral control on the estimate. Without a good one, it leaves the speed as it is."""

    def __init__(self) -> None:
        self.speed = 0.85

    def __call__(self, readings: Mapping[str, float], estimates: Mapping[str, EstimateMessage]) -> float:
        if (flow := estimates["flow"]).quality == "good":
            self.speed = min(max(self.speed + 0.01 * (WANTED - flow.value), 0.6), 1.0)
        return self.speed


def commission(rig: Loop) -> None:
    rig.inject("head", faults.noise(0.02))
    rig.inject("flow", faults.noise(0.1))
    rig.run("30min")
    rig.silence("meter")
    rig.controller = FlowController()
    rig.run("1min")


def main(rig: Loop) -> None:
    commission(rig)
    flow = rig.run("10min").truth["flow"]
    print(
        f"With no meter, the flow stays from {flow.min():.2f} to {flow.max():.2f} m³/h, for {WANTED:g} wanted"
    )


if __name__ == "__main__":
    kind = partial(LiveRig, speed=100) if "--live" in sys.argv else Rig
    with kind(CONFIG, Pump(), period="1s") as rig:
        main(rig)
