"""`BranchTracker`: y from x, on a curve that has several y for one x."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamest.core.arrays import Floats
from streamest.core.compiled import unchecked
from streamest.core.digest import source_digest
from streamest.core.estimate import Estimate, Estimates, Quality
from streamest.core.estimator import Estimator, Job, Receipt, Signals, Summary
from streamest.core.learned import Learned
from streamest.core.reasons import QUALITY_OF, REASONS
from streamest.core.samples import LARGEST, Block, as_block, as_target
from streamest.core.state import State, part
from streamest.online.buffer import with_room
from streamest.tracker import nadaraya_watson, stepping
from streamest.tracker.answer import DETAILS, GIVEN, LEARN, LOCATE, STEP, TICKS, TIME, WANTED, Answer, Y
from streamest.tracker.backlog import Backlog
from streamest.tracker.chart import Chart
from streamest.tracker.memory.inverse import STATUSES, UNTRUSTED
from streamest.tracker.nadaraya_watson import Paper, new_paper
from streamest.tracker.settings import TrackerSettings
from streamest.tracker.state import Filter, new_filter

_CURVE_POINTS = 2000
_BLOCK = 1024
_advance_filter, _advance_paper = unchecked(stepping.advance), unchecked(nadaraya_watson.advance)

Model = Filter | Paper


@dataclass(slots=True)
class TrackerEstimate(Estimate):
    """A tracker's answer, with what a controller needs. Each addition is None where it is not known."""

    slope: float | None = None
    """Along the branch: dy/dx for a single input, and else the rise for each unit of distance travelled."""
    off_route: float | None = None
    """For several inputs, the distance from x to the nearest taught lap of this branch."""
    ahead: list[float | None] | None = None
    """y at each of the `ahead` distances. None past an open end, or where the taught laps part."""
    inverse: float | None = None
    """The x to move to for the y that the `invert` signal wants."""
    inverse_status: str | None = None
    """`reachable`; `flat`, where y hardly depends on x; `unreachable`, when it comes nearest; `untrusted`."""
    ahead_lower: list[float | None] | None = None
    """Below each `ahead`, and below every arm of a fork."""
    ahead_upper: list[float | None] | None = None
    """Above them."""


