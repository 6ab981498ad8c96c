"""The Gaussian process's prior, over points and a target that are in standard deviations.

    k(a, b) = aᵀPb + c² exp(−(a − b)ᵀP(a − b)/2ℓ²) + d² exp(−|t_a − t_b|/T) + 1

The terms are a linear response, a smooth nonlinear one in the same metric, a bias that wanders, and a
constant. P has a block for each input: the prior of its impulse response. That is a bump over the logarithm
of the delay, with the input's own size and place, in which neighbouring delays are correlated.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats

# The parameters are logarithms. The shared ones are the bumps' size, place and width, the reach of their
# correlation, c, ℓ, d, T and the noise. Then come each input's size, and each one's place, relative to those.
SIZE, PLACE, WIDTH, REACH, CURVATURE, LENGTH, WANDER, WANDER_TIME, NOISE, SHARED = range(10)
_FAR = 60.0  # a distance at which nothing is left
_LEAST_NOISE = 1e-4  # a variance, which keeps the precision fit for thousands of updates


class Responses(NamedTuple):
    """The blocks of P, and the derivatives of the logarithms that they are made of."""

    blocks: Floats  # input × lag × lag
    by_place: Floats  # of each bump's height: input × lag
    by_width: Floats
    by_reach: Floats  # of the correlation: lag × lag


class Terms(NamedTuple):
    total: Floats
    nonlinear: Floats
    distances: Floats  # (a − b)ᵀP(a − b)/ℓ²
    bias: Floats
    waits: Floats  # |t_a − t_b|/T


def hyperprior(inputs: int, memory: float, spacing: float) -> tuple[Floats, Floats]:
    """Each parameter's mean and standard deviation, for measurements that are `spacing` seconds apart."""
    shared = {
        SIZE: (np.log(0.7 / np.sqrt(inputs)), 1.5),
        PLACE: (np.log(memory / 6), 2.0),
        WIDTH: (0.0, 0.7),
        REACH: (0.0, 1.0),
        CURVATURE: (-1.0, 1.5),
        LENGTH: (0.0, 1.0),
        WANDER: (-1.0, 1.5),
        WANDER_TIME: (np.log(10 * spacing), 1.5),
        NOISE: (-1.2, 1.5),
    }
    mean, deviation = np.array([*shared.values(), *[(0.0, 1.5)] * inputs, *[(0.0, 0.7)] * inputs]).T
    return mean, deviation


def noise_of(parameters: Floats) -> float:
    return float(np.exp(2 * parameters[NOISE]) + _LEAST_NOISE)


def prior_responses(parameters: Floats, delays: Floats) -> Responses:
    sizes, places = parameters[SHARED:].reshape(2, -1, 1)
    ages = np.log(np.concatenate([delays[1:2] / 2, (delays[:-1] + delays[1:]) / 2 + delays[1]]))
    width = np.exp(parameters[WIDTH])
    z = (ages - parameters[PLACE] - places) / width
    heights = np.exp(-(z**2 - (z**2).min(axis=1, keepdims=True)) / 2)
    heights /= heights.sum(axis=1, keepdims=True)
    by_place, by_width = (raw - (heights * raw).sum(axis=1, keepdims=True) for raw in (z / width, z**2))
    apart = np.abs(ages[:, None] - ages) / np.exp(parameters[REACH])
    bumps = heights * np.exp(parameters[SIZE] + sizes)
    return Responses(bumps[:, :, None] * np.exp(-apart) * bumps[:, None, :], by_place, by_width, apart)


def project(points: Floats, blocks: Floats) -> tuple[Floats, Floats]:
    """Pa, flattened, and aᵀPa, for each point a."""
    projected = (points.transpose(1, 0, 2) @ blocks).transpose(1, 0, 2).reshape(len(points), -1)
    return projected, np.vecdot(projected, points.reshape(len(points), -1))


def terms(parameters: Floats, products: Floats, norms: Floats, waits: Floats) -> Terms:
    """From each pair's aᵀPb, aᵀPa + bᵀPb and |t_a − t_b|."""
    # In place where it can be, since new arrays of this size cost as much as the arithmetic.
    distances = -2 * products
    distances += norms
    distances *= np.exp(-2 * parameters[LENGTH])
    waits = waits * np.exp(-parameters[WANDER_TIME])
    nonlinear, bias = _decay(distances, 0.5, parameters[CURVATURE]), _decay(waits, 1.0, parameters[WANDER])
    total = products + nonlinear
    total += bias
    total += 1
    return Terms(total, nonlinear, distances, bias, waits)


def _decay(distances: Floats, rate: float, log_size: float) -> Floats:
    """size² exp(−rate × distance), kept above the subnormal numbers, which are slow."""
    exponents = np.minimum(distances, _FAR)
    exponents *= -rate
    exponents += 2 * log_size
    return np.exp(exponents, out=exponents)


def slopes(parameters: Floats, points: Floats, responses: Responses, parts: Terms, pull: Floats) -> Floats:
    """The gradient of Σ pull × k over the parameters, with 0 for the noise. `pull` is symmetric."""
    count, inputs, lags = points.shape
    curved, wandering = pull * parts.nonlinear, pull * parts.bias
    per_length = np.exp(-2 * parameters[LENGTH])
    by_products = pull + per_length * curved
    by_products.flat[:: count + 1] -= per_length * curved.sum(axis=1)
    pulled = (by_products @ points.reshape(count, -1)).reshape(count, inputs, lags)
    by_entries = points.transpose(1, 2, 0) @ pulled.transpose(1, 0, 2) * responses.blocks
    by_heights = 2 * by_entries.sum(axis=2)
    sizes, places = by_heights.sum(axis=1), np.vecdot(by_heights, responses.by_place)
    shared = np.zeros(SHARED)
    shared[SIZE], shared[PLACE], shared[WIDTH] = (
        sizes.sum(),
        places.sum(),
        np.vdot(by_heights, responses.by_width),
    )
    shared[REACH] = np.vdot(by_entries.sum(axis=0), responses.by_reach)
    shared[CURVATURE], shared[LENGTH] = 2 * curved.sum(), np.vdot(curved, parts.distances)
    shared[WANDER], shared[WANDER_TIME] = 2 * wandering.sum(), np.vdot(wandering, parts.waits)
    return np.concatenate([shared, sizes, places])
