"""What the demo simulates, and the config that estimates it."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from streamest_sim.curves import circle
from streamest_sim.plant import plant

RATE = 50  # samples a second, from each sensor
_LAP = 150
_BLIND_FROM, _DRIFT_FROM = 12, 35  # seconds
_METER_ERROR = 0.2

CONFIG = f"""
[broker]
url = "BROKER"

[sources.robot]
topic = "demo/robot"
time = "t"
signals = ["position", "height"]

[sources.plant]
topic = "demo/plant"
time = "t"
signals = ["u1", "u2", "u3", "u4", "u5", "u6", "output", "flow"]

[estimators.tracker]
kind = "tracker"
inputs = ["position"]
target = "height"
refit_every = "1s"

[estimators.piecewise]
kind = "piecewise"
inputs = ["u1", "u2", "u3", "u4", "u5", "u6"]
target = "output"
refit_every = "1s"

[estimators.tol]
kind = "tol"
inputs = ["u1", "u2"]
target = "flow"
y_error = {_METER_ERROR}
refit_every = "1s"
"""


class Moment(NamedTuple):
    readings: dict[str, dict[str, float]]  # by topic
    truths: dict[str, float]  # by estimator
    captions: dict[str, str]


def moments() -> Iterator[Moment]:
    route, process = circle(20 * _LAP, noise=0.01, laps=20), plant(60 * RATE, noise=0.02)
    random = np.random.default_rng(0)
    for number in count():
        seconds, at, row = number / RATE, number % len(route.x), number % len(process.x)
        blind, drift = seconds >= _BLIND_FROM, 0.2 * max(0.0, seconds - _DRIFT_FROM)
        inputs = {f"u{n}": float(u) for n, u in enumerate(process.x[row], start=1)}
        flow = 5 + 2 * inputs["u1"] - inputs["u2"]
        metered = flow + drift + 0.9 * _METER_ERROR * random.uniform(-1, 1)
        robot = {"position": float(route.x[at])} | ({} if blind else {"height": float(route.y[at])})
        yield Moment(
            {"demo/robot": robot, "demo/plant": inputs | {"output": float(process.y[row]), "flow": metered}},
            {"tracker": float(route.truth[at]), "piecewise": float(process.truth[row]), "tol": flow},
            {
                "tracker": "a robot on a loop, with two heights for each position: "
                + ("its height sensor is off" if blind else "learning the route"),
                "piecewise": "a nonlinear plant with six inputs, learned as it runs",
                "tol": f"a flow meter good to ±{_METER_ERROR}: "
                + ("it is drifting" if drift else "it is healthy"),
            },
        )
