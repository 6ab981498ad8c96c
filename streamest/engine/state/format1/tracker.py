"""The durable layer of a tracker estimator of format 1."""

from typing import Any

import numpy as np

from streamest.core.learned import Learned
from streamest.core.state import State


def lift(state: State, settings: dict[str, Any]) -> Learned:
    return Learned(np.empty((0, state["inputs"])), np.empty(0), np.empty(0), 0)
