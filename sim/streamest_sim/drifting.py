"""A four-input process whose inputs move slowly and whose response changes with time."""

from typing import Literal, get_args

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest_sim.samples import Samples

Drift = Literal["none", "offset", "slope", "fouling", "wander"]
DRIFTS: tuple[Drift, ...] = get_args(Drift)

_CLEANED_EVERY = 1500
_WANDER_MEMORY = 300


def drifting(
    samples: int, *, drift: Drift = "fouling", noise: float = 0.05, seed: int = 0, inertia: float = 20
) -> Samples:
    """y = 2 tanh u₁ + g·u₂ + u₁u₃/2 + b, with an idle u₄ and Gaussian noise of deviation `noise`.

    The inputs are standard normal, and forget their past over `inertia` samples. The gain g starts at 1 and
    the offset b at 0. Then, by `drift`:

    - "offset": b steps to 2 half way, as after an analyser is recalibrated.
    - "slope": g steps to −0.5 half way, as after a change of feed.
    - "fouling": g and b sink steadily, and a cleaning restores them every 1,500 samples.
    - "wander": g and b follow disturbances that nothing measures.
    """
    if drift not in DRIFTS:
        raise UserError(f"drift must be one of {', '.join(DRIFTS)}, not {drift!r}")
    random = np.random.default_rng(seed)
    x = wandering(random, samples, 4, inertia)
    disturbance = wandering(random, samples, 2, _WANDER_MEMORY)
    time = np.arange(samples)
    later, fouled = time >= samples // 2, time % _CLEANED_EVERY / _CLEANED_EVERY
    changes = {
        "none": (0.0, 0.0),
        "offset": (0.0, 2.0 * later),
        "slope": (-1.5 * later, 0.0),
        "fouling": (-0.6 * fouled, -1.5 * fouled),
        "wander": (0.3 * disturbance[:, 0], 0.7 * disturbance[:, 1]),
    }
    gain, offset = changes[drift]
    truth = 2 * np.tanh(x[:, 0]) + (1 + np.asarray(gain)) * x[:, 1] + x[:, 0] * x[:, 2] / 2 + offset
    return Samples(x, truth + random.normal(0, noise, samples), truth)


def wandering(random: np.random.Generator, samples: int, columns: int, memory: float) -> Floats:
    """Standard normal series whose autocorrelation at lag k is exp(−k / memory)."""
    kept = np.exp(-1 / memory) if memory > 0 else 0.0
    series = random.normal(size=(samples, columns))
    series[1:] *= np.sqrt(1 - kept**2)
    for now in range(1, samples):
        series[now] += kept * series[now - 1]
    return series
