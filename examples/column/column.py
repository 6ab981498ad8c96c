"""Three days of a column, and then two thermocouple faults. Add --live to run it over the broker."""

import sys
from functools import partial
from pathlib import Path

from streamest_adapters.simulated import LiveRig
from streamest_sim import Column, Loop, Rig, Run, faults

CONFIG = Path(__file__).with_name("column.toml")
DRIFT = 0.2  # °C an hour


def run_until(rig: Loop, estimator: str, quality: str) -> Run:
    return rig.run("1d", until=lambda: rig.latest(estimator).quality == quality)


def main(rig: Loop) -> None:
    rig.run("2d")
    butane = rig.run("1d")["butane"]
    print(f"Day 3: butane is off by {butane.rmse:.3f}, and the last lab result by {butane.baseline_rmse:.3f}")

    rig.silence("t_top")
    waited = run_until(rig, "butane", "stale").seconds
    print(f"A dead thermocouple, after {waited:.0f} s: {rig.latest('butane').reason}")
    rig.repair("t_top")
    rig.run("1h")

    rig.inject("t_tray", faults.drift(DRIFT, per="1h"))
    hours = run_until(rig, "thermocouples", "inconsistent").seconds / 3600
    reason = rig.latest("thermocouples").reason
    print(f"A drifting one, after {hours:.1f} h and {DRIFT * hours:.2f} °C: {reason}")


if __name__ == "__main__":
    kind = partial(LiveRig, speed=5000) if "--live" in sys.argv else Rig
    with kind(CONFIG, Column(), period="10s") as rig:
        main(rig)
