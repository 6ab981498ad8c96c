"""Plants with memory: their output depends on where the input last turned, not on where it is alone."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streamest_sim.readings import Reading
from streamest_sim.samples import Samples

_SUBSTEP = 0.02  # the longest move over which the Bouc–Wen equation is taken as linear


class BoucWen:
    """An element with smooth hysteresis: y = stiffness·x + z, where dz = (1 − z·(β·sign(dx) + γ·sign(z)))·dx.

    >>> round(BoucWen(stiffness=0).step(50.0), 3)  # z saturates at 1 / (β + γ)
    1.0
    """

    def __init__(self, stiffness: float = 0.1, beta: float = 0.7, gamma: float = 0.3) -> None:
        self.stiffness, self.beta, self.gamma = stiffness, beta, gamma
        self.x = self.z = 0.0

    def step(self, x: float) -> float:
        """Move to `x`, and give y there."""
        substeps = max(1, math.ceil(abs(x - self.x) / _SUBSTEP))
        move = (x - self.x) / substeps
        for _ in range(substeps):
            middle = self.z + self._change(self.z, move) / 2
            self.z += self._change(middle, move)
        self.x = x
        return self.stiffness * x + self.z

    def _change(self, z: float, move: float) -> float:
        return move - self.beta * abs(move) * z - self.gamma * move * abs(z)


class HystereticActuator:
    """A piezo-like actuator: commands from −1 to 1 give positions over that range, on a thick loop.

    It is a weighted sum of backlashes (Prandtl–Ishlinskii), so it has minor loops and remembers its turns.
    `position` is the truth, and `step` gives a measurement of it with Gaussian `noise`.
    """

    _HALF_WIDTHS = np.array([0.0, 0.1, 0.2, 0.35, 0.5])
    _SHARES = np.array([0.3, 0.2, 0.2, 0.15, 0.15])

    def __init__(self, *, noise: float = 0.0, seed: int = 0) -> None:
        self.noise, self.position = noise, 0.0
        self._random = np.random.default_rng(seed)
        self._backlashes = np.zeros(len(self._SHARES))

    def step(self, command: float) -> float:
        """Apply a command, and measure the position that it gives."""
        self._backlashes = self._backlashes.clip(command - self._HALF_WIDTHS, command + self._HALF_WIDTHS)
        self.position = float(self._SHARES @ self._backlashes / (self._SHARES @ (1 - self._HALF_WIDTHS)))
        return self.position + self.noise * self._random.normal()


class Actuator:
    """A `HystereticActuator` with the signals `drive` and `position`.

    A command is the drive, from −1 to 1. Without one, the drive sweeps that range in about three seconds.
    """

    def __init__(self, *, noise: float = 0.005, seed: int = 0) -> None:
        self._actuator, self._t = HystereticActuator(noise=noise, seed=seed), 0.0

    def step(self, dt: float, command: float | None = None) -> dict[str, Reading | float]:
        self._t += dt
        drive = math.sin(2 * self._t) if command is None else command
        return {"drive": drive, "position": Reading(self._actuator.step(drive), self._actuator.position)}


def bouc_wen(
    samples: int, *, noise: float = 0.0, seed: int = 0, laps: float = 12, amplitudes: ArrayLike = (1, 4)
) -> Samples:
    """Force against displacement in a cyclic test, whose loops nest as they grow.

    The amplitude passes evenly through `amplitudes`. `noise` is the standard deviation of the measurement.
    """
    shares, corners = np.arange(samples) / samples, np.atleast_1d(np.asarray(amplitudes, float))
    x = np.interp(shares, np.linspace(0, 1, len(corners)), corners) * np.sin(2 * np.pi * laps * shares)
    element = BoucWen()
    truth = np.array([element.step(displacement) for displacement in x.tolist()])
    return Samples(x, truth + np.random.default_rng(seed).normal(0, noise, samples), truth)


def sticking_valve(samples: int, *, noise: float = 0.1, seed: int = 0, period: float = 40) -> Samples:
    """Flow against controller output, in per cent, in a PI loop that a sticking valve keeps cycling.

    The stem holds until the command is about 3% from it, by a different amount each time, and then slips. The
    flow lags the stem, and is measured with Gaussian `noise`. A cycle takes about `period` samples.
    """
    random = np.random.default_rng(seed)
    x, y, truth = np.empty((3, samples))
    stem, flow, integral, breakaway, sliding = 48.0, 48.0, 50.0, 3.0, 0.0
    command = integral
    for sample in range(samples):
        pull = command - stem
        if abs(pull) > breakaway or pull * sliding > 0.5:
            sliding = math.copysign(1, pull)
            stem = command - 0.5 * sliding
        elif sliding:
            sliding, breakaway = 0.0, random.uniform(2.6, 3.4)
        flow += (1 - math.exp(-6 / period)) * (stem - flow)
        x[sample], y[sample], truth[sample] = command, flow + noise * random.normal(), flow
        integral += 9 / period * (50 - y[sample])
        command = integral + 0.2 * (50 - y[sample])
    return Samples(x, y, truth)
