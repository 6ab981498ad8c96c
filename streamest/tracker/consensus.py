"""What the hypotheses agree on, and the verdict on trusting it."""

import math
from typing import NamedTuple

from streamest.core import reasons
from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.tracker.hypotheses import DEAD, JUMP_COST, LOST_SLACKS, Belief, leader
from streamest.tracker.route import VOID, Route, untaught, y_span

_LIKELY = 3.0  # a hypothesis that costs no more than this over the leader
_RIVAL_SHARE = 0.15  # of the weight on other branches, beyond which the branch is in doubt


class Consensus(NamedTuple):
    """Weighted means over the hypotheses on the likeliest branch."""

    y: float
    deviation: float
    newer: float  # how far y moves if the latest lap counts for most
    untaught: float
    apart: float  # from x to the route, in slacks
    residual: float
    rivals: float  # the share of all the weight that is on other branches
    reversed: bool  # the branch is being retraced, while a hypothesis that goes forwards says otherwise


@kernel
def consensus(route: Route, belief: Belief) -> Consensus:
    """Weigh the hypotheses, and average those near their weighted median. The rest lose their weight."""
    conditions, guesses, best = belief.conditions[0], belief.guesses, leader(belief.guesses).cost
    total, latest, per_lap = 0.0, 0.0, 1 / route.shape[0].lap if route.shape[0].lap else 0.0
    void = VOID * route.shape[0].y_deviation + route.shape[0].y_resolution
    for guess in guesses:
        if guess.cost < best + _LIKELY:
            latest = max(latest, guess.place)
    for guess in guesses:
        guess.weight = 0.0
        if guess.cost < DEAD:
            recency = 1 / (1 + max(latest - guess.place, 0.0) * per_lap)
            guess.untaught = untaught(route, guess.place, guess.residual)
            guess.weight = math.exp(best - guess.cost - 0.5 * guess.misfit) * (1 + recency)
            guess.weight /= 1 + min(3 * guess.untaught / void, 5.0) ** 2  # a lap measured here knows better
            total += guess.weight
    median = _median(guesses, conditions.y_slack)

    held, mean, square, apart, residual, backing, newer, newer_mean = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    unseen, contested = 0.0, False
    for guess in guesses:
        gap, backs = guess.y - median, guess.backed > 2 * conditions.slack
        if guess.cost < DEAD and abs(gap) > conditions.y_slack:
            contested |= not backs
            guess.weight = 0.0
        weight = guess.weight
        if weight > 0:
            held, mean, backing = held + weight, mean + weight * gap, backing + weight * backs
            square += weight * (gap * gap + guess.y_variance)
            apart, residual = apart + weight * guess.apart, residual + weight * guess.residual
            unseen += weight * guess.untaught
            weight /= (1 + max(latest - guess.place, 0.0) * per_lap) ** 3
            newer, newer_mean = newer + weight, newer_mean + weight * gap
    mean /= held
    return Consensus(
        y=median + mean,
        deviation=min(math.sqrt(max(square / held - mean * mean, 0.0)), y_span(route)),
        newer=newer_mean / newer - mean,
        untaught=unseen / held,
        apart=apart / held,
        residual=residual / held,
        rivals=1 - held / total,
        reversed=contested and backing > held / 2,
    )


@kernel
def _median(guesses: Records, y_slack: float) -> float:
    """The y with the least weighted distance from the others, or the leader's if they are all close to it."""
    median, scattered = leader(guesses).y, False
    for guess in guesses:
        scattered |= guess.weight > 0 and abs(guess.y - median) > y_slack / 2
    least = math.inf
    for guess in guesses:
        if scattered and guess.weight > 0:
            gaps = 0.0
            for other in guesses:
                gaps += other.weight * abs(other.y - guess.y) if other.weight > 0 else 0.0
            if gaps < least * (1 - 1e-9):
                median, least = guess.y, gaps
    return float(median)


@kernel
def judge(route: Route, belief: Belief, x: Floats, agreed: Consensus) -> int:
    """The verdict on a consensus, from x alone."""
    conditions, scale = belief.conditions[0], route.scales[0]
    if len(x) == 1:
        beyond = max(scale.low - x[0], x[0] - scale.high)
        if beyond > scale.span or (beyond <= 0 and abs(agreed.residual) > scale.span / 2):
            return reasons.OFF_THE_MAP
        if beyond > min(conditions.slack, 0.05 * scale.span):
            return reasons.BEYOND_THE_RANGE
    elif agreed.apart > LOST_SLACKS:
        return reasons.OFF_THE_MAP
    if agreed.apart > 3:
        return reasons.BESIDE_THE_ROUTE
    if agreed.untaught > VOID * route.shape[0].y_deviation:
        return reasons.IN_A_GAP
    if agreed.rivals > _RIVAL_SHARE:
        return reasons.FORK
    if agreed.reversed and not conditions.retraces:
        return reasons.REVERSED
    # Several inputs rarely fit a route by chance, so they need less proof.
    if leader(belief.guesses).cost > (JUMP_COST / 2 if len(x) == 1 else JUMP_COST - 2):
        return reasons.JUST_FOUND
    return reasons.GOOD


@kernel
def rival_range(guesses: Records, verdict: int) -> tuple[float, float]:
    """The least and greatest y of the branches that a verdict leaves open: none, if it is about no branch."""
    low, high, cost_limit = math.inf, -math.inf, -math.inf
    if verdict == reasons.FORK:
        cost_limit = leader(guesses).cost + _LIKELY
    elif verdict in (reasons.REVERSED, reasons.JUST_FOUND, reasons.UNLIKE_THE_LAPS):
        cost_limit = DEAD
    for guess in guesses:
        if guess.cost < cost_limit:
            low, high = min(low, guess.y), max(high, guess.y)
    return low, high
