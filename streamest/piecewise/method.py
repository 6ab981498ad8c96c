"""What `PiecewiseRegressor` asks of each of its methods."""

from typing import Any, Protocol

from streamest.core.arrays import Floats, Records
from streamest.core.estimator import Job
from streamest.core.learned import Learned
from streamest.core.state import State

# What to do with a sample. PROBE gives only a value, without the detail that would make its gradient jagged.
# SKIP is an ESTIMATE for a step that was screened out, and whose time passes all the same.
STEP, ESTIMATE, SKIP, PROBE, LEARN, LEARN_WITH_RECEIPT = range(6)
# Each sample has a row in a sheet. The caller fills in its target and time, and the method the rest.
TARGET, TIME, REASON, RECEIPT = range(4)
# Every receipt starts with the value (NaN for none), the guess at its error, and the quantile of its bounds.
VALUE, SCALE, QUANTILE = range(3)

LEAST_SHARE = 0.15  # of the weight, below which the inputs have no say
INPUTS_IGNORED = "the inputs explain next to nothing so far: the estimate follows the measurements alone"

# The next row, and whether chores are due. Then, of the last row: the input in a new range, the sub-area, and
# the inputs' share of the weight.
Outcome = tuple[int, bool, int, int, float]


class Method(Protocol):
    published: Floats
    """The caller puts a late measurement's receipt here."""

    def advance(self, rows: Floats, sheet: Floats, first: int, verb: int) -> Outcome:
        """Apply `verb` to the flattened `rows` from `first` on, until they end or chores have to be done."""

    def describe(self, names: list[str]) -> Job:
        """A job that gives the model's summary, for inputs of these names."""

    def learned(self) -> Learned: ...

    def relearn(self, learned: Learned) -> None: ...

    def checkpoint(self) -> State: ...

    def resume(self, learned: Learned, checkpoint: State) -> None: ...


class Explainable(Method, Protocol):
    """A `point` is all that a value depends on. Each input has a row: its value, then any of its past."""

    def point_at(self, x: Floats, time: float) -> Floats: ...

    def point_last_measured(self) -> Floats: ...

    def probe(self, points: Floats, sheet: Floats) -> None:
        """Put each point's value in the sheet."""

    def axes(self) -> Records:
        """Each input's range, from `low` to `high`."""


def sub_area(number: int, lower: Floats, upper: Floats, samples: int, error: float) -> dict[str, Any]:
    known = samples and error >= 0  # not NaN
    box = {"lower": lower.tolist(), "upper": upper.tolist()}
    return {"id": number} | box | {"samples": samples, "error": float(error) if known else None}
