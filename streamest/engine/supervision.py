"""An estimator's standing over all its keys: its accuracy of late, and its alarms."""

import math
from collections.abc import Sequence
from heapq import nlargest
from itertools import islice
from typing import Any

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.durations import SECOND
from streamest.engine.channels.oversight import Oversight
from streamest.engine.published import AccuracyStatus, AlarmCounts, UnitAccuracy
from streamest.engine.scoring import NO_SUMS, score_of

_MOST_SUMMED = 64  # keys at one look, so that a large fleet's status holds up no estimate
_WORST = 5


class Supervisor:
    def __init__(self) -> None:
        self._next = 0  # the place of the key whose turn it is to be summed

    def accuracy(self, units: Sequence[Oversight], now: int) -> AccuracyStatus | None:
        """None until there has been a measurement."""
        self._sum_up(units)
        measured = [unit for unit in units if unit.accuracy.measured is not None]
        if not measured:
            return None
        sums = np.array([NO_SUMS, *(unit.accuracy.sums for unit in measured)])
        fleet = [unit for unit in measured if unit.key and unit.accuracy.sums[0]]
        worst = nlargest(_WORST, fleet, key=lambda unit: score_of(unit.accuracy.sums).rmse)
        latest = max(unit.accuracy.measured or 0 for unit in measured)
        listed = [
            UnitAccuracy(key=one.key, **_figures(one.accuracy.sums, one.accuracy.measured or 0, now))
            for one in worst
        ]
        return AccuracyStatus(worst=listed, **_figures(sums.sum(axis=0), latest, now))

    def _sum_up(self, units: Sequence[Oversight]) -> None:
        places = [*range(self._next, len(units)), *range(min(self._next, len(units)))]
        for place in islice((at for at in places if not units[at].accuracy.is_summed), _MOST_SUMMED):
            units[place].accuracy.sum_up()
            self._next = place + 1


def count_alarms(units: Sequence[Oversight]) -> AlarmCounts:
    alarms = [alarm for unit in units for alarm in unit.annunciator.alarms.values()]
    return AlarmCounts(
        active=sum(alarm.cleared is None for alarm in alarms),
        unacknowledged=sum(alarm.acknowledged is None for alarm in alarms),
    )


def _figures(sums: Floats, measured: int, now: int) -> dict[str, Any]:
    score = score_of(sums)
    figures = {name: getattr(score, name) for name in ("rmse", "bias", "coverage", "skill")}
    figures = {name: figure if math.isfinite(figure) else None for name, figure in figures.items()}
    return figures | {"measurements": score.measurements, "age": max(now - measured, 0) / SECOND}
