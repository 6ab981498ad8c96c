"""The durable layer of a fuzzy estimator of format 1."""

from typing import Any

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.learned import Learned
from streamest.core.state import State


def lift(state: State, settings: dict[str, Any]) -> Learned:
    measurements = int(state["buffer.pushed"][0])
    samples = _oldest_first(state["buffer.rows"], measurements)
    scores = _oldest_first(state["calibration.recent"], int(state["calibration.progress"]["seen"][0]))
    extra = {"scores": scores, "fit": state["summary"]}
    return Learned(samples[:, :1], samples[:, 1], np.full(len(samples), np.nan), measurements, extra)


def _oldest_first(ring: Floats, pushed: int) -> Floats:
    return ring[np.arange(max(0, pushed - len(ring)), pushed) % len(ring)]
