"""Finding new hypotheses: the other passes of the route through the present x.

A pass enters at the cost of a jump, unless it has a cheaper story:

- it is another lap of the road that we are on, since its past matches ours;
- it turned where we just turned;
- it is the way back from a turn that a hypothesis had yet to reach.
"""

import math
from typing import NamedTuple

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.tracker.following import start
from streamest.tracker.hypotheses import (
    AFTER_A_TURN,
    DEAD,
    FEW,
    FITTING,
    JUMP_COST,
    LOST_SLACKS,
    TROUBLED,
    Belief,
    backing_cost,
    leader,
)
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
    y_column,
)

_SWEEP = 48  # passes looked at in one step, at most
_RECENT_PASSES = 64  # while all is well, older ones are left alone
_SPANS_A_PASS = 0.01  # one more is looked at for each such move
_NOW_AND_THEN = 8  # samples
_ANOTHER_LAP = 0.3  # the least that it costs over the lap that we are on
_LOOKS_BACK = (0.0, 0.1, 0.3, 0.9)  # spans, at which two pasts are compared
_EARLY_TURN = 0.03  # spans, of a branch's tip, that may be cut off at little cost


class Story(NamedTuple):
    """A past to compare a pass with: the route behind `place`, which we left `lag` ago."""

    place: float
    lag: float
    cost: float
    at_turn: bool


@kernel
def seed(route: Route, belief: Belief, x: Floats, just_measured: bool) -> bool:
    """Look at a few more passes through `x`, and admit those that may be right. Gives whether it looked."""
    conditions, gait, shape = belief.conditions[0], belief.motion.gait[0], route.shape[0]
    lead, budget = leader(belief.guesses), _budget(belief)
    if not budget:
        return False
    troubled, recent = lead.cost > TROUBLED, _RECENT_PASSES
    if conditions.lean and lead.cost < FITTING:
        recent, budget = 2 * FEW - 1 if len(x) == 1 else FEW - 1, min(budget, 4 * FEW)
    if not shape.oldest < conditions.cursor <= shape.newest or (
        not troubled and (gait.turned or conditions.refill or conditions.passes > recent)
    ):
        conditions.cursor, conditions.passes = shape.newest, 0
    conditions.refill = False
    reach = 1.0 if len(x) == 1 else LOST_SLACKS if troubled else min(1 + 1.5 * lead.apart, LOST_SLACKS)
    _seek(route, belief, x, reach)

    backing = lead.backed > conditions.slack
    retracing = backing and conditions.retraces
    story = Story(lead.place, 0.0, DEAD if backing and not retracing else lead.cost + _ANOTHER_LAP, False)
    if just_measured and not retracing:  # then the newest node's past is the true one
        story = Story(float(shape.newest), gait.stride * shape.extent, _ANOTHER_LAP, False)
    # A bridge from the route's end to its start is in no box, so it is tried first, as pass −1.
    bridged = shape.closure >= shape.oldest and shape.closure == piece_start(route, shape.closure)
    for attempt in range(-1 if bridged and troubled else 0, min(budget, _SWEEP)):
        first, last = shape.newest, shape.newest + 1
        if attempt >= 0:
            first, last = earlier_pass(route, conditions.cursor)
            conditions.cursor, conditions.passes = first, conditions.passes + 1
        place, pace = _best_place(route, belief, x, first, last, reach)
        if place >= 0 and (pace > 0 or troubled or retracing):
            _admit(route, belief, place, pace, story)
        if conditions.cursor <= shape.oldest:
            break
    return True


@kernel
def _budget(belief: Belief) -> int:
    """How many passes to look at: many after a turn or a misfit, and none while standing still."""
    conditions, gait, cost = belief.conditions[0], belief.motion.gait[0], leader(belief.guesses).cost
    if gait.moved == 0:
        return _SWEEP if cost > TROUBLED and (gait.dwell % _NOW_AND_THEN == 0 or gait.dwell < 3) else 0
    if cost > TROUBLED or gait.turned or conditions.refill:
        return _SWEEP
    if conditions.lean and cost < FITTING and gait.samples % _NOW_AND_THEN:
        return 0
    budget = 1 + int(min(gait.moved, 1.0) / _SPANS_A_PASS)
    if conditions.since_turn < AFTER_A_TURN and len(belief.tolerances) == 1:
        return 4 * budget
    return 0 if budget == 1 and gait.samples % 2 else budget


@kernel
def _seek(route: Route, belief: Belief, x: Floats, reach: float) -> None:
    """Set the sought box to so many slacks round `x`, at any y."""
    for axis in range(len(x)):
        scale, radius = route.scales[axis], reach / belief.tolerances[axis].per_slack
        centre = min(max(x[axis], scale.low), scale.high) if len(x) == 1 else x[axis]
        scale.seek_low, scale.seek_high = centre - radius, centre + radius
    route.scales[len(x)].seek_low, route.scales[len(x)].seek_high = -math.inf, math.inf


