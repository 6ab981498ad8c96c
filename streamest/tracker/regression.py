"""A small robust linear regression that forgets, for the corrections that the tracker learns online.

It keeps the weighted normal equations and solves them now and then by Cholesky. The ridge is a share of each
diagonal entry, so the features need no common scale, and one that is always 0 is ignored.
"""

import math

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel

FEATURES = 11
_MEMORY = 1000.0  # in units of the samples' weight

REGRESSION = np.dtype(
    [
        ("gram", np.float64, (FEATURES + 1, FEATURES + 1)),  # lower triangle; the target is the last feature
        ("coefficients", np.float64, FEATURES),
        ("samples", np.int64),
        ("mass", np.float64),
        ("error", np.float64),  # the recent mean size of its errors, each made before learning
        ("plain_error", np.float64),  # the same, for answering 0
    ]
)


@kernel
def predict(regression: Records, features: Floats) -> float:
    total = 0.0
    for index in range(len(features)):
        total += regression.coefficients[index] * features[index]
    return total


@kernel
def fit(regression: Records, features: Floats, target: float, weight: float, factor: Floats) -> None:
    """Learn from one sample. `factor` is scratch, of the shape of the Gram matrix."""
    count, gram, error = len(features), regression.gram, abs(target - predict(regression, features))
    regression.samples += 1
    regression.mass = min(regression.mass + weight, _MEMORY)
    usual = regression.error if regression.samples > 8 and regression.error > 0 else math.inf
    memory, share = weight / min(regression.mass, _MEMORY / 3), weight / regression.mass
    regression.error += memory * (min(error, 100 * usual) - regression.error)
    regression.plain_error += memory * (
        min(abs(target), 100 * max(usual, regression.plain_error)) - regression.plain_error
    )
    # Huber's weights, which fall faster still for a wild sample, since its features may be wild too.
    trust = min(1.0, 2 * usual / error) * min(1.0, 30 * usual / error) if error > 0 else 1.0
    for row in range(count + 1):
        scaled = share * trust * (features[row] if row < count else target)
        for column in range(min(row + 1, count)):
            gram[row, column] += scaled * features[column] - share * gram[row, column]
    if regression.samples % (16 if regression.samples > 256 else 2) == 0:
        _solve(regression, count, factor)


@kernel
def _solve(regression: Records, count: int, factor: Floats) -> None:
    gram, ridge = regression.gram, 1e-4 + (3 / regression.mass) ** 2
    for column in range(count):
        for row in range(column, count + 1):
            entry = gram[row, column] * (1 + ridge if row == column else 1.0)
            for earlier in range(column):
                entry -= factor[row, earlier] * factor[column, earlier]
            if row == column:
                factor[row, column] = math.sqrt(entry) if entry > 1e-290 else math.inf
            else:
                factor[row, column] = entry / factor[column, column]
    for column in range(count - 1, -1, -1):
        entry = factor[count, column]
        for later in range(column + 1, count):
            entry -= factor[later, column] * regression.coefficients[later]
        regression.coefficients[column] = entry / factor[column, column]
