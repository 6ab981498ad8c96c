"""Measured samples that come after later ones, as when a link flushes its backlog between live samples.

Taught at once they would make the route zigzag. They wait until the backlog ends, and become a piece of it.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.samples import LARGEST

_MOST = 1000  # samples
_ENDED = 50  # samples in order, with none out of order between them


@dataclass(slots=True)
class Backlog:
    rows: list[list[float]] = field(default_factory=list)  # the time, y, and x
    latest: float = -math.inf  # the time of the last sample that was taught in order
    quiet: int = 0

    def holds_back(self, x: Floats, y: float, time: float) -> bool:
        if time < self.latest:
            self.rows.append([time, y, *x.tolist()])
            self.quiet = 0
        return time < self.latest

    def is_due(self) -> bool:
        """Count a sample."""
        self.quiet += 1
        return self.quiet > _ENDED or len(self.rows) >= _MOST

    def take(self) -> Floats:
        """Empty it. Gives its rows in order of time."""
        rows, self.rows = np.array(sorted(self.rows)), []
        return rows

    def restore(self, rows: object, inputs: int) -> None:
        stored = np.asarray(rows, np.float64)
        if stored.shape[1:] == (inputs + 2,) and (np.abs(stored) <= LARGEST).all():
            self.rows = stored.tolist()
