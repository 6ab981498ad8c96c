"""A distillation column with seven tags, each at its own rate, and a lab that reports late."""

import math
from random import Random
from typing import NamedTuple

from streamest_sim.readings import Reading


class Tag(NamedTuple):
    period: float  # seconds
    error: float  # the bound on its error, as a multiple of a thermocouple's


TAGS = {
    "t_tray": Tag(10, 1),  # °C
    "t_top": Tag(30, 1),
    "t_bottom": Tag(40, 1),
    "pressure": Tag(20, 0.05),  # bar
    "reflux": Tag(60, 1),  # t/h
    "steam": Tag(90, 0.3),
    "feed": Tag(120, 2),
}
_MINUTE, _HOUR = 60.0, 3600.0


class Column:
    """A debutanizer, reduced to two slow states. `butane`, in per cent of the bottom product, is the lab's.

    The cut says how far up the column the heavy product reaches, and the sharpness how well the two are
    parted. Both lag the flows, and the cut also a feed composition that nothing measures. The temperatures
    are nearly linear in them and in the pressure, and the butane is exponential.

    A thermocouple's error is uniform within ±`noise` °C, and the other tags' errors scale with it. The lab
    samples every `lab_every` seconds, is good to 2%, and reports 45 to 75 minutes later.

    A command is the steam flow in t/h, normally 8. Without one, the steam wanders like the other flows.
    """

    def __init__(self, *, noise: float = 0.1, seed: int = 0, lab_every: float = 2 * _HOUR) -> None:
        self._noise, self._random = noise, Random(seed)
        self._periods = {name: tag.period for name, tag in TAGS.items()} | {"butane": lab_every}
        self._next = dict.fromkeys(self._periods, 0.0)
        self._wanderers = [_Wanderer(self._random, hours * _HOUR) for hours in (2, 3, 2, 1, 6)]
        self._t = self._cut = self._sharpness = self._product = 0.0

    def step(self, dt: float, command: float | None = None) -> dict[str, Reading]:
        feed, reflux, steam, pressure, heavy = [wanderer.step(dt) for wanderer in self._wanderers]
        if command is not None:
            steam = (command - 8) / 0.3
        cut = 0.4 * steam - 0.3 * reflux - 0.25 * feed + 0.4 * heavy
        self._cut = _lagged(self._cut, cut, dt / (20 * _MINUTE))
        self._sharpness = _lagged(
            self._sharpness, 0.6 * reflux + 0.3 * steam - 0.4 * feed, dt / (30 * _MINUTE)
        )
        cut, sharpness = self._cut, self._sharpness
        self._product = _lagged(self._product, 0.5 * cut + 0.25 * sharpness, dt / (10 * _MINUTE))
        truths = {
            "t_tray": 78 + 0.9 * pressure + 3 * cut + 0.05 * math.tanh(cut) ** 2,
            "t_top": 52 + 0.8 * pressure + 2 * cut - sharpness,
            "t_bottom": 112 + pressure + 2.5 * cut + 1.5 * sharpness,
            "pressure": 6 + 0.15 * pressure,
            "reflux": 30 + 1.5 * reflux,
            "feed": 50 + 3 * feed,
            "steam": 8 + 0.3 * steam,
            "butane": math.exp(-self._product),
        }
        readings = {name: self._measure(name, truth) for name, truth in truths.items()}
        self._t = round(self._t + dt, 9)
        return readings

    def _measure(self, name: str, truth: float) -> Reading:
        if self._t < self._next[name]:
            return Reading(None, truth)
        self._next[name] += self._periods[name]
        error = self._random.uniform(-1, 1)
        if name in TAGS:
            return Reading(truth + error * self._noise * TAGS[name].error, truth)
        return Reading(truth * (1 + 0.02 * error), truth, delay=self._random.randint(45, 75) * _MINUTE)


class _Wanderer:
    """A smooth disturbance of about unit deviation, which forgets its past over `memory` seconds."""

    def __init__(self, random: Random, memory: float) -> None:
        self._random, self._memory = random, memory
        self._rough = self._smooth = 0.0

    def step(self, dt: float) -> float:
        kept = math.exp(-dt / self._memory)
        self._rough = self._random.gauss(kept * self._rough, math.sqrt(1 - kept * kept))
        self._smooth = _lagged(self._smooth, self._rough, dt / (15 * _MINUTE))
        return self._smooth


def _lagged(state: float, goal: float, time_constants: float) -> float:
    return goal + (state - goal) * math.exp(-time_constants)
