"""What the hypotheses' agreement hides while blind: recent trouble, a vertical stretch, and drift.

A single input soon fits some branch again whatever happened, and says nothing while it stands still. No input
shows that the plant has changed since it was taught.
"""

import math

from streamest.arrays import Record
from streamest.compiled import kernel
from streamest.tracker.hypotheses import Belief
from streamest.tracker.regression import gain
from streamest.tracker.route import DISTANCE, SMOOTH, Route, piece_start, place_at, read, y_column

_MISFIT = 1.0  # on a taught lap, the leader costs less than this
_LEAST_PROBATION = 0.1  # spans
_STILL = 0.003  # spans: the least move that x can be trusted to show
_HORIZON = 20.0  # laps, beyond which no drift is extrapolated


@kernel
def probation(route: Route, belief: Belief, lead: Record, spans: float, leap: float) -> float:
    """Update how many `spans` a single input must go on fitting, before its branch is trusted again."""
    conditions, shape = belief.conditions[0], route.shape[0]
    spans = max(spans - belief.motion.gait[0].moved, 0.0)
    if lead.cost > _MISFIT and not conditions.retraces:
        # A minor loop takes a few times its shortfall to rejoin the taught one.
        shortfall = _shortfall(route, conditions.turn_place) if conditions.since_turn < 0.15 else 0.0
        spans = max(spans, _LEAST_PROBATION + min(max(4 * shortfall, lead.backed) / shape.extent, 1.0))
    if leap > conditions.y_slack and (spans > 0 or lead.cost > _MISFIT / 2):
        # The estimate changed branch at once, which the plant does gradually.
        spans = max(spans, 0.25)
    return float(spans)


@kernel
def _shortfall(route: Route, place: float) -> float:
    """How far the route goes on both ways in x from a place, up to a fifth of its extent: 0 at a turn."""
    if place < route.shape[0].oldest:
        return 0.0
    distance, x, below, above = read(route, place, DISTANCE), read(route, place, SMOOTH), 0.0, 0.0
    for share in (-0.2, -0.1, -0.05, -0.025, -0.012, 0.012, 0.025, 0.05, 0.1, 0.2):
        other = place_at(route, int(place), distance + share * route.shape[0].extent)
        if not math.isnan(other):
            gap = read(route, other, SMOOTH) - x
            below, above = max(below, -gap), max(above, gap)
    return min(below, above)


@kernel
def hidden_rise(route: Route, belief: Belief, lead: Record) -> float:
    """How far y can go along the route, either way, without x being seen to move."""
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
    trend = min(route.scales[len(route.scales) - 1].wander, 2.5 * memory.newer_gain[0])
    lap_change = math.sqrt(max(memory.error**2 - (1.5 * shape.y_noise) ** 2, 0.0))
    return (
        max(trend, 0.0) * gain(memory.newer_gain) * min(laps, _HORIZON),
        3 * lap_change / (1 + memory.checked**2 / 2) * min(laps, _HORIZON / 2),
    )
