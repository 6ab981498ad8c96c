"""Plane sections of the set where Tol ≥ 0.

Within a quadrant |β| is linear, so each row keeps a wedge between two lines and the section is convex. Start
from a rectangle, and cut away with the line that its corners break most, until none is broken.
"""

from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats


class IntervalTable(NamedTuple):
    """A column for each coefficient, and then the output."""

    lower: Floats
    upper: Floats
    weak: Bools


def section(table: IntervalTable, coef: Floats, pair: tuple[int, int], frame: Floats) -> list[Floats]:
    """Polygons in the plane of two coefficients, with the others at `coef`. `frame` has their (low, high)."""
    middle, radius = (table.upper + table.lower) / 2, (table.upper - table.lower) / 2
    radius[table.weak, :-1] *= -1
    others, plane = coef.copy(), list(pair)
    others[plane] = 0
    miss, room = middle[:, -1] - middle[:, :-1] @ others, radius[:, -1] - radius[:, :-1] @ np.abs(others)
    polygons = []
    for signs in product((-1.0, 1.0), repeat=2):
        box = np.array(
            [ends.clip(*sorted((0, sign * np.inf))) for ends, sign in zip(frame, signs, strict=True)]
        )
        if (box[:, 0] < box[:, 1]).all():
            slopes, spread = middle[:, plane], radius[:, plane] * signs
            corners = np.c_[box[0, [0, 1, 1, 0]], box[1, [0, 0, 1, 1]]]
            polygon = _cut(corners, np.r_[spread + slopes, spread - slopes], np.r_[room + miss, room - miss])
            polygons += [polygon] if len(polygon) else []
    return polygons


def _cut(polygon: Floats, normals: Floats, limits: Floats) -> Floats:
    """The part of a convex polygon where normals·β ≤ limits."""
    while len(polygon) and len(limits):
        excess = reduce(np.maximum, (normals @ corner for corner in polygon)) - limits
        worst = excess.argmax()
        over, kept = polygon @ normals[worst] - limits[worst], []
        for at, following in zip(range(len(polygon)), np.roll(range(len(polygon)), -1), strict=True):
            kept += [polygon[at]] if over[at] <= 0 else []
            if np.sign(over[at]) * np.sign(over[following]) < 0:
                share = over[at] / (over[at] - over[following])
                kept.append(polygon[at] + share * (polygon[following] - polygon[at]))
        # A line that the corners keep now, they will always keep.
        excess[worst] = 0
        polygon, normals, limits = np.array(kept), normals[excess > 0], limits[excess > 0]
    return polygon