class BranchTracker(Estimator):
    """Follows a route or a hysteresis loop, and keeps its branch from x alone.

    It keeps the measured path as a polyline, and a few hypotheses of where on it x is. Beside them run models
    of an actuator's memory or, for several inputs, of the ground between passes. Each is heard as far as its
    expected error is small, and that error sets the bounds and the quality.

    >>> angle = np.arange(700) * 0.02
    >>> tracker = BranchTracker()
    >>> _ = tracker.run(np.cos(angle), np.sin(angle))
    >>> [round(tracker.step(x).value, 2) for x in np.cos(14 + np.arange(300) * 0.02)][::100]
    [0.99, -0.29, -0.75]

    The arguments are described in `TrackerSettings`.
    """

    answer = TrackerEstimate
    version = source_digest("streamest.tracker")
    settings: TrackerSettings

    def along(self, points: ArrayLike) -> Estimates:
        """What `run(points)` would answer from the present place: y along a planned path. Changes nothing."""
        block = as_block(points, None, None, {})
        with self._exclusive():
            if not self.inputs or not len(block.x):
                return self._untaught().run(points)
            self._row(block.x[0])
            return _estimates(
                self._advance_block(self._model.detached(), self._embedded(block.x), _given(block))
            )

    def locate(self, x: ArrayLike, y: float) -> None:
        """Tell a machine that was moved its place: at `x`, on the branch nearest `y`. Learns nothing."""
        if math.isnan(target := as_target(y)):
            raise ValueError("y says which branch x is on, so it cannot be missing")
        with self._exclusive():
            point = self._embedded(self._row(x)[None])
            self._model.lose_place()
            self._advance(
                self._model, point.ravel(), np.array([[target, math.nan, math.nan, 1]]), self._out, LOCATE
            )

    def _refit(self) -> Job | None:
        """A job that gives the learned curve, thinned to 2,000 points in the order they were travelled."""
        points = self._model.points()
        return partial(_curve, np.c_[self._in_users_terms(points)])

    def _allocate(self, inputs: int) -> None:
        settings, is_filter = self.settings, self.settings.method == "filter"
        chart = Chart(
            (settings.input_periods or (None,) * inputs)[2 * settings.geographic :], settings.geographic
        )
        self._chart = chart if chart.size > inputs else None
        self._model: Model = (new_filter if is_filter else new_paper)(settings, chart.size)
        self._advance: Callable[..., None] = _advance_filter if is_filter else _advance_paper
        self._backlog = Backlog()
        self._room = 0  # samples that can be learned before the buffer needs another look
        self._ahead_from = DETAILS + self._model.receipt_size
        self._given, self._out = (
            np.ones((1, GIVEN)),
            np.zeros((1, self._ahead_from + 3 * len(settings.ahead))),
        )
        self._cells: Any = self._given.ravel().data  # which is quicker to write to
        self._read_out = partial(Struct(f"{self._out.size}d").unpack, self._out.data)  # quicker than tolist

    def _embedded(self, rows: Floats) -> Floats:
        return self._chart.embed(rows) if self._chart else rows

    def _in_users_terms(self, points: Floats) -> tuple[Floats, Floats]:
        x, y, period = points[:, :-1], points[:, -1], self.settings.target_period
        if period and isinstance(self._model, Filter):
            y = self._model.in_first_turn(y)
        return self._chart.recover(x) if self._chart else x, y

    def _make_room(self, samples: int) -> None:
        buffer = with_room(self._model.buffer, samples)
        self._model = self._model.with_buffer(buffer)
        full_size = len(buffer.rows) == buffer.window
        self._room = (1 << 60 if full_size else len(buffer.rows) - int(buffer.pushed[0])) - samples

    def _step(self, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        if self._backlog.rows and self._backlog.is_due():
            self._teach_backlog()
        if y == y:
            self._backlog.latest = time
            self._room -= 1
            if self._room < 0:
                self._make_room(1)
        return self._answer(self._model, x, y, signals, time)

    def _estimate(self, x: Floats, signals: Signals, time: float) -> Estimate:
        return self._answer(self._model.detached(), x, math.nan, signals, time)

    def _answer(self, model: Model, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        settings, cells = self.settings, self._cells
        cells[WANTED] = _wanted(signals, settings.invert) if settings.invert else math.nan
        cells[Y], cells[TIME] = y, time
        self._advance(
            model, self._chart.embed(x[None]).ravel() if self._chart else x, self._given, self._out, STEP
        )
        out = self._read_out()
        value, lower, upper, code, slope, off_route, inverse, status = out[:DETAILS]
        quality, reason = REASONS[int(code)]
        # Only NaN differs from itself, and this is the quickest test for it.
        answer = TrackerEstimate(
            value if value == value else None,
            lower if lower == lower else None,
            upper if upper == upper else None,
            quality,
            reason,
            out[DETAILS : self._ahead_from],
            slope if slope == slope else None,
            off_route if off_route == off_route else None,
            None,
            inverse if inverse == inverse else None,
            STATUSES[int(status)] if status == status else None,
        )
        if settings.ahead:
            ahead = [y if y == y else None for y in out[self._ahead_from :]]
            answer.ahead, answer.ahead_lower, answer.ahead_upper = ahead[::3], ahead[1::3], ahead[2::3]
        return answer

    def _distrust(self, estimate: Estimate, quality: Quality, reason: str | None) -> None:
        super()._distrust(estimate, quality, reason)
        if isinstance(estimate, TrackerEstimate) and estimate.inverse_status:
            estimate.inverse_status = STATUSES[UNTRUSTED]

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None:
        size = self._model.receipt_size
        if len(receipt) not in (0, size):
            raise ValueError(f"this tracker's receipts have {size} numbers, but this one has {len(receipt)}")
        if not self._backlog.holds_back(x, y, time):
            self._backlog.latest = time
            self._learn_next(x, y, receipt, time)
        if self._backlog.rows and self._backlog.is_due():
            self._teach_backlog()

    def _teach_backlog(self) -> None:
        self._model.break_off()
        for row in self._backlog.take():
            self._learn_next(row[2:], row[1], (), row[0])
        self._model.break_off()

    def _learn_next(self, x: Floats, y: float, receipt: Receipt, time: float) -> None:
        self._room -= 1
        if self._room < 0:
            self._make_room(1)
        self._cells[Y], self._cells[TIME], size = y, time, self._model.receipt_size
        row = np.array([receipt if len(receipt) else (math.nan,) * size], np.float64)
        row[np.abs(row) > LARGEST] = math.nan
        self._advance(self._model, self._embedded(x[None]).ravel(), self._given, row, LEARN)

    def _run(self, block: Block) -> Estimates:
        if self._backlog.rows:  # it ends at some sample of these
            return super()._run(block)
        for time in block.times[~np.isnan(block.y)][-1:].tolist():
            self._backlog.latest = time
        return _estimates(self._teach(self._embedded(block.x), _given(block)))

    def _teach(self, points: Floats, given: Floats) -> Floats:
        """A block at a time, so that samples which add no point reserve no memory."""
        answers = []
        for first in range(0, len(points), _BLOCK):
            rows = slice(first, first + _BLOCK)
            self._make_room(int(np.count_nonzero(~np.isnan(given[rows, Y]))))
            answers.append(self._advance_block(self._model, points[rows], given[rows]))
        return np.vstack(answers)

    def _advance_block(self, model: Model, points: Floats, given: Floats) -> Floats:
        answers = np.empty((len(points), len(Answer._fields)))
        self._advance(model, points.ravel(), given, answers, STEP)
        return answers

    def _learned(self) -> Learned:
        own = self._model.learned()
        x, y = self._in_users_terms(np.c_[own.x, own.y])
        return replace(own, x=x, y=y, extra=own.extra | {"backlog": np.array(self._backlog.rows)})

    def _checkpoint(self) -> State:
        checkpoint = self._model.checkpoint() | {
            "backlog": np.array([self._backlog.latest, self._backlog.quiet])
        }
        if self._chart or self.settings.target_period:  # the way back from the user's terms would round
            own = self._model.learned()
            checkpoint |= {"charted.x": own.x, "charted.y": own.y}
        return checkpoint

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        self._model = self._model.resumed(replace(learned, **part("charted", checkpoint)), checkpoint)
        latest, quiet = checkpoint["backlog"].tolist()
        self._backlog = Backlog(learned.extra["backlog"].tolist(), latest, int(quiet))

    def _relearn(self, learned: Learned) -> None:
        self._backlog.restore(learned.extra.get("backlog", ()), learned.x.shape[1])
        learned = replace(learned, x=self._embedded(learned.x))
        if isinstance(self._model, Paper):
            self._model = self._model.relearned(learned)
        elif len(learned.y):
            given = _given(Block(learned.x, learned.y, learned.times, {}))
            samples = np.asarray(learned.extra.get("samples", ()), np.float64)
            if samples.shape == learned.y.shape and (np.abs(samples) <= LARGEST).all():
                given[1:, TICKS] = np.diff(samples).clip(1, None)
            self._teach(learned.x, given)


def _given(block: Block) -> Floats:
    given = np.ones((len(block.y), GIVEN))
    given[:, Y], given[:, TIME], given[:, WANTED] = block.y, block.times, math.nan
    return given


def _estimates(answers: Floats) -> Estimates:
    value, lower, upper, code = answers.T.copy()
    return Estimates(value, lower, upper, QUALITY_OF[code.astype(int)])


def _wanted(signals: Signals, name: str) -> float:
    wanted = signals.get(name)
    if wanted is not None and abs(wanted) > LARGEST:
        raise ValueError(f"{name} must be finite, and within ±{LARGEST:g}, but it is {wanted}")
    return math.nan if wanted is None else float(wanted)


def _curve(points: Floats) -> Summary:
    kept = points[np.linspace(0, len(points) - 1, min(len(points), _CURVE_POINTS)).round().astype(int)]
    return {"curve": {"x": kept[:, :-1].tolist(), "y": kept[:, -1].tolist()}}
