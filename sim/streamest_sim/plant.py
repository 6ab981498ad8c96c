"""The six-input plant of Mikhov (2020), sampled evenly or crowded round a few operating points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.errors import UserError
from streamest_sim.samples import Samples

INPUTS = 6
# The share of samples near an operating point, and their standard deviation round it.
CROWDING = {"even": (0.0, 1.0), "uneven": (0.7, 0.25), "severe": (0.92, 0.12)}

_OPERATING_POINTS = 4
_MOST_DRAWS = 100


def true_output(u: ArrayLike) -> Floats:
    """6 sin u₁ + 2u₂ + u₃/6 + 4 cos u₄ + u₅ − 8u₆, for one row of inputs or for many.

    >>> float(true_output([0, 1, 6, 0, 1, 1]))
    0.0
    """
    u1, u2, u3, u4, u5, u6 = np.asarray(u, np.float64).T
    return np.asarray(6 * np.sin(u1) + 2 * u2 + u3 / 6 + 4 * np.cos(u4) + u5 - 8 * u6)


def plant(
    samples: int,
    *,
    noise: float = 0.04,
    seed: int = 0,
    crowding: str = "even",
    voids: Sequence[tuple[ArrayLike, float]] = (),
) -> Samples:
    """Independent samples on (0, 3)⁶, each measured with a uniform relative error within ±`noise`.

    `crowding` is "even", "uneven" or "severe". A void is a (centre, radius) ball in which no sample falls.
    """
    if crowding not in CROWDING:
        raise UserError(f"crowding must be one of {', '.join(CROWDING)}, not {crowding!r}")
    share, spread = CROWDING[crowding]
    random = np.random.default_rng(seed)
    points = random.uniform(0.3, 2.7, (_OPERATING_POINTS, INPUTS))
    x = np.empty((0, INPUTS))
    for _ in range(_MOST_DRAWS):
        near = random.normal(points[random.integers(_OPERATING_POINTS, size=samples)], spread).clip(0, 3)
        drawn = np.where(random.random((samples, 1)) < share, near, random.uniform(0, 3, (samples, INPUTS)))
        for centre, radius in voids:
            drawn = drawn[np.linalg.norm(drawn - np.asarray(centre), axis=1) > radius]
        x = np.concatenate([x, drawn])[:samples]
        if len(x) == samples:
            truth = true_output(x)
            return Samples(x, truth * (1 + noise * random.uniform(-1, 1, samples)), truth)
    raise UserError("the voids leave almost no room for samples")
