"""An estimate's slope along each input, by central differences."""

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import entry, unchecked
from streamest.piecewise.method import ANSWER, SMOOTH, Method

_NUDGE = 1e-5  # of an input's range


class Gradient:
    """Holds the points on either side of a query, above and below for each input, and their answers."""

    def __init__(self, inputs: int) -> None:
        self._points, self._slopes = np.empty((inputs, 2, inputs)), np.empty(inputs)
        self._unmeasured, self._answers = np.full(2 * inputs, np.nan), np.empty(2 * inputs, ANSWER)

    def at(self, method: Method, x: Floats) -> list[float]:
        _nudge(x, method.axes(), self._points)
        method.advance(self._points.ravel(), self._unmeasured, self._unmeasured, 0, SMOOTH, self._answers)
        _divide(self._points, self._answers, self._slopes)
        slopes: list[float] = self._slopes.tolist()
        return slopes


@unchecked
@entry
def _nudge(x: Floats, axes: Records, points: Floats) -> None:
    for j in range(len(x)):
        above, below, nudge = points[j, 0], points[j, 1], _NUDGE * max(axes[j].high - axes[j].low, 0.0)
        for k in range(len(x)):
            above[k] = below[k] = x[k]
        above[j] += nudge
        below[j] -= nudge


@unchecked
@entry
def _divide(points: Floats, answers: Records, slopes: Floats) -> None:
    for j in range(len(slopes)):
        run = points[j, 0, j] - points[j, 1, j]
        slopes[j] = (answers[2 * j].value - answers[2 * j + 1].value) / run if run > 0 else 0.0
