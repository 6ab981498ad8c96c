"""The default method's state, and the loop that takes each sample through it."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamest.arrays import Floats
from streamest.buffer import Buffer, in_order
from streamest.compiled import entry, kernel
from streamest.tracker.backlash import Backlash, drive, new_backlash, teach
from streamest.tracker.belief import carry_forward, weigh_measurement
from streamest.tracker.blind import RECEIPT, Blind, advise, blind_answer, new_blind, rehearse
from streamest.tracker.fresh import Fresh, fresh_answer, measure, new_fresh
from streamest.tracker.guidance import guide
from streamest.tracker.hypotheses import Belief, new_belief
from streamest.tracker.inversion import invert
from streamest.tracker.mapping import Mapper, add_sample, new_mapper
from streamest.tracker.motion import Motion
from streamest.tracker.route import PER_AXIS, SMOOTH, Route, new_route
from streamest.tracker.settings import TrackerSettings
from streamest.tracker.verdicts import DETAILS, INVERSE, INVERSE_STATUS, OFF_ROUTE, SLOPE

_PARKED = 50  # samples without a move


class Filter(NamedTuple):
    route: Route
    mapper: Mapper
    belief: Belief
    blind: Blind
    fresh: Fresh
    backlash: Backlash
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
        (axes, gait), *rest = self.belief
        return self._replace(
            route=self.route._replace(scales=self.route.scales.copy()),
            belief=Belief(Motion(axes.copy(), gait.copy()), *map(np.copy, rest)),
            blind=self.blind._replace(memory=self.blind.memory.copy()),
            fresh=self.fresh._replace(memory=self.fresh.memory.copy()),
            backlash=self.backlash._replace(state=self.backlash.state.copy()),
        )

    def points(self) -> Floats:
        """The learned curve in the order it was travelled: a row of x, then y."""
        return in_order(self.route.nodes)[:, SMOOTH::PER_AXIS]


def new_filter(settings: TrackerSettings, inputs: int) -> Filter:
    return Filter(
        new_route(settings.window, inputs),
        new_mapper(inputs),
        new_belief(inputs),
        new_blind(settings.coverage),
        new_fresh(settings.coverage),
        new_backlash(settings.invert is not None),
        np.array(settings.ahead, np.float64),
    )


@entry
def advance(model: Filter, xs: Floats, ys: Floats, answers: Floats, wanted: float, late: bool) -> None:
    """Answer and then learn each sample. A `late` one is only learned, and its row of answers is its receipt.

    `xs` holds the samples end to end. This is the one entry, since each would compile the whole filter again.
    """
    route, mapper, belief, blind, fresh, backlash, _ = model
    inputs, conditions, gait = len(belief.tolerances), belief.conditions[0], belief.motion.gait[0]
    for index in range(len(ys)):
        x, y, out = xs[index * inputs : (index + 1) * inputs], ys[index], answers[index]
        receipt, explained = out[:], route.shape[0].closure >= 0
        if not late:
            advise(blind.memory[0], route.shape[0], conditions, gait.samples)
            leapt = carry_forward(route, belief, x, fresh.memory[0].streak > 0)
            if leapt:
                fresh.memory[0].streak = 0
            from_x = blind_answer(route, belief, blind, x, leapt)
            out[0], out[1], out[2], out[3] = fresh_answer(route, belief, fresh, from_x)
            if backlash.state[0].wanted and not conditions.suspect:
                drive(backlash, x[0])
            receipt = blind.memory[0].receipt[:]
            if len(out) > DETAILS:
                _add_details(model, x, from_x.value, wanted, out)
            if math.isnan(y):
                fresh.memory[0].streak = 0
            elif not conditions.suspect:
                explained = weigh_measurement(belief, y, measure(fresh, y, gait.dwell > _PARKED))
        if not math.isnan(y):
            # Until a lap has closed, whatever the route seems to explain is chance.
            rehearse(belief, blind, receipt, y, explained and route.shape[0].lap > 0, late)
            add_sample(route, mapper, x, y)
            if backlash.state[0].wanted:
                teach(route, backlash, x[0], y, min(mapper.motion.gait[0].moved, 1.0))


@kernel
def _add_details(model: Filter, x: Floats, blind_value: float, wanted: float, out: Floats) -> None:
    """Fill in what a controller needs, and the receipt, after the answer at the start of `out`."""
    route, belief, value = model.route, model.belief, out[0]
    conditions, receipt = belief.conditions[0], model.blind.memory[0].receipt
    for column in range(SLOPE, len(out)):
        out[column] = receipt[column - DETAILS] if 0 <= column - DETAILS < RECEIPT else math.nan
    if not math.isnan(blind_value):
        out[SLOPE], off_route = guide(
            route, belief.guesses, conditions, model.ahead, out[DETAILS + RECEIPT :]
        )
        out[OFF_ROUTE] = off_route if len(x) > 1 else math.nan
    if not math.isnan(wanted + value):
        unmeasured = math.isnan(model.fresh.memory[0].value)
        out[INVERSE], out[INVERSE_STATUS] = invert(
            route, model.backlash, conditions, x[0], value, wanted, unmeasured
        )
