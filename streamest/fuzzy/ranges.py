"""The range of a model's predictions over a box of parameters.

Where the model is monotone in each parameter, both extremes lie at corners. Otherwise they can lie inside,
and the corners understate the range. Boxes come as ends of shape (p, boxes).
"""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.fuzzy.curve import Curve
from streamest.fuzzy.triangles import Interval

RuleName = Literal["auto", "corners", "range", "endpoints"]

_UNDERSTATED = 0.05  # corners that miss less of the range than this are kept, being far quicker
_INNER_POINTS = 32
_LINE = np.linspace(-1, 1, 9)
# A quarter is the spacing of `_LINE`. The repeats let one parameter follow another that has moved.
_RADII = (1, 1, 1 / 4, 1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 1024)
_SIDES = np.array([-1.0, 1.0])[:, None, None]


class Extremes(NamedTuple):
    values: Floats  # (2, boxes, n): the least and the greatest prediction
    places: Floats  # (p, 2, boxes, n): where each is reached, from 0 at a lower end to 1 at an upper


Rule = Callable[[Curve, Interval], Extremes]


def at_corners(curve: Curve, box: Interval) -> Extremes:
    return _best_of(_places(len(box.lower), 0), curve, box)


def true_range(curve: Curve, box: Interval, radii: tuple[float, ...] = _RADII) -> Extremes:
    """From the best of the corners and some inner points, search each parameter in turn on finer grids."""
    values, places = _best_of(_places(len(box.lower), _INNER_POINTS), curve, box)
    lower, width = box.lower[:, None, :, None], (box.upper - box.lower)[:, None, :, None]
    theta = list(lower + places * width)
    for radius in radii:
        for j in np.flatnonzero(width.any(axis=(1, 2, 3))):
            tried = np.clip(places[j] + radius * _LINE[:, None, None, None], 0, 1)
            heights = _SIDES * curve.at([*theta[:j], lower[j] + tried * width[j], *theta[j + 1 :]])
            best = heights.max(axis=0)
            moves = np.take_along_axis(tried, heights.argmax(axis=0)[None], axis=0)[0]
            places[j] = np.where(best > _SIDES * values, moves, places[j])
            theta[j] = lower[j] + places[j] * width[j]
            values = _SIDES * np.maximum(best, _SIDES * values)
    return Extremes(values, places)


def not_monotone(curve: Curve, box: Interval) -> list[int]:
    """The parameters with an extreme inside the box, where the corners understate the range."""
    corners, found = at_corners(curve, box).values, true_range(curve, box, _RADII[1:3])
    allowed = _UNDERSTATED * (found.values[1] - found.values[0]) + 1e-12 * np.abs(corners)
    missed = ~(np.abs(found.values - corners) <= allowed)
    inside = (found.places > 0) & (found.places < 1) & (box.upper > box.lower)[:, None, :, None]
    return np.flatnonzero((inside & missed).any(axis=(1, 2, 3))).tolist()


def _best_of(places: Floats, curve: Curve, box: Interval) -> Extremes:
    theta = box.lower[:, None] + places[:, :, None] * (box.upper - box.lower)[:, None]
    values = curve.at(theta[..., None])
    best = np.array([values.argmin(axis=0), values.argmax(axis=0)])
    return Extremes(np.array([values.min(axis=0), values.max(axis=0)]), places[:, best])


@cache
def _places(parameters: int, inner: int) -> Floats:
    corners = np.indices((2,) * parameters).reshape(parameters, -1)
    return np.hstack([corners, np.random.default_rng(0).random((parameters, inner))])
