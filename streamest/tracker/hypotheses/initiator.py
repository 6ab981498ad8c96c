"""Finding new hypotheses: the passes of the route through the present x.

A pass has the prior of the likeliest way to get there:

- being moved, which could lead anywhere;
- changing laps, from a hypothesis on the same road: with the same y, and the same climb and stroke;
- cutting a corner, from a hypothesis a little behind on the same lap, as when x turns early.
"""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.tracker.hypotheses.mixture import DEAD, MOVED, Belief, leader, misfit
from streamest.tracker.hypotheses.updater import cost_before_reversal, follow, reversal_cost, start
from streamest.tracker.motion import LOOK
from streamest.tracker.route.polyline import (
    CLIMB,
    DISTANCE,
    NOWHERE,
    SMOOTH,
    STROKE,
    Place,
    Route,
    cell,
    lap_length,
    read_y,
    slot,
    ticks_between,
    wrapped,
    x_distance,
)
from streamest.tracker.route.search import earlier_pass, nearest_place

_ANYWHERE = 4.0  # the cost of one pass among all that x could have been moved to
_CHANGE_OF_LAP = 0.3
_SAME_ROAD = 0.3  # slacks in y: a deviation of the gap between two laps
_CUT = 0.08  # spans: after cutting off so much, the route says as little as after a reversal
_CORNER = 0.02  # spans: a deviation of the way that is cut off
_LAPS = 5  # the latest ones of a road that are followed, beside the leader's
_PASSES = 64  # the latest ones that are searched, while x fits a branch
_SWEEP, _GLANCE = 32, 4  # passes tried at a sample: in trouble, and otherwise


@kernel
def initiate(belief: Belief, route: Route, x: Floats) -> None:
    """Try a few more passes through `x`, and admit those that may be right."""
    state, gait, lead = belief.state[0], belief.motion.gait[0], leader(belief)
    state.unsearched += gait.moved
    troubled = state.adrift + MOVED / 2 < lead.cost + lead.misfit + MOVED or lead.outlier
    # At a standstill nothing new comes in sight, once the whole route has been searched.
    searching = gait.moved > 0 or gait.dwell < _SWEEP or state.cursor > route.shape[0].oldest
    if not ((troubled and searching) or gait.turned or state.unsearched >= LOOK):
        return
    settled = state.passes >= _PASSES or state.laps >= _LAPS or gait.turned
    if (
        not route.shape[0].oldest < state.cursor <= state.horizon
        or (settled and not troubled)
        or lead.outlier
    ):
        state.cursor, state.passes, state.laps = state.horizon, 0, 0
    budget = _SWEEP if troubled or gait.turned else int(_GLANCE * state.unsearched / LOOK)
    state.unsearched = 0.0
    _merge_twins(belief, route)
    course = belief.scratch[1]
    _aim(belief, route, x, course)
    for _ in range(min(budget, _SWEEP)):
        if state.cursor <= route.shape[0].oldest or (state.laps >= _LAPS and not troubled):
            break
        first, last = earlier_pass(route, state.cursor)
        state.cursor, state.passes = first, state.passes + 1
        place, _, onward = nearest_place(route, first, last, course)
        if place.first != NOWHERE and (onward >= 0 or troubled or len(x) > 1):
            _admit(belief, route, x, place, 1.0 if onward >= 0 else -1.0)


@kernel
def initiate_at_the_end(belief: Belief, route: Route, ticks: float) -> None:
    """Measurements stopped so many samples ago. x was then at the newest node, and goes on to the closure."""
    shape, seat = route.shape[0], belief.hypotheses[0]
    if shape.closure == NOWHERE:
        return
    for hypothesis in belief.hypotheses:
        seat = hypothesis if hypothesis.cost > seat.cost else seat
        hypothesis.cost += MOVED if hypothesis.way < 0 else 0.0
    start(seat, belief, route, Place(shape.newest, shape.closure, ticks / shape.closing_ticks), 1.0, 0.0, 0.0)
    seat.place_place += ticks * (1 + shape.unevenness) * shape.ticks
    belief.state[0].adrift = MOVED


@kernel
def _aim(belief: Belief, route: Route, x: Floats, course: Floats) -> None:
    """Put the probe at x and, to choose a place on a vertical stretch, the leader's y."""
    state, lead = belief.state[0], leader(belief)
    for axis in range(len(x)):
        scale, course[axis] = route.scales[axis], belief.motion.axes[axis].course
        scale.probe, scale.reach = x[axis], state.slack / scale.per_span
    height, course[len(x)] = route.scales[len(x)], 0.0
    height.probe, height.reach = (lead.y, state.y_slack) if lead.cost < DEAD else (0.0, math.inf)


