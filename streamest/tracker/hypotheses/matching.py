"""One step of the filter, and what its hypotheses say about y: here, and further along the route."""

import math
from typing import NamedTuple

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.tracker.hypotheses.initiator import initiate, initiate_at_the_end
from streamest.tracker.hypotheses.mixture import (
    DEAD,
    Belief,
    Summary,
    leader,
    set_tolerances,
    summarise,
    weigh,
)
from streamest.tracker.hypotheses.updater import follow
from streamest.tracker.motion import LOOK
from streamest.tracker.route.polyline import (
    DISTANCE,
    NOWHERE,
    SMOOTH,
    Place,
    Route,
    cell,
    piece_start,
    place_along,
    read_y,
    slot,
    wrapped,
    y_column,
)

_LEAP = 0.1  # spans: after a longer one, x is as likely to have been moved as not
_FRESH = 6.0  # spans: a lap that is this old counts half as much as a new one
_RATE_MEMORY = 1.0  # spans
_NEGLIGIBLE = 0.005  # a weight


class Matched(NamedTuple):
    y: Summary
    change: float  # in y since the last sample
    residual: float  # from x to the nearest lap, in x's units
    upset: float  # from 0 to 1: how lately and how far a single input has turned where the route did not
    backwards: bool
    trend: float  # in y from one lap to the next, for each span travelled between them
    age: float  # spans from the laps that were read to the route's end


@kernel
def match(belief: Belief, route: Route, x: Floats, teaching: bool, since_taught: float) -> Matched:
    """Move the belief on to `x`. While `teaching`, the newest nodes are the last samples and are skipped."""
    state, point = belief.state[0], belief.scratch[0, : len(x)]
    just_stopped, state.teaching = state.teaching and not teaching, teaching
    state.horizon = route.shape[0].horizon if teaching else route.shape[0].newest
    for axis in range(len(x)):
        # Past the taught range, a single input waits at the turning point until it comes back.
        scale = route.scales[axis]
        point[axis] = min(max(x[axis], scale.low), scale.high) if len(x) == 1 else x[axis]
    set_tolerances(belief, route)
    if just_stopped and not math.isnan(since_taught):
        initiate_at_the_end(belief, route, since_taught)
    state.adrift /= 1 + (belief.motion.gait[0].jolt / _LEAP) ** 4
    for hypothesis in belief.hypotheses:
        if hypothesis.cost < DEAD:
            follow(hypothesis, belief, route, point)
    initiate(belief, route, point)
    weigh(belief)
    departure = min(abs(abs(leader(belief).rate) - 1), 1.0)
    state.rate_departure += (departure - state.rate_departure) * belief.motion.gait[0].travel / _RATE_MEMORY
    end = cell(route, route.shape[0].newest, DISTANCE)
    for hypothesis in belief.hypotheses:
        hypothesis.reading, hypothesis.reading_doubt = hypothesis.y, hypothesis.y_doubt
        if hypothesis.weight > 0:
            hypothesis.age = (end - cell(route, hypothesis.first, DISTANCE)) / route.shape[0].extent
            hypothesis.freshness = 1 / (1 + (hypothesis.age / _FRESH) ** 2)
    return _describe(belief, route, summarise(belief.hypotheses, state.y_slack, route.shape[0].y_period))


@kernel
def _describe(belief: Belief, route: Route, y: Summary) -> Matched:
    residual, upset, backwards, followed, change = math.inf, 0.0, 0.0, 1e-300, 0.0
    for hypothesis in belief.hypotheses:
        weight = hypothesis.weight
        if weight > _NEGLIGIBLE:
            residual = min(residual, hypothesis.residual)
            upset, backwards = (
                upset + weight * math.sqrt(hypothesis.upset),
                backwards + weight * (hypothesis.way < 0),
            )
            if not math.isnan(hypothesis.y_change):
                followed, change = followed + weight, change + weight * hypothesis.y_change
    upset = upset * upset if len(belief.variances) == 1 else 0.0
    trend, age = _trend(belief, route.shape[0].y_period, y.value)
    return Matched(y, change / followed, residual, upset, backwards > 0.5, trend, age)


@kernel
def _trend(belief: Belief, period: float, y: float) -> tuple[float, float]:
    """Regress y on age over the laps of the leader's branch. Gives minus the slope, and the mean age."""
    total, age, square, product = 1e-300, 0.0, 0.0, 0.0
    for hypothesis in belief.hypotheses:
        gap = wrapped(hypothesis.y - y, period) if hypothesis.weight > 0 else math.inf
        if abs(gap) <= belief.state[0].y_slack:
            weight = hypothesis.weight * hypothesis.freshness
            total, age = total + weight, age + weight * hypothesis.age
            square, product = square + weight * hypothesis.age**2, product + weight * hypothesis.age * gap
    age /= total
    # Ages within a span of one another are of one lap, and say nothing.
    return -product / total / (max(square / total - age * age, 0.0) + 1), age


@kernel
def look_ahead(belief: Belief, route: Route, distance: float, branch_gap: float) -> Summary:
    """y so far on in the direction of travel. Its value is NaN if every hypothesis runs off an open end."""
    for hypothesis in belief.hypotheses:
        hypothesis.reading = math.nan
        if hypothesis.weight > _NEGLIGIBLE:
            here = Place(hypothesis.first, hypothesis.second, hypothesis.share)
            there = place_along(route, here, hypothesis.way * distance)
            if there.first != NOWHERE:
                hypothesis.reading, hypothesis.reading_doubt = read_y(route, there)
    return summarise(belief.hypotheses, branch_gap, route.shape[0].y_period)


@kernel
def slope(belief: Belief, route: Route) -> float:
    """Of a chord round each hypothesis: dy/dx for a single input, and else the rise over the distance."""
    shape, rise, run = route.shape[0], 0.0, 0.0
    least = 0.0
    for hypothesis in belief.hypotheses:  # the likeliest and latest laps are enough
        least = max(least, hypothesis.weight * hypothesis.freshness / 2)
    nodes = int(LOOK / 2 / (shape.spacing + 1e-4))
    for hypothesis in belief.hypotheses:
        if hypothesis.weight * hypothesis.freshness > least:
            first = max(min(hypothesis.first, shape.newest - 1) - nodes, piece_start(route, hypothesis.first))
            last = min(hypothesis.first + 1 + nodes, shape.newest)
            one, other = route.nodes.rows[slot(route, first)], route.nodes.rows[slot(route, last)]
            if piece_start(route, last) <= first:
                across = other[SMOOTH] - one[SMOOTH]
                if len(belief.variances) > 1:
                    across = hypothesis.way * (other[DISTANCE] - one[DISTANCE])
                rise += hypothesis.weight * across * (other[y_column(route)] - one[y_column(route)])
                run += hypothesis.weight * across * across
    return rise / run if run > 1e-280 else math.nan
