"""The durable layer of an estimator's state: what it learned, in its user's terms."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streamest.core.arrays import Bools, Floats
from streamest.core.samples import LARGEST
from streamest.core.state import State

_MOST_MEASUREMENTS = 2**53


@dataclass(frozen=True)
class Learned:
    """The samples or route points kept, a row each, oldest first. Every later release can relearn from it."""

    x: Floats
    y: Floats
    times: Floats
    """In seconds by the sender's clock, and NaN for a sample that was given no time."""
    measurements: int
    """How many were ever learned, kept or not."""
    extra: State = field(default_factory=dict)
    """What else the method needs, such as calibration scores. Its page in the manual lists the names."""

    def only(self, rows: Bools) -> "Learned":
        """These samples, and extras that have a row for each. The rest may depend on those left out."""
        aligned = {name: v for name, v in self.extra.items() if getattr(v, "shape", ())[:1] == rows.shape}
        extra = {name: values[rows] for name, values in aligned.items()}
        return Learned(self.x[rows], self.y[rows], self.times[rows], self.measurements, extra)

    def export_state(self) -> State:
        samples = {"x": self.x, "y": self.y, "times": self.times}
        copies = {name: np.array(values, np.float64, order="C") for name, values in samples.items()}
        return self.extra | copies | {"measurements": int(self.measurements)}

    @classmethod
    def from_state(cls, state: State, inputs: int) -> Self:
        """A copy. Raises ValueError unless the samples are ones that an estimator could have learned."""
        extra = {name: np.array(v) if isinstance(v, np.ndarray) else v for name, v in state.items()}
        x, y, times = (np.asarray(extra.pop(name), np.float64, "C") for name in ("x", "y", "times"))
        if y.ndim != 1 or x.shape != (len(y), inputs) or times.shape != y.shape:
            shapes = f"x {x.shape}, y {y.shape} and times {times.shape}"
            raise ValueError(f"the stored samples do not fit {inputs} inputs, or one another: {shapes}")
        if not ((np.abs(x) <= LARGEST).all() and (np.abs(y) <= LARGEST).all()):
            raise ValueError(f"the stored samples must be finite, and within ±{LARGEST:g}")
        measurements = extra.pop("measurements")
        if not (isinstance(measurements, int | np.integer) and 0 <= measurements <= _MOST_MEASUREMENTS):
            raise ValueError(f"the stored count of measurements cannot be {measurements!r}")
        return cls(x, y, times, max(int(measurements), len(y)), extra)
