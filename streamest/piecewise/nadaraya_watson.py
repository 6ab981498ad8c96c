"""The method of Mikhov (2020): each point is answered by the Nadaraya–Watson estimate of its own sub-area.

The paper builds its model once. Here the newest `window` samples are kept, each joins its sub-area at once,
and the sub-areas and bandwidths are built again, in slices, whenever the samples have grown by half.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import entry, kernel, unchecked
from streamest.core.estimator import Job, Summary
from streamest.core.learned import Learned
from streamest.core.reasons import GOOD, NEW_RANGE, VOID
from streamest.core.state import State, flatten, nest, part, unflatten
from streamest.online.buffer import Buffer, in_order, kept, new_buffer, push, with_room
from streamest.online.conformal import (
    Calibration,
    new_calibration,
    observe,
    quantile,
    recent_scores,
    restore_scores,
)
from streamest.online.weighting import KERNELS
from streamest.piecewise.bandwidths import Areas, build_areas, find_homes, home_of, one_area, smooth
from streamest.piecewise.domain import AXIS, beyond_range, widen
from streamest.piecewise.method import (
    LEARN,
    LEARN_WITH_RECEIPT,
    PROBE,
    QUANTILE,
    REASON,
    RECEIPT,
    SCALE,
    TARGET,
    TIME,
    VALUE,
    Outcome,
    sub_area,
)
from streamest.piecewise.settings import PiecewiseSettings
from streamest.piecewise.slices import Sliced

_FIRST_BUILD = 4
_RECEIPT_LENGTH = 3


class Smoother(NamedTuple):
    buffer: Buffer  # each row is the inputs, the target and the time
    homes: Ints  # each row's sub-area
    areas: Areas
    axes: Records
    shape: int
    calibration: Calibration
    scratch: Floats  # a column for each sample of one sub-area: its inputs, target and weight


@entry
def _advance_until(
    model: Smoother, chore: int, published: Floats, rows: Floats, sheet: Floats, first: int, verb: int
) -> Outcome:
    inputs, row = len(model.axes), first
    while True:
        x, y, now = rows[row * inputs : (row + 1) * inputs], sheet[row, TARGET], sheet[row][RECEIPT:]
        home, (beyond, culprit) = home_of(model.areas, x), beyond_range(model.axes, x)
        now[VALUE], supported = _estimate(model, x, home)
        now[SCALE], now[QUANTILE] = 1.0, quantile(model.calibration)
        sheet[row, REASON] = NEW_RANGE if beyond > 1 else (GOOD if supported else VOID)
        if not math.isnan(y):
            receipt = published if verb == LEARN_WITH_RECEIPT else now
            if not math.isnan(receipt[VALUE]):
                observe(model.calibration, abs(y - receipt[VALUE]), receipt[QUANTILE])
            _keep(model, x, y, sheet[row, TIME], home)
        row += 1
        due = model.buffer.pushed[0] >= chore
        if due or row == len(sheet):
            return row, due, culprit, home, 1.0


@kernel
def _keep(model: Smoother, x: Floats, y: float, time: float, home: int) -> None:
    slot = push(model.buffer)
    row, model.homes[slot] = model.buffer.rows[slot], home
    for j in range(len(x)):
        row[j] = x[j]
        widen(model.axes[j], x[j])
    row[len(x)], row[len(x) + 1] = y, time


@kernel
def _estimate(model: Smoother, x: Floats, home: int) -> tuple[float, bool]:
    """A sub-area with no samples borrows all the others'."""
    rows, columns = model.buffer.rows[: kept(model.buffer)], model.scratch
    inhabited, count = False, 0
    for slot in range(len(rows)):
        inhabited |= model.homes[slot] == home
    for slot in range(len(rows)):
        if model.homes[slot] == home or not inhabited:
            for j in range(len(x) + 1):
                columns[j, count] = rows[slot, j]
            count += 1
    weights = columns[len(x) + 1][:count]
    value, supported = smooth(columns, x, model.areas.per_width[home], model.shape, np.int64(-1), weights)
    return value, supported and inhabited


_advance = unchecked(_advance_until)


