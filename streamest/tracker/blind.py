"""The estimate from x alone, and how measurements correct and calibrate it.

It is worked out at every sample, so each measurement is a *rehearsal* of running blind. Rehearsals teach how
far to follow each of three hints (the latest lap, the analogues, the last errors), and calibrate the bounds.
For a single input they also fit a Prandtl–Ishlinskii correction, which is used only while it proves better.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Record, Records
from streamest.compiled import kernel
from streamest.conformal import Calibration, new_calibration, observe, quantile
from streamest.tracker import verdicts
from streamest.tracker.analogues import analogue
from streamest.tracker.consensus import consensus, judge
from streamest.tracker.doubts import drift_since_taught, hidden_rise, probation
from streamest.tracker.hypotheses import DEAD, Belief, leader
from streamest.tracker.regression import (
    MOST_FEATURES,
    REGRESSION,
    fit,
    gain,
    learn_gain,
    predict,
    solve,
)
from streamest.tracker.route import Route
from streamest.tracker.verdicts import Answer

_PLAYS = (0.01, 0.03, 0.08, 0.16, 0.3)  # the half-widths of the play operators, in spans
_COARSE = 0.008  # spans a node, from which the analogues are consulted
_AGREEING = 0.02  # errors below this many standard deviations of y need few hypotheses
_CLOSE = 0.05  # and below this, no analogues
_UNSURE = 0.3  # an expected error of this many standard deviations of y is not good
_STALE = 0.5  # nor is a drift that may have reached this many
_FEW, _REMEMBERED = 10, 200.0  # rehearsals: too few to go by, and as many as their means span
_FAMILIAR = 0.7  # the share of the recent way that the route must explain, for a rehearsal to count

# A receipt is what a measurement needs in order to judge the estimate made at its time: the estimate after
# each stage, the hints, and the features of the correction.
_MOVED, _SCALE, _QUANTILE, _MEAN, _HINTED, _VALUE, _NEWER, _ANALOGUE, _DRIFT, _FEATURES = range(10)
RECEIPT = _FEATURES + MOST_FEATURES
_CONSTANT, _LEVEL, _PLACE, _RESIDUAL, _CHANGE, _FIRST_PLAY = range(6)  # the features

_MEMORY = np.dtype(
    [
        ("receipt", np.float64, RECEIPT),
        ("plays", np.float64, len(_PLAYS)),
        *[(hint, np.float64, 2) for hint in ("newer_gain", "analogue_gain", "drift_gain")],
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
def blind_answer(route: Route, belief: Belief, blind: Blind, x: Floats, leapt: bool) -> Answer:
    memory, conditions, gait = blind.memory[0], belief.conditions[0], belief.motion.gait[0]
    shape, receipt = route.shape[0], memory.receipt
    receipt[_MOVED], receipt[_VALUE] = gait.moved, math.nan
    memory.unchecked += gait.moved
    memory.drift = 0.0 if leapt else memory.drift
    verdict = verdicts.WARMING if conditions.teaching and not memory.rehearsals else verdicts.OFF_THE_MAP
    lead = leader(belief.guesses)
    if shape.extent == 0 or conditions.suspect or lead.cost == DEAD:
        return Answer(math.nan, math.nan, math.nan, verdicts.WARMING if shape.extent == 0 else verdict)
    agreed = consensus(route, belief)
    judged = judge(route, belief, x, agreed)
    if judged == verdicts.OFF_THE_MAP:
        return Answer(math.nan, math.nan, math.nan, verdict)

    last_mean, receipt[_MEAN], receipt[_NEWER] = receipt[_MEAN], agreed.y, agreed.newer
    value = agreed.y + gain(memory.newer_gain) * agreed.newer
    receipt[_HINTED] = value
    if len(x) == 1:
        value = _corrected(route, belief, blind, x[0], value, agreed.residual)
    silence = max(gait.samples - memory.taught_at - 2 * memory.usual_gap, 0.0)
    receipt[_VALUE], receipt[_DRIFT] = value, memory.drift / (1 + silence / (10 + 5 * memory.usual_gap))

    usual = memory.error if memory.rehearsals > _FEW else max(2 * shape.y_noise, 0.03 * shape.y_deviation)
    off_route = abs(agreed.residual) / shape.extent * shape.y_deviation
    receipt[_SCALE] = scale = usual + agreed.deviation + off_route + shape.y_resolution
    receipt[_QUANTILE] = quantile(blind.calibration)
    # A rehearsal has the latest lap to go by, which a long blind run has not.
    reach = receipt[_QUANTILE] * min(1.1 + 0.1 * memory.unchecked, 2.0)
    reach = -math.log(1 - blind.calibration.coverage) if math.isnan(reach) else reach
    if len(x) == 1:
        _note_trouble(route, belief, lead, memory, abs(agreed.y - last_mean))
    trend, unproven = drift_since_taught(route, memory)
    still_and_blind = gait.dwell > 1 and gait.samples > memory.taught_at + 1
    rise = hidden_rise(route, belief, lead) if still_and_blind else 0.0
    reach = max(reach * scale, agreed.deviation, rise if rise > conditions.y_slack else 0.0)
    reach += memory.strain + trend + unproven + 10 * shape.y_resolution
    if judged == verdicts.GOOD:
        expected_error = max(memory.score * (scale - shape.y_resolution), 0.4 * (rise - shape.y_resolution))
        if abs(receipt[_DRIFT]) > conditions.y_slack:
            judged = verdicts.NEW_GROUND
        elif expected_error > _UNSURE * shape.y_deviation:
            judged = verdicts.UNSURE
        elif memory.probation > 0:
            judged = verdicts.UNLIKE_THE_LAPS
        elif trend > _STALE * shape.y_deviation + shape.y_resolution:
            judged = verdicts.STALE
    mended = value + gain(memory.drift_gain) * receipt[_DRIFT]
    return Answer(mended, min(value - reach, mended), max(value + reach, mended), judged)


@kernel
def _note_trouble(route: Route, belief: Belief, lead: Record, memory: Record, change: float) -> None:
    """A turn that no taught lap made shows as a misfit or a leap between laps, and leaves a doubt behind."""
    moved, foretold = belief.motion.gait[0].moved, abs(lead.y_change)
    leap = change - (0.0 if math.isnan(foretold) else 3 * foretold)
    strain = leap - 0.2 * route.shape[0].y_deviation
    memory.strain /= 1 + 2 * moved
    if strain > memory.strain and belief.conditions[0].since_turn < 0.3:
        memory.strain = strain
    memory.probation = probation(route, belief, lead, memory.probation, leap)


@kernel
def _corrected(route: Route, belief: Belief, blind: Blind, x: float, value: float, residual: float) -> float:
    """Add what the analogues and the regression know, for a single input."""
    memory, regression, shape, scale = blind.memory[0], blind.regression[0], route.shape[0], route.scales[0]
    receipt, pace = memory.receipt, belief.conditions[0].pace
    # At another speed than was taught, the change in x is read as it would have been at that one.
    change = belief.motion.axes[0].change / (1.0 if 0.6 < pace < 1.6 else pace + 1e-9)
    change = change if belief.motion.gait[0].stride > 0 else 0.0
    receipt[_ANALOGUE] = 0.0
    wandering = memory.rehearsals > _FEW and memory.error > _CLOSE * shape.y_deviation
    # A repeated x has no heading, so its analogues would lie on both branches.
    if shape.spacing > _COARSE and wandering and change != 0:
        opinion = analogue(route, x, change)
        receipt[_ANALOGUE] = 0.0 if math.isnan(opinion) else opinion - value
    value += gain(memory.analogue_gain) * receipt[_ANALOGUE]
    receipt[_HINTED] = value

    features = receipt[_FEATURES:]
    features[_CONSTANT], features[_LEVEL] = 1.0, value - shape.y_mean
    features[_PLACE] = x - (scale.low + scale.high) / 2
    features[_RESIDUAL], features[_CHANGE] = residual, change
    for index in range(len(_PLAYS)):
        reach = _PLAYS[index] * scale.span
        memory.plays[index] = min(max(memory.plays[index], x - reach), x + reach)
        features[_FIRST_PLAY + index] = x - memory.plays[index]
    merit = (
        (1 - regression.error / (regression.plain_error + 1e-300)) / 0.12 if regression.solutions > 2 else 0.0
    )
    return float(value + min(max(merit, 0.0), 1.0) * predict(regression, features))


@kernel
def rehearse(belief: Belief, blind: Blind, receipt: Floats, y: float, explained: bool, late: bool) -> None:
    """Judge a blind estimate by its measurement. Errors on new ground say nothing about the learned route."""
    memory, now, y_slack = blind.memory[0], belief.motion.gait[0].samples, belief.conditions[0].y_slack
    gap = now - memory.taught_at
    memory.usual_gap += 0.2 * (min(gap, 4 * memory.usual_gap + 4) - memory.usual_gap)
    error, moved = y - receipt[_VALUE], receipt[_MOVED] * max(memory.usual_gap, 1.0)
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
        memory.drift = error if late or memory.rehearsals > _FEW else 0.0
        return
    if late or gap > 1:
        learn_gain(memory.drift_gain, receipt[_DRIFT], error, 0.02)
    memory.drift += 0.5 * (error - memory.drift)

    # Rehearsals count by distance, so that they stand for whole laps however slowly those are driven.
    memory.unscored += moved
    if memory.unscored < (0.02 if memory.rehearsals > 100 else 0.005):
        return
    memory.rehearsals, memory.checked = memory.rehearsals + 1, memory.checked + memory.unscored
    memory.error += (min(abs(error), y_slack) - memory.error) / min(memory.rehearsals, _REMEMBERED)
    score = abs(error) / receipt[_SCALE]
    memory.score += (min(score, 5.0) - memory.score) / min(memory.rehearsals + 5, _REMEMBERED)
    observe(blind.calibration, score, receipt[_QUANTILE])
    unhinted = min(max(y - receipt[_MEAN], -y_slack), y_slack)
    learn_gain(memory.newer_gain, receipt[_NEWER], unhinted, 0.003)
    learn_gain(
        memory.analogue_gain,
        receipt[_ANALOGUE],
        y - receipt[_MEAN] - gain(memory.newer_gain) * receipt[_NEWER],
        0.003,
    )

    regression = blind.regression[0]
    fit(regression, receipt[_FEATURES:], y - receipt[_HINTED], 1.0)
    # Solved once a stroke at most, or it would seem good by merely following the latest errors.
    memory.unsolved, memory.unscored = memory.unsolved + memory.unscored, 0.0
    if memory.unsolved > 1.5 and regression.mass > 30:
        memory.unsolved = 0.0
        solve(regression, len(receipt) - _FEATURES, 0.003 + 5 / regression.mass)
