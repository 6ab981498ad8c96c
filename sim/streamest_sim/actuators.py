"""Actuators with the traits that real ones add to hysteresis: saturation, asymmetry, lag, creep and noise."""

import math
from dataclasses import dataclass, field

import numpy as np

from streamest.core.arrays import Floats

_CREEP_TIMES = np.array([30.0, 300.0, 3000.0])  # samples. Equal lags a decade apart creep as log(t).


@dataclass
class ImperfectActuator:
    """Commands from −1 to 1 give positions over about that range.

    The command goes through a sum of backlashes, then a bend and a saturation, and then a lag and creep.
    `position` is the truth, and `step` gives a measurement of it.

    >>> round(ImperfectActuator(backlash=0, saturation=3).step(0.5), 2)
    0.91
    """

    backlash: float = 0.3
    """The half-width of the widest."""
    saturation: float = 0.0
    """k in tanh(k·v) / tanh(k)."""
    asymmetry: float = 0.0
    """How much steeper it is at one end than in the middle, from −1 to 1."""
    lag: float = 0.0
    """A time constant in samples, which makes the loop wider at a higher rate."""
    creep: float = 0.0
    """The share of a step that comes slowly."""
    gain: float = 1.0
    noise: float = 0.0
    seed: int = 0
    position: float = field(default=0.0, init=False)

    def __post_init__(self) -> None:
        self._random, self._half_widths = np.random.default_rng(self.seed), np.linspace(0, self.backlash, 6)
        self._plays: Floats = np.zeros(len(self._half_widths))
        self._lagged, self._crept = 0.0, np.zeros(len(_CREEP_TIMES))

    def step(self, command: float) -> float:
        """Apply a command for one sample, and measure the position that it gives."""
        self._plays = self._plays.clip(command - self._half_widths, command + self._half_widths)
        level = float(self._plays.mean()) / (1 - self.backlash / 2)
        level += self.asymmetry * level * level / 2
        if self.saturation:
            level = math.tanh(self.saturation * level) / math.tanh(self.saturation)
        self._lagged += (level - self._lagged) / (1 + self.lag)
        self._crept += (self._lagged - self._crept) / _CREEP_TIMES
        self.position = self.gain * (self._lagged + self.creep * (float(self._crept.mean()) - self._lagged))
        return self.position + self.noise * self._random.normal()


_TRAITS = {
    "saturating": ("saturation", 1.0, 2.5),
    "asymmetric": ("asymmetry", 0.3, 0.7),
    "noisy": ("noise", 0.01, 0.03),
    "rate_dependent": ("lag", 3.0, 10.0),
    "creeping": ("creep", 0.03, 0.1),
}
KINDS = tuple(_TRAITS)


def random_actuator(kind: str, seed: int = 0) -> ImperfectActuator:
    """One of the `KINDS`, with a random amount of that trait and of backlash, and either sign of gain."""
    random, (trait, least, most) = np.random.default_rng(seed), _TRAITS[kind]
    actuator = ImperfectActuator(
        random.uniform(0.1, 0.5), gain=float(random.choice([-1, 1])), noise=0.002, seed=seed
    )
    setattr(actuator, trait, random.uniform(least, most))
    return actuator
