"""Where the samples lie: each input's range, and cells that cover them. Anywhere else is extrapolation.

The cells' centres are picked farthest first, so they cover every sample within one radius, however crowded or
sparse its surroundings. A point that no cell reaches lies in a void.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints, Records
from streamest.core.compiled import entry, kernel, unchecked, vector_kernel
from streamest.core.reasons import GOOD, NEW_RANGE, VOID
from streamest.piecewise.slices import Work, pieces
from streamest.piecewise.store import USABLE, Store

_SURVEYED_CELLS = 64  # as many again may open before the next survey
_RUN = 256  # samples searched at once
_SAMPLES_A_CELL = 4
_LEAST_RADIUS = 0.1  # in standard deviations of a relevant input
_REACH = 1.3  # of a cell, in radii
_LEAST_GAP = 0.65  # a point within a cell's reach is still in a void if no sample is this near, in radii
_MARGIN = 0.1  # how far an input may pass its range, as a share of that range
_FENCE = 1.5  # the same, before a sample is a stray
_FEW, _MANY = 8, 200  # samples
_MOST_QUORUM = 3  # samples in a cell, one more for each `_MANY` in all

# The rows of `metrics`, which turn each input's difference into a distance: for cells, and for neighbours.
GROUND, LIKENESS = range(2)

AXIS = np.dtype([(name, np.float64) for name in ("low", "high", "low_fence", "high_fence")])
_COVER = np.dtype(
    [("cells", np.int64), ("squared_radius", np.float64), ("squared_gap", np.float64), ("quorum", np.int64)]
)


class Territory(NamedTuple):
    axes: Records  # the last is the target's
    metrics: Floats
    centres: Floats  # input × cell
    crowds: Ints  # the samples in each cell
    cover: Records  # one element; a cell counts as known ground once it holds a `quorum`


def new_territory(inputs: int, cells: int = 1) -> Territory:
    axes = np.zeros(inputs + 1, AXIS)
    axes["low_fence"], axes["high_fence"] = -np.inf, np.inf
    return Territory(
        axes,
        np.zeros((2, inputs)),
        np.zeros((inputs, 2 * cells)),
        np.zeros(2 * cells, np.int64),
        np.array([(1, 0, 0, 1)], _COVER),
    )


def strays_allowed(samples: int) -> int:
    """How many samples may lie far out to one side before they are taken for real."""
    return 0 if samples < _FEW else 1 if samples < _MANY else 2


def fence(columns: Floats) -> Work[tuple[Records, Bools]]:
    """Axes with fences round all but the few most extreme values, and which samples lie within them."""
    samples, axes = columns.shape[1], np.zeros(len(columns), AXIS)
    skipped, within = strays_allowed(samples), np.ones(samples, np.bool_)
    extremes = np.empty(1 + skipped)
    for piece, cost in pieces(len(columns), samples / 400):
        yield cost
        _fence(columns[piece], axes[piece], extremes, within)
    yield 5
    return axes, within if 2 * np.count_nonzero(within) > samples else np.ones(samples, np.bool_)


@unchecked
@entry
def _fence(columns: Floats, axes: Records, extremes: Floats, within: Bools) -> None:
    for j in range(len(columns)):
        low, high = _rank_extremes(columns[j], 1.0, extremes), -_rank_extremes(columns[j], -1.0, extremes)
        low, high = low - _FENCE * (high - low), high + _FENCE * (high - low)
        axes[j].low_fence, axes[j].high_fence = low, high
        for slot in range(len(within)):
            within[slot] &= (low <= columns[j, slot]) & (columns[j, slot] <= high)


@kernel
def _rank_extremes(values: Floats, sign: float, least: Floats) -> float:
    """Fill `least` with the least of sign × value, in order. Gives the last of them."""
    least[:] = np.inf
    for value in values:
        signed = sign * value
        if signed < least[-1]:
            for place in range(len(least)):
                least[place], signed = min(least[place], signed), max(least[place], signed)
    return float(least[-1])


def survey(
    columns: Floats, axes: Records, metrics: Floats, usable: Bools, inertia: float
) -> Work[tuple[Territory, Ints]]:
    """Cover the `usable` samples with cells. Gives every sample's cell too. `axes` have their fences."""
    yield 15
    inputs, samples = len(columns) - 1, int(np.count_nonzero(usable))
    most = min(_SURVEYED_CELLS, 1 + samples // _SAMPLES_A_CELL)
    territory = new_territory(inputs, most)._replace(axes=axes, metrics=metrics)
    for piece, cost in pieces(len(columns), samples / 600):
        yield cost
        _measure(columns[piece], usable, axes[piece])
    yield 10
    nearest, distances = np.full(len(usable), np.inf), np.empty(len(usable))
    cells, farthest, count = np.zeros(len(usable), np.int64), int(usable.argmax()), 0
    while count < most and nearest[farthest] > _LEAST_RADIUS**2:
        yield 3 + samples * (inputs + 4) / 3000
        territory.centres[:, count] = centre = columns[:inputs, farthest].copy()
        farthest = _claim(columns, usable, metrics[GROUND], centre, count, cells, nearest, distances)
        count += 1
    squared_radius = max(nearest[farthest], _LEAST_RADIUS**2)
    # The more independent samples a cell holds, the smaller a gap between them can be told from chance.
    gap = min(max(_REACH * (_SAMPLES_A_CELL * most * inertia / samples) ** 0.25, _LEAST_GAP), _REACH)
    territory.cover[0] = (
        count,
        squared_radius,
        gap**2 * squared_radius,
        min(_MOST_QUORUM, 1 + samples // _MANY),
    )
    return territory, cells


@unchecked
@entry
def _measure(columns: Floats, usable: Bools, axes: Records) -> None:
    for j in range(len(columns)):
        low, high = np.inf, -np.inf
        for slot in range(len(usable)):
            if usable[slot]:
                low, high = min(low, columns[j, slot]), max(high, columns[j, slot])
        axes[j].low, axes[j].high = low, high


@unchecked
@entry
def _claim(
    columns: Floats,
    usable: Bools,
    metric: Floats,
    centre: Floats,
    cell: int,
    cells: Ints,
    nearest: Floats,
    distances: Floats,
) -> int:
    """Give `cell` the samples that are nearest to it. Gives the usable sample left farthest."""
    squared_distances(columns, np.int64(0), metric, centre, distances)
    farthest, largest = 0, -1.0
    for slot in range(len(cells)):
        if distances[slot] < nearest[slot]:
            nearest[slot], cells[slot] = distances[slot], cell
        if nearest[slot] > largest and usable[slot]:
            farthest, largest = slot, nearest[slot]
    return farthest


@vector_kernel
def squared_distances(points: Floats, first: np.int64, metric: Floats, x: Floats, distances: Floats) -> None:
    """From `x` to the columns of `points` from `first` on, as many as `distances` holds."""
    for i in range(len(distances)):
        distances[i] = 0.0
    # Three inputs a pass, to save loads and stores. Past the last input, the metric is 0.
    for j in range(0, len(x), 3):
        k, m = min(j + 1, len(x) - 1), min(j + 2, len(x) - 1)
        a, b, c = points[j][first:], points[k][first:], points[m][first:]
        at_a, at_b, at_c = x[j], x[k], x[m]
        per_a, per_b, per_c = metric[j], metric[k] * (k > j), metric[m] * (m > k)
        for i in range(len(distances)):
            distances[i] += (
                ((a[i] - at_a) * per_a) ** 2 + ((b[i] - at_b) * per_b) ** 2 + ((c[i] - at_c) * per_c) ** 2
            )


@kernel
def _to_cells(territory: Territory, x: Floats, distances: Floats) -> None:
    squared_distances(
        territory.centres, np.int64(0), territory.metrics[GROUND], x, distances[: territory.cover[0].cells]
    )


@kernel
def locate(
    territory: Territory, columns: Floats, kept: int, x: Floats, to_cells: Floats, to_samples: Floats
) -> tuple[int, int]:
    """The ground, and the input in a new range if there is one. Leaves `to_cells` for `settle`."""
    cover, least = territory.cover[0], np.inf
    _to_cells(territory, x, to_cells)
    culprit = out_of_range(territory.axes, x)
    if culprit >= 0:
        return NEW_RANGE, culprit
    for cell in range(cover.cells):
        if to_cells[cell] < least and territory.crowds[cell] >= cover.quorum:
            least = to_cells[cell]
    if least <= cover.squared_gap:
        return GOOD, 0
    if least <= _REACH**2 * cover.squared_radius:
        for first in range(0, kept, _RUN):
            run = to_samples[: min(_RUN, kept - first)]
            squared_distances(columns, np.int64(first), territory.metrics[GROUND], x, run)
            for distance in run:
                if distance <= cover.squared_gap:
                    return GOOD, 0
    return VOID, 0


@kernel
def out_of_range(axes: Records, x: Floats) -> int:
    """The first input that is clearly beyond its range, or -1."""
    for j in range(len(x)):
        margin = _MARGIN * (axes[j].high - axes[j].low)
        if not axes[j].low - margin <= x[j] <= axes[j].high + margin:
            return j
    return -1


@kernel
def widen(axis: Records, value: float) -> None:
    axis["low"], axis["high"] = min(axis["low"], value), max(axis["high"], value)


@kernel
def is_stray(territory: Territory, x: Floats) -> bool:
    stray = False
    for j in range(len(x)):
        stray |= not territory.axes[j].low_fence <= x[j] <= territory.axes[j].high_fence
    return stray


@kernel
def settle(territory: Territory, x: Floats, y: float, usable: bool, distances: Floats) -> int:
    """Count a located sample into its nearest cell. A usable one widens the ranges, and may open a cell."""
    cover, cell, least = territory.cover[0], 0, np.inf
    for other in range(cover.cells):
        if distances[other] < least:
            cell, least = other, distances[other]
    if usable:
        widen(territory.axes[len(x)], y)
        for j in range(len(x)):
            widen(territory.axes[j], x[j])
        if least > cover.squared_radius and cover.cells < len(territory.crowds):
            cell = cover.cells
            cover.cells += 1
            for j in range(len(x)):
                territory.centres[j, cell] = x[j]
    territory.crowds[cell] += 1
    return cell


@unchecked
@entry
def assign(territory: Territory, store: Store, slots: Ints, x: Floats, distances: Floats) -> None:
    """`settle` the samples that came during a survey."""
    for slot in slots:
        for j in range(len(x)):
            x[j] = store.columns[j, slot]
        _to_cells(territory, x, distances)
        sample = store.samples[slot]
        sample.cell = settle(territory, x, store.columns[len(x), slot], sample.standing == USABLE, distances)
