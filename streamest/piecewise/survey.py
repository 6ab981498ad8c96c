"""Surveys the applicability domain afresh: the samples' ranges, and cells that cover them."""

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints, Records
from streamest.core.compiled import entry, unchecked
from streamest.piecewise.domain import GROUND, REACH, Domain, new_domain
from streamest.piecewise.neighbours import squared_distances
from streamest.piecewise.slices import SIMD, Work, pieces

_SURVEYED_CELLS = 64  # as many again may open before the next survey
_SAMPLES_A_CELL = 4
_LEAST_RADIUS = 0.1  # in standard deviations of a relevant input
_LEAST_GAP = 0.65  # a point within a cell's reach is still in a void if no sample is this near, in radii
_MANY = 200  # samples
_MOST_QUORUM = 3  # samples in a cell, one more for each `_MANY` in all


def survey(
    columns: Floats, axes: Records, metrics: Floats, usable: Bools, redundancy: float
) -> Work[tuple[Domain, Ints]]:
    """Cover the `usable` samples with cells. Gives every sample's cell too."""
    yield len(usable)
    inputs, samples = len(columns) - 1, int(np.count_nonzero(usable))
    most = min(_SURVEYED_CELLS, 1 + samples // _SAMPLES_A_CELL)
    domain = new_domain(inputs, most)._replace(axes=axes, metrics=metrics)
    for piece, size in pieces(len(columns), samples):
        yield size
        _measure(columns[piece], usable, axes[piece])
    nearest, distances = np.full(len(usable), np.inf), np.empty(len(usable))
    cells, farthest, count = np.zeros(len(usable), np.int64), int(usable.argmax()), 0
    while count < most and nearest[farthest] > _LEAST_RADIUS**2:
        yield samples * (1 + inputs / SIMD)
        domain.centres[:, count] = centre = columns[:inputs, farthest].copy()
        farthest = _claim(columns, usable, metrics[GROUND], centre, count, cells, nearest, distances)
        count += 1
    squared_radius = max(nearest[farthest], _LEAST_RADIUS**2)
    # The more independent samples a cell holds, the smaller a gap between them can be told from chance.
    gap = min(max(REACH * (_SAMPLES_A_CELL * most * redundancy / samples) ** 0.25, _LEAST_GAP), REACH)
    domain.cover[0] = (
        count,
        squared_radius,
        gap**2 * squared_radius,
        min(_MOST_QUORUM, 1 + samples // _MANY),
    )
    return domain, cells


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
