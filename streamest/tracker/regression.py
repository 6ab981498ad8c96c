"""Streaming ridge regression: sums that are added to at each sample, and solved now and again."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel, vector_kernel
from streamest.online.least_squares import dot, factorise, solve

_OUTLIER = 4.0  # mean errors, beyond which a sample's weight falls as in Huber's loss
_ERROR_MEMORY = 100.0  # units of weight

_TOTALS = np.dtype([(name, np.float64) for name in ("mass", "unsolved", "error", "solutions")])


class Regression(NamedTuple):
    sums: Floats  # the lower triangle of Σ w·vvᵀ, where v is the features and then the target
    factor: Floats  # of the mean of those and the ridge. Its last row holds the coefficients.
    totals: Records


def new_regression(features: int) -> Regression:
    size = features + 1
    return Regression(np.zeros((size, size)), np.zeros((size + 1, size)), np.zeros(1, _TOTALS))


@kernel
def predict(regression: Regression, features: Floats) -> float:
    size = len(regression.sums) - 1
    return dot(regression.factor[size + 1], features, size)


@vector_kernel
def fit(regression: Regression, sample: Floats, weight: float) -> float:
    """Add a sample: its features and then its target. Gives the size of the last solution's error on it."""
    totals, size = regression.totals[0], len(regression.sums)
    error = abs(sample[size - 1] - predict(regression, sample))
    totals.mass, totals.unsolved = totals.mass + weight, totals.unsolved + weight
    totals.error += weight * (error - totals.error) / (min(totals.mass, _ERROR_MEMORY) + 1e-300)
    if error > _OUTLIER * totals.error:
        weight *= _OUTLIER * totals.error / error
    for i in range(size):
        row, scaled = regression.sums[i], weight * sample[i]
        for j in range(i + 1):
            row[j] += scaled * sample[j]
    return float(error)


@kernel
def refit(regression: Regression, ridge: float, shrinkage: float) -> float:
    """Solve with `ridge` + `shrinkage`·Aᵢᵢ added to the diagonal. Gives the mean square of the residuals."""
    sums, factor, totals = regression
    size, per_mass = len(sums) - 1, 1 / (totals[0].mass + 1e-300)
    coefficients = factor[size + 1]
    for i in range(size + 1):
        for j in range(i + 1):
            factor[i, j] = sums[i, j] * per_mass
        factor[i, i] += ridge + shrinkage * factor[i, i]
        coefficients[i] = sums[size, i] * per_mass
    factorise(factor, size + 1)
    solve(factor, coefficients, size)
    totals[0].unsolved, totals[0].solutions = 0.0, totals[0].solutions + 1
    explained = dot(factor[size], factor[size], size) + ridge * dot(coefficients, coefficients, size)
    return float(max(sums[size, size] * per_mass - explained, 0.0))


@kernel
def forget(regression: Regression, most_mass: float) -> None:
    """Scale the sums down to so much weight."""
    totals = regression.totals[0]
    if totals.mass > most_mass:
        for row in regression.sums:
            for j in range(len(row)):
                row[j] *= most_mass / totals.mass
        totals.mass = most_mass
