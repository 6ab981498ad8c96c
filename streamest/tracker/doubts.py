"""What the hypotheses' agreement hides while blind: recent trouble, a vertical stretch, and drift.

A single input soon fits some branch again whatever happened, and says nothing while it stands still. No input
shows that the plant has changed since it was taught.
"""

import math

from streamest.core.arrays import Record
from streamest.core.compiled import kernel
from streamest.tracker.hypotheses import AFTER_A_TURN, FITTING, Belief, backing_cost, leader
from streamest.tracker.hysteresis import Modelled
from streamest.tracker.regression import HINT_SIZE, WITH_HINT, gain
from streamest.tracker.rehearsal import MODEL, NEWER
from streamest.tracker.route import DISTANCE, SMOOTH, Route, piece_start, place_at, read, y_column

_LEAST_PROBATION, _AFTER_A_LEAP = 0.1, 0.25  # spans
_JITTER = 5.0  # times the noise in x
_STILL = 0.003  # spans: the least move that x can be trusted to show
_HORIZON = 20.0  # laps, beyond which no drift is extrapolated


@kernel
def troubled(
    route: Route, belief: Belief, memory: Record, y: float, last_y: float, modelled: Modelled
) -> bool:
    """Whether a single input has lately moved as no taught lap did. `y` is the map's, before any hint.

    That shows as a misfit, a leap in `y`, or a gap from the model. The doubt lasts for a *probation*.
    """
    conditions, lead, moved = belief.conditions[0], leader(belief.guesses), belief.motion.gait[0].moved
    leap = abs(y - last_y) - (0.0 if math.isnan(lead.y_change) else 3 * abs(lead.y_change))
    strain = leap - 0.2 * route.shape[0].y_deviation
    memory.strain /= 1 + 2 * moved
    if strain > memory.strain and conditions.since_turn < 2 * AFTER_A_TURN:
        memory.strain = strain

    spans = max(memory.probation - moved, 0.0)
    # Stopping overshoots a little, and what that costs is refunded on moving off.
    turned = conditions.since_turn < AFTER_A_TURN
    overshoot = _JITTER * math.sqrt(conditions.noise) if turned else 2 * conditions.slack
    jitter = backing_cost(conditions, lead.backed) if lead.backed < overshoot else 0.0
    if lead.cost - jitter > FITTING and not conditions.retraces:
        spans = max(spans, _probation(route, conditions, lead, math.isnan(modelled.y)))
    if leap > conditions.y_slack and (spans > 0 or lead.cost > FITTING / 2):
        # The estimate changed branch at once, which the plant does gradually.
        spans = max(spans, _AFTER_A_LEAP)
    usual_gap = max(2 * modelled.worst, 6 * memory.gains[MODEL, HINT_SIZE])  # between the map and the model
    if abs(y - modelled.y) > max(usual_gap, conditions.y_slack / 2) and not conditions.retraces:
        spans = max(spans, _LEAST_PROBATION)

    memory.probation = spans
    return bool(spans > 0)


@kernel
def _probation(route: Route, conditions: Record, lead: Record, may_retrace: bool) -> float:
    """How many spans a single input must go on fitting after a misfit, before its branch is trusted again."""
    extent = route.shape[0].extent
    shortfall = _shortfall(route, conditions.turn_place) if conditions.since_turn < AFTER_A_TURN else 0.0
    clearly_early = shortfall > 2 * math.sqrt(conditions.noise + conditions.wander)
    if clearly_early and may_retrace and not conditions.hysteretic:
        return 1.0  # backing up would fit just as well for the whole stroke
    # A minor loop takes a few times its shortfall to rejoin the taught one.
    return float(_LEAST_PROBATION + min(max(4 * shortfall, lead.backed) / extent, 1.0))


@kernel
def _shortfall(route: Route, place: float) -> float:
    """How far the route goes on both ways in x from a place, up to a fifth of its extent: 0 at a turn."""
    if place < route.shape[0].oldest:
        return 0.0
    distance, x, below, above = read(route, place, DISTANCE), read(route, place, SMOOTH), 0.0, 0.0
    for halvings in range(7):
        for way in (-1.0, 1.0):
            other = place_at(route, int(place), distance + way * 0.2 * route.shape[0].extent / 2**halvings)
            if not math.isnan(other):
                gap = read(route, other, SMOOTH) - x
                below, above = max(below, -gap), max(above, gap)
    return min(below, above)


@kernel
def hidden_rise(route: Route, belief: Belief, memory: Record) -> float:
    """How far an unmeasured y can go along the route, either way, while x is not seen to move."""
    gait, lead = belief.motion.gait[0], leader(belief.guesses)
    if gait.dwell <= 1 or gait.samples <= memory.taught_at + 1:
        return 0.0
    unseen, rise = _STILL * route.shape[0].extent, 0.0
    for axis in belief.motion.axes:
        unseen = max(unseen, 2 * axis.noise)
    number, newest = int(lead.place), route.shape[0].newest
    last = newest if piece_start(route, newest) <= number else number
    for way, end in ((-1.0, piece_start(route, number)), (1.0, last)):
        place = place_at(route, number, read(route, lead.place, DISTANCE) + way * unseen)
        rise = max(rise, abs(read(route, end if math.isnan(place) else place, y_column(route)) - lead.y))
    return rise


@kernel
def drift_since_taught(route: Route, memory: Record) -> tuple[float, float]:
    """How far y may have drifted: by the trend that rehearsals showed, and by one too few laps could show.

    There is a trend as far as the latest lap foretold the next better than the older ones did.
    """
    shape = route.shape[0]
    laps = memory.unchecked / max(shape.lap * shape.spacing, 2.0)
    trend = min(route.scales[len(route.scales) - 1].wander, 2.5 * memory.gains[NEWER, WITH_HINT])
    lap_change = math.sqrt(max(memory.error**2 - (1.5 * shape.y_noise) ** 2, 0.0))
    return (
        max(trend, 0.0) * gain(memory.gains[NEWER]) * min(laps, _HORIZON),
        3 * lap_change / (1 + memory.checked**2 / 2) * min(laps, _HORIZON / 2),
    )
