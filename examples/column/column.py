"""Three days of a column, and then two thermocouple faults. Add --live to run it over the broker."""

import sys
from functools import partial
from pathlib import Path

from streamest_adapters.simulated import LiveRig
from streamest_sim import Column, Loop, Rig, faults

CONFIG = Path(__file__).with_name("column.toml")
DRIFT = 0.2  # °C an hour


def seconds_until_named(rig: Loop, tag: str) -> float:
    return rig.run("1d", until=lambda: tag in (rig.latest("butane").reason or "")).seconds


def hours_until_alarm(rig: Loop) -> float:
    return rig.run("1d", until=lambda: rig.latest("thermocouples").quality == "inconsistent").seconds / 3600


def main(rig: Loop) -> None:
    rig.run("2d")
    butane = rig.run("1d")["butane"]
    print(f"Day 3: butane is off by {butane.rmse:.3f}, and the last lab result by {butane.baseline_rmse:.3f}")

    rig.silence("t_top")
    waited = seconds_until_named(rig, "t_top")
    print(f"A dead thermocouple, after {waited:.0f} s: {rig.latest('butane').reason}")
    rig.repair("t_top")
    rig.run("1h")

    rig.inject("t_tray", faults.drift(DRIFT, per="1h"))
    hours = hours_until_alarm(rig)
    reason = rig.latest("thermocouples").reason
    print(f"A drifting one, after {hours:.1f} h and {DRIFT * hours:.2f} °C: {reason}")


if __name__ == "__main__":
    kind = partial(LiveRig, speed=5000) if "--live" in sys.argv else Rig
    with kind(CONFIG, Column(), period="10s") as rig:
        main(rig)
