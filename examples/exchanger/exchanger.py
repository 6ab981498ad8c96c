"""A heat exchanger runs soundly at two loads, and then a thermometer drifts. Add --live to use the broker."""

import math
import sys
from functools import partial
from pathlib import Path

import numpy as np

from streamest_adapters.simulated import LiveRig
from streamest_sim import Loop, Rig, faults

CONFIG = Path(__file__).with_name("exchanger.toml")
NOISE = {"hot_flow": 0.03, "cold_flow": 0.03, "pressure_drop": 0.2, "valve": 0.1}
NOISE |= dict.fromkeys(["hot_in", "hot_out", "cold_in", "cold_out"], 0.05)


class Exchanger:
    """Counterflow, water to water. The load changes every two hours, and the cooling water warms all week."""

    def __init__(self, seed: int = 0) -> None:
        self.t, self._random, self._upsets = 0.0, np.random.default_rng(seed), np.zeros(3)

    def step(self, dt: float, command: None) -> dict[str, float]:
        self.t += dt
        kept = math.exp(-dt / 60)
        self._upsets = kept * self._upsets + math.sqrt(1 - kept**2) * self._random.normal(size=3)
        load = 10 if self.t // 7200 % 2 else 6
        hot_flow, cold_flow, hot_in = np.array([load, 1.5 * load, 80]) + [0.1, 0.15, 0.5] * self._upsets
        cold_in, ratio = 12 + self.t / 40_000, hot_flow / cold_flow
        decay = math.exp(-14 / hot_flow * (1 - ratio))
        cooling = (1 - decay) / (1 - ratio * decay) * (hot_in - cold_in)
        flows = {"hot_flow": hot_flow, "cold_flow": cold_flow, "valve": 5 * cold_flow}
        hot, cold = {"hot_in": hot_in, "hot_out": hot_in - cooling}, cold_in + ratio * cooling
        return flows | hot | {"cold_in": cold_in, "cold_out": cold, "pressure_drop": 0.6 * hot_flow**2}


def commission(rig: Loop) -> None:
    for tag, deviation in NOISE.items():
        rig.inject(tag, faults.noise(deviation))
    rig.run("8h1min")


def main(rig: Loop) -> None:
    commission(rig)
    print(f"Eight more sound hours: {rig.run('8h')['health'].share('inconsistent'):.2%} of samples in alarm")
    rig.inject("hot_out", faults.drift(1.0, per="1h"))
    hour = rig.run("1h")["health"]
    print(f"hot_out drifts by 1 °C an hour: {hour.share('inconsistent'):.0%} of the first hour in alarm")
    print(rig.latest("health").reason)


if __name__ == "__main__":
    kind = partial(LiveRig, speed=1000) if "--live" in sys.argv else Rig
    with kind(CONFIG, Exchanger(), period="10s") as rig:
        main(rig)
