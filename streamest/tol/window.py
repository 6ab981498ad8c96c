"""The samples kept, and the maximum of Tol over them.

While an input stands still, a full window passes over the samples that leave its fit as it is. It then keeps
the older ones that bound the slopes, for as long as the fit is weakly compatible with every sample.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.online.buffer import Buffer, new_buffer, push
from streamest.tol.basis import NONE, Bases, new_bases
from streamest.tol.intervals import OUTPUT
from streamest.tol.program import Program, lift, linear_terms, margin_objective, new_program
from streamest.tol.simplex import maximise, still_optimal
from streamest.tol.standstill import MOTION, stands_still
from streamest.tol.table import Table, append, coefficients, evict, kept, new_table, reframe, rounding

TIME, NUMBER = range(2)  # the columns of the labels

_BEYOND = 0.25  # an input this share of its learned range outside that range is new
_PADDING = 16  # the most that the bounds are padded by, in roundings

_STATUS = np.dtype(
    [
        ("tol", np.float64),
        ("measurements", np.int64),  # kept or passed over
        ("agreed", np.int64),  # the maximiser is weakly compatible with the rows before this one
    ]
)


class Window(NamedTuple):
    table: Table
    labels: Buffer  # of the table's rows
    motions: Records
    program: Program
    bases: Bases
    objective: Floats
    status: Records


def new_window(m: int, size: int, anchor: int, inexact: list[int]) -> Window:
    terms = linear_terms(np.zeros(m))
    program = new_program(terms, lift(terms, inexact, margin=True), margin=True, pooled=4 * m + 8)
    objective, status = margin_objective(program), np.array([(math.nan, 0, 0)], _STATUS)
    # The ring has room for the row just evicted, which blame for the last answer may still name.
    table, labels = new_table(m, size + 1, anchor), new_buffer(size + 1, 2)
    return Window(table, labels, np.zeros(m, MOTION), program, new_bases(len(objective)), objective, status)


@unchecked
@entry
def track(window: Window, samples: Records, times: Floats, outcomes: Records) -> None:
    """Begin each sample's outcome, if there are any, and then learn it. One passed over loses its y."""
    status, size = window.status[0], window.table.span[0].ring - 1
    for i in range(len(samples)):
        sample = samples[i]
        if len(outcomes):
            _foresee(window, sample, outcomes[i])
        if math.isnan(sample[OUTPUT].mid):
            continue
        status.measurements += 1
        still = stands_still(window.motions, window.table, sample, status.measurements)
        if still and kept(window.table) == size and _adds_nothing(window, sample):
            sample[OUTPUT].mid = math.nan
        else:
            _keep(window, sample, times[i])


@kernel
def _keep(window: Window, sample: Records, time: float) -> None:
    table, status = window.table, window.status[0]
    label = window.labels.rows[push(window.labels)]
    label[TIME], label[NUMBER] = time, status.measurements - 1
    append(table, sample)
    if kept(table) == table.span[0].ring:
        evict(table)
    reframe(table)
    if not still_optimal(window.program, window.bases, table, None):
        status.tol, status.agreed = maximise(window.program, window.bases, table, window.objective, None), 0


@kernel
def _adds_nothing(window: Window, sample: Records) -> bool:
    """Whether the sample leaves Tol's maximum as it is, and the maximiser shows that nothing contradicts."""
    table, point = window.table, window.bases.points[0]
    value, blur = _predict(table, point, sample)
    slack, noise = sample[OUTPUT].radius - abs(sample[OUTPUT].mid - value), rounding(table, point)
    unchanged = slack - blur >= window.status[0].tol - noise and slack + blur >= -noise
    return bool(unchanged and _all_agree(window, noise))


@kernel
def _all_agree(window: Window, noise: float) -> bool:
    """Whether |y − x·β| ≤ e + r·|β| for every row kept, at the maximiser."""
    table, point, status = window.table, window.bases.points[0], window.status[0]
    (mid, radius), span = table.intervals, table.span[0]
    status.agreed = max(status.agreed, span.first)
    while status.agreed < span.end:
        slot = status.agreed % span.ring
        residual, allowed = mid[OUTPUT, slot] - table.columns[OUTPUT].origin, radius[OUTPUT, slot]
        for j in range(coefficients(table)):
            slope = point[j] / table.columns[j].scale
            residual -= (mid[j, slot] - table.columns[j].origin) * slope
            allowed += radius[j, slot] * abs(slope)
        if not abs(residual) <= allowed + noise:
            return False
        status.agreed += 1
    return True


@kernel
def _foresee(window: Window, sample: Records, outcome: Record) -> None:
    """Fill in what the window says. Where the sample's error has no reading, its largest stands in."""
    table, tol, point = window.table, window.status[0].tol, window.bases.points[0]
    noise, error = rounding(table, point), sample[OUTPUT].absolute
    outcome.value, _ = _predict(table, point, sample)
    outcome.tol, outcome.strong, outcome.kept = tol, tol >= -noise, kept(table)
    outcome.usual_radius = _usual_radius(table, point, sample) + _PADDING * noise
    outcome.y_error = table.radii[OUTPUT].high if math.isnan(error) else error
    outcome.new_input = _new_input(table, sample)


@kernel
def _predict(table: Table, point: Floats, sample: Records) -> tuple[float, float]:
    """x·β and r·|β| at `point`."""
    value, blur = table.columns[OUTPUT].origin, 0.0
    for j in range(coefficients(table)):
        column = table.columns[j]
        value += (sample[j].mid - column.origin) * point[j] / column.scale
        blur += sample[j].radius * abs(point[j]) / column.scale
    return value, blur


@kernel
def _usual_radius(table: Table, point: Floats, sample: Records) -> float:
    """e + 2r·|β|: the radius that bounds can have at a learned sample."""
    radius = table.radii[OUTPUT].high
    for j in range(coefficients(table)):
        radius += 2 * max(table.radii[j].high, sample[j].radius) * abs(point[j]) / table.columns[j].scale
    return float(radius)


@kernel
def _new_input(table: Table, sample: Records) -> int:
    """The last column in which the sample is well outside the range learned, or NONE."""
    found = NONE
    for j in range(coefficients(table)):
        column = table.columns[j]
        beyond = _BEYOND * (column.high - column.low) + 2 * max(table.radii[j].high, sample[j].radius)
        if not column.low - beyond <= sample[j].mid <= column.high + beyond:
            found = j
    return found
