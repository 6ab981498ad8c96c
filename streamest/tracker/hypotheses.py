"""One guess at where on the route we are, and how it follows x.

A hypothesis is a Kalman filter over its place, its rate in nodes a sample and, for a single input, the offset
of this lap's x from the taught one:

    place += rate,    x = route(place) + offset + noise

The route is far from linear at a turning point, so the new place is found by search, and only the covariance
is linearised. `cost` is the hypothesis's negative log weight: it grows with misfit and with backing up.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.arrays import Floats, Records
from streamest.compiled import kernel
from streamest.tracker.motion import Motion, new_motion
from streamest.tracker.route import NOWHERE, PER_AXIS, SMOOTH, Route, onward, slot, y_column
from streamest.tracker.tune import *

DEAD = math.inf
JUMP_COST = 9.0  # of having been carried to somewhere else on the route
_SEARCH_CHORDS = 12  # each way

HYPOTHESIS = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("cost", "place", "rate", "offset"),
            *("place_place", "place_rate", "place_offset", "rate_rate", "rate_offset", "offset_offset"),
            "misfit",  # the recent mean of its squared surprise, in standard deviations
            "apart",  # from x to the route, in slacks
            "residual",  # x less the route's, for a single input
            "backed",  # how far it is behind the furthest point it reached, in x's units
            *("y", "y_change", "y_variance"),
            "y_miss",  # the recent mean error of y's change
            "weight",
        )
    ]
)
# How closely x is expected to follow the route, for each input.
TOLERANCE = np.dtype([("precision", np.float64), ("per_slack", np.float64)])
# What one sample means for every hypothesis.
CONDITIONS = np.dtype(
    [
        ("evidence", np.float64),  # 0 while standing still, so that one sight is not counted again and again
        ("unevenness", np.float64),
        ("noise", np.float64),  # the variance of x round the offset route, for a single input
        ("wander", np.float64),  # the variance of the offset
        ("slack", np.float64),  # a distance in x that is no cause for doubt
        ("backing_cost", np.float64),
        ("y_slack", np.float64),  # a difference in y that does not make another branch
        ("teaching", np.bool_),  # the newest nodes are the last few samples, and must not match themselves
        ("cursor", np.int64),  # where the search for new hypotheses carries on
        ("passes", np.int64),  # how many that search has seen
    ]
)


class Belief(NamedTuple):
    """The live side of the tracker, which learning alone never changes."""

    motion: Motion
    guesses: Records
    tolerances: Records
    conditions: Records


def new_belief(inputs: int) -> Belief:
    guesses = np.zeros(16, HYPOTHESIS)
    guesses["cost"] = DEAD
    return Belief(new_motion(inputs), guesses, np.zeros(inputs, TOLERANCE), np.zeros(1, CONDITIONS))


@kernel
def leader(belief: Belief) -> Records:
    """The hypothesis that costs least."""
    best = 0
    for index in range(len(belief.guesses)):
        if belief.guesses[index].cost < belief.guesses[best].cost:
            best = index
    return belief.guesses[best]  # type: ignore[no-any-return]


@kernel
def start(guess: Records, route: Route, conditions: Records, place: float, rate: float, cost: float) -> None:
    guess.cost, guess.place, guess.rate = cost, place, rate
    guess.offset = guess.place_rate = guess.place_offset = guess.rate_offset = 0.0
    guess.place_place, guess.rate_rate = 1 + 0.25 * rate * rate, 0.01 + 0.25 * rate * rate
    guess.offset_offset = conditions.wander
    guess.misfit, guess.backed, guess.y_miss = 1.0, 0.0, math.nan


@kernel
def _predict(guess: Records, route: Route, conditions: Records) -> None:
    pace, shape = abs(guess.rate), route.shape[0]
    fade = 1 / (1 + (pace + 0.05) * shape.spacing / T_OFFLEN)
    drift = (T_Q + conditions.unevenness * T_U) * pace * pace + shape.unevenness * T_U * pace + 1e-3
    guess.place_place += 2 * guess.place_rate + guess.rate_rate + drift
    guess.place_rate += guess.rate_rate
    guess.rate_rate += (T_QR * pace * pace + 1e-5) * min(max(pace * shape.spacing / 0.005, 0.1), 10.0)
    guess.place_offset = fade * (guess.place_offset + guess.rate_offset)
    guess.rate_offset *= fade
    guess.offset *= fade
    guess.offset_offset += (1 - fade * fade) * (conditions.wander - guess.offset_offset)


@kernel
def _search(
    guess: Records, route: Route, x: Floats, tolerances: Records, expected: float, precision: float
) -> tuple[int, int, float, float, float]:
    """The likeliest place near the `expected` one. `precision` scales that of the tolerances.

    Gives a chord's first node and its length in nodes, the share along it, the shift from `expected`, and the
    squared surprise. Chords are tried outwards until the shift alone is more surprising than the best.
    """
    per_variance = 1 / guess.place_place
    coupling, origin = guess.place_offset * per_variance, int(guess.place)
    length = 1 + int(math.sqrt(min(guess.place_place, 1e8)) / 3)
    best = (NOWHERE, 1, 0.0, 0.0, math.inf)
    for way in (1, -1):
        steps = math.floor(expected) - origin - (length if way < 0 else 0)
        for _ in range(_SEARCH_CHORDS):
            shift = origin + steps - expected
            if max(max(shift, -shift - length), 0.0) ** 2 * per_variance >= best[4]:
                break
            first, size = onward(route, origin, steps), length
            second = NOWHERE if first == NOWHERE else onward(route, first, size)
            if first != NOWHERE and second == NOWHERE:
                second, size = onward(route, first, 1), 1
            steps += way * length
            if second == NOWHERE:
                continue
            one, other = route.nodes.rows[slot(route, first)], route.nodes.rows[slot(route, second)]
            constant, linear, square = (
                shift * shift * per_variance,
                -shift * size * per_variance,
                size * size * per_variance,
            )
            for axis in range(len(x)):
                column, weight = SMOOTH + PER_AXIS * axis, precision * tolerances[axis].precision
                miss = x[axis] - one[column] - guess.offset - coupling * shift
                tangent = other[column] - one[column] + coupling * size
                constant += weight * miss * miss
                linear += weight * miss * tangent
                square += weight * tangent * tangent
            share = min(max(linear / square, 0.0), 1 - 1e-9)
            surprise = constant - 2 * share * linear + share * share * square
            if surprise < best[4]:
                best = (first, size, share, shift + share * size, surprise)
    return best


@kernel
def follow(
    guess: Records, route: Route, x: Floats, tolerances: Records, conditions: Records, new: bool
) -> None:
    """Move a hypothesis on to the sample `x`, and charge it for any misfit. A `new` one is already there."""
    if guess.place < route.shape[0].oldest:
        guess.cost = DEAD
        return
    if not new:
        _predict(guess, route, conditions)
    expected = guess.place + (0.0 if new else guess.rate)
    rate_gain, offset_gain = guess.place_rate / guess.place_place, guess.place_offset / guess.place_place
    free_offset = max(guess.offset_offset - offset_gain * guess.place_offset, 0.0)
    free_rate = guess.rate_offset - rate_gain * guess.place_offset
    precision = conditions.noise / (conditions.noise + free_offset)
    first, size, share, shift, surprise = _search(guess, route, x, tolerances, expected, precision)
    if first == NOWHERE:
        guess.cost = DEAD
        return

    one, other = (
        route.nodes.rows[slot(route, first)],
        route.nodes.rows[slot(route, onward(route, first, size))],
    )
    steepness, apart, length, tangent, residual = 0.0, 0.0, 0.0, 0.0, 0.0
    for axis in range(len(x)):
        column = SMOOTH + PER_AXIS * axis
        tangent = (other[column] - one[column]) / size
        residual = x[axis] - one[column] - share * size * tangent
        steepness += tangent * tangent * tolerances[axis].precision
        apart += (residual * tolerances[axis].per_slack) ** 2
        length += tangent * tangent
    advance, jolt = shift + expected - guess.place, shift * shift / guess.place_place
    whole = int(share * size)
    guess.place = max(onward(route, first, whole), 0) + (share * size - whole)
    guess.apart, guess.residual = math.sqrt(apart), residual

    # A surprise far beyond the model is a change of speed: the rate takes more of it, the offset less.
    unexplained = (residual - guess.offset - offset_gain * shift) / (conditions.noise + free_offset)
    trust = min(1.0, T_JOLT / max(surprise, 1e-9))
    guess.rate += (rate_gain + (1 - trust) * T_JG * (1 - rate_gain)) * shift + trust * free_rate * unexplained
    guess.offset += trust * (offset_gain * shift + free_offset * unexplained)
    _shrink(guess, tangent if len(x) == 1 else math.sqrt(steepness * conditions.noise), conditions.noise)
    guess.rate_rate += (1 - trust) * T_JV * (shift * shift + 0.02)

    column = y_column(route)
    climb = (other[column] - one[column]) / size
    y = one[column] + share * size * climb
    guess.y_change = climb * guess.rate if new else y - guess.y
    guess.y, guess.y_variance = y, climb * climb * guess.place_place
    if new:
        return

    backed = max(guess.backed - advance * math.sqrt(length), 0.0)
    if backed > guess.backed:
        before, after = min(guess.backed / conditions.slack, 9.0), min(backed / conditions.slack, 9.0)
        guess.cost += conditions.backing_cost * math.log((1 + after) / (1 + before))
    elif advance > 0 and guess.rate > 0:
        backed = min(backed, 2 * conditions.slack)
    guess.backed = backed
    doubt = max(apart - 1, 0.0) + T_JD * max(jolt - 9, 0.0)
    if doubt > 0:
        guess.cost += conditions.evidence * T_EV * math.log1p(doubt)
    guess.misfit += T_MM * conditions.evidence * (min(surprise, 20.0) - guess.misfit)


@kernel
def _shrink(guess: Records, slope: float, noise: float) -> None:
    """The Kalman update of the covariance, for a measurement of slope·place + offset."""
    place = slope * guess.place_place + guess.place_offset
    rate = slope * guess.place_rate + guess.rate_offset
    offset = slope * guess.place_offset + guess.offset_offset
    gain = 1 / (max(slope * place + offset, 0.0) + noise)
    guess.place_place = max(guess.place_place - gain * place * place, 1e-9)
    guess.place_rate -= gain * place * rate
    guess.place_offset -= gain * place * offset
    guess.rate_rate = max(guess.rate_rate - gain * rate * rate, 1e-9)
    guess.rate_offset -= gain * rate * offset
    guess.offset_offset = max(guess.offset_offset - gain * offset * offset, 0.0)
