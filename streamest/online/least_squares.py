"""Normal equations, solved by Cholesky's factorisation A = LLᵀ.

Each function works in place, on the first `size` rows and columns. A factor is a lower triangle that holds
1/Lᵢᵢ on its diagonal. That is 0 for an unknown that was left out, and its coefficient then comes out as 0.
"""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel, vector_kernel

_RESOLUTION = 1e-13  # the least share of a column that rounding lets us tell from the columns before it


@vector_kernel
def dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@kernel
def factorise(matrix: Floats, size: int) -> None:
    """Replace the lower triangle of a symmetric matrix by its factor.

    An unknown is left out if its column depends on the earlier ones, or if its diagonal entry is 0.
    """
    for i in range(size):
        row = matrix[i]
        forward_substitute(matrix, row, i)
        pivot = row[i] - dot(row, row, i)
        row[i] = 1 / math.sqrt(pivot) if pivot > _RESOLUTION * row[i] else 0.0


@kernel
def forward_substitute(factor: Floats, vector: Floats, size: int) -> None:
    """b ← L⁻¹b, whose squared length is then bᵀA⁻¹b."""
    for i in range(size):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) * factor[i, i]


@kernel
def solve(factor: Floats, vector: Floats, size: int) -> None:
    """b ← A⁻¹b."""
    forward_substitute(factor, vector, size)
    for i in range(size - 1, -1, -1):
        solved = vector[i] = vector[i] * factor[i, i]
        for earlier in range(i):
            vector[earlier] -= factor[i, earlier] * solved


@kernel
def inverse_diagonal(factor: Floats, place: int, size: int, scratch: Floats) -> float:
    """(A⁻¹)ₖₖ for k = `place`: the squared length of that column of L⁻¹."""
    scratch[0] = factor[place, place]
    for i in range(1, size - place):
        row = factor[place + i]
        scratch[i] = -dot(row[place:], scratch, i) * row[place + i]
    return dot(scratch, scratch, size - place)