@kernel
def _odometer(route: Route, place: Place) -> float:
    """The distance along the route, in spans."""
    one = route.nodes.rows[slot(route, place.first)]
    return float(
        (one[DISTANCE] + place.share * x_distance(one, route.nodes.rows[slot(route, place.second)]))
        / route.shape[0].extent
    )


@kernel
def _merge_twins(belief: Belief, route: Route) -> None:
    """Of two hypotheses on one segment that go the same way, keep the likelier."""
    for index in range(len(belief.hypotheses)):
        one = belief.hypotheses[index]
        for earlier in range(index if one.cost < DEAD else 0):
            other = belief.hypotheses[earlier]
            if other.cost < DEAD and other.first == one.first and other.way == one.way:
                (one if one.cost >= other.cost else other).cost = DEAD


@kernel
def _admit(belief: Belief, route: Route, x: Floats, place: Place, way: float) -> None:
    """Give a pass its prior, and the worst hypothesis's seat if that is less likely."""
    state, shape = belief.state[0], route.shape[0]
    y, climb, odometer = read_y(route, place)[0], cell(route, place.first, CLIMB), _odometer(route, place)
    cost = state.adrift + _ANYWHERE + (reversal_cost(belief, 1.0) if way < 0 else 0.0)
    worst, twin, rate, lap = 0, NOWHERE, _rate(belief, route, place), lap_length(route) / shape.extent
    upset = leader(belief).upset if state.adrift > 1 else 0.0
    for index in range(len(belief.hypotheses)):
        other = belief.hypotheses[index]
        worst = index if other.cost > belief.hypotheses[worst].cost else worst
        if other.cost == DEAD:
            continue
        ahead = odometer - _odometer(route, Place(other.first, other.second, other.share))
        if place.first >= shape.closure and -lap < ahead < -lap / 2:  # it lies just past the closure
            ahead = ahead + lap
        y_gap = (wrapped(y - other.y, shape.y_period) / state.y_slack) ** 2
        turning = belief.motion.gait[0].turned or other.backed > state.slack / 3
        prior, cut, beside = DEAD, 0.0, abs(ahead) < 2 * state.slack + shape.spacing
        if beside and other.way == way and not (turning and _past_a_turn(route, other.first, place.first)):
            twin = index
        elif 0 < ahead < 1 and way > 0 and turning:
            prior = cost_before_reversal(other, belief) + misfit(
                (ahead / (_CORNER + state.slack)) ** 2 + y_gap
            )
            cut = min(max(ahead - state.slack, 0.0) / _CUT, 1.0)
        elif other.way == way:
            climb_gap = ((climb - cell(route, other.first, CLIMB)) / state.y_slack) ** 2
            unlikeness = (y_gap + climb_gap) / (2 * _SAME_ROAD**2)
            state.laps += index == state.leader and unlikeness < 1
            stroke_gap = (cell(route, place.first, STROKE) - cell(route, other.first, STROKE)) / shape.extent
            unlikeness += (
                misfit((2 * stroke_gap / (state.slack + shape.spacing + _CORNER / 2)) ** 2)
                if len(x) == 1
                else 0.0
            )
            prior = other.cost + _CHANGE_OF_LAP + unlikeness
        if prior < cost:
            cost, rate, upset = prior, abs(other.rate) + 1e-9, max(other.upset, cut)
    if twin != NOWHERE:
        if cost < belief.hypotheses[twin].cost:
            belief.hypotheses[twin].cost, belief.hypotheses[twin].upset = cost, upset
    elif cost < belief.hypotheses[worst].cost - _CHANGE_OF_LAP:
        start(belief.hypotheses[worst], belief, route, place, way * rate, cost, upset)
        follow(belief.hypotheses[worst], belief, route, x)


@kernel
def _past_a_turn(route: Route, first: int, second: int) -> bool:
    """Whether the first input goes opposite ways on the segments that start at two nodes."""
    newest = route.shape[0].newest
    one = cell(route, min(first + 1, newest), SMOOTH) - cell(route, first, SMOOTH)
    return one * (cell(route, min(second + 1, newest), SMOOTH) - cell(route, second, SMOOTH)) < 0


@kernel
def _rate(belief: Belief, route: Route, place: Place) -> float:
    """x's speed over the taught one. Near a turn that says little, and 1 stands in."""
    shape, rows = route.shape[0], route.nodes.rows
    length = x_distance(rows[slot(route, place.first)], rows[slot(route, place.second)]) / shape.extent
    taught, blur = (
        length / ticks_between(route, place.first, place.second),
        shape.spacing / shape.ticks + 1e-12,
    )
    return float((belief.motion.gait[0].travel + blur) / (taught + blur))
