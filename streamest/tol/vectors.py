"""The loops over vectors that the solver spends its time in."""

import math

import numpy as np

from streamest.arrays import Floats
from streamest.compiled import vector_kernel

_CACHE_LINE = 64


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, where SIMD runs about a third faster."""
    size = math.prod(shape)
    spare = np.zeros(size + _CACHE_LINE)
    start = -spare.__array_interface__["data"][0] % _CACHE_LINE // spare.itemsize
    return spare[start : start + size].reshape(shape)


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
