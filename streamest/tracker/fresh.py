"""The estimate while y is being measured: the last measurement, plus its foretold change.

The change is regressed on the last few changes and on what the route says. Off the route a second regression,
which has only the changes, takes over. The bounds have their own calibration, and are far tighter than blind.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core import reasons
from streamest.core.arrays import Records
from streamest.core.compiled import kernel
from streamest.online.conformal import Calibration, new_calibration, observe, quantile
from streamest.tracker.hypotheses import JUMP_COST, Belief, leader
from streamest.tracker.regression import REGRESSION, fit, predict, solve
from streamest.tracker.route import Route, steepness, y_span
from streamest.tracker.verdicts import Reckoning

_OFF_ROUTE, _ON_ROUTE = range(2)
# The features: y's last change and its differences, and what the route says.
_CHANGE, _BEND, _EARLIER_BEND, _ROUTE_CHANGE, _LAST_ROUTE_CHANGE, _ROUTE_GAP, _FEATURES = range(7)
_ROUNDING = 0.01  # of y's resolution
_PRACTISED = 16  # samples, before the regression on the route is used
_JOLT = 0.3  # slacks in y
_UNSURE = 2.5  # slacks in y: an expected error beyond this is not good

_MEMORY = np.dtype(
    [
        ("streak", np.int64),  # measured samples in a row, up to the last one
        ("refused", np.bool_),  # the last sample's y was taken for a fault code
        ("y", np.float64),
        ("changes", np.float64, 3),  # newest first
        ("route_change", np.float64),  # as the route foretold it for the last sample
        ("error", np.float64),  # the mean size of the last few
        # The estimate that awaits its measurement:
        ("regression", np.int64),
        ("features", np.float64, _FEATURES),
        *[(name, np.float64) for name in ("value", "scale", "quantile")],
    ]
)


class Fresh(NamedTuple):
    memory: Records
    regressions: Records
    calibration: Calibration


def new_fresh(coverage: float) -> Fresh:
    return Fresh(np.zeros(1, _MEMORY), np.zeros(2, REGRESSION), new_calibration(coverage))


@kernel
def fresh_answer(route: Route, belief: Belief, fresh: Fresh, blind: Reckoning) -> Reckoning:
    """The better answer if the last two samples were measured, and else the blind one."""
    memory, shape, span = fresh.memory[0], route.shape[0], y_span(route)
    on_route = not math.isnan(blind.value) and leader(belief.guesses).cost < JUMP_COST / 2
    memory.value = math.nan
    if memory.refused and blind.verdict == reasons.GOOD:
        return Reckoning(blind.value, blind.lower, blind.upper, reasons.NEW_GROUND)
    if memory.streak < 2:
        return blind
    features, changes = memory.features, memory.changes
    features[_CHANGE] = changes[0]
    features[_BEND], features[_EARLIER_BEND] = changes[0] - changes[1], changes[1] - changes[2]
    features[_ROUTE_CHANGE] = _route_change(belief.guesses) if on_route else 0.0
    features[_LAST_ROUTE_CHANGE] = memory.route_change if on_route else 0.0
    features[_ROUTE_GAP] = blind.value - memory.y if on_route else 0.0
    for index in range(_FEATURES):
        # Equal steps of a coarse sensor differ by rounding, on which the regression would put a huge weight.
        features[index] = features[index] if abs(features[index]) > _ROUNDING * shape.y_resolution else 0.0
    memory.route_change = features[_ROUTE_CHANGE] if on_route else changes[0]
    memory.regression = _ON_ROUTE if on_route else _OFF_ROUTE
    regression = fresh.regressions[memory.regression]
    regression = regression if regression.samples >= _PRACTISED else fresh.regressions[_OFF_ROUTE]
    memory.value = memory.y + min(max(predict(regression, features[:]), -span), span)
    memory.scale = memory.error + 0.3 * regression.error + 0.01 * shape.y_resolution
    memory.quantile = quantile(fresh.calibration)
    if shape.newest < 2 and math.isnan(memory.quantile):
        return blind

    reach, verdict = memory.quantile * memory.scale, blind.verdict
    if math.isnan(memory.quantile):
        reach, verdict = (
            -2 * math.log(1 - fresh.calibration.coverage) * (memory.scale + abs(changes[0])),
            reasons.NEW_GROUND,
        )
    elif not on_route:
        verdict = reasons.NEW_GROUND
    elif verdict != reasons.BEYOND_THE_RANGE and verdict != reasons.BESIDE_THE_ROUTE:
        verdict = reasons.GOOD if memory.scale <= _UNSURE * belief.conditions[0].y_slack else reasons.UNSURE
    # After a standstill the scores are huge, since the scale was next to nothing.
    reach = min(reach, span + 3 * abs(changes[0]))
    # The regression knows only the changes of speed that it has seen.
    jolt = min(belief.motion.gait[0].jolt * steepness(route), span)
    value, lower, upper = memory.value, memory.value - reach - jolt, memory.value + reach + jolt
    if jolt > _JOLT * belief.conditions[0].y_slack:
        value = blind.value if lower <= blind.value <= upper else value
        verdict = reasons.JOLTED if verdict == reasons.GOOD else verdict
    return Reckoning(value, lower, upper, verdict)


@kernel
def _route_change(guesses: Records) -> float:
    """The change in y since the last sample, by the hypotheses that have foretold such changes best."""
    total, change, least = 0.0, 0.0, math.inf
    for guess in guesses:
        if guess.weight > 0 and guess.y_miss < least:
            least = guess.y_miss
    for guess in guesses:
        if guess.weight > 0 and not math.isnan(guess.y_change):
            merit = 0.2 if math.isnan(guess.y_miss) else ((least + 1e-300) / (guess.y_miss + 1e-300)) ** 2
            total, change = total + guess.weight * merit, change + guess.weight * merit * guess.y_change
    return change / total if total > 0 else 0.0


@kernel
def measure(fresh: Fresh, y: float, parked: bool) -> float:
    """Learn from the measurement of the sample just answered. Gives its change, or NaN if that is unknown."""
    memory, changes = fresh.memory[0], fresh.memory[0].changes
    change = y - memory.y if memory.streak else math.nan
    if not math.isnan(memory.value):
        error, regression = abs(y - memory.value), fresh.regressions[memory.regression]
        if memory.error > 0:  # or else the scale was no guess at all
            observe(fresh.calibration, min(error / memory.scale, 1e6), memory.quantile)
        memory.error += 0.2 * (error - memory.error)
        fit(regression, memory.features[:], change, 0.05 if parked else 1.0)
        if regression.samples % (16 if regression.samples > 256 else 2) == 0:
            solve(regression, len(memory.features), 1e-4 + (3 / regression.mass) ** 2, 0)
    if memory.streak > 1:
        changes[2], changes[1], changes[0] = changes[1], changes[0], change
    elif memory.streak:
        changes[0] = changes[1] = changes[2] = change
    memory.y, memory.streak = y, memory.streak + 1
    return float(change)
