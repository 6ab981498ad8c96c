"""The papers' three smoothing kernels, shared by the tracker's and the piecewise model's paper methods."""

from typing import get_args

from streamest.core.compiled import kernel
from streamest.core.settings import KernelName

KERNELS: tuple[str, ...] = get_args(KernelName)
RECTANGULAR, TRIANGULAR, PARABOLIC = range(len(KERNELS))


@kernel
def kernel_weight(shape: int, distance: float) -> float:
    """K(v) at a distance v in widths: ½, 1 − |v| or ¾(1 − v²) for |v| < 1, and 0 beyond."""
    size = abs(distance)
    if size >= 1:
        return 0.0
    if shape == RECTANGULAR:
        return 0.5
    return 1 - size if shape == TRIANGULAR else 0.75 * (1 - size * size)
