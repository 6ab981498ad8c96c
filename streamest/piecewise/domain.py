"""The applicability domain: each input's range, and cells that cover the samples.

The cells' centres are picked farthest first, so they cover every sample within one radius, however crowded or
sparse its surroundings. A point's novelty is 1 at the domain's edge. Many plants keep stepping a little over
that edge and are estimated no worse there, so each grade of novelty has a record of its errors.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Record, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.piecewise.neighbours import squared_distances
from streamest.piecewise.store import Store

REACH = 1.3  # of a cell, in radii
_RUN = 256  # samples searched at once
_MARGIN = 0.1  # how far an input may pass its range, as a share of that range
FAR_OUT = 1 / _MARGIN  # a novelty
_GRADES, _GRADE_RATIO = 3, 1.5  # a novelty past the last grade is never trusted
_RECORD_MEMORY = 300  # measurements
_TOLERATED = 1.5  # usual errors: the most that a trusted grade's may average
_PRESUMED_EXCESS = 4.0  # usual errors, which a grade must make up for before it is trusted
_LARGEST_ERROR = 10.0  # that counts, in usual errors

# The rows of `metrics`, which turn each input's difference into a distance: for cells, and for neighbours.
GROUND, LIKENESS = range(2)

# An input that seems idle may pass its range by more: its margin is (1 + `idleness`) times the usual.
AXIS = np.dtype([(name, np.float64) for name in ("low", "high", "idleness")])
_COVER = np.dtype(
    [("cells", np.int64), ("squared_radius", np.float64), ("squared_gap", np.float64), ("quorum", np.int64)]
)
# For each grade, how many estimates were scored lately, and the sum of their errors in usual errors.
RECORD = np.dtype([("scored", np.float64, _GRADES), ("errors", np.float64, _GRADES)])


class Domain(NamedTuple):
    axes: Records  # the last is the target's
    metrics: Floats
    centres: Floats  # input × cell
    crowds: Ints  # the samples in each cell
    cover: Records  # one element; a cell counts as known ground once it holds a `quorum`


def new_domain(inputs: int, cells: int = 1) -> Domain:
    axes = np.zeros(inputs + 1, AXIS)
    return Domain(
        axes,
        np.zeros((2, inputs)),
        np.zeros((inputs, 2 * cells)),
        np.zeros(2 * cells, np.int64),
        np.array([(1, 0, 0, 1)], _COVER),
    )


@kernel
def _to_cells(domain: Domain, x: Floats, distances: Floats) -> None:
    squared_distances(
        domain.centres, np.int64(0), domain.metrics[GROUND], x, distances[: domain.cover[0].cells]
    )


@kernel
def beyond_range(axes: Records, x: Floats) -> tuple[float, int]:
    """The novelty of the input that is furthest beyond its range, and which that is."""
    novelty, culprit = 0.0, 0
    for j in range(len(x)):
        excess = max(axes[j].low - x[j], x[j] - axes[j].high)
        margin = _MARGIN * (1 + axes[j].idleness) * max(axes[j].high - axes[j].low, 0.0)
        if excess > 0 and excess / margin > novelty:
            novelty, culprit = excess / margin, j
    return novelty, culprit


@kernel
def in_void(
    domain: Domain, columns: Floats, kept: int, x: Floats, to_cells: Floats, to_samples: Floats
) -> float:
    """The novelty of the distance to the samples, or 0 within the domain. Leaves `to_cells` for `settle`."""
    cover, least = domain.cover[0], np.inf
    _to_cells(domain, x, to_cells)
    for cell in range(cover.cells):
        if to_cells[cell] < least and domain.crowds[cell] >= cover.quorum:
            least = to_cells[cell]
    if least <= cover.squared_gap:
        return 0.0
    if least > REACH**2 * cover.squared_radius:
        return math.sqrt(least / cover.squared_radius) / REACH
    for first in range(0, kept, _RUN):
        run = to_samples[: min(_RUN, kept - first)]
        squared_distances(columns, np.int64(first), domain.metrics[GROUND], x, run)
        for distance in run:
            least = min(least, distance)
            if least <= cover.squared_gap:
                return 0.0
    return math.sqrt(least / cover.squared_gap)


@kernel
def grade_of(novelty: float) -> int:
    """0 within the domain, and then one more each time that the novelty grows by `_GRADE_RATIO`."""
    grade = 0
    while grade <= _GRADES and novelty > _GRADE_RATIO**grade:
        grade += 1
    return grade


@kernel
def add_to_record(record: Record, grade: int, error: float) -> None:
    """Score an estimate of any grade, with its `error` in usual errors."""
    for place in range(_GRADES):
        own = place + 1 == grade
        record.scored[place] += own - record.scored[place] / _RECORD_MEMORY
        record.errors[place] += (min(error, _LARGEST_ERROR) if own else 0.0) - record.errors[
            place
        ] / _RECORD_MEMORY


@kernel
def has_proved_harmless(record: Record, grade: int) -> bool:
    if not 0 < grade <= _GRADES:
        return grade == 0
    return bool(record.errors[grade - 1] + _PRESUMED_EXCESS < _TOLERATED * record.scored[grade - 1])


@kernel
def widen(axis: Records, value: float) -> None:
    axis["low"], axis["high"] = min(axis["low"], value), max(axis["high"], value)


@kernel
def settle(domain: Domain, x: Floats, y: float, usable: bool, distances: Floats) -> int:
    """Count a located sample into its nearest cell. A usable one widens the ranges, and may open a cell."""
    cover, cell, least = domain.cover[0], 0, np.inf
    for other in range(cover.cells):
        if distances[other] < least:
            cell, least = other, distances[other]
    if usable:
        widen(domain.axes[len(x)], y)
        for j in range(len(x)):
            widen(domain.axes[j], x[j])
        if least > cover.squared_radius and cover.cells < len(domain.crowds):
            cell = cover.cells
            cover.cells += 1
            for j in range(len(x)):
                domain.centres[j, cell] = x[j]
    domain.crowds[cell] += 1
    return cell


@unchecked
@entry
def assign(domain: Domain, store: Store, slots: Ints, x: Floats, distances: Floats) -> None:
    """`settle` the samples that came during a survey."""
    for slot in slots:
        for j in range(len(x)):
            x[j] = store.columns[j, slot]
        _to_cells(domain, x, distances)
        sample = store.samples[slot]
        sample.cell = settle(domain, x, sample.measured, sample.weight > 0, distances)
