"""The forward filter: carry every hypothesis on to the next x, and read what they agree on."""

import math
from typing import NamedTuple

from streamest.arrays import Floats
from streamest.compiled import kernel
from streamest.tracker.hypotheses import DEAD, JUMP_COST, Belief, follow, leader
from streamest.tracker.motion import sense, unevenness
from streamest.tracker.route import Route
from streamest.tracker.seeding import seed
from streamest.tracker.tune import *


class Consensus(NamedTuple):
    """What the hypotheses on the likeliest branch say together."""

    y: float
    deviation: float
    rivals: float  # the share of the weight that is on other branches
    apart: float  # from x to the route, in slacks
    residual: float
    backing: float  # the share of the branch's weight that is retracing its steps
    newer: float  # how far y moves if recent laps count for more
    contested: bool  # some hypothesis that goes forwards is on another branch


@kernel
def carry_forward(route: Route, belief: Belief, x: Floats, just_measured: bool) -> bool:
    """Move the belief on to the sample `x`. Gives whether x jumped, which clears it."""
    conditions, gait, shape = belief.conditions[0], belief.motion.gait[0], route.shape[0]
    sense(belief.motion, x, route.scales, len(x))
    if shape.extent == 0:
        return False
    _set_conditions(route, belief)
    jumped = gait.stride > max(0.2, 3 * shape.longest)
    if jumped:
        gait.speed = gait.energy = gait.roughness = gait.stride = 0.0
        conditions.cursor = shape.newest
        for axis in belief.motion.axes:
            axis.heading = 0.0

    for index in range(len(belief.guesses)):
        guess = belief.guesses[index]
        if jumped:
            guess.cost = DEAD
        if guess.cost < DEAD:
            follow(guess, route, x, belief.tolerances, conditions, index < 0)
            for other in belief.guesses[:index]:
                if (
                    other.cost < DEAD
                    and abs(other.place - guess.place) < 0.5
                    and other.rate * guess.rate >= 0
                ):
                    (other if other.cost > guess.cost else guess).cost = DEAD
                    break
    lead = leader(belief)
    if lead.cost < DEAD:
        fits = lead.apart < 2 and not jumped
        settle(belief, min(gait.moved / 0.02, 1.0 + 10 * shape.spacing) if fits else 0.0)
    seed(route, belief, x, just_measured and not jumped)
    return jumped


@kernel
def _set_conditions(route: Route, belief: Belief) -> None:
    conditions, gait, inputs = belief.conditions[0], belief.motion.gait[0], len(belief.tolerances)
    slack = 0.0
    for axis in range(inputs):
        scale = route.scales[axis]
        span = scale.span if scale.per_span else route.shape[0].extent
        noise = max(min(belief.motion.axes[axis].noise, 0.05 * span), 2e-4 * span)
        wander = T_WAN * scale.wander
        variance = noise**2 + (T_NW * wander if inputs == 1 else wander) ** 2
        own_slack = max(T_SLACK * span, 2 * math.hypot(noise, wander))
        belief.tolerances[axis].precision = 1 / variance
        belief.tolerances[axis].per_slack = 1 / (own_slack * math.sqrt(inputs))
        conditions.noise, conditions.wander = variance, wander**2 if inputs == 1 else 0.0
        slack += own_slack**2
    conditions.slack = math.sqrt(slack)
    conditions.evidence = min(gait.moved / 0.01, 1.0)
    conditions.unevenness = unevenness(belief.motion)
    conditions.backing_cost = 3.0 if inputs == 1 else 1.0


@kernel
def settle(belief: Belief, credit: float) -> None:
    """Lower every cost alike for a stretch that the leader fitted, and drop the hopeless."""
    best = leader(belief).cost
    credit = min(max(credit, best - JUMP_COST - 3), best)
    for guess in belief.guesses:
        guess.cost = guess.cost - credit if guess.cost < best + JUMP_COST + 3 else DEAD


@kernel
def weigh_measurement(belief: Belief, y: float, y_change: float) -> bool:
    """Charge the hypotheses that are on another branch than `y`. Gives whether one going forwards is on it.

    Lesser errors are not charged, so that the belief stays as good as a blind one, and no better.
    """
    conditions, explained = belief.conditions[0], False
    for guess in belief.guesses:
        if guess.cost < DEAD:
            excess = (y - guess.y) ** 2 / (conditions.y_slack**2 + 4 * guess.y_variance) - 1
            if excess > 0:
                guess.cost += 2 * math.log1p(excess)
            explained |= excess <= 0 and guess.backed < conditions.slack
            miss = abs(y_change - guess.y_change)
            if not math.isnan(miss):
                guess.y_miss = (
                    miss if math.isnan(guess.y_miss) else guess.y_miss + 0.2 * (miss - guess.y_miss)
                )
    if leader(belief).cost < DEAD:
        settle(
            belief,
            2.0
            if explained and leader(belief).apart < 2 and abs(y - leader(belief).y) < conditions.y_slack
            else 0.0,
        )
    return explained


@kernel
def consensus(route: Route, belief: Belief) -> Consensus:
    """Weigh the hypotheses, and average those near the weighted median. Others are left with no weight."""
    conditions, best = belief.conditions[0], leader(belief).cost
    total, latest = 0.0, 0.0
    for guess in belief.guesses:
        guess.weight = math.exp(best - guess.cost - T_KAPPA * guess.misfit) if guess.cost < DEAD else 0.0
        total += guess.weight
        if guess.cost < best + 3:
            latest = max(latest, guess.place)
    median, least = 0.0, math.inf
    for guess in belief.guesses:
        if guess.weight > 0.01 * total:
            gaps = 0.0
            for other in belief.guesses:
                gaps += other.weight * abs(other.y - guess.y)
            if gaps < least * (1 - 1e-9):
                median, least = guess.y, gaps

    held, mean, square, apart, residual, backing, newer, newer_mean = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    contested, per_lap = False, 1 / route.shape[0].lap if route.shape[0].lap else 0.0
    for guess in belief.guesses:
        if guess.cost < DEAD:
            gap, backs = guess.y - median, guess.backed > 2 * conditions.slack
            if abs(gap) > conditions.y_slack:
                contested |= not backs
                guess.weight = 0.0
            weight = guess.weight
            held, mean, square = (
                held + weight,
                mean + weight * gap,
                square + weight * (gap * gap + guess.y_variance),
            )
            apart, residual = apart + weight * guess.apart, residual + weight * guess.residual
            backing += weight * backs
            weight /= (1 + max(latest - guess.place, 0.0) * per_lap) ** 3
            newer, newer_mean = newer + weight, newer_mean + weight * gap
    mean /= held
    deviation = math.sqrt(max(square / held - mean * mean, 0.0))
    shift = newer_mean / newer - mean
    return Consensus(
        median + mean + 0.5 * T_AGE * shift,
        deviation,
        1 - held / total,
        apart / held,
        residual / held,
        backing / held,
        shift,
        contested,
    )


@kernel
def expected_change(belief: Belief) -> float:
    """The change in y since the last sample, by the hypotheses that have foretold such changes best."""
    total, change = 0.0, 0.0
    least = math.inf
    for guess in belief.guesses:
        if guess.weight > 0 and guess.y_miss < least:
            least = guess.y_miss
    for guess in belief.guesses:
        if guess.weight > 0:
            merit = (
                0.2 if math.isnan(guess.y_miss) else (least / guess.y_miss) ** 2 if guess.y_miss > 0 else 1.0
            )
            total, change = total + guess.weight * merit, change + guess.weight * merit * guess.y_change
    return change / total if total > 0 else 0.0
