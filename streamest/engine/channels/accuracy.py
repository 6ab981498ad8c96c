"""How an estimator's latest measurements compared with its answers."""

import math
import struct

import numpy as np

from streamest.core.arrays import Bools, Floats, Records
from streamest.core.durations import SECOND
from streamest.core.state import State
from streamest.engine.scoring import NO_SUMS, SCORED, sums_of
from streamest.engine.time.stamps import LAST_TIME

RECENT = 100  # measurements

pack_row = struct.Struct("<qddddbd").pack  # as `SCORED`
_KEPT = RECENT * SCORED.itemsize


class Accuracy:
    __slots__ = ("_packed", "is_summed", "last", "last_time", "measured", "sums")

    def __init__(self) -> None:
        self.last_time, self.last = -LAST_TIME, math.nan
        """The latest measurement by its own time, which is the baseline's estimate."""
        self.measured: int | None = None
        """When one last arrived."""
        self.sums: Floats = NO_SUMS
        self.is_summed = True
        self._packed = bytearray()

    def add(self, packed: bytes, time: int, y: float, now: int) -> None:
        """Rows, with the time and value of the last."""
        self._packed += packed
        self.is_summed, self.measured = False, now
        if time >= self.last_time:
            self.last, self.last_time = y, time
        if len(self._packed) > 2 * _KEPT:
            del self._packed[:-_KEPT]

    def forget_last(self) -> None:
        self.last_time, self.last = -LAST_TIME, math.nan

    def rows(self) -> Records:
        return np.frombuffer(bytes(self._packed[-_KEPT:]), SCORED)

    def keep(self, rows: Records) -> None:
        self._packed, self.is_summed = bytearray(rows.tobytes()), False

    def said_at(self, seconds: float) -> tuple[float, ...]:
        """What the measurement of that time was compared with, if it is still here."""
        rows = self.rows()
        found = rows[_within(rows, seconds, seconds)].tolist()
        return tuple(found[-1][2:]) if found else ()

    def forget(self, start: float, end: float) -> None:
        rows = self.rows()
        self.keep(rows[~_within(rows, start, end)])

    def sum_up(self) -> None:
        rows = self.rows()
        self.sums, self.is_summed = sums_of(rows, rows["y"].mean()) if len(rows) else NO_SUMS, True

    def export_state(self) -> State:
        last = {"last": np.array(self.last), "last_time": self.last_time}
        return {"rows": self.rows(), "measured": self.measured} | last

    def restore_state(self, state: State) -> None:
        self.keep(state["rows"])
        self.last, self.last_time, self.measured = float(state["last"]), state["last_time"], state["measured"]


def _within(rows: Records, start: float, end: float) -> Bools:
    seconds = np.array([time / SECOND for time in rows["time"].tolist()])  # rounded as a model's times are
    return np.asarray((start <= seconds) & (seconds <= end))
