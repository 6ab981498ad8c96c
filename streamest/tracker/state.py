"""All that the default method knows, and how it is stored."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.learned import Learned
from streamest.core.state import State, flatten, unflatten
from streamest.online.buffer import Buffer
from streamest.tracker.hypotheses.mixture import DEAD, Belief, new_belief
from streamest.tracker.memory.actuator import Actuator, new_actuator
from streamest.tracker.memory.inverse import Inverse, new_inverse
from streamest.tracker.one_step import OneStep, new_one_step
from streamest.tracker.prequential import RECEIPT, Rehearsals, new_rehearsals
from streamest.tracker.route.building import Builder, new_builder
from streamest.tracker.route.polyline import PER_AXIS, RAW, SMOOTH, TICK, TIME, Route, new_route
from streamest.tracker.settings import TrackerSettings
from streamest.tracker.surface import Kriging, new_kriging


class Filter(NamedTuple):
    route: Route
    builder: Builder
    belief: Belief
    actuator: Actuator
    inverse: Inverse
    rehearsals: Rehearsals
    one_step: OneStep
    scratch: Kriging
    ahead: Floats
    inverts: bool

    @property
    def buffer(self) -> Buffer:
        return self.route.nodes

    @property
    def receipt_size(self) -> int:
        return RECEIPT

    def with_buffer(self, buffer: Buffer) -> Self:
        return self._replace(route=self.route._replace(nodes=buffer))

    def detached(self) -> Self:
        """A copy of all that answering changes, which shares the route's nodes."""
        return _copy(self, self.buffer)  # type: ignore[no-any-return]

    def lose_place(self) -> None:
        """Forget where x is, as if it had been carried off."""
        self.belief.hypotheses["cost"], self.belief.state["adrift"], self.belief.state["cursor"] = DEAD, 0, 0
        self.belief.motion.gait[:], self.rehearsals.state["taught_sample"] = 0, math.nan
        self.belief.motion.axes["course"] = self.rehearsals.state["offset"] = self.one_step.state[
            "streak"
        ] = 0

    def break_off(self) -> None:
        """Begin a new piece with the next sample."""
        self.builder.progress["apart"] = True

    def in_first_turn(self, y: Floats) -> Floats:
        period, middle = self.route.shape["y_period"], self.route.shape["y_middle"]
        return y - period * np.rint((y - middle) / period)  # type: ignore[no-any-return]

    def points(self) -> Floats:
        """The learned curve in the order it was travelled: a row of x, then y."""
        return self.buffer.rows[self._slots(), SMOOTH::PER_AXIS]

    def learned(self) -> Learned:
        nodes = self.buffer.rows[self._slots()]
        points, count = nodes[:, RAW::PER_AXIS], int(self.builder.motion.gait[0]["samples"])
        return Learned(
            points[:, :-1], points[:, -1], nodes[:, TIME], count, {"samples": nodes[:, TICK].copy()}
        )

    def checkpoint(self) -> State:
        return flatten(self) | {"route.nodes.rows": self.buffer.rows[:, ~self._durable_columns()]}

    def resumed(self, learned: Learned, checkpoint: State) -> Self:
        rows = np.zeros((len(checkpoint["route.nodes.rows"]), self.buffer.rows.shape[1]))
        rows[:, ~self._durable_columns()] = checkpoint["route.nodes.rows"]
        model = unflatten(self, checkpoint | {"route.nodes.rows": rows, "ahead": self.ahead})
        points = np.c_[learned.times, learned.extra["samples"], learned.x, learned.y]
        model.buffer.rows[np.ix_(model._slots(), self._durable_columns())] = points
        model.inverse.governor["slew"] = self.inverse.governor["slew"]
        return model

    def _slots(self) -> Ints:
        shape = self.route.shape[0]
        return np.arange(shape["oldest"], shape["newest"] + 1) % self.buffer.window

    def _durable_columns(self) -> Bools:
        durable = np.zeros(self.buffer.rows.shape[1], bool)
        durable[TIME] = durable[TICK] = durable[RAW::PER_AXIS] = True
        return durable


def new_filter(settings: TrackerSettings, inputs: int) -> Filter:
    return Filter(
        new_route(settings.window, inputs, settings.target_period or 0.0),
        new_builder(inputs),
        new_belief(inputs),
        new_actuator(),
        new_inverse(settings.slew or math.inf),
        new_rehearsals(settings.coverage),
        new_one_step(settings.coverage),
        new_kriging(),
        np.array(settings.ahead, np.float64),
        bool(settings.invert),
    )


def _copy(part: Any, shared: Buffer) -> Any:
    if isinstance(part, tuple) and part is not shared:
        return type(part)(*(_copy(field, shared) for field in part))
    return part.copy() if isinstance(part, np.ndarray) else part
