"""What the blind estimate takes from elsewhere, beyond the mean of the hypotheses.

Each hint is followed as far as rehearsals have shown it to help. The first is the latest lap, for a plant
that drifts. A single input also has the analogues, the hysteresis model, and a regression of what is left.
"""

import math

from streamest.core.arrays import Record
from streamest.core.compiled import kernel
from streamest.tracker import rehearsal
from streamest.tracker.analogues import analogue
from streamest.tracker.consensus import Consensus
from streamest.tracker.hypotheses import Belief
from streamest.tracker.regression import gain, predict
from streamest.tracker.rehearsal import ANALOGUE, HINTS, MODEL, NEWER, PLAYS, TOO_FEW, UNHINTED, Blind
from streamest.tracker.route import Route

_COARSE = 0.008  # spans a node, from which the analogues are consulted
_CLOSE = 0.05  # errors below this many standard deviations of y need no analogues
_FULL_MERIT = 0.12  # the share of the error that the regression must remove, to be followed all the way


@kernel
def hinted(route: Route, belief: Belief, blind: Blind, x: float, agreed: Consensus, modelled: float) -> float:
    """The consensus with its hints. `x` is the first input, and `modelled` the hysteresis model's y."""
    memory, pace = blind.memory[0], belief.conditions[0].pace
    value = _follow(memory, NEWER, agreed.y, agreed.y + agreed.newer)
    if len(belief.tolerances) > 1:
        return value
    # At another speed than was taught, the change in x is read as it would have been at that one.
    change = belief.motion.axes[0].change / (1.0 if 0.6 < pace < 1.6 else pace + 1e-9)
    change = change if belief.motion.gait[0].stride > 0 else 0.0
    wandering = memory.rehearsals > TOO_FEW and memory.error > _CLOSE * route.shape[0].y_deviation
    # A repeated x has no heading, so its analogues would lie on both branches.
    consulted = route.shape[0].spacing > _COARSE and wandering and change != 0
    value = _follow(memory, ANALOGUE, value, analogue(route, x, change) if consulted else math.nan)
    value = _follow(memory, MODEL, value, modelled)
    return value + _correction(route, blind, x, value, agreed.residual, change)


@kernel
def _follow(memory: Record, hint: int, value: float, opinion: float) -> float:
    """Move `value` towards an opinion, or NaN for none, and note both in the receipt."""
    gap = 0.0 if math.isnan(opinion) else opinion - value
    memory.receipt[UNHINTED + hint], memory.receipt[HINTS + hint] = value, gap
    return value + gain(memory.gains[hint]) * gap


@kernel
def _correction(route: Route, blind: Blind, x: float, value: float, residual: float, change: float) -> float:
    """What the regression adds, as far as it has proved better than adding nothing."""
    memory, regression, scale = blind.memory[0], blind.regression[0], route.scales[0]
    memory.receipt[rehearsal.UNCORRECTED], features = value, memory.receipt[rehearsal.FEATURES :]
    features[rehearsal.CONSTANT], features[rehearsal.LEVEL] = 1.0, value - route.shape[0].y_mean
    features[rehearsal.PLACE] = x - (scale.low + scale.high) / 2
    features[rehearsal.RESIDUAL], features[rehearsal.CHANGE] = residual, change
    for index in range(len(PLAYS)):
        reach = PLAYS[index] * scale.span
        memory.plays[index] = min(max(memory.plays[index], x - reach), x + reach)
        features[rehearsal.FIRST_PLAY + index] = x - memory.plays[index]
    removed = 1 - regression.error / (regression.plain_error + 1e-300) if regression.solutions > 2 else 0.0
    return float(min(max(removed / _FULL_MERIT, 0.0), 1.0) * predict(regression, features))
