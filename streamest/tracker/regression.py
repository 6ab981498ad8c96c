"""A small robust linear regression that forgets, for the corrections that the tracker learns online.

It keeps the weighted normal equations, and solves them by Cholesky when asked. The ridge is a share of each
diagonal entry, so the features need no common scale, and one that is always 0 is ignored.
"""

import math

import numpy as np

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel

MOST_FEATURES = 13
WITH_HINT, HINT_SIZE = range(2)  # the moments of a gain: the mean error the way of the hint, and of the hint
_MEMORY = 1000.0  # in units of the samples' weight
_SQUARE = (MOST_FEATURES + 1, MOST_FEATURES)  # a lower triangle, and under it a row for the target

REGRESSION = np.dtype(
    [
        ("gram", np.float64, _SQUARE),
        ("factor", np.float64, _SQUARE),
        ("coefficients", np.float64, MOST_FEATURES),
        ("samples", np.int64),
        ("solutions", np.int64),
        ("mass", np.float64),
        ("error", np.float64),  # the recent mean size of its errors, each made before learning
        ("plain_error", np.float64),  # the same, for answering 0
    ]
)


@kernel
def predict(regression: Record, features: Floats) -> float:
    total = 0.0
    for index in range(len(features)):
        total += regression.coefficients[index] * features[index]
    return total


@kernel
def fit(regression: Record, features: Floats, target: float, weight: float) -> None:
    """Take in one sample. The coefficients stay as they are until `solve`."""
    count, gram, error = len(features), regression.gram, abs(target - predict(regression, features))
    regression.samples += 1
    regression.mass = min(regression.mass + weight, _MEMORY)
    usual = min(regression.error, regression.plain_error)
    usual = usual if regression.samples > 8 and usual > 0 else math.inf
    memory, share = weight / min(regression.mass / 3 + weight, 150.0), weight / regression.mass
    regression.error += memory * (min(error, 100 * usual) - regression.error)
    cap = 100 * max(usual, regression.plain_error)
    regression.plain_error += memory * (min(abs(target), cap) - regression.plain_error)
    # Huber's weights, which fall faster still for a wild sample, since its features may be wild too.
    trust = min(1.0, 2 * usual / error) * min(1.0, 30 * usual / error) if error > 0 else 1.0
    for row in range(count + 1):
        scaled = share * trust * (features[row] if row < count else target)
        for column in range(min(row + 1, count)):
            gram[row, column] += scaled * features[column] - share * gram[row, column]


@kernel
def forget(regression: Record) -> None:
    """Start anew. With no mass, the next sample replaces all the sums."""
    regression.mass, regression.samples, regression.solutions = 0.0, 0, 0


@kernel
def solve(regression: Record, count: int, ridge: float, left_out: int) -> None:
    """Set the coefficients of the first `count` features, with 0 for each whose bit is set in `left_out`."""
    gram, factor = regression.gram, regression.factor
    regression.solutions += not left_out
    for column in range(count):
        for row in range(column, count + 1):
            entry = gram[row, column] * (1 + ridge if row == column else 1.0)
            for earlier in range(column):
                entry -= factor[row, earlier] * factor[column, earlier]
            if row == column:
                used = entry > 1e-290 and not left_out >> column & 1
                factor[row, column] = math.sqrt(entry) if used else math.inf
            else:
                factor[row, column] = entry / factor[column, column]
    for column in range(count - 1, -1, -1):
        entry = factor[count, column]
        for later in range(column + 1, count):
            entry -= factor[later, column] * regression.coefficients[later]
        regression.coefficients[column] = entry / factor[column, column]


@kernel
def gain(moments: Floats) -> float:
    """The share of a hint that is worth following, from 0 to 1: a half until `learn_gain` says otherwise."""
    return (
        float(min(max(moments[WITH_HINT] / moments[HINT_SIZE], 0.0), 1.0)) if moments[HINT_SIZE] > 0 else 0.5
    )


@kernel
def learn_gain(moments: Floats, hint: float, error: float, memory: float) -> None:
    """Regress the `error` made without a hint on that hint, by its sign, so that no one sample dominates."""
    if hint != 0:
        moments[WITH_HINT] += memory * ((error if hint > 0 else -error) - moments[WITH_HINT])
        moments[HINT_SIZE] += memory * (abs(hint) - moments[HINT_SIZE])
