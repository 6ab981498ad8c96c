"""A rover that carries a tool over rough ground, round and round one route or in swaths."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from streamest_sim.curves import figure_of_eight
from streamest_sim.readings import Reading

_POINTS = 4000
_WAVES_A_LAP = np.array([1, 2, 4, 7, 11])
_HEIGHTS = np.array([0.25, 0.12, 0.08, 0.045, 0.02])  # metres


class Rover:
    """The route is a figure of eight, 12 m across, with a bridge at the crossing. `seed` shapes the ground.

    The signals are `east` and `north`, the tool's `clearance` and the `ground` height that follows from
    it, in metres, and the `speed`, which varies by a tenth. `noise` is the deviation of the clearance sensor,
    and that of the position is twice as much.

    A command is the tool's rate of climb in m/s. It acts after `DEAD_TIME` seconds and through a lag of
    `LAG`, which limit the gain of feedback. Without one, the tool keeps its height.
    """

    DEAD_TIME, LAG = 0.06, 0.12
    FASTEST_CLIMB = 2.0
    CLEARANCE = 0.5  # at the start

    def __init__(self, *, noise: float = 0.003, seed: int = 0, speed: float = 3.0) -> None:
        self._noise, self._speed, self._random = noise, speed, np.random.default_rng(seed)
        self._places = self._route()
        self._distances = np.concatenate([[0], np.abs(np.diff(self._places)).cumsum()])
        self.length = float(self._distances[-1])
        # The longest wave peaks at one pass of the crossing, and dips at the other.
        self._phases = np.concatenate([[0], self._random.uniform(0, 2 * np.pi, len(_HEIGHTS) - 1)])
        self.travelled = self._climb = 0.0
        self._commands: deque[float] = deque()
        self._height = self._ground() + self.CLEARANCE

    @property
    def laps(self) -> float:
        return self.travelled / self.length

    def step(self, dt: float, command: float | None = None) -> dict[str, Reading]:
        speed = self._speed * (1 + 0.1 * math.sin(self.travelled / 4.1))
        self.travelled += speed * dt
        self._commands.append(min(max(command or 0.0, -self.FASTEST_CLIMB), self.FASTEST_CLIMB))
        wanted = self._commands.popleft() if len(self._commands) > round(self.DEAD_TIME / dt) else 0.0
        gained = (wanted - self._climb) * -math.expm1(-dt / self.LAG)
        self._height += wanted * dt - gained * self.LAG
        self._climb += gained

        place, ground = self._place(), self._ground()
        east, north, down, odometer = self._random.normal(0, self._noise, 4).tolist()
        return {
            "east": Reading(place.real + 2 * east, place.real),
            "north": Reading(place.imag + 2 * north, place.imag),
            "speed": Reading(speed + 5 * odometer, speed),
            "clearance": Reading(self._height - ground + down, self._height - ground),
            "ground": Reading(ground - down, ground),
        }

    def _route(self) -> NDArray[np.complex128]:
        route = figure_of_eight(_POINTS + 1, laps=1 + 1 / _POINTS)
        return np.asarray(0.6 * (route.x + 1j * route.truth), np.complex128)

    def _place(self) -> complex:
        return complex(np.interp(self.travelled % self.length, self._distances, self._places))

    def _ground(self) -> float:
        return float(_HEIGHTS @ np.sin(2 * np.pi * self.laps * _WAVES_A_LAP + self._phases))


class FieldRover(Rover):
    """A `Rover` that works a field of 30 m by 12 m in swaths, 0.6 m apart. One lap covers the field."""

    _SWATHS, _SPACING, _LENGTH = 21, 0.6, 30.0
    _WAVES = np.array([0.25 + 0.1j, 0.1 - 0.45j, 0.3 + 0.8j, -0.4 + 1.4j, 0.5 + 2.1j])  # radians a metre

    def _route(self) -> NDArray[np.complex128]:
        ends = np.array([0, 1j * self._LENGTH])
        return np.concatenate(
            [swath * self._SPACING + ends[:: (-1) ** swath] for swath in range(self._SWATHS)]
        )

    def _ground(self) -> float:
        return float(_HEIGHTS @ np.sin((self._WAVES.conjugate() * self._place()).real + self._phases))
