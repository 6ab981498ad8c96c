"""Finding new hypotheses: the other passes of the route through the present x.

A pass enters at the cost of a jump, unless there is a cheaper story. It may be another lap of the road that we
are on, if its recent past matches ours. Or it may be the way back from a turn that we took early.
"""

import math

from streamest.arrays import Floats, Records
from streamest.compiled import kernel
from streamest.tracker.hypotheses import DEAD, JUMP_COST, Belief, follow, leader, start
from streamest.tracker.route import (
    DISTANCE,
    NOWHERE,
    PER_AXIS,
    SMOOTH,
    Route,
    cell,
    earlier_pass,
    onward,
    piece_start,
    place_at,
    read,
    slot,
    y_column,
)

LOST_SLACKS = 10.0  # further than this from every pass, x is off the map
_SWEEP = 48  # passes looked at in one step, at most
_RECENT_PASSES = 64  # while all is well, older ones are left alone


@kernel
def seed(route: Route, belief: Belief, x: Floats, just_measured: bool) -> None:
    """Look at a few more passes: at many after a turn or a misfit, and at none while standing still."""
    conditions, gait, shape, lead = (
        belief.conditions[0],
        belief.motion.gait[0],
        route.shape[0],
        leader(belief),
    )
    troubled = lead.cost > JUMP_COST - 1
    if gait.moved == 0 and not (troubled and gait.dwell % 8 == 0 or lead.cost == DEAD and gait.dwell < 3):
        return
    budget = min(1 + int(gait.moved / 0.01), _SWEEP)
    if troubled or gait.turned:
        budget = _SWEEP
    elif gait.moved < 0.01 and gait.samples % 2:
        return
    if (
        (gait.turned and not troubled)
        or conditions.cursor <= shape.oldest
        or (conditions.passes > _RECENT_PASSES and not troubled)
    ):
        conditions.cursor, conditions.passes = shape.newest, 0

    reach = 1.0 if len(x) == 1 else min(1 + 1.5 * lead.apart if lead.cost < DEAD else math.inf, LOST_SLACKS)
    for axis in range(len(x)):
        scale, radius = route.scales[axis], reach / belief.tolerances[axis].per_slack
        centre = min(max(x[axis], scale.low), scale.high) if len(x) == 1 else x[axis]
        scale.seek_low, scale.seek_high = centre - radius, centre + radius
    route.scales[len(x)].seek_low, route.scales[len(x)].seek_high = -math.inf, math.inf

    # The newest node's past is the true one, if it was measured just now.
    trail, trail_cost = (float(shape.newest), 0.0) if just_measured else (lead.place, lead.cost)
    if not just_measured and lead.backed > conditions.slack:
        trail_cost = DEAD
    for attempt in range(budget + 1):
        first, last = shape.newest, shape.newest + 1
        if attempt:
            first, last = earlier_pass(route, conditions.cursor)
            conditions.cursor, conditions.passes = first, conditions.passes + 1
        elif (
            shape.closure < shape.oldest or shape.closure != piece_start(route, shape.closure) or not troubled
        ):
            continue
        place, speed = _best_place(route, belief, x, first, last, reach)
        if place >= 0:
            _admit(route, belief, x, place, speed, trail, trail_cost)
        if conditions.cursor <= shape.oldest:
            break


