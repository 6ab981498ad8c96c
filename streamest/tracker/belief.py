"""The forward filter: carrying every hypothesis on to the next x, and weighing them against a measurement."""

import math

from streamest.core.arrays import Floats
from streamest.core.compiled import kernel
from streamest.tracker.following import follow
from streamest.tracker.hypotheses import DEAD, FITTING, TROUBLED, Belief, best_each_way, leader, settle, thin
from streamest.tracker.motion import Motion, sense, skip, stop, unevenness
from streamest.tracker.route import YOUNG, Route
from streamest.tracker.seeding import seed

_LEAST_SLACK, _LEAST_LURCH, _LEAST_JUMP = 0.01, 0.04, 0.2  # spans
_CREDIT_DISTANCE = 0.02  # spans that the leader must fit for costs to fall by 1


@kernel
def carry_forward(route: Route, belief: Belief, x: Floats, just_measured: bool) -> bool:
    """Move the belief on to the sample `x`. Gives whether x leapt, so that y may have too.

    A lone leap is a glitch, and is set aside. One that lasts means that we were carried off: a long one
    clears the belief, and a shorter one leaves it hardly better than any newcomer.
    """
    conditions, gait, shape = belief.conditions[0], belief.motion.gait[0], route.shape[0]
    jumped, lurched = _leaps(route, belief.motion, x)
    conditions.suspect = jumped and not conditions.suspect
    if conditions.suspect:
        skip(gait)
        return True
    sense(belief.motion, x, route.scales, len(x))
    if shape.extent == 0:
        return False
    if jumped:
        stop(belief.motion)
        conditions.cursor = shape.newest
    _set_conditions(route, belief, x)
    lead, leapt = leader(belief.guesses), jumped or lurched
    if gait.turned and lead.backed < conditions.slack:
        conditions.turn_place, conditions.turn_cost, conditions.since_turn = lead.place, lead.cost, 0.0
    conditions.since_turn += DEAD if leapt else gait.moved

    for guess in belief.guesses:
        gone = not shape.oldest <= guess.place < shape.newest + 1
        guess.cost += DEAD if jumped or gone else TROUBLED if lurched else 0.0
    if conditions.lean and lead.cost < FITTING:
        thin(belief.guesses)
    _follow_all(route, belief, x, newcomers=False)
    fitted = not leapt and _deserves_credit(belief)
    settle(belief.guesses, min(gait.moved / _CREDIT_DISTANCE, 1 + 10 * shape.spacing) if fitted else 0.0)
    if seed(route, belief, x, just_measured and not leapt):
        _follow_all(route, belief, x, newcomers=True)
    return leapt


@kernel
def _leaps(route: Route, motion: Motion, x: Floats) -> tuple[bool, bool]:
    """Whether `x` is a jump, far beyond any taught segment, and whether a lurch, beyond the recent pace."""
    gait, shape, square = motion.gait[0], route.shape[0], 0.0
    for axis in range(len(x)):
        square += ((x[axis] - motion.axes[axis].last) * route.scales[axis].per_span) ** 2
    stride, untaught = math.sqrt(square) if gait.samples else 0.0, 3 * shape.longest
    return (
        shape.newest > YOUNG and stride > max(_LEAST_JUMP, untaught * (1 + shape.unevenness)),
        stride > max(_LEAST_LURCH, untaught, 10 * gait.usual_stride) * (1 + unevenness(gait)),
    )


@kernel
def _follow_all(route: Route, belief: Belief, x: Floats, newcomers: bool) -> None:
    """Follow the newcomers, or all the rest. Of two that meet, the costlier is dropped."""
    guesses = belief.guesses
    for index in range(len(guesses)):
        guess = guesses[index]
        if guess.cost < DEAD and math.isnan(guess.y) == newcomers:
            follow(guess, route, x, belief.tolerances, belief.conditions[0])
            for earlier in range(index):
                other = guesses[earlier]
                if (
                    abs(other.place - guess.place) < 0.5
                    and other.cost < DEAD
                    and other.rate * guess.rate >= 0
                ):
                    (other if other.cost > guess.cost else guess).cost = DEAD
                    break


