"""One signal of one sender: its readings, and whether they still measure anything."""

import math

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.state import State
from streamest.engine.sensors.freezing import LONGEST_RUN, PAST, Verdict, judge_run, may_be_unusual
from streamest.engine.sensors.wrapping import LEAST_WRAP, may_be_wrap, turn_of
from streamest.engine.time.history import History


class Sensor(History):
    __slots__ = ("_last", "_repeats", "_zero", "at_limit", "fault", "may_hold", "turn", "verdict")

    may_wrap = False

    def __init__(
        self, horizon: int, cap: int, max_age: int | None, least_age: int, may_hold: bool, zero: float
    ) -> None:
        """`zero` is what a raw reading of 0 becomes."""
        super().__init__(horizon, cap, max_age, least_age)
        self.may_hold, self._zero = may_hold, zero
        self.verdict: Verdict = "sound"  # on the run of equal readings that the newest is part of
        self.at_limit = False  # whether that run is at an end of the range, as if saturated
        self.fault = ""  # why a reading last ended the one before, in words
        self.turn: float | None = None  # at which it has been seen to wrap, though it states no period
        self._last, self._repeats = math.nan, 0

    @property
    def rests_at_zero(self) -> bool:
        return self._last in (0, self._zero)

    def take(self, time: int, value: float, heard: int) -> bool:
        """Keep the newest reading. Gives False if the sensor is frozen, and so the reading ends the last."""
        if value == self._last:
            frozen = self._is_frozen(time)
            self.add(time, math.inf if frozen else value, heard)
            return not frozen
        self._last, self._repeats, self.verdict = value, 0, "sound"
        self.add(time, value, heard)
        return True

    def ordinary(self, values: Floats) -> Bools:
        """Which of these readings, were they to come next, `take` would find nothing in."""
        if self.may_hold:
            return np.ones(len(values), bool)
        past = self.values[-PAST - LONGEST_RUN :]
        unusual = may_be_unusual(np.r_[past, values])[len(past) :]
        if self.verdict != "sound":
            unusual |= np.cumprod(values == self._last).astype(bool)
        return ~unusual

    def take_block(self, times: Ints, values: Floats, heard: int) -> None:
        """`take` for ordinary readings."""
        changes = np.flatnonzero(np.r_[self._last, values[:-1]] != values)
        self._repeats = len(values) - 1 - int(changes[-1]) if len(changes) else self._repeats + len(values)
        self._last, self.verdict = float(values[-1]), "sound"
        self.extend(times, values, heard)

    def clear(self) -> None:
        super().clear()
        self._last, self._repeats, self.verdict = math.nan, 0, "sound"

    def export_state(self) -> State:
        run = [self._last, self._repeats, self.verdict, self.at_limit]
        return super().export_state() | {"run": run, "fault": self.fault, "turn": self.turn}

    def restore_state(self, state: State) -> None:
        super().restore_state(state)
        if "run" in state:
            self._last, self._repeats, self.verdict, self.at_limit = state["run"]
        if self.may_hold:  # which it may not have been when this was stored
            self.verdict = "sound"
        self.fault = state.get("fault", "")
        self.turn = state.get("turn") if isinstance(self, TargetSensor) else None

    def _is_frozen(self, time: int) -> bool:
        if self.may_hold or math.isinf(self._last):
            return False
        if self.times and time > self.times[-1]:
            self._repeats += 1
            if self.verdict != "frozen" and self._repeats <= LONGEST_RUN:
                end = len(self.values) - self._repeats + 1
                past = self.values[max(0, end - PAST) : end]
                self.verdict = judge_run(past, self._repeats)
                if self.verdict != "sound":
                    self.at_limit = self.rests_at_zero or self._last in (min(past), max(past))
        # A stopped pump reads exactly zero, however noisy it was.
        return self.verdict == "frozen" and not self.rests_at_zero


class TargetSensor(Sensor):
    """A measurement that states no period, and so must not turn out to be an angle."""

    __slots__ = ()
    may_wrap = True

    def take(self, time: int, value: float, heard: int) -> bool:
        if may_be_wrap(abs(value - self._last)) and not self.turn:
            self.turn = turn_of(np.append(self.values[-PAST:], value))
        return Sensor.take(self, time, value, heard)

    def ordinary(self, values: Floats) -> Bools:
        with np.errstate(invalid="ignore"):
            steps = np.abs(np.diff(values, prepend=self._last))
        return np.asarray(super().ordinary(values) & ~may_be_wrap(steps))


Slot = tuple[int, str, Sensor]  # a signal's place in a sample, its name and its sensor


def take_plain(slots: list[Slot], time: int, values: list[float], heard: int) -> list[Slot]:
    """`take` for the readings that leave nothing to judge, in one call for speed. Gives the others."""
    others = []
    for each in slots:
        slot, _, sensor = each
        value, times = values[slot], sensor.times
        step = abs(value - sensor._last)
        if (
            (
                0.0 < step < LEAST_WRAP
                or (0.0 < step < math.inf and not (sensor.may_wrap and may_be_wrap(step)))
            )
            and not sensor._repeats
            and 0 < len(times) < sensor._trim_at
            and time > times[-1]
        ):
            times.append(time)
            sensor.values.append(value)
            sensor._last, sensor.heard = value, heard
        elif value == value:
            others.append(each)
    return others
