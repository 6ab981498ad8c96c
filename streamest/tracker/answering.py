"""From the belief to an answer, and from a measurement back to the corrections and the bounds.

The *blind* estimate needs only x. It is worked out at every sample, so each measurement is a rehearsal that
calibrates its bounds. Where y was measured a sample ago, the *fresh* estimate foretells its change instead,
with bounds of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel
from streamest.conformal import Calibration, new_calibration, observe, quantile
from streamest.tracker import verdicts
from streamest.tracker.belief import Consensus, carry_forward, consensus, expected_change, weigh_measurement
from streamest.tracker.hypotheses import DEAD, JUMP_COST, Belief, leader
from streamest.tracker.regression import FEATURES, REGRESSION, fit, predict
from streamest.tracker.route import Route
from streamest.tracker.seeding import LOST_SLACKS
from streamest.tracker.tune import *

_PLAYS = (0.01, 0.03, 0.08, 0.16, 0.3)  # the half-widths of the play operators, in spans
_BLIND, _FRESH, _FRESH_OFF_MAP = range(3)
_FRESH_FEATURES = 6
_STALENESS = 1.3  # a rehearsal has the latest lap to go by, which a long blind run has not

# A receipt: what a measurement needs in order to judge the blind estimate made at its time.
_SAMPLE, _VALUE, _MAP_VALUE, _SCALE, _QUANTILE, _MOVED, _DRIFT, _FIRST_FEATURE = range(8)
RECEIPT = _FIRST_FEATURE + FEATURES

_MEMORY = np.dtype(
    [
        ("receipt", np.float64, RECEIPT),
        ("plays", np.float64, len(_PLAYS)),
        ("streak", np.int64),  # measured samples in a row, up to the last one
        ("taught_at", np.int64),  # the sample at which a measurement last came
        ("usual_gap", np.float64),  # in samples, between measurements
        ("y", np.float64),
        ("y_changes", np.float64, 3),  # newest first
        ("fresh_features", np.float64, _FRESH_FEATURES),
        ("fresh_model", np.int64),
        *[(name, np.float64) for name in ("fresh_value", "fresh_scale", "fresh_quantile", "fresh_error")],
        ("recent_map_change", np.float64),
        ("drift", np.float64),  # the recent mean error of the blind estimate
        ("drift_product", np.float64),
        ("drift_square", np.float64),
        ("blind_error", np.float64),
        ("rehearsals", np.float64),
        ("unscored", np.float64),  # spans moved since the last blind score
        ("retracing", np.float64),  # log odds that reversing x retraces the branch
        ("backing", np.bool_),
    ]
)


class Corrector(NamedTuple):
    memory: Records
    regressions: Records
    blind: Calibration
    fresh: Calibration
    scratch: Floats


def new_corrector(coverage: float) -> Corrector:
    return Corrector(
        np.zeros(1, _MEMORY),
        np.zeros(3, REGRESSION),
        new_calibration(coverage),
        new_calibration(coverage),
        np.zeros((FEATURES + 1, FEATURES + 1)),
    )


@kernel
def answer(route: Route, belief: Belief, corrector: Corrector, x: Floats) -> tuple[float, float, float, int]:
    """Move on to the sample `x`. Gives the value, its bounds and the verdict."""
    memory, conditions, gait = corrector.memory[0], belief.conditions[0], belief.motion.gait[0]
    shape, receipt = route.shape[0], memory.receipt
    silence = gait.samples - memory.taught_at
    conditions.teaching = silence <= 2 * memory.usual_gap + 2
    floor = 1e-4 * route.scales[len(x)].span + 1e-9 * abs(shape.y_mean) + 1e-140
    conditions.y_slack = max(T_GAP * shape.y_deviation, 4 * max(memory.blind_error, shape.y_noise), floor)
    if carry_forward(route, belief, x, memory.streak > 0):
        memory.streak, memory.drift = 0, 0.0
    for index in range(len(_PLAYS)):
        reach = _PLAYS[index] * route.scales[0].span
        memory.plays[index] = min(max(memory.plays[index], x[0] - reach), x[0] + reach)

    value, lower, upper, verdict = math.nan, math.nan, math.nan, verdicts.OFF_THE_MAP
    receipt[_SAMPLE], receipt[_MOVED], receipt[_VALUE] = gait.samples, gait.moved, math.nan
    memory.backing = False
    if leader(belief).cost < DEAD:
        agreed = consensus(route, belief)
        verdict = _judge(route, belief, memory, x, agreed)
        if verdict != verdicts.OFF_THE_MAP:
            value, reach = _blind(route, belief, corrector, x, agreed, floor)
            receipt[_DRIFT] = memory.drift / (
                1 + max(silence - 2 * memory.usual_gap, 0.0) / (10 + 5 * memory.usual_gap)
            )
            gain = (
                min(max(memory.drift_product / memory.drift_square, 0.0), 1.0)
                if memory.drift_square > 0
                else 0.5
            )
            mended = value + gain * receipt[_DRIFT]
            lower, upper, value = min(value - reach, mended), max(value + reach, mended), mended
            memory.backing = agreed.backing > 0.5
            if verdict == verdicts.GOOD and abs(receipt[_DRIFT]) > conditions.y_slack:
                verdict = verdicts.NEW_GROUND
    if verdict == verdicts.OFF_THE_MAP and (
        shape.extent == 0 or (conditions.teaching and not memory.rehearsals)
    ):
        verdict = verdicts.WARMING

    memory.fresh_value = math.nan
    if memory.streak >= 2:
        on_map = (
            not math.isnan(value)
            and leader(belief).cost < JUMP_COST / 2
            and (len(x) > 1 or not memory.backing)
        )
        fresh, reach = _fresh(belief, corrector, on_map, floor)
        if not math.isnan(reach):
            if verdict == verdicts.OFF_THE_MAP or not on_map:
                verdict = verdicts.NEW_GROUND
            elif verdict != verdicts.BEYOND_THE_RANGE and verdict != verdicts.BESIDE_THE_ROUTE:
                verdict = verdicts.GOOD if reach < 2 * conditions.y_slack else verdicts.UNSURE
            return fresh, fresh - reach, fresh + reach, verdict
    if memory.streak and not memory.rehearsals and leader(belief).cost > JUMP_COST / 2 or shape.newest < 4:
        return math.nan, math.nan, math.nan, verdicts.WARMING
    return value, lower, upper, verdict


@kernel
def _judge(route: Route, belief: Belief, memory: Records, x: Floats, agreed: Consensus) -> int:
    conditions = belief.conditions[0]
    if len(x) == 1:
        scale = route.scales[0]
        beyond = max(scale.low - x[0], x[0] - scale.high)
        if beyond > scale.span or (
            beyond <= 0 and agreed.apart > LOST_SLACKS and abs(agreed.residual) > scale.span / 2
        ):
            return verdicts.OFF_THE_MAP
        if beyond > min(conditions.slack, 0.05 * scale.span):
            return verdicts.BEYOND_THE_RANGE
    elif agreed.apart > LOST_SLACKS:
        return verdicts.OFF_THE_MAP
    if agreed.apart > 3:
        return verdicts.BESIDE_THE_ROUTE
    if agreed.rivals > T_SHARE:
        return verdicts.FORK
    if len(x) == 1 and agreed.backing > 0.5 and agreed.contested and memory.retracing < 3:
        return verdicts.REVERSED
    if leader(belief).cost > (JUMP_COST / 2 if len(x) == 1 else JUMP_COST - 2):
        return verdicts.JUST_FOUND
    if agreed.deviation > conditions.y_slack:
        return verdicts.UNSURE
    return verdicts.GOOD


@kernel
def _blind(
    route: Route, belief: Belief, corrector: Corrector, x: Floats, agreed: Consensus, floor: float
) -> tuple[float, float]:
    """The blind estimate and the reach of its bounds."""
    memory, regression, shape = corrector.memory[0], corrector.regressions[_BLIND], route.shape[0]
    receipt, scale = memory.receipt, route.scales[0]
    features = receipt[_FIRST_FEATURE:]
    features[0] = agreed.newer
    if len(x) == 1:
        features[1], features[2] = 1.0, agreed.y - shape.y_mean
        features[3], features[4] = x[0] - (scale.low + scale.high) / 2, agreed.residual
        features[5] = belief.motion.axes[0].change if belief.motion.gait[0].stride > 0 else 0.0
        for index in range(len(_PLAYS)):
            features[6 + index] = x[0] - memory.plays[index]
    value = agreed.y
    if regression.mass > 20:
        merit = (0.95 - regression.error / (regression.plain_error + 1e-300)) / 0.15
        value += min(max(merit, 0.0), 1.0) * predict(regression, features)

    usual = memory.blind_error if memory.rehearsals > 10 else max(2 * shape.y_noise, 0.03 * shape.y_deviation)
    receipt[_VALUE], receipt[_MAP_VALUE] = value, agreed.y
    receipt[_SCALE] = usual + agreed.deviation + floor
    receipt[_QUANTILE] = quantile(corrector.blind)
    reach = (
        _STALENESS * receipt[_QUANTILE]
        if not math.isnan(receipt[_QUANTILE])
        else -math.log(1 - corrector.blind.coverage)
    )
    return value, reach * receipt[_SCALE]


@kernel
def _fresh(belief: Belief, corrector: Corrector, on_map: bool, floor: float) -> tuple[float, float]:
    """The last measurement plus its foretold change, and the reach of the bounds."""
    memory, axis = corrector.memory[0], belief.motion.axes[0]
    features, changes = memory.fresh_features, memory.y_changes
    features[0], features[1], features[2] = changes[0], changes[0] - changes[1], changes[1] - changes[2]
    map_change = expected_change(belief) if on_map else 0.0
    features[3] = map_change
    features[4] = memory.recent_map_change if on_map else 0.0
    features[5] = memory.receipt[_VALUE] - memory.y if on_map else 0.0
    memory.recent_map_change = map_change if on_map else changes[0]
    memory.fresh_model = _FRESH if on_map else _FRESH_OFF_MAP
    regression = corrector.regressions[memory.fresh_model]
    if on_map and regression.samples < 16:
        regression = corrector.regressions[_FRESH_OFF_MAP]
    memory.fresh_value = memory.y + predict(regression, features)
    memory.fresh_scale = memory.fresh_error + 0.3 * regression.error + 1e-2 * floor
    memory.fresh_quantile = quantile(corrector.fresh)
    return memory.fresh_value, memory.fresh_quantile * memory.fresh_scale


@kernel
def take_measurement(belief: Belief, corrector: Corrector, y: float) -> bool:
    """Learn from the sample just answered, or from its lack of a `y`. Gives whether the route explains it."""
    memory = corrector.memory[0]
    if math.isnan(y):
        memory.streak = 0
        return False
    if not math.isnan(memory.fresh_value):
        error = abs(y - memory.fresh_value)
        observe(corrector.fresh, min(error / memory.fresh_scale, 1e6), memory.fresh_quantile)
        memory.fresh_error += 0.2 * (error - memory.fresh_error)
        regression = corrector.regressions[memory.fresh_model]
        weight = 1.0 if belief.motion.gait[0].dwell < 50 else 0.05
        fit(regression, memory.fresh_features, y - memory.y, weight, corrector.scratch)
    if memory.backing and belief.conditions[0].evidence > 0:
        fitted = abs(y - memory.receipt[_MAP_VALUE]) < belief.conditions[0].y_slack
        memory.retracing = min(max(memory.retracing + (0.1 if fitted else -2.0), -5.0), 6.0)
    changes, change = memory.y_changes, y - memory.y if memory.streak else math.nan
    if memory.streak > 1:
        changes[2], changes[1], changes[0] = changes[1], changes[0], change
    elif memory.streak:
        changes[0] = changes[1] = changes[2] = change
    memory.y, memory.streak = y, memory.streak + 1
    return weigh_measurement(belief, y, change)


@kernel
def rehearse(belief: Belief, corrector: Corrector, receipt: Floats, y: float, explained: bool) -> None:
    """Judge a blind estimate by its measurement. Errors on new ground say nothing about the learned route."""
    memory, now = corrector.memory[0], belief.motion.gait[0].samples
    memory.usual_gap += 0.2 * (min(now - memory.taught_at, 4 * memory.usual_gap + 4) - memory.usual_gap)
    memory.taught_at = now
    error = y - receipt[_VALUE]
    if math.isnan(error):
        return
    if not explained:
        memory.drift = 0.0
        return
    if now > receipt[_SAMPLE] or memory.streak < 2:
        memory.drift_product += 0.02 * (error * receipt[_DRIFT] - memory.drift_product)
        memory.drift_square += 0.02 * (receipt[_DRIFT] ** 2 - memory.drift_square)
    memory.drift += 0.5 * (error - memory.drift)

    # Rehearsals count by distance, so that they stand for whole laps however slowly those are driven.
    memory.unscored += receipt[_MOVED] * max(memory.usual_gap, 1.0)
    if memory.unscored >= (0.02 if memory.rehearsals > 100 else 0.005):
        memory.unscored = 0.0
        memory.rehearsals += 1
        memory.blind_error += (min(abs(error), belief.conditions[0].y_slack) - memory.blind_error) / min(
            memory.rehearsals, 200.0
        )
        observe(corrector.blind, abs(error) / receipt[_SCALE], receipt[_QUANTILE])
        fit(
            corrector.regressions[_BLIND],
            receipt[_FIRST_FEATURE:],
            y - receipt[_MAP_VALUE],
            1.0,
            corrector.scratch,
        )
