"""The one-step predictor, for while y is being measured: the last measurement, plus its foretold change.

The change is regressed on the last few changes and on what the blind estimate says. On new ground a second
regression, which has only the changes, takes over. The bounds have their own calibration.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Record, Records
from streamest.core.compiled import kernel
from streamest.online.conformal import Calibration, new_calibration, observe, quantile
from streamest.tracker.regression import Regression, fit, forget, new_regression, predict, refit
from streamest.tracker.route.polyline import wrapped

# The features: y's last change and its differences, then the blind estimate's two last changes and its gap.
_CHANGE, _BEND, _EARLIER_BEND, _UNAIDED = range(4)
_BLIND_CHANGE, _LAST_BLIND_CHANGE, _BLIND_GAP, _AIDED = range(_UNAIDED, _UNAIDED + 4)
_PRACTISED = 16  # samples between two solutions, and before the aided regression is used
_MEMORY = 400.0  # samples
_RECENT = 5.0  # samples whose errors set the width of the bounds
_AT_REST = 0.01  # the weight of a sample at a standstill
_SHRINKAGE = 1e-4

_STATE = np.dtype(
    [
        ("streak", np.int64),  # measured samples in a row, up to the last one
        ("y", np.float64),
        ("sample", np.float64, _AIDED + 1),  # the features, and room for the target
        ("aided", np.bool_),
        ("recent_error", np.float64),
        *[(name, np.float64) for name in ("value", "error", "quantile")],  # awaiting its measurement
    ]
)


class OneStep(NamedTuple):
    state: Records
    unaided: Regression
    aided: Regression
    calibration: Calibration


def new_one_step(coverage: float) -> OneStep:
    regressions = new_regression(_UNAIDED), new_regression(_AIDED)
    return OneStep(np.zeros(1, _STATE), *regressions, new_calibration(coverage))


@kernel
def foretell(one_step: OneStep, shape: Record, blind: float, blind_change: float) -> None:
    """Set the state's `value`, its expected `error` and the `quantile`. `blind` is NaN on new ground."""
    state, sample = one_step.state[0], one_step.state[0].sample
    state.value, state.aided = math.nan, not math.isnan(blind)
    if state.streak < 2:
        return
    sample[_LAST_BLIND_CHANGE] = sample[_BLIND_CHANGE]
    sample[_BLIND_CHANGE] = blind_change if state.aided else sample[_CHANGE]
    sample[_BLIND_GAP] = wrapped(blind - state.y, shape.y_period) if state.aided else 0.0
    regression = (
        one_step.aided if state.aided and one_step.aided.totals[0].mass > _PRACTISED else one_step.unaided
    )
    most = 4 * shape.y_scale + abs(sample[_CHANGE])
    state.value = state.y + min(max(predict(regression, sample[:]), -most), most)
    state.error = state.recent_error + regression.totals[0].error / 3 + shape.y_resolution / 100
    state.quantile = quantile(one_step.calibration)


@kernel
def measure(one_step: OneStep, shape: Record, y: float, moving: bool) -> None:
    """Learn from the measurement of the sample just answered."""
    state, sample = one_step.state[0], one_step.state[0].sample
    change = wrapped(y - state.y, shape.y_period) if state.streak else 0.0
    if not math.isnan(state.value):
        error = abs(wrapped(y - state.value, shape.y_period))
        if state.recent_error > 0:  # or else the expected error was no guess at all
            observe(one_step.calibration, min(error / state.error, 1e6), state.quantile)
        state.recent_error += (error - state.recent_error) / _RECENT
        regression = one_step.aided if state.aided else one_step.unaided
        sample[len(regression.sums) - 1] = change
        fit(regression, sample[:], 1.0 if moving else _AT_REST)
        totals = regression.totals[0]
        if totals.unsolved >= min(_PRACTISED, totals.mass / _PRACTISED):
            refit(regression, (shape.y_resolution / 100) ** 2, _SHRINKAGE + (_UNAIDED / totals.mass) ** 2)
            forget(regression, _MEMORY)
        if not state.aided:
            sample[_BLIND_CHANGE] = change
    bend = change - sample[_CHANGE] if state.streak > 1 else 0.0
    sample[_EARLIER_BEND] = sample[_BEND] if state.streak > 1 else 0.0
    sample[_CHANGE], sample[_BEND], state.y, state.streak = change, bend, y, state.streak + 1