class NadarayaWatson:
    """A `Method`."""

    def __init__(self, inputs: int, settings: PiecewiseSettings) -> None:
        self.published, self._forgotten = np.zeros(_RECEIPT_LENGTH), 0
        buffer, shape = new_buffer(settings.window, inputs + 2), KERNELS.index(settings.kernel)
        homes, axes = np.zeros(len(buffer.rows), np.int64), np.zeros(inputs, AXIS)
        axes["low"], axes["high"] = np.inf, -np.inf
        calibration = new_calibration(settings.coverage)
        self.model = Smoother(buffer, homes, one_area(inputs), axes, shape, calibration, _scratch(buffer))
        sub_areas = list(settings.sub_areas) if isinstance(settings.sub_areas, tuple) else settings.sub_areas
        self._plan = partial(build_areas, sub_areas=sub_areas, grid=settings.partition == "grid", shape=shape)
        self._build: Sliced[Areas] | None = None
        self._next_build, self._next_chore = _FIRST_BUILD, 1

    def advance(self, rows: Floats, sheet: Floats, first: int, verb: int) -> Outcome:
        outcome = _advance(self.model, self._next_chore, self.published, rows, sheet, first, verb)
        if outcome[1]:
            self._do_chores()
        return outcome

    def point_at(self, x: Floats, time: float) -> Floats:
        return x[:, None]

    def point_last_measured(self) -> Floats:
        buffer = self.model.buffer
        return buffer.rows[(buffer.pushed[0] - 1) % len(buffer.rows), :-2, None].copy()

    def probe(self, points: Floats, sheet: Floats) -> None:
        sheet[:, TARGET] = np.nan
        self.advance(points.ravel(), sheet, 0, PROBE)

    def axes(self) -> Records:
        return self.model.axes

    def describe(self, names: list[str]) -> Job:
        rows = self._rows()
        areas = Areas(*(array.copy() for array in self.model.areas))
        return partial(_list_sub_areas, areas, rows[:, :-1].copy(), self.model.homes[: len(rows)].copy())

    def learned(self) -> Learned:
        rows = in_order(self.model.buffer)
        count, scores = (
            int(self.model.buffer.pushed[0]) + self._forgotten,
            recent_scores(self.model.calibration),
        )
        return Learned(rows[:, :-2], rows[:, -2], rows[:, -1], count, {"scores": scores})

    def relearn(self, learned: Learned) -> None:
        sheet, rows, done = np.zeros((len(learned.y), RECEIPT + _RECEIPT_LENGTH)), learned.x.ravel(), 0
        sheet[:, TARGET], sheet[:, TIME] = learned.y, learned.times
        while done < len(sheet):
            done = self.advance(rows, sheet, done, LEARN)[0]
        if len(scores := np.atleast_1d(learned.extra.get("scores", []))):  # they are of the real delay
            restore_scores(self.model.calibration, scores)
        self._forgotten = learned.measurements - len(sheet)

    def checkpoint(self) -> State:
        model = flatten(self.model)
        del model["buffer.rows"]
        schedule = {"next_build": self._next_build, "next_chore": self._next_chore}
        return nest("model", model) | nest("build", self._build.export() if self._build else {}) | schedule

    def resume(self, learned: Learned, checkpoint: State) -> None:
        pushed = int(checkpoint["model.buffer.pushed"][0])
        self._forgotten = learned.measurements - pushed
        rows = np.zeros((len(checkpoint["model.homes"]), learned.x.shape[1] + 2))
        places = np.arange(pushed - len(learned.y), pushed) % len(rows)
        rows[places] = np.c_[learned.x, learned.y, learned.times]
        model = unflatten(self.model, part("model", checkpoint) | {"buffer.rows": rows})
        self.model = model._replace(scratch=_scratch(model.buffer))
        self._next_build, self._next_chore = checkpoint["next_build"], checkpoint["next_chore"]
        self._build = Sliced.restore(self._plan, part("build", checkpoint))

    def _rows(self) -> Floats:
        return self.model.buffer.rows[: self.model.buffer.pushed[0], :-1]

    def _do_chores(self) -> None:
        model, learned = self.model, int(self.model.buffer.pushed[0])
        buffer = with_room(model.buffer, 1)
        if buffer is not model.buffer:
            homes = np.pad(model.homes, (0, len(buffer.rows) - len(model.homes)))
            model = self.model = model._replace(buffer=buffer, homes=homes, scratch=_scratch(buffer))
        rows = self._rows()
        if self._build is None and learned >= self._next_build:
            self._build, self._next_build = (
                Sliced(self._plan, {"rows": rows.copy()}),
                learned + len(rows) // 2,
            )
        if self._build is not None and (areas := self._build.advance()) is not None:
            find_homes(areas, rows, model.homes)
            if learned > buffer.window:  # forget the range of the samples that have left
                model.axes["low"], model.axes["high"] = rows[:, :-1].min(axis=0), rows[:, :-1].max(axis=0)
            self.model, self._build = model._replace(areas=areas), None
        due = learned + 1 if self._build else max(self._next_build, learned + 1)
        self._next_chore = min(due, len(buffer.rows)) if learned < buffer.window else due


def _scratch(buffer: Buffer) -> Floats:
    return np.empty((buffer.rows.shape[1], len(buffer.rows) + 8))  # the 8 avoid cache aliasing


def _list_sub_areas(areas: Areas, points: Floats, homes: Ints) -> Summary:
    """Each inhabited sub-area, with the box round its samples, and each varying input's bandwidth."""
    listed = []
    for area in np.unique(homes).tolist():
        own = points[homes == area]
        bandwidths = [1 / per_width if per_width else None for per_width in areas.per_width[area].tolist()]
        described = sub_area(area, own.min(axis=0), own.max(axis=0), len(own), areas.errors[area])
        listed.append(described | {"bandwidths": bandwidths})
    return {"sub_areas": listed}
