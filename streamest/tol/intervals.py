"""Interval data, laid out by column so that a pass over the rows uses SIMD."""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints

OUTPUT = -1  # the output's column follows the m inputs'


class Intervals(NamedTuple):
    """Column j of row i is `mid[j, i] ± radius[j, i]`. In the formulas, inputs are x ± r and outputs y ± e.

    A row that asks only for weak compatibility has its inputs' radii negated.
    """

    mid: Floats
    radius: Floats

    @property
    def x(self) -> Floats:
        return self.mid[:OUTPUT]

    @property
    def y(self) -> Floats:
        return np.asarray(self.mid[OUTPUT])

    @property
    def x_radius(self) -> Floats:
        return self.radius[:OUTPUT]

    @property
    def y_radius(self) -> Floats:
        return np.asarray(self.radius[OUTPUT])

    def take(self, rows: Ints) -> "Intervals":
        """A copy of these rows."""
        return Intervals(self.mid.take(rows, axis=1), self.radius.take(rows, axis=1))
