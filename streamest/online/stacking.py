"""Stacked regression (Breiman, 1996), online: weights for several corrections to one base estimate.

The weights w ≥ 0 minimise Σ (needed − w·corrections)² + Σₖ λₖwₖ, with forgetting. λₖ is a hurdle in standard
errors, so a correction that does not clearly help gets a weight of exactly 0.
"""

import math
from typing import Any

import numpy as np

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import vector_kernel


def stack_layout(corrections: int) -> np.dtype[Any]:
    """The caller sets each correction's `hurdle`, and the `most` weight that it may have."""
    each = [(name, np.float64, corrections) for name in ("weights", "hurdle", "most", "agreement")]
    return np.dtype([*each, ("products", np.float64, (corrections, corrections))])


@vector_kernel
def restack(stack: Record, corrections: Floats, needed: float, importance: float, kept: float) -> None:
    """Take in one sample, and move each weight to its best value given the others.

    `needed` is the correction that would have been exact. The earlier samples' importance shrinks by `kept`.
    """
    weights, products, agreement = stack.weights, stack.products, stack.agreement
    for k in range(len(weights)):
        weighted = importance * corrections[k]
        agreement[k] = kept * agreement[k] + weighted * needed
        for other in range(len(weights)):
            products[k, other] = kept * products[k, other] + weighted * corrections[other]
    for k in range(len(weights)):
        pull = agreement[k] + products[k, k] * weights[k]
        for other in range(len(weights)):
            pull -= products[k, other] * weights[other]
        excess = pull - stack.hurdle[k] * math.sqrt(products[k, k])
        weights[k] = min(excess / products[k, k], stack.most[k]) if excess > 0 else 0.0
