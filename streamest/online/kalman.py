"""The Kalman filter for a regression y = θ·z + noise, whose coefficients θ are random walks."""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import vector_kernel
from streamest.online.least_squares import dot


@vector_kernel
def kalman_update(state: Floats, covariance: Floats, z: Floats, y: float, noise: float, gain: Floats) -> None:
    """θ ← θ + Pz (y − θ·z)/s and P ← P − Pz (Pz)ᵀ/s, where s = zᵀPz + the variance of the `noise`.

    It works on the first `len(z)` coefficients. `gain` is scratch.
    """
    size = len(z)
    for i in range(size):
        gain[i] = dot(covariance[i], z, size)
    scaling = 1 / math.sqrt(noise + max(dot(gain, z, size), 0.0))
    innovation = (y - dot(state, z, size)) * scaling
    for i in range(size):
        gain[i] *= scaling
        state[i] += gain[i] * innovation
    for i in range(size):
        for k in range(size):
            covariance[i, k] -= gain[i] * gain[k]
