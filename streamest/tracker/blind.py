"""The estimate from x alone: its value, its bounds, and the verdict on it."""

import math

from streamest.core import reasons
from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.online.conformal import quantile
from streamest.tracker.consensus import Consensus, consensus, judge, rival_range
from streamest.tracker.doubts import drift_since_taught, hidden_rise, troubled
from streamest.tracker.hints import hinted
from streamest.tracker.hypotheses import DEAD, Belief, leader
from streamest.tracker.hysteresis import Modelled
from streamest.tracker.regression import gain
from streamest.tracker.rehearsal import DRIFT, MOVED, NEWER, QUANTILE, SCALE, TOO_FEW, UNHINTED, VALUE, Blind
from streamest.tracker.route import Route, steepness, y_span
from streamest.tracker.verdicts import Reckoning

_UNSURE = 0.3  # an expected error of this many standard deviations of y is not good
_DRIFTED = 0.5  # nor is a drift that may have reached this many
_LEVEL = 2.5  # noises: if y varies by less, the ground is level, and any error is the noise


@kernel
def blind_answer(
    route: Route, belief: Belief, blind: Blind, x: Floats, leapt: bool, modelled: Modelled
) -> Reckoning:
    memory, conditions, gait = blind.memory[0], belief.conditions[0], belief.motion.gait[0]
    receipt, learned = memory.receipt, route.shape[0].extent > 0
    receipt[MOVED], receipt[VALUE] = gait.moved, math.nan
    memory.unchecked += gait.moved
    memory.drift = 0.0 if leapt else memory.drift
    young = not learned or (conditions.teaching and not memory.rehearsals)
    nothing = Reckoning(math.nan, math.nan, math.nan, reasons.WARMING if young else reasons.OFF_THE_MAP)
    if not learned or conditions.suspect or leader(belief.guesses).cost == DEAD:
        return nothing
    agreed = consensus(route, belief)
    verdict = judge(route, belief, x, agreed)
    if verdict == reasons.OFF_THE_MAP:
        return nothing

    if len(x) == 1 and troubled(route, belief, memory, agreed.y, receipt[UNHINTED], modelled):
        verdict = reasons.UNLIKE_THE_LAPS if verdict == reasons.GOOD else verdict
    value = hinted(route, belief, blind, x[0], agreed, modelled.y)
    low, high = rival_range(belief.guesses, verdict)
    if verdict != reasons.GOOD and not (math.isnan(modelled.y) or conditions.retraces):
        value = modelled.y  # the map has failed, and the model needs none
    silence = max(gait.samples - memory.taught_at - 2 * memory.usual_gap, 0.0)
    drift = min(max(memory.drift, -y_span(route)), y_span(route))  # a wild reading must fade too
    receipt[VALUE], receipt[DRIFT] = value, drift / (1 + silence / (10 + 5 * memory.usual_gap))
    reach, doubt = _reach(route, belief, blind, agreed)
    mended = value + gain(memory.drift_gain) * receipt[DRIFT]
    lower, upper = min(min(value, low) - reach, mended), max(max(value, high) + reach, mended)
    return Reckoning(mended, lower, upper, doubt if verdict == reasons.GOOD else verdict)


@kernel
def _reach(route: Route, belief: Belief, blind: Blind, agreed: Consensus) -> tuple[float, int]:
    """How far y may be from the estimate if the branch is right, and the verdict on that."""
    memory, shape, y_slack = blind.memory[0], route.shape[0], belief.conditions[0].y_slack
    receipt = memory.receipt
    receipt[SCALE], receipt[QUANTILE] = _scale(route, memory, agreed), quantile(blind.calibration)
    # A rehearsal has the latest lap to go by, which a long blind run misses as far as that lap helped.
    scales = receipt[QUANTILE] * min(1.1 + 0.1 * memory.unchecked, 1.6 + 0.4 * gain(memory.gains[NEWER]))
    scales = -math.log(1 - blind.calibration.coverage) if math.isnan(scales) else scales
    rise = hidden_rise(route, belief, memory)
    trend, unproven = drift_since_taught(route, memory)
    reach = max(scales * receipt[SCALE], agreed.deviation, rise)
    reach += 2 * agreed.untaught + memory.strain + trend + unproven + 10 * shape.y_resolution

    expected = max(memory.score * (receipt[SCALE] - shape.y_resolution), 0.4 * (rise - shape.y_resolution))
    if abs(receipt[DRIFT]) > y_slack:
        return reach, reasons.NEW_GROUND
    if expected > _UNSURE * shape.y_deviation and shape.y_deviation > _LEVEL * shape.y_noise:
        return reach, reasons.UNSURE
    drifted = trend > _DRIFTED * shape.y_deviation + shape.y_resolution
    return reach, reasons.DRIFTED if drifted else reasons.GOOD


@kernel
def _scale(route: Route, memory: Record, agreed: Consensus) -> float:
    """A guess at the error's size, which the calibration turns into bounds."""
    shape = route.shape[0]
    usual = memory.error if memory.rehearsals > TOO_FEW else max(2 * shape.y_noise, 0.03 * shape.y_deviation)
    # Beside a route, the ground may be as steep as along it. A single input's residual is mostly its offset.
    off_route = (
        abs(agreed.residual)
        / shape.extent
        * (steepness(route) if len(route.scales) > 2 else shape.y_deviation)
    )
    return float(usual + agreed.deviation + off_route + shape.y_resolution)