@kernel
def _best_place(
    route: Route, belief: Belief, x: Floats, first: int, last: int, reach: float
) -> tuple[float, float]:
    """The place in a run that best fits x, and the route's pace there: negative if against x's heading."""
    best, least, pace = float(NOWHERE), math.inf, 0.0
    # A single input beyond the learned range is matched with the end of that range.
    anywhere = len(x) == 1 and last <= route.shape[0].newest
    for number in range(first, last):
        following = max(onward(route, number, 1), route.shape[0].oldest)
        size, along, length, stride, agreement = 0.0, 0.0, 1e-300, 1e-300, 1e-300
        for axis in range(len(x)):
            column, per_slack = SMOOTH + PER_AXIS * axis, belief.tolerances[axis].per_slack
            origin, per_span = cell(route, number, column), route.scales[axis].per_span
            miss, tangent = (x[axis] - origin) * per_slack, cell(route, following, column) - origin
            size, along = size + miss * miss, along + miss * tangent * per_slack
            length, stride = length + (tangent * per_slack) ** 2, stride + (tangent * per_span) ** 2
            agreement += tangent * per_span * belief.motion.axes[axis].heading
        share = min(max(along / length, 0.0), 1 - 1e-9)
        apart = size - 2 * share * along + share * share * length
        score = apart + (agreement < 0)
        if score < least - 1e-9 and (anywhere or apart <= 2 * reach**2):
            best, least, pace = number + share, score, math.copysign(math.sqrt(stride), agreement)
    return best, pace


@kernel
def _admit(route: Route, belief: Belief, place: float, pace: float, story: Story) -> None:
    """Give a pass the cost of its cheapest story, and the worst hypothesis's seat if that costs more."""
    conditions, shape, slack = belief.conditions[0], route.shape[0], belief.conditions[0].slack
    distance, cost = read(route, place, DISTANCE), JUMP_COST + (1.0 if conditions.retraces else 5.0)
    if pace > 0:
        own_tail = cell(route, shape.newest, DISTANCE) - distance < 5 * slack or place > shape.newest - 2
        if conditions.teaching and own_tail and place < shape.newest:
            return
        cost = _tell(route, conditions, place, story, JUMP_COST)
        if conditions.since_turn < AFTER_A_TURN + 2 * shape.spacing:
            turn = Story(
                conditions.turn_place, conditions.since_turn * shape.extent, conditions.turn_cost, True
            )
            cost = _tell(route, conditions, place, turn, cost)
    elif conditions.retraces and leader(belief.guesses).backed > slack:
        cost = _tell(route, conditions, place, story, cost)

    worst = belief.guesses[0]
    for guess in belief.guesses:
        if guess.cost > worst.cost:
            worst = guess
        if guess.cost == DEAD or (abs(place - guess.place) > 64 + 8 * conditions.pace and guess.backed == 0):
            continue
        gap = (distance - read(route, guess.place, DISTANCE)) / slack
        same_way = (guess.backed < 0.3 * slack) == (pace > 0) and (guess.rate >= 0) == (pace > 0)
        if same_way and (abs(gap) < 1.5 or abs(place - guess.place) < 1):
            guess.cost = min(guess.cost, cost)
            return
        before_backing = max(guess.cost - backing_cost(conditions, guess.backed), 0.0)
        if pace > 0 and 0 < gap < 200 and guess.backed > 0 and not math.isnan(guess.y):
            y_gap = (read(route, place, y_column(route)) - guess.y) / conditions.y_slack
            early = gap * slack / (2 * slack + _EARLY_TURN * shape.extent)
            skipping = (1.0 if conditions.hysteretic else 2.0) * math.log1p(early**2)
            cost = min(cost, before_backing + skipping + math.log1p(y_gap**2))
    if cost < worst.cost - 0.5:
        # Near a turn the route's pace says little, and the leader's rate stands in.
        lead, blur = leader(belief.guesses), 0.5 * shape.spacing * (1 + 4 * shape.unevenness) + 1e-12
        known = abs(lead.rate) if lead.cost < JUMP_COST else 1.0
        rate = (belief.motion.gait[0].speed + blur * known + 1e-15) / (abs(pace) + blur)
        start(worst, conditions, place, math.copysign(rate, pace), cost)


@kernel
def _tell(route: Route, conditions: Record, place: float, story: Story, limit: float) -> float:
    """The cost of taking the past behind `place` for the story's, or `limit` if that is less.

    The two are compared at several distances back: in y lately, and in x where a turn would show.
    """
    if story.cost >= limit or story.place < route.shape[0].oldest:
        return limit
    column, extent, cost = y_column(route), route.shape[0].extent, story.cost
    ours, theirs = read(route, place, DISTANCE) - story.lag, read(route, story.place, DISTANCE)
    for back in _LOOKS_BACK:
        if cost >= limit or (story.at_turn and back > 0.2):
            break
        one = place_at(route, int(place), ours - back * extent) if back or story.lag else place
        other = place_at(route, int(story.place), theirs - back * extent) if back else story.place
        if back and math.isnan(one + other):
            # A route that starts at a crossing has no past there, and the way on must tell the roads apart.
            one = place_at(route, int(place), ours + back * extent)
            other = place_at(route, int(story.place), theirs + back * extent)
            if back > 0.5 or math.isnan(one + other):
                break
        one = place if math.isnan(one) else one
        if back < 0.5:
            cost += 4 * ((read(route, one, column) - read(route, other, column)) / conditions.y_slack) ** 2
        if back > 0.5 or story.at_turn:
            x_gap = read(route, one, SMOOTH) - read(route, other, SMOOTH)
            cost += 0.8 * math.log1p((2 * x_gap / (conditions.slack + 0.03 * back * extent)) ** 2)
    return min(cost, limit)
