"""How measurements judge the estimate from x alone.

That estimate is worked out at every sample, so each measurement is a *rehearsal* of running blind. Rehearsals
calibrate the blind bounds, and teach how far to follow each hint: see `hints.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.online.conformal import Calibration, new_calibration, observe
from streamest.tracker.hypotheses import Belief
from streamest.tracker.regression import REGRESSION, fit, learn_gain, solve

TOO_FEW = 10  # rehearsals to go by
_REMEMBERED = 200.0  # as many as their means span
_AGREEING = 0.02  # errors below this many standard deviations of y need few hypotheses
_FAMILIAR = 0.7  # the share of the recent way that the route must explain, for a rehearsal to count
_GAIN_MEMORY = 0.003

# A receipt is what a measurement needs in order to judge the estimate made at its time: the estimate before
# each hint, that hint, and the features of the last one.
MOVED, SCALE, QUANTILE, VALUE, DRIFT, UNCORRECTED, UNHINTED = range(7)
NEWER, ANALOGUE, MODEL = range(3)  # the hints that have a gain, in the order that they are followed
HINTS = UNHINTED + MODEL + 1
FEATURES = HINTS + MODEL + 1
PLAYS = (0.01, 0.03, 0.08, 0.16, 0.3)  # the half-widths of the play operators, in spans
CONSTANT, LEVEL, PLACE, RESIDUAL, CHANGE, FIRST_PLAY = range(6)  # the features
RECEIPT = FEATURES + FIRST_PLAY + len(PLAYS)

_MEMORY = np.dtype(
    [
        ("receipt", np.float64, RECEIPT),
        ("plays", np.float64, len(PLAYS)),
        ("gains", np.float64, (MODEL + 1, 2)),
        ("drift_gain", np.float64, 2),
        ("taught_at", np.int64),  # the sample at which a measurement last came
        ("usual_gap", np.float64),  # in samples, between measurements
        ("drift", np.float64),  # the mean of the last few errors
        ("familiar", np.float64),  # the share of the recent way that the route explained
        ("rehearsals", np.float64),
        ("error", np.float64),  # their mean size
        ("score", np.float64),  # the mean of that over the estimate's scale
        ("strain", np.float64),  # a fading maximum of how far the estimate leapt at a turn
        ("probation", np.float64),  # spans that x must still fit before its branch is trusted
        *[(way, np.float64) for way in ("checked", "unchecked", "unscored", "unsolved")],  # spans moved
    ]
)


class Blind(NamedTuple):
    memory: Records
    regression: Records
    calibration: Calibration


def new_blind(coverage: float) -> Blind:
    memory = np.zeros(1, _MEMORY)
    memory["score"] = 0.5
    return Blind(memory, np.zeros(1, REGRESSION), new_calibration(coverage))


@kernel
def advise(memory: Record, shape: Record, conditions: Record, samples: int) -> None:
    """Tell the belief what rehearsals have shown, before it moves on."""
    conditions.teaching = samples - memory.taught_at <= 2 * memory.usual_gap + 2
    agreeing = memory.rehearsals > _REMEMBERED and memory.error < _AGREEING * shape.y_deviation
    lean = agreeing and conditions.teaching and memory.usual_gap < 1.5
    conditions.refill, conditions.lean = not lean and (conditions.lean or conditions.refill), lean
    wander = min(4 * memory.error, 0.6 * shape.y_deviation)
    conditions.y_slack = max(0.4 * shape.y_deviation, wander, 4 * shape.y_noise, shape.y_resolution)


@kernel
def rehearse(belief: Belief, blind: Blind, receipt: Floats, y: float, explained: bool, late: bool) -> None:
    """Judge a blind estimate by its measurement. Errors on new ground say nothing about the learned route."""
    memory, now, y_slack = blind.memory[0], belief.motion.gait[0].samples, belief.conditions[0].y_slack
    gap = now - memory.taught_at
    memory.usual_gap += 0.2 * (min(gap, 4 * memory.usual_gap + 4) - memory.usual_gap)
    error, moved = y - receipt[VALUE], receipt[MOVED] * max(memory.usual_gap, 1.0)
    memory.taught_at = now
    if abs(error) < y_slack / 2:
        memory.probation = 0.0
    if moved > 0:
        memory.unchecked /= 1 + 2 * moved  # it takes a lap, not one measurement, to renew the route
        memory.familiar += min(moved / 0.4, 0.2) * (explained - memory.familiar)
    if math.isnan(error):
        return
    if memory.familiar < _FAMILIAR:
        # A measurement that came in time has already been charged to the hypotheses.
        memory.drift = error if late or memory.rehearsals > TOO_FEW else 0.0
        return
    if late or gap > 1:
        learn_gain(memory.drift_gain, receipt[DRIFT], error, 0.02)
    memory.drift += 0.5 * (error - memory.drift)
    # Rehearsals count by distance, so that they stand for whole laps however slowly those are driven.
    memory.unscored += moved
    if memory.unscored >= (0.02 if memory.rehearsals > _REMEMBERED / 2 else 0.005):
        _calibrate(blind, receipt, abs(error), y_slack)
        _weigh_hints(blind, receipt, y, y_slack)
        memory.unscored = 0.0


@kernel
def _calibrate(blind: Blind, receipt: Floats, error: float, y_slack: float) -> None:
    memory, score = blind.memory[0], error / receipt[SCALE]
    memory.rehearsals, memory.checked = memory.rehearsals + 1, memory.checked + memory.unscored
    memory.error += (min(error, y_slack) - memory.error) / min(memory.rehearsals, _REMEMBERED)
    memory.score += (min(score, 5.0) - memory.score) / min(memory.rehearsals + 5, _REMEMBERED)
    observe(blind.calibration, score, receipt[QUANTILE])


@kernel
def _weigh_hints(blind: Blind, receipt: Floats, y: float, y_slack: float) -> None:
    memory, regression = blind.memory[0], blind.regression[0]
    for hint in range(len(memory.gains)):
        miss = y - receipt[UNHINTED + hint]
        miss = min(max(miss, -y_slack), y_slack) if hint == NEWER else miss
        learn_gain(memory.gains[hint], receipt[HINTS + hint], miss, _GAIN_MEMORY)
    fit(regression, receipt[FEATURES:], y - receipt[UNCORRECTED], 1.0)
    # Solved once a stroke at most, or it would seem good by merely following the latest errors.
    memory.unsolved += memory.unscored
    if memory.unsolved > 1.5 and regression.mass > 30:
        memory.unsolved = 0.0
        solve(regression, RECEIPT - FEATURES, 0.003 + 5 / regression.mass, 0)
