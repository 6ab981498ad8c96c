"""`BranchTracker`: y from x, on a curve that has several y for one x."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.compiled import unchecked
from streamest.core.digest import source_digest
from streamest.core.estimate import Estimate, Estimates
from streamest.core.estimator import Estimator, Job, Receipt, Signals, Summary
from streamest.core.learned import Learned
from streamest.core.reasons import QUALITY_OF, REASONS
from streamest.core.samples import LARGEST, Block
from streamest.core.state import State
from streamest.online.buffer import with_room
from streamest.tracker import filter as default
from streamest.tracker import paper
from streamest.tracker.inversion import STATUSES
from streamest.tracker.settings import TrackerSettings
from streamest.tracker.verdicts import DETAILS, Reckoning

_CURVE_POINTS = 2000
_BLOCK = 1024
_advance_filter, _advance_paper = unchecked(default.advance), unchecked(paper.advance)

Model = default.Filter | paper.Paper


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
    """`reachable`; `flat`, where y hardly depends on x; or `unreachable`, when `inverse` comes nearest."""


class BranchTracker(Estimator):
    """Follows a route or a hysteresis loop, and keeps its branch from x alone.

    It keeps the measured path as a polyline, and a few hypotheses of where on it x is. Their agreement gives
    the value, their spread the quality, and the path beyond them the look-ahead. It knows only what it was
    shown: teach every branch, in the direction that it will be travelled.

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

    def _refit(self) -> Job | None:
        """A job that gives the learned curve, thinned to 2,000 points in the order they were travelled."""
        return partial(_curve, self._model.points())

    def _allocate(self, inputs: int) -> None:
        settings, is_filter = self.settings, self.settings.method == "filter"
        self._model: Model = (default.new_filter if is_filter else paper.new_paper)(settings, inputs)
        self._advance: Callable[..., int] = _advance_filter if is_filter else _advance_paper
        self._room = 0  # samples that can be learned before the buffer needs another look
        self._ahead_from = DETAILS + self._model.receipt_size
        self._target, self._time = np.zeros(1), np.zeros(1)
        self._out = np.zeros((1, self._ahead_from + len(settings.ahead)))

    def _make_room(self, samples: int) -> None:
        buffer = with_room(self._model.buffer, samples)
        self._model = self._model.with_buffer(buffer)
        full_size = len(buffer.rows) == buffer.window
        self._room = (1 << 60 if full_size else len(buffer.rows) - int(buffer.pushed[0])) - samples

    def _step(self, x: Floats, y: float, signals: Signals, time: float) -> Estimate:
        if y == y:
            self._room -= 1
            if self._room < 0:
                self._make_room(1)
        self._time[0] = time
        return self._answer(self._model, x, y, signals)

    def _estimate(self, x: Floats, signals: Signals, time: float) -> Estimate:
        return self._answer(self._model.detached(), x, math.nan, signals)

    def _answer(self, model: Model, x: Floats, y: float, signals: Signals) -> Estimate:
        settings = self.settings
        wanted = _wanted(signals, settings.invert) if settings.invert else math.nan
        self._target[0] = y
        outgrown = self._advance(model, x, self._target, self._time, self._out, wanted, False)
        out = self._out.tolist()[0]
        if outgrown:
            self._allocate(self.inputs)
        value, lower, upper, verdict, slope, off_route, inverse, status = out[:DETAILS]
        quality, reason = REASONS[int(verdict)]
        # Only NaN differs from itself, and this is the quickest test for it.
        return TrackerEstimate(
            value if value == value else None,
            lower if lower == lower else None,
            upper if upper == upper else None,
            quality,
            reason,
            tuple(out[DETAILS : self._ahead_from]),
            slope if slope == slope else None,
            off_route if off_route == off_route else None,
            [y if y == y else None for y in out[self._ahead_from :]] if settings.ahead else None,
            inverse if inverse == inverse else None,
            STATUSES[int(status)] if status == status else None,
        )

    def _learn(self, x: Floats, y: float, signals: Signals, receipt: Receipt, time: float) -> None:
        size = self._model.receipt_size
        if len(receipt) not in (0, size):
            raise ValueError(f"this tracker's receipts have {size} numbers, but this one has {len(receipt)}")
        self._room -= 1
        if self._room < 0:
            self._make_room(1)
        self._target[0], self._time[0] = y, time
        row = np.array([receipt if len(receipt) else (math.nan,) * size], np.float64)
        if self._advance(self._model, x, self._target, self._time, row, math.nan, True):
            self._allocate(self.inputs)

    def _run(self, block: Block) -> Estimates:
        rows, targets = block.x, block.y
        answers = np.empty((len(rows), len(Reckoning._fields)))
        # A block at a time, so that samples which add no point reserve no memory.
        first = 0
        while first < len(rows):
            part = slice(first, first + _BLOCK)
            self._make_room(int(np.count_nonzero(targets[part] == targets[part])))
            done = self._advance(
                self._model,
                rows[part].ravel(),
                targets[part],
                block.times[part],
                answers[part],
                math.nan,
                False,
            )
            first += done or _BLOCK
            if done:
                self._allocate(self.inputs)
        value, lower, upper, verdict = answers.T.copy()
        return Estimates(value, lower, upper, QUALITY_OF[verdict.astype(int)])

    def _learned(self) -> Learned:
        return self._model.learned()

    def _checkpoint(self) -> State:
        return self._model.checkpoint()

    def _resume(self, learned: Learned, checkpoint: State) -> None:
        self._model = self._model.resumed(learned, checkpoint)

    def _relearn(self, learned: Learned) -> None:
        if isinstance(self._model, paper.Paper):
            self._model = self._model.relearned(learned)
        else:
            self._run(Block(learned.x, learned.y, learned.times, {}))


def _wanted(signals: Signals, name: str) -> float:
    wanted = signals.get(name)
    if wanted is not None and abs(wanted) > LARGEST:
        raise ValueError(f"{name} must be finite, and within ±{LARGEST:g}, but it is {wanted}")
    return math.nan if wanted is None else float(wanted)


def _curve(points: Floats) -> Summary:
    kept = points[np.linspace(0, len(points) - 1, min(len(points), _CURVE_POINTS)).round().astype(int)]
    return {"curve": {"x": kept[:, :-1].tolist(), "y": kept[:, -1].tolist()}}
