"""The loops over vectors that the solver spends its time in."""

import math

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.compiled import vector_kernel

STRIDE = 32  # a loop over a multiple of this length has no slow remainder

_CACHE_LINE = 64  # bytes


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, where SIMD runs about a third faster."""
    memory = np.zeros(math.prod(shape) + _CACHE_LINE // 8)
    return np.ndarray(shape, np.float64, memory, offset=-memory.ctypes.data % _CACHE_LINE)


@vector_kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@vector_kernel
def add_scaled(total: Floats, factor: float, vector: Floats) -> None:
    for j in range(len(total)):
        total[j] += factor * vector[j]


@vector_kernel
def multiply(product: Floats, vector: Floats, matrix: Floats) -> None:
    """product = vector @ matrix, cut to its length. It takes two rows a pass, to store half as often."""
    last, odd = matrix[len(vector) - 1], vector[-1] if len(vector) % 2 else 0.0
    for k in range(len(product)):
        product[k] = odd * last[k]
    for j in range(0, len(vector) - 1, 2):
        this, that, this_factor, that_factor = matrix[j], matrix[j + 1], vector[j], vector[j + 1]
        for k in range(len(product)):
            product[k] += this_factor * this[k] + that_factor * that[k]
