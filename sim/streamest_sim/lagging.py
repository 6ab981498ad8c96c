"""A process that answers late: three of its inputs each act through a dead time and a first-order lag."""

import numpy as np

from streamest.core.errors import UserError
from streamest_sim.drifting import wandering
from streamest_sim.samples import Samples

# The gain, then the dead time and the time constant in samples.
RESPONSES = ((2.0, 12, 6), (-1.0, 3, 10), (0.7, 25, 3))

_INERTIA = 15  # samples, over which an input forgets its past
_RUN_IN = 100  # samples before the first, in which the lags settle


def lagging(samples: int, *, inputs: int = 4, noise: float = 0.1, seed: int = 0) -> Samples:
    """The sum of the `RESPONSES` to standard normal inputs, of which any further ones are idle."""
    if inputs < len(RESPONSES):
        raise UserError(f"the plant needs at least {len(RESPONSES)} inputs, not {inputs}")
    random = np.random.default_rng(seed)
    x, truth = wandering(random, _RUN_IN + samples, inputs, _INERTIA), np.zeros(samples)
    for column, (gain, dead_time, time_constant) in zip(x.T, RESPONSES, strict=False):
        step = 1 - np.exp(-(np.arange(_RUN_IN) - dead_time).clip(0) / time_constant)
        truth += gain * np.convolve(column, np.diff(step, prepend=0))[_RUN_IN : _RUN_IN + samples]
    return Samples(x[_RUN_IN:], truth + random.normal(0, noise, samples), truth)
