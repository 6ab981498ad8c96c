"""A Prandtl–Ishlinskii model of y, for inverting blind: a line in x, plus a weighted sum of backlashes.

Feed-forward makes minor loops that no taught stroke shows, and this model knows them from the major one. It
is used only where it has foretold the measurements well, as it does for most actuators and for no route.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Record, Records
from streamest.compiled import kernel
from streamest.tracker.regression import MOST_FEATURES, REGRESSION, fit, predict, solve
from streamest.tracker.route import Route

_HALF_WIDTHS = (0.02, 0.045, 0.075, 0.11, 0.15, 0.2, 0.27, 0.36)  # in spans

_CLOSE = 0.06  # the largest mean error that is trusted, in standard deviations of y

_STATE = np.dtype(
    [
        ("live", np.float64, len(_HALF_WIDTHS)),  # where each backlash stands
        ("taught", np.float64, len(_HALF_WIDTHS)),  # the same for the measured samples, which may come late
        ("features", np.float64, MOST_FEATURES),
        *[(name, np.float64) for name in ("centre", "span", "origin")],  # the frame: x's range, and a y
        ("unsolved", np.float64),  # spans moved
        ("wanted", np.bool_),  # whether anything will be inverted
    ]
)


class Backlash(NamedTuple):
    state: Records
    regression: Records


def new_backlash(wanted: bool) -> Backlash:
    state = np.zeros(1, _STATE)
    state["wanted"] = wanted
    return Backlash(state, np.zeros(1, REGRESSION))


@kernel
def _describe(state: Record, backlashes: Floats, x: float, move: bool) -> None:
    """Set the features that moving to `x` would give. The backlashes follow only if told to `move`."""
    state.features[0], state.features[1] = 1.0, x - state.centre
    for index in range(len(_HALF_WIDTHS)):
        reach = _HALF_WIDTHS[index] * state.span
        pushed = min(max(backlashes[index], x - reach), x + reach)
        state.features[2 + index] = x - pushed
        backlashes[index] = pushed if move else backlashes[index]


@kernel
def drive(backlash: Backlash, x: float) -> None:
    """Move the live backlashes on to `x`."""
    _describe(backlash.state[0], backlash.state[0].live[:], x, True)


@kernel
def teach(route: Route, backlash: Backlash, x: float, y: float, moved: float) -> None:
    """Learn from a measured sample, which counts by how far it `moved`."""
    state, regression = backlash.state[0], backlash.regression[0]
    scale = route.scales[0]
    if not 0.7 * state.span <= scale.span <= 1.25 * state.span:
        # The backlashes are sized to the range, so what was learned at another size no longer applies.
        state.centre, state.span, state.origin = (scale.low + scale.high) / 2, scale.span, y
        regression.mass, regression.samples, regression.solutions = 0.0, 0, 0
    _describe(state, state.taught[:], x, True)
    if moved > 0:
        fit(regression, state.features[:], y - state.origin, min(moved / 0.02, 1.0))
        state.unsolved += moved
    if state.unsolved > 1:
        state.unsolved = 0.0
        solve(regression, len(state.features), 1e-4)


@kernel
def backlash_inverse(route: Route, backlash: Backlash, wanted: float) -> float:
    """The x in the learned range at which the model gives `wanted`, by bisection. NaN if it cannot say."""
    state, regression, shape = backlash.state[0], backlash.regression[0], route.shape[0]
    if regression.solutions < 3 or regression.error > _CLOSE * shape.y_deviation:
        return math.nan
    low, high, low_miss = route.scales[0].low, route.scales[0].high, 0.0
    for attempt in range(26):  # the first two try the ends
        x = low if attempt == 0 else high if attempt == 1 else (low + high) / 2
        _describe(state, state.live[:], x, False)
        miss = state.origin + predict(regression, state.features[:]) - wanted
        if attempt == 0 or (miss > 0) == (low_miss > 0):
            if attempt == 1:
                return math.nan
            low, low_miss = x, miss
        else:
            high = x
    return float((low + high) / 2)