@kernel
def _set_conditions(route: Route, belief: Belief, x: Floats) -> None:
    """Set how closely x should follow the route, from its noise now and from how far the laps lie apart."""
    conditions, gait, shape = belief.conditions[0], belief.motion.gait[0], route.shape[0]
    inputs, slack = len(belief.tolerances), 0.0
    for axis in range(inputs):
        scale = route.scales[axis]
        span = min(1 / scale.per_span, shape.extent) if scale.per_span else shape.extent
        noise, wander = max(min(belief.motion.axes[axis].noise, 0.05 * span), 2e-4 * span), 1.5 * scale.wander
        # A single input's offset takes up most of the wander.
        variance = noise**2 + (0.25 * wander if inputs == 1 else wander) ** 2
        own_slack = max(max(_LEAST_SLACK, shape.spacing / 2) * span, 2 * math.sqrt(noise**2 + wander**2))
        belief.tolerances[axis].precision = 1 / variance
        belief.tolerances[axis].per_slack = 1 / (own_slack * math.sqrt(inputs))
        conditions.noise, conditions.wander = variance, wander**2 if inputs == 1 else 0.0
        slack += own_slack**2
    if inputs == 1:
        # A loop that outgrows the taught ones comes back shifted by as much.
        scale, axis = route.scales[0], belief.motion.axes[0]
        beyond = max(scale.low - x[0], x[0] - scale.high) - 3 * axis.noise if shape.lap else 0.0
        outwards = beyond > _LEAST_SLACK * scale.span and axis.heading * (x[0] - scale.low) > 0
        conditions.outrunning = axis.heading if outwards else 0.0
        conditions.overshoot = max(
            conditions.overshoot / (1 + 0.7 * gait.moved), min(beyond, 0.3 * shape.extent)
        )
        conditions.wander = max(conditions.wander, conditions.overshoot**2)
    conditions.slack, conditions.evidence = math.sqrt(slack), min(gait.moved / 0.01, 1.0)
    conditions.pace, conditions.unevenness = gait.usual_stride / (shape.spacing + 1e-9), unevenness(gait)
    conditions.retraces, conditions.hysteretic = (
        inputs > 1 or conditions.retracing > 2,
        conditions.retracing < -2,
    )


@kernel
def _deserves_credit(belief: Belief) -> bool:
    """Whether the leader's fit shows anything. After a reversal mid-branch, both readings of it fit."""
    conditions, lead = belief.conditions[0], leader(belief.guesses)
    if lead.apart >= 2 or conditions.retraces:
        return bool(lead.apart < 2)
    if lead.cost <= 3 or conditions.hysteretic:
        return bool(lead.backed < 3 * conditions.slack)
    forward_cost, forward_y, backward_cost, backward_y = best_each_way(belief.guesses, conditions.slack)
    return bool(backward_cost >= forward_cost + 4 or abs(backward_y - forward_y) <= conditions.y_slack)


@kernel
def note_reversal(belief: Belief, y: float) -> None:
    """After x turned back mid-branch, a measurement shows whether this plant retraces its branch."""
    conditions, y_slack = belief.conditions[0], belief.conditions[0].y_slack
    beyond_jitter = 3 * conditions.slack
    forward_cost, forward_y, backward_cost, backward_y = best_each_way(belief.guesses, beyond_jitter)
    reversed_mid_branch = 3 < forward_cost < DEAD and backward_cost < TROUBLED and conditions.evidence > 0
    if reversed_mid_branch and abs(backward_y - forward_y) > y_slack:
        vote = int(abs(y - backward_y) < y_slack / 2) - int(abs(y - forward_y) < y_slack / 2)
        conditions.retracing = min(max(conditions.retracing + vote, -6.0), 6.0)


@kernel
def weigh_measurement(belief: Belief, y: float, y_change: float) -> bool:
    """Charge the hypotheses that are on another branch than `y`. Gives whether one going forwards is on it.

    Lesser errors are not charged, so that the belief stays as good as a blind one, and no better.
    """
    conditions, y_slack, explained = belief.conditions[0], belief.conditions[0].y_slack, False
    for guess in belief.guesses:
        if guess.cost < DEAD:
            excess = (y - guess.y) ** 2 / (y_slack**2 + 4 * guess.y_variance) - 1
            if excess > 0:
                guess.cost += 2 * math.log1p(excess)
            explained |= excess <= 0 and guess.backed < conditions.slack
            miss = abs(y_change - guess.y_change)
            if not math.isnan(miss):
                guess.y_miss = miss if math.isnan(guess.y_miss) else 0.8 * guess.y_miss + 0.2 * miss
    lead = leader(belief.guesses)
    settle(belief.guesses, 2.0 if explained and lead.apart < 2 and abs(y - lead.y) < y_slack else 0.0)
    return explained
