"""Dates and times on a wall clock, which skips an hour in spring and repeats one in autumn."""

import numpy as np
import polars as pl

from streamest.core.arrays import Bools, Ints
from streamest.core.durations import HOUR, SECOND
from streamest_adapters.tables.order import Order

DAY = 24 * HOUR
JITTER = 60 * SECOND  # rows can be this far out of order without the clock having been set back
_NIGHT_HOURS = (23, 0, 1, 2, 3)  # in which some country ends its summer time


def instants(wall: Ints, zone: str) -> tuple[pl.Series, pl.Series]:
    """The earlier and the later instant at which the clock showed each time. Null if it never did."""
    shown = pl.Series(wall).cast(pl.Datetime("ns"))
    earlier = shown.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    later = shown.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
    return earlier.to_physical(), later.to_physical()


class RepeatedHour:
    """Tells its two passes apart by where each series turns back."""

    def __init__(self) -> None:
        self._last: dict[str, int] = {}
        self.turned: set[str] = set()
        """The visits in which the series turned back. A visit is one series' rows in one repeated hour."""

    def settle(
        self, wall: Ints, earlier: Ints, later: Ints, series: pl.Series, order: Order
    ) -> tuple[Ints, pl.Series]:
        """Each row's instant, and its visit or null."""
        times, rows = earlier.copy(), np.flatnonzero(earlier != later)
        least, way = _least_turn(wall), order.way
        # Series that go in step turn together, so a slow one can follow the others.
        whose = series.gather(rows) if order.apart or not least else [""] * len(rows)
        visits = [f"{day} {name}" for day, name in zip(wall[rows] // DAY, whose, strict=True)]
        for row, visit, time in zip(rows.tolist(), visits, wall[rows].tolist(), strict=True):
            if visit in self._last and (self._last[visit] - time) * way >= least:
                self.turned.add(visit)
            self._last[visit] = time
            if (visit in self.turned) == (way > 0):
                times[row] = later[row]
        return times, pl.Series(dtype=pl.String).extend_constant(None, len(wall)).scatter(rows, visits)


def may_end_summer_time(wall: Ints, series: pl.Series, way: int) -> Bools:
    """The rows at which a series turns back by up to an hour, in the night."""
    least = _least_turn(wall)
    if (np.diff(wall) * way > -least).all():
        return np.zeros(len(wall), bool)
    steps = pl.DataFrame({"wall": wall, "series": series}).select(pl.col("wall").diff().over("series") * way)
    turns = steps.to_series().is_between(-HOUR, -least).fill_null(False).to_numpy()
    return np.asarray(turns & np.isin(wall // HOUR % 24, _NIGHT_HOURS))


def _least_turn(wall: Ints) -> int:
    """Rows that are an hour apart do not go back: they show one time twice."""
    steps = np.abs(np.diff(wall[:1000]))
    return 0 if steps.any() and np.median(steps[steps > 0]) == HOUR else JITTER
