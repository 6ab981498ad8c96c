"""The live side of the tracker: a few guesses at where on the route we are, and the terms they are judged on.

A hypothesis's `cost` is its negative log weight. Costs are absolute: a newcomer with no better story pays
`JUMP_COST`, and all are lowered alike as the best one keeps fitting. So the least cost says how well the
tracker knows its place, and the differences say which branch it is on.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.motion import Motion, new_motion

DEAD = math.inf
FITTING = 1.0  # on a taught lap, the leader costs less than this
JUMP_COST = 9.0
TROUBLED = JUMP_COST - 1  # a leader that costs this much is hardly better than a newcomer
LOST_SLACKS = 10.0  # further than this from every pass, x is off the map
BACKED_FAR = 9.0  # slacks: backing up any further than this is the same decision
AFTER_A_TURN = 0.15  # spans, for which a turn is still news
_HYPOTHESES = 16
FEW = 3

_HYPOTHESIS = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("cost", "weight"),
            *("place", "rate", "offset"),  # the Kalman state, and below it the covariances
            *("place_place", "place_rate", "place_offset", "rate_rate", "rate_offset", "offset_offset"),
            "tangent",  # the change in the last input from one node to the next
            "misfit",  # the recent mean of its squared surprise, in standard deviations
            "apart",  # from x to the route, in slacks
            "residual",  # the same in x's units, and signed for a single input
            "backed",  # how far it is behind the furthest point that it reached, in x's units
            *("y", "y_change", "y_variance", "untaught"),
            "y_miss",  # the recent mean error of `y_change`, or NaN before any measurement
        )
    ]
)
# For each input: one over the variance of x round the route, and one over its share of the slack.
_TOLERANCE = np.dtype([("precision", np.float64), ("per_slack", np.float64)])
_CONDITIONS = np.dtype(
    [
        ("evidence", np.float64),  # 0 while standing still, so that one sight is not counted again and again
        ("unevenness", np.float64),
        ("pace", np.float64),  # x's recent stride, in typical segments
        ("noise", np.float64),  # the variance of x round the offset route, for a single input
        ("wander", np.float64),  # the variance of the offset
        ("overshoot", np.float64),  # a fading maximum of how far a single input went past the learned range
        ("outrunning", np.float64),  # the way that it is still going out there, or 0
        ("slack", np.float64),  # a distance in x that is no cause for doubt
        ("y_slack", np.float64),  # a difference in y that does not make another branch
        ("retracing", np.float64),  # measured reversals that retraced their branch, less those that left it
        ("turn_place", np.float64),  # the leader's, as x last turned
        ("turn_cost", np.float64),
        ("since_turn", np.float64),  # in spans
        ("last_inverse", np.float64),
        ("last_wanted", np.float64),
        ("cursor", np.int64),  # the node from which the search for newcomers carries on
        ("passes", np.int64),  # how many that search has seen
        ("retraces", np.bool_),  # backing up is known to keep the branch
        ("hysteretic", np.bool_),  # backing up is known to leave it
        ("teaching", np.bool_),  # the newest nodes are the last few samples, and must not match themselves
        ("lean", np.bool_),  # y is measured and the laps agree, so a few hypotheses will do
        ("refill", np.bool_),  # that has just ended
        ("suspect", np.bool_),  # the last sample leapt away, and was set aside
    ]
)


class Belief(NamedTuple):
    motion: Motion
    guesses: Records
    tolerances: Records
    conditions: Records


def new_belief(inputs: int) -> Belief:
    guesses = np.zeros(_HYPOTHESES, _HYPOTHESIS)
    guesses["cost"] = DEAD
    conditions = np.zeros(1, _CONDITIONS)
    conditions["last_inverse"] = math.nan
    return Belief(new_motion(inputs), guesses, np.zeros(inputs, _TOLERANCE), conditions)


@kernel
def leader(guesses: Records) -> Record:
    """The hypothesis that costs least."""
    best = 0
    for index in range(len(guesses)):
        if guesses[index].cost < guesses[best].cost:
            best = index
    return guesses[best]


@kernel
def settle(guesses: Records, credit: float) -> None:
    """Lower every cost alike, down to 0 for the leader, and drop the hopeless."""
    best, hopeless = leader(guesses).cost, JUMP_COST + 3
    credit = min(max(credit, best - hopeless), best)
    for guess in guesses:
        guess.cost = guess.cost - credit if guess.cost < best + hopeless else DEAD


@kernel
def thin(guesses: Records) -> None:
    """Drop one hypothesis if there are more than a few: a costly one, or else that on the oldest lap."""
    alive, worst = 0, leader(guesses)
    for guess in guesses:
        if guess.cost < DEAD:
            alive += 1
            if (max(guess.cost, 2.0), -guess.place) > (max(worst.cost, 2.0), -worst.place):
                worst = guess
    if alive > FEW:
        worst.cost = DEAD


@kernel
def backing_cost(conditions: Record, backed: float) -> float:
    """The cost of having turned back this far along a branch."""
    return (1.0 if conditions.retraces else 3.0 if conditions.hysteretic else 2.4) * math.log1p(
        min(backed / conditions.slack, BACKED_FAR)
    )


@kernel
def best_each_way(guesses: Records, slack: float) -> tuple[float, float, float, float]:
    """The cost and y of the best hypothesis that goes forwards, then of the best that is backing up."""
    forward_cost, forward_y, backward_cost, backward_y = DEAD, 0.0, DEAD, 0.0
    for guess in guesses:
        if guess.backed <= slack and guess.cost < forward_cost:
            forward_cost, forward_y = guess.cost, guess.y
        elif guess.backed > slack and guess.cost < backward_cost:
            backward_cost, backward_y = guess.cost, guess.y
    return forward_cost, forward_y, backward_cost, backward_y
