"""The default method's state, and the loop that takes each sample through it."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints, Records
from streamest.core.compiled import entry, kernel
from streamest.core.learned import Learned
from streamest.core.reasons import GOOD
from streamest.core.state import State, flatten, unflatten
from streamest.online.buffer import Buffer
from streamest.online.far_off import SCREEN, is_fault_code
from streamest.tracker.averaging import Averager, average, catch_up, new_averager
from streamest.tracker.belief import carry_forward, note_reversal, weigh_measurement
from streamest.tracker.blind import blind_answer
from streamest.tracker.fresh import Fresh, fresh_answer, measure, new_fresh
from streamest.tracker.guidance import guide
from streamest.tracker.hypotheses import Belief, new_belief
from streamest.tracker.hysteresis import Hysteresis, drive, new_hysteresis, teach
from streamest.tracker.inversion import invert
from streamest.tracker.mapping import Mapper, add_sample, new_mapper
from streamest.tracker.motion import skip
from streamest.tracker.rehearsal import RECEIPT, Blind, advise, new_blind, rehearse
from streamest.tracker.route import PER_AXIS, RAW, SMOOTH, TIME, Route, new_route
from streamest.tracker.settings import TrackerSettings
from streamest.tracker.verdicts import (
    DETAILS,
    INVERSE,
    INVERSE_STATUS,
    LOWER,
    OFF_ROUTE,
    SLOPE,
    UPPER,
    VALUE,
    VERDICT,
    Reckoning,
)

_FAR = 1000.0  # times the range of y: more than a stair is beside a floor's noise
_LONG_DWELL = 50  # samples without a move


class Filter(NamedTuple):
    route: Route
    mapper: Mapper
    averager: Averager
    belief: Belief
    blind: Blind
    fresh: Fresh
    hysteresis: Hysteresis
    screen: Records
    ahead: Floats

    @property
    def buffer(self) -> Buffer:
        return self.route.nodes

    @property
    def receipt_size(self) -> int:
        return RECEIPT

    def with_buffer(self, buffer: Buffer) -> Self:
        return self._replace(route=self.route._replace(nodes=buffer))

    def detached(self) -> Self:
        """A copy of all that answering changes, which shares what only learning does."""
        motion, *rest = self.belief
        return self._replace(
            route=self.route._replace(scales=self.route.scales.copy()),
            averager=self.averager.copy(),
            belief=Belief(motion.copy(), *map(np.copy, rest)),
            blind=self.blind._replace(memory=self.blind.memory.copy()),
            fresh=self.fresh._replace(memory=self.fresh.memory.copy()),
            hysteresis=self.hysteresis._replace(state=self.hysteresis.state.copy()),
        )

    def points(self) -> Floats:
        """The learned curve in the order it was travelled: a row of x, then y."""
        return self.buffer.rows[self._slots(), SMOOTH::PER_AXIS]

    def learned(self) -> Learned:
        nodes = self.buffer.rows[self._slots()]
        points, count = nodes[:, RAW::PER_AXIS], int(self.mapper.motion.gait[0]["samples"])
        return Learned(points[:, :-1], points[:, -1], nodes[:, TIME], count)

    def checkpoint(self) -> State:
        return flatten(self) | {"route.nodes.rows": self.buffer.rows[:, ~self._durable_columns()]}

    def resumed(self, learned: Learned, checkpoint: State) -> Self:
        rows = np.zeros((len(checkpoint["route.nodes.rows"]), self.buffer.rows.shape[1]))
        rows[:, ~self._durable_columns()] = checkpoint["route.nodes.rows"]
        model = unflatten(self, checkpoint | {"route.nodes.rows": rows, "ahead": self.ahead})
        points = np.c_[learned.times, learned.x, learned.y]
        model.buffer.rows[np.ix_(model._slots(), self._durable_columns())] = points
        return model

    def _slots(self) -> Ints:
        shape = self.route.shape[0]
        return np.arange(shape["oldest"], shape["newest"] + 1) % self.buffer.window

    def _durable_columns(self) -> Bools:
        durable = np.zeros(self.buffer.rows.shape[1], bool)
        durable[TIME] = durable[RAW::PER_AXIS] = True
        return durable


def new_filter(settings: TrackerSettings, inputs: int) -> Filter:
    return Filter(
        new_route(settings.window, inputs),
        new_mapper(inputs),
        new_averager(inputs),
        new_belief(inputs),
        new_blind(settings.coverage),
        new_fresh(settings.coverage),
        new_hysteresis(),
        np.zeros(1, SCREEN),
        np.array(settings.ahead, np.float64),
    )


@entry
def advance(
    model: Filter, xs: Floats, ys: Floats, times: Floats, answers: Floats, wanted: float, late: bool
) -> int:
    """Answer and then learn each sample. A `late` one is only learned, and its row of answers is its receipt.

    `xs` holds the samples end to end. This is the one entry, since each would compile the whole filter again.
    Gives 0, or the number of samples after which it stopped because the model must begin again.
    """
    inputs = len(model.belief.tolerances)
    for index in range(len(ys)):
        x, y, out = xs[index * inputs : (index + 1) * inputs], ys[index], answers[index]
        if not late:
            _answer(model, x, wanted, out)
        model.fresh.memory[0].refused = not math.isnan(y) and is_fault_code(model.screen[0], y, _FAR)
        if math.isnan(y) or model.fresh.memory[0].refused:
            model.fresh.memory[0].streak = 0
        else:
            model.mapper.progress[0].time = times[index]
            _learn(model, x, y, out[:] if late else model.blind.memory[0].receipt[:], late)
        if model.screen[0].begin_again:
            return index + 1
    return 0


@kernel
def _answer(model: Filter, x: Floats, wanted: float, out: Floats) -> None:
    route, _, averager, belief, blind, fresh, hysteresis, _, _ = model
    advise(blind.memory[0], route.shape[0], belief.conditions[0], belief.motion.gait[0].samples)
    leapt = False
    if average(averager, x, route.scales):
        leapt = carry_forward(route, belief, averager.x, fresh.memory[0].streak > 0)
    else:
        skip(belief.motion.gait[0])
    catch_up(averager, route, belief.guesses)
    if leapt:
        fresh.memory[0].streak = 0
    modelled = drive(hysteresis, belief.motion.axes[0].last, belief.motion.axes[0].noise)
    from_x = blind_answer(route, belief, blind, averager.x, leapt, modelled)
    out[VALUE], out[LOWER], out[UPPER], out[VERDICT] = fresh_answer(route, belief, fresh, from_x)
    if len(out) > DETAILS:
        _add_details(model, x, from_x, wanted, out)


@kernel
def _learn(model: Filter, x: Floats, y: float, receipt: Floats, late: bool) -> None:
    route, mapper, _, belief, blind, fresh, hysteresis, _, _ = model
    explained, parked = route.shape[0].closure >= 0, mapper.spot.hold[0] > 0
    if not (late or belief.conditions[0].suspect):
        y_change = measure(fresh, y, parked or belief.motion.gait[0].dwell > _LONG_DWELL)
        if not parked:
            note_reversal(belief, y)
        explained = weigh_measurement(belief, y, y_change)
    # Until a lap has closed, whatever the route seems to explain is chance. While parked, it is noise.
    rehearse(belief, blind, receipt, y, explained and route.shape[0].lap > 0 and not parked, late)
    add_sample(route, mapper, x, y)
    if len(x) == 1 and not parked:
        teach(route, hysteresis, x[0], y, mapper.motion.axes[0].noise)


@kernel
def _add_details(model: Filter, x: Floats, from_x: Reckoning, wanted: float, out: Floats) -> None:
    """Fill in what a controller needs, and the receipt, after the answer at the start of `out`."""
    route, belief, value = model.route, model.belief, out[VALUE]
    conditions, receipt = belief.conditions[0], model.blind.memory[0].receipt
    for column in range(SLOPE, len(out)):
        out[column] = receipt[column - DETAILS] if 0 <= column - DETAILS < RECEIPT else math.nan
    if not math.isnan(from_x.value):
        out[SLOPE], off_route = guide(
            route, belief.guesses, conditions, model.ahead, out[DETAILS + RECEIPT :]
        )
        out[OFF_ROUTE] = off_route if len(x) > 1 else math.nan
    if not math.isnan(wanted + value):
        unmeasured = math.isnan(model.fresh.memory[0].value)
        out[INVERSE], out[INVERSE_STATUS] = invert(
            route, model.hysteresis, conditions, x[0], value, wanted, unmeasured, from_x.verdict == GOOD
        )
