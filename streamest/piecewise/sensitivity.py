"""What each input does to an estimate: its slope there, and what it has added since the last measurement."""

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.compiled import entry, unchecked
from streamest.piecewise.method import RECEIPT, VALUE, Explainable

_NUDGE = 1e-5  # of an input's range


class Gradient:
    """Central differences. An input's past is nudged with it, so the slope is the one after settling."""

    def __init__(self, method: Explainable, point: Floats) -> None:
        inputs = len(point)
        self._method, self._points = method, np.empty((2 * inputs, *point.shape))
        self._sheet, self._slopes = np.zeros((2 * inputs, RECEIPT + len(method.published))), np.empty(inputs)

    def at(self, point: Floats) -> list[float]:
        _nudge(point, self._method.axes(), self._points)
        self._method.probe(self._points, self._sheet)
        _divide(self._points, self._sheet, self._slopes)
        slopes: list[float] = self._slopes.tolist()
        return slopes


def contributions(method: Explainable, point: Floats) -> list[float]:
    """For each input, the mean of the changes from moving it first and from moving it last.

    They add up to the whole change, unless three inputs interact.
    """
    before, inputs = method.point_last_measured(), len(point)
    own = np.eye(inputs + 1, inputs, dtype=np.bool_)[:, :, None]  # the last row moves none
    points = np.concatenate([np.where(own, point, before), np.where(own, before, point)])
    sheet = np.zeros((len(points), RECEIPT + len(method.published)))
    method.probe(points, sheet)
    moved, held = sheet[:, RECEIPT + VALUE].reshape(2, -1)
    added: list[float] = ((moved[:-1] - moved[-1] + held[-1] - held[:-1]) / 2).tolist()
    return added


@unchecked
@entry
def _nudge(point: Floats, axes: Records, points: Floats) -> None:
    for j in range(len(point)):
        nudge = _NUDGE * max(axes[j].high - axes[j].low, 0.0)
        for k in range(len(point)):
            for lag in range(point.shape[1]):
                points[2 * j, k, lag] = point[k, lag] + nudge * (k == j)
                points[2 * j + 1, k, lag] = point[k, lag] - nudge * (k == j)


@unchecked
@entry
def _divide(points: Floats, sheet: Floats, slopes: Floats) -> None:
    for j in range(len(slopes)):
        run = points[2 * j, j, 0] - points[2 * j + 1, j, 0]
        rise = sheet[2 * j, RECEIPT + VALUE] - sheet[2 * j + 1, RECEIPT + VALUE]
        slopes[j] = rise / run if run > 0 else 0.0
