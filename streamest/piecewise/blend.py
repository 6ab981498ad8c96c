"""Weighs the corrections to the tree by how they did in the estimates that were really published.

A correction that helps one sample ahead may harm 24 samples ahead. So each measurement is compared with the
corrections as they stood when its estimate was made, and a lasso with forgetting finds their weights.
One that does not clearly help at that delay gets a weight of exactly 0.
"""

import math

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import vector_kernel

CORRECTIONS = 13
# The first three are the planes of `drift`. LEVELS is the first of four running means of the residual.
LEVELS, LAST_TARGET, TREND = 3, 7, 8
# These last ones depend on where the point is, and not on what was measured lately.
ROOT_ONLY, SHARP_DETAIL, BROAD_DETAIL, NEAR_TARGETS = range(9, CORRECTIONS)

BLEND = np.dtype(
    [
        ("weights", np.float64, CORRECTIONS),
        ("products", np.float64, (CORRECTIONS, CORRECTIONS)),
        ("agreement", np.float64, CORRECTIONS),
    ]
)

_MEMORY = 400  # measurements
_EVIDENCE = 1.3  # about two standard errors, which a correction must pass to earn a weight
_EVIDENCE_FOR_DETAIL = 2.0  # to start using the neighbours, which cost more than the rest of a step
_MOST_WEIGHT = 1.2
_MOST_FOR_TREND = 2.0  # which is carried on across the delay


@vector_kernel
def reweigh(blend: Records, corrections: Floats, needed: float, error: float, typical: float) -> None:
    """Take in one measurement, and move each weight to its best value given the others.

    `needed` is the correction that would have been exact. Dividing by the `error` made turns least squares
    into least absolute errors, in which one bad stretch cannot outvote the rest.
    """
    weights, products, agreement = blend["weights"], blend["products"], blend["agreement"]
    importance, kept = 1 / (typical * max(abs(error), typical)), 1 - 1 / _MEMORY
    for k in range(CORRECTIONS):
        weighted = importance * corrections[k]
        agreement[k] = kept * agreement[k] + weighted * needed
        for other in range(CORRECTIONS):
            products[k, other] = kept * products[k, other] + weighted * corrections[other]
    for k in range(CORRECTIONS):
        pull = agreement[k] + products[k, k] * weights[k]
        for other in range(CORRECTIONS):
            pull -= products[k, other] * weights[other]
        evidence = _EVIDENCE_FOR_DETAIL if k >= SHARP_DETAIL and not weights[k] else _EVIDENCE
        excess = pull - evidence * math.sqrt(products[k, k])
        weights[k] = (
            min(excess / products[k, k], _MOST_FOR_TREND if k == TREND else _MOST_WEIGHT)
            if excess > 0
            else 0.0
        )
