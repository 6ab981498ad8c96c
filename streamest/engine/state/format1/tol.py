"""The durable layer of a tol estimator of format 1."""

from typing import Any

import numpy as np

from streamest.core.learned import Learned
from streamest.core.state import State, part


def lift(state: State, settings: dict[str, Any]) -> Learned:
    """The window is a ring with a column for each sample: any intercept's 1, the inputs, and the target."""
    first, end, ring = state["window.table.span"][["first", "end", "ring"]].item()
    slots, signals = np.arange(first, end) % ring, state["inputs"] + 1
    rings = part("window.table.intervals", state)
    values, errors = (rings[name][-signals:, slots].T for name in ("mid", "radius"))
    return Learned(values[:, :-1], values[:, -1], np.full(len(slots), np.nan), end, {"errors": errors})
