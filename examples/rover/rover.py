"""Teach a rover two laps, and let it follow the ground. Add --live to run it over the broker."""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from streamest.engine.published import EstimateMessage
from streamest_adapters.simulated import LiveRig
from streamest_sim import Loop, Rig, Rover

CONFIG = Path(__file__).with_name("rover.toml")
CLEARANCE = 0.5  # metres
GAIN = 10.0  # per second; not far above this, the loop rings
SPAN = 0.3  # metres between the config's two distances ahead


class HeightController:
    """Feedback on the clearance, plus the climb that the ground ahead calls for, while that is known."""

    def __init__(self, look_ahead: bool = True) -> None:
        self.look_ahead, self.looking = look_ahead, False

    def __call__(self, readings: Mapping[str, float], estimates: Mapping[str, EstimateMessage]) -> float:
        climb = GAIN * (CLEARANCE - readings["clearance"])
        terrain = estimates["terrain"]
        self.looking = self.look_ahead and terrain.quality == "good" and None not in terrain.ahead
        if self.looking:
            near, far = terrain.ahead
            climb += readings["speed"] * (far - near) / SPAN
        return climb


def drive(rig: Loop, laps: float) -> float:
    """Gives the RMS error of the clearance, in metres."""
    goal = rig.plant.laps + laps
    clearance = rig.run("1h", until=lambda: rig.plant.laps >= goal).truth["clearance"]
    return float(np.sqrt(np.mean((clearance - CLEARANCE) ** 2)))


def teach(rig: Loop) -> float:
    """Two laps on feedback alone, and then freeze the map."""
    rig.controller = HeightController(look_ahead=False)
    rig.send(teach=True)
    error = drive(rig, 2)
    rig.send(teach=False)
    rig.controller = HeightController()
    return error


def main(rig: Loop) -> None:
    print(f"Teaching, on feedback alone: {1000 * teach(rig):.1f} mm RMS")
    for lap in range(3, 7):
        if lap == 5 and isinstance(rig, Rig):  # over a broker, stop the service yourself
            rig.stop()
        error = drive(rig, 1)
        reason = rig.latest("terrain").reason or "the ground ahead is unknown"
        mode = "looking ahead" if rig.controller.looking else f"on feedback, as {reason}"
        print(f"Lap {lap}, {mode}: {1000 * error:.1f} mm RMS")


if __name__ == "__main__":
    kind = LiveRig if "--live" in sys.argv else Rig
    with kind(CONFIG, Rover(), period="20ms") as rig:
        main(rig)
