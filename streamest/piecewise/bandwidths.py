"""Mikhov's model-building stage: split the inputs' space into sub-areas, and tune a bandwidth vector in each.

A point belongs to the sub-area with the nearest centre, once each input is divided by its range. For an
equal grid the centres are the boxes' midpoints; for clusters, they are Lloyd's k-means.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.compiled import entry, kernel, vector_kernel
from streamest.online.weighting import kernel_weight
from streamest.piecewise.neighbours import squared_distances
from streamest.piecewise.slices import LONG, SIMD, Work, pieces

_SAMPLES_A_CLUSTER = 10
_LLOYD_ROUNDS = 12
_PROBES = 256  # the samples of a sub-area that are left out in turn
_COMMON_WIDTHS = (2.0, 1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015)  # of the sub-area's range
_FACTORS = (2.0, 1.5, 1.2)  # by which one input's bandwidth is then stretched and shrunk


class Areas(NamedTuple):
    low: Floats
    per_span: Floats  # 1 over each input's range, or 0 for a constant input
    centres: Floats  # sub-area × input, in ranges from `low`
    per_width: Floats  # sub-area × input: 1 over the bandwidth
    errors: Floats  # each sub-area's root mean square error, leaving one out


@kernel
def home_of(areas: Areas, x: Floats) -> int:
    home, least = 0, np.inf
    for area in range(len(areas.centres)):
        distance = 0.0
        for j in range(len(areas.low)):
            distance += ((x[j] - areas.low[j]) * areas.per_span[j] - areas.centres[area, j]) ** 2
        if distance < least:
            home, least = area, distance
    return home


@entry
def find_homes(areas: Areas, rows: Floats, homes: Ints) -> None:
    for i in range(len(rows)):
        homes[i] = home_of(areas, rows[i])


@vector_kernel
def smooth(
    columns: Floats, x: Floats, per_width: Floats, shape: int, left_out: np.int64, weights: Floats
) -> tuple[float, bool]:
    """Σ yᵢ Πⱼ K((xⱼ − xᵢⱼ)/cⱼ) over the sum of those weights, and whether any weight is positive.

    Where none is, the formula is 0/0, and the nearest sample's target stands in. The samples are the first
    `len(weights)` columns, each of which ends with its target.
    """
    count, targets = len(weights), columns[len(x)]
    for i in range(count):
        weights[i] = i != left_out
    for j in range(len(x)):
        row, position, scale = columns[j], x[j], per_width[j]
        for i in range(count):
            weights[i] *= kernel_weight(shape, (position - row[i]) * scale)
    total = weighted = 0.0
    for i in range(count):
        total += weights[i]
        weighted += weights[i] * targets[i]
    if total:
        return weighted / total, True
    distances = weights
    squared_distances(columns, np.int64(0), per_width, x, distances)
    value, least = np.nan, np.inf
    for i in range(count):
        if distances[i] <= least and i != left_out:
            value, least = targets[i], distances[i]
    return value, False


@entry
def _squared_error(
    columns: Floats, probes: Ints, per_width: Floats, shape: int, x: Floats, weights: Floats
) -> float:
    total = 0.0
    for probe in probes:
        for j in range(len(x)):
            x[j] = columns[j, probe]
        total += (columns[len(x), probe] - smooth(columns, x, per_width, shape, probe, weights)[0]) ** 2
    return total


def one_area(inputs: int) -> Areas:
    return Areas(
        np.zeros(inputs), np.zeros(inputs), np.zeros((1, inputs)), np.zeros((1, inputs)), np.full(1, np.nan)
    )


def build_areas(rows: Floats, sub_areas: int | list[int], grid: bool, shape: int) -> Work[Areas]:
    yield 5 * rows.size
    points, homes = rows[:, :-1], np.empty(len(rows), np.int64)
    low, per_span = points.min(axis=0), _per_span(points)
    scaled = (points - low) * per_span
    if grid or isinstance(sub_areas, list):
        parts = sub_areas if isinstance(sub_areas, list) else _grid_parts(sub_areas, per_span > 0)
        centres = np.array(list(product(*[(np.arange(count) + 0.5) / count for count in parts])))
    else:
        centres = yield from _spread_out(scaled, min(sub_areas, 1 + len(rows) // _SAMPLES_A_CLUSTER))
    areas = Areas(low, per_span, centres, np.tile(per_span, (len(centres), 1)), np.full(len(centres), np.nan))
    for rounds_left in reversed(range(1 if grid or len(centres) == 1 else _LLOYD_ROUNDS)):
        for piece, size in pieces(len(rows), centres.size, LONG // 2):
            yield size
            find_homes(areas, rows[piece], homes[piece])
        for area in np.unique(homes) if rounds_left else ():
            yield rows.size
            centres[area] = scaled[homes == area].mean(axis=0)
    for area in range(len(centres)):
        members = np.flatnonzero(homes == area)
        if len(members) > 1:
            own = _per_span(points[members])
            tuned = yield from _tune(rows[members].T.copy(), np.where(own > 0, own, per_span), shape)
            areas.per_width[area], areas.errors[area] = tuned
    return areas


def _per_span(points: Floats) -> Floats:
    span = np.ptp(points, axis=0)
    return np.asarray(1 / np.where(span > 0, span, np.inf))


def _grid_parts(count: int, varies: Bools) -> list[int]:
    """Share out the prime factors of `count`, each to the varying input that has the fewest parts so far."""
    parts = [1] * len(varies)
    while count > 1:
        factor = next(divisor for divisor in range(2, count + 1) if count % divisor == 0)
        parts[min(range(len(parts)), key=lambda j: (not varies[j], parts[j]))] *= factor
        count //= factor
    return parts


def _spread_out(scaled: Floats, count: int) -> Work[Floats]:
    """The k-means++ start: each centre is drawn in proportion to its squared distance from the others."""
    random, centres = np.random.default_rng(0), [scaled[0]]
    nearest = np.full(len(scaled), np.inf)
    while len(centres) < count:
        yield 3 * scaled.size
        nearest = np.minimum(nearest, np.square(scaled - centres[-1]).sum(axis=1))
        reach = nearest.cumsum()
        centres.append(scaled[reach.searchsorted(random.random() * reach[-1])])
    return np.array(centres)


def _tune(columns: Floats, per_span: Floats, shape: int) -> Work[tuple[Floats, float]]:
    """Minimise the leave-one-out error: first over a width common to all inputs, then input by input."""
    x, weights = np.empty(len(per_span)), np.empty(columns.shape[1])
    probes = np.arange(0, len(weights), math.ceil(len(weights) / _PROBES))
    best, least = per_span, math.inf

    def attempt(per_width: Floats) -> Work[bool]:
        nonlocal best, least
        error = 0.0
        for piece, size in pieces(len(probes), columns.size / SIMD, LONG // 2):
            yield size
            error += _squared_error(columns, probes[piece], per_width, shape, x, weights)
            if error >= least * (1 - 1e-9):
                return False
        best, least = per_width, error
        return True

    for width in _COMMON_WIDTHS:
        yield from attempt(per_span / width)
    for factor, along in product(_FACTORS, np.eye(len(per_span))):
        if not (yield from attempt(best * factor**along)):
            yield from attempt(best / factor**along)
    return best, math.sqrt(least / len(probes))
