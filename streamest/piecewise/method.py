"""What `PiecewiseRegressor` asks of each of its two methods."""

from typing import Any, Protocol

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.estimator import Job
from streamest.core.learned import Learned
from streamest.core.state import State

# What to do with a row. SMOOTH gives only a value, without the detail that would make its gradient jagged.
STEP, ESTIMATE, SMOOTH, LEARN, LEARN_WITH_RECEIPT = range(5)
# Every receipt starts with the value (NaN for none), the guess at its error, and the quantile of its bounds.
VALUE, SCALE, QUANTILE = range(3)
# The rows of `receipts`: that of the last answer, and the one handed in with a late measurement.
NOW, PUBLISHED = range(2)

# `reach` is from the value to each bound.
ANSWER = np.dtype([("value", np.float64), ("reach", np.float64), ("verdict", np.int64)])
# The next row; whether chores are due; and the last row's verdict, input in a new range, and sub-area.
Outcome = tuple[int, bool, int, int, int]


class Method(Protocol):
    receipts: Floats
    model: Any

    def advance(
        self, rows: Floats, targets: Floats, times: Floats, first: int, verb: int, answers: Records
    ) -> Outcome:
        """Apply `verb` to the flattened `rows` from `first` on, until they end or chores have to be done.

        Each row gets its `ANSWER`.
        """

    def axes(self) -> Records:
        """Each input's range, from `low` to `high`."""

    def describe(self) -> Job:
        """A job that lists the sub-areas, each by `sub_area`."""

    def learned(self) -> Learned: ...

    def export(self) -> State: ...

    def restore(self, learned: Learned, state: State) -> None: ...


def sub_area(number: int, lower: Floats, upper: Floats, samples: int, error: float) -> dict[str, Any]:
    known = samples and error >= 0  # not NaN
    box = {"lower": lower.tolist(), "upper": upper.tolist()}
    return {"id": number} | box | {"samples": samples, "error": float(error) if known else None}
