"""Plane curves that have several y for one x, sampled in the order they are travelled.

Each takes the number of `samples` and how many `laps` they cover. The measurement is y·(1 + noise·ξ), with ξ
uniform on [−1, 1]. Samples are evenly spaced, or with `uneven`, at sorted random places.

>>> circle(4).x.round(6).tolist()
[10.0, 0.0, -10.0, -0.0]
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from streamest.core.arrays import Floats
from streamest_sim.samples import Samples


class Curve(Protocol):
    def __call__(
        self, samples: int, *, noise: float = 0.0, seed: int = 0, laps: float = 1.0, uneven: bool = False
    ) -> Samples: ...


def _sampled(shape: Callable[[Floats], tuple[Floats, Floats]]) -> Curve:
    """Make a generator from a shape, which maps an angle of 2π a lap to x and y."""

    def curve(
        samples: int, *, noise: float = 0.0, seed: int = 0, laps: float = 1.0, uneven: bool = False
    ) -> Samples:
        random = np.random.default_rng(seed)
        shares = np.sort(random.random(samples)) if uneven else np.arange(samples) / samples
        x, truth = shape(2 * np.pi * laps * shares)
        return Samples(x, truth * (1 + noise * random.uniform(-1, 1, samples)), truth)

    curve.__name__, curve.__doc__ = shape.__name__, shape.__doc__
    return curve


@_sampled
def circle(angle: Floats) -> tuple[Floats, Floats]:
    """A circle of radius 10."""
    return 10 * np.cos(angle), 10 * np.sin(angle)


@_sampled
def ellipse(angle: Floats) -> tuple[Floats, Floats]:
    """An ellipse with half-axes 10 and 4, tilted by 30° like a hysteresis loop."""
    point = (10 * np.cos(angle) + 4j * np.sin(angle)) * np.exp(1j * np.pi / 6)
    return point.real.copy(), point.imag.copy()


@_sampled
def spiral(angle: Floats) -> tuple[Floats, Floats]:
    """Three turns of the Archimedes spiral r = θ, from θ = 2. It is open: each lap starts again inside."""
    radius = 2 + 3 * (angle % (2 * np.pi))
    return radius * np.cos(radius), radius * np.sin(radius)


@_sampled
def cassini_oval(angle: Floats) -> tuple[Floats, Floats]:
    """The waisted oval whose distances from (±10, 0) multiply to 10.5²."""
    radius = 10 * np.sqrt(np.cos(2 * angle) + np.sqrt(1.05**4 - np.sin(2 * angle) ** 2))
    return radius * np.cos(angle), radius * np.sin(angle)


@_sampled
def figure_of_eight(angle: Floats) -> tuple[Floats, Floats]:
    """The lemniscate of Gerono, 20 wide and 10 high, which crosses itself at the origin."""
    return 10 * np.cos(angle), 5 * np.sin(2 * angle)
