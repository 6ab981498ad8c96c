"""The durable layer of a piecewise estimator of format 1, which kept no times."""

from typing import Any

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.learned import Learned
from streamest.core.state import State, part

_SETTLED = 3  # the row of `planes` with the drift that the stored targets leave out
_LIKENESS = 1  # the row of `metrics` in which `usual_move` was measured
_MOVES_AVERAGED = 32  # the memory of `usual_move`, in measurements
_LONGEST_DELAY = 256  # measurements
_ALIKE = 0.9  # a mean move of this share of the usual one cannot be told from it


def lift(state: State, settings: dict[str, Any]) -> Learned:
    model = part("model", state)
    scores = _in_order(model["calibration.recent"], int(model["calibration.progress"]["seen"][0]))
    if settings["method"] == "nadaraya_watson":
        count = int(model["buffer.pushed"][0])
        rows = _in_order(model["buffer.rows"], count)
        return Learned(rows[:, :-1], rows[:, -1], np.full(len(rows), np.nan), count, {"scores": scores})

    samples, progress = model["store.samples"], model["progress"][0]
    slots = np.argsort(samples["born"])[np.count_nonzero(samples["born"] < 0) :]
    x, y = model["store.columns"][:-1, slots].T, model["store.columns"][-1, slots]
    plane, root = model["planes"][_SETTLED], model["tree.frames"][0]
    extra = {
        "scores": scores,
        "drift": plane[0] + ((x - root["centre"]) * root["per_unit"]) @ plane[1:],
        "error": float(progress["typical_error"]),
        "steps_between": float(progress["usual_gap"]),
        "delay": _delay(x * model["territory.metrics"][_LIKENESS], progress["usual_move"]),
    }
    return Learned(x, y, np.full(len(y), np.nan), int(progress["learned"]), extra)


def _in_order(ring: Floats, pushed: int) -> Floats:
    return ring[np.arange(max(0, pushed - len(ring)), pushed) % len(ring)]


def _delay(points: Floats, usual_move: float) -> int:
    """How many other measurements came between an estimate and its own.

    Format 1 kept only how far the inputs usually were from those last measured. This is the first lag at
    which the latest samples lie that far apart.
    """
    for lag in range(1, min(_LONGEST_DELAY, len(points) // 2)):
        moves = np.linalg.norm(points[lag:] - points[:-lag], axis=1)
        weights = (1 - 1 / _MOVES_AVERAGED) ** np.arange(len(moves))[::-1]
        if np.average(moves, weights=weights) >= _ALIKE * usual_move:
            return lag - 1
    return 0
