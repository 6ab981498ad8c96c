"""The durable layer of a tracker estimator of format 1."""

from typing import Any

import numpy as np

from streamest.core.learned import Learned
from streamest.core.state import State

# A route's node was two numbers, and then four for each axis, of which the second was the measured one.
_MEASURED = slice(3, None, 4)


def lift(state: State, settings: dict[str, Any]) -> Learned:
    return _route(state) if settings["method"] == "filter" else _samples(state)


def _route(state: State) -> Learned:
    shape = state["route.shape"][0]
    numbers = np.arange(shape["oldest"], shape["newest"] + 1)
    points = state["route.nodes.rows"][numbers % state["route.nodes.window"], _MEASURED]
    measurements = int(state["mapper.motion.gait"][0]["samples"])
    return Learned(points[:, :-1], points[:, -1], np.full(len(points), np.nan), measurements)


def _samples(state: State) -> Learned:
    """A row of the paper's estimators was a sample, and then the one before it."""
    pushed, window = int(state["buffer.pushed"][0]), state["buffer.window"]
    samples, before = np.hsplit(state["buffer.rows"][np.arange(max(0, pushed - window), pushed) % window], 2)
    gaps = np.flatnonzero((before != np.roll(samples, 1, axis=0)).any(axis=1))
    extra = {"gaps": gaps, "before_gaps": before[gaps], "widths": state["widths"]}
    return Learned(samples[:, :-1], samples[:, -1], np.full(len(samples), np.nan), pushed, extra)