@kernel
def _best_place(
    route: Route, belief: Belief, x: Floats, first: int, last: int, reach: float
) -> tuple[float, float]:
    """The place in a run that best fits x and its heading, and x's pace there in spans a node, signed by that."""
    best, least, pace = float(NOWHERE), math.inf, 0.0
    for number in range(first, last):
        one, other = (
            route.nodes.rows[slot(route, number)],
            route.nodes.rows[slot(route, max(onward(route, number, 1), route.shape[0].oldest))],
        )
        size, along, length, stride, agreement = 0.0, 0.0, 1e-300, 1e-300, 0.0
        for axis in range(len(x)):
            column, per_slack = SMOOTH + PER_AXIS * axis, belief.tolerances[axis].per_slack
            miss, tangent = (x[axis] - one[column]) * per_slack, (other[column] - one[column]) * per_slack
            size, along, length = size + miss * miss, along + miss * tangent, length + tangent * tangent
            tangent = (other[column] - one[column]) * route.scales[axis].per_span
            stride += tangent * tangent
            agreement += tangent * belief.motion.axes[axis].heading
        share = min(max(along / length, 0.0), 1 - 1e-9)
        apart = size - 2 * share * along + share * share * length
        score = apart + (1.0 if agreement < 0 else 0.0)
        if score < least - 1e-9 and (
            apart <= 2 * reach**2 or (len(x) == 1 and last <= route.shape[0].newest)
        ):
            best, least, pace = number + share, score, math.copysign(math.sqrt(stride), agreement + 1e-300)
    return best, pace


@kernel
def _admit(
    route: Route, belief: Belief, x: Floats, place: float, pace: float, trail: float, trail_cost: float
) -> None:
    conditions, shape, lead = belief.conditions[0], route.shape[0], leader(belief)
    distance = read(route, place, DISTANCE)
    if pace < 0:
        if lead.cost < JUMP_COST - 1:
            return
        cost = JUMP_COST + conditions.backing_cost
    else:
        to_newest = cell(route, shape.newest, DISTANCE) - distance
        if (
            conditions.teaching
            and place < shape.newest
            and (to_newest < 5 * conditions.slack or place > shape.newest - 2)
        ):
            return
        cost = JUMP_COST
        if trail_cost < JUMP_COST:
            cost = min(cost, trail_cost + 0.3 + _trails_differ(route, conditions, place, trail))

    worst = belief.guesses[0]
    for guess in belief.guesses:
        if guess.cost < DEAD:
            gap = (distance - read(route, guess.place, DISTANCE)) / conditions.slack
            if (
                (abs(gap) < 1.5 or abs(place - guess.place) < 1)
                and (guess.backed < 0.3 * conditions.slack) == (pace > 0)
                and (guess.rate >= 0) == (pace > 0)
            ):
                guess.cost = min(guess.cost, cost)
                return
            if pace > 0 and gap > 0 and guess.backed > 0:
                cost = min(cost, guess.cost + 2 * math.log1p((gap / 4) ** 2))
        if guess.cost > worst.cost:
            worst = guess
    if cost < worst.cost - 0.5:
        # Near a turn the route's pace says little, and the leader's rate stands in.
        blur = 0.5 * shape.spacing * (1 + 4 * shape.unevenness) + 1e-12
        known = abs(lead.rate) if lead.cost < JUMP_COST else 1.0
        rate = math.copysign((belief.motion.gait[0].speed + blur * known) / (abs(pace) + blur), pace)
        start(worst, route, conditions, place, rate, cost)
        worst.backed = 0.0 if pace > 0 else 9 * conditions.slack
        follow(worst, route, x, belief.tolerances, conditions, pace == pace)


@kernel
def _trails_differ(route: Route, conditions: Records, place: float, trail: float) -> float:
    """The cost of taking two places for one: their squared gaps in y, now and at two distances back."""
    column, total = y_column(route), 0.0
    # The trail may be a sample behind, which the gap at equal distances before the same x would hide.
    one, other = read(route, place, DISTANCE), read(route, trail, DISTANCE)
    lag = 0.0
    if trail == route.shape[0].newest:
        for axis in range(SMOOTH, column, PER_AXIS):
            lag += (read(route, place, axis) - read(route, trail, axis)) ** 2
    one -= math.sqrt(lag)
    for back in (0.0, 0.1, 0.3):
        first = place_at(route, int(place), one - back * route.shape[0].extent)
        second = place_at(route, int(trail), other - back * route.shape[0].extent) if back else trail
        if math.isnan(first) or math.isnan(second):
            if back:
                break
            first = place
        total += ((read(route, first, column) - read(route, second, column)) / conditions.y_slack) ** 2
        if total > JUMP_COST:
            break
    return 4 * total
