"""Searching sorted values from compiled code."""

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel


@kernel
def count_below(ascending: Floats, value: float) -> int:
    """`np.searchsorted`, whose compiled form would load SciPy's BLAS into the service."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
