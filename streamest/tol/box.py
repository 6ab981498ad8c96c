"""A first box around a united set, from least squares, without knowing any coefficient's sign.

Let C be the left inverse of X, and β̂ = Cy the fit. A point β of the set has residuals w with
|w| ≤ e + R|β|, and lies at d = Cw from the fit. With the allowances a = e + R|β̂|, that gives |w| ≤ a + R|d|.
Two ways to bound d follow from it. Either can fail where the other holds.
"""

import math

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.tol.table import Table, least_squares

_MOST_FLAW = 1e-6  # in C·X − I; more means that the columns are dependent
_MOST_GAIN = 0.99  # of the loop by which a larger d allows larger residuals


def first_box(table: Table, inexact: Ints, grace: float) -> Floats | None:
    """A (low, high) row for each inexact input's coefficient, or None if the data do not bound them so."""
    x, y, inverse = least_squares(table)
    fit, inverse, scale = inverse @ y, inverse[inexact], table.columns["scale"][inexact, None]
    flaws = np.abs(inverse @ x.T - np.eye(len(x))[inexact])
    if flaws.max() > _MOST_FLAW:
        return None
    radii, blur = table.intervals.radius[inexact] / scale, 2 * flaws @ np.abs(fit)
    allowances = table.intervals.y_radius + grace + (np.abs(fit[inexact]) + blur) @ radii
    reach = blur + np.minimum(
        _row_by_row(inverse, radii, allowances), _in_the_mean(inverse, radii, allowances)
    )
    return (fit[inexact, None] + reach[:, None] * (-1, 1)) / scale if np.isfinite(reach).all() else None


def _row_by_row(inverse: Floats, radii: Floats, allowances: Floats) -> Floats | float:
    """Bauer and Skeel's bound: |d| ≤ |C|a + |C|R|d|. It is the better where a few rows hold the slopes."""
    size = np.abs(inverse)
    gain = size @ radii.T
    if np.abs(np.linalg.eigvals(gain)).max() > _MOST_GAIN:
        return math.inf
    return np.asarray(np.linalg.solve(np.eye(len(gain)) - gain, size @ allowances))


def _in_the_mean(inverse: Floats, radii: Floats, allowances: Floats) -> Floats | float:
    """By lengths: ‖w‖ ≤ ‖a‖ + ‖RS‖·‖S⁻¹C‖·‖w‖ and |d| ≤ S‖w‖, where S holds the lengths of C's rows.

    Its gain grows as the root of the number of inputs, and the other's in proportion.
    """
    lengths = np.linalg.norm(inverse, axis=1, keepdims=True)
    gain = _norm(radii * lengths) * _norm(inverse / lengths)
    return lengths[:, 0] * np.linalg.norm(allowances) / (1 - gain) if gain <= _MOST_GAIN else math.inf


def _norm(wide: Floats) -> float:
    return math.sqrt(np.linalg.eigvalsh(wide @ wide.T).max())
