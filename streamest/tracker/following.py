"""How one hypothesis follows x.

It is a Kalman filter over its place, its rate in nodes a sample and, for a single input, the offset of this
lap's x from the taught one:

    place += rate,    x = route(place) + offset + noise

The route is far from linear at a turning point, so the new place is found by search, and only the covariance
is linearised. Where x says nothing, as on a vertical stretch, the rate carries the hypothesis through.
"""

import math
from typing import NamedTuple

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.hypotheses import BACKED_FAR, DEAD, backing_cost
from streamest.tracker.route import NOWHERE, PER_AXIS, SMOOTH, Route, cell, onward, slot, y_column

_CHORDS = 12  # searched each way, at most
_OFFSET_LIFE = 0.5  # spans over which a lap's offset is forgotten
_JOLT = 9.0  # a squared surprise beyond this is a change of speed, not noise
_JOLT_GAIN, _JOLT_COST = 0.3, 0.05  # how much of such a change the rate takes at once, and what it costs
_MISFIT_MEMORY, _WORST_MISFIT = 0.3, 20.0


class Match(NamedTuple):
    """A point on a chord of the route."""

    first: int
    second: int
    nodes: int  # from `first` to `second`
    share: float  # of the way between them
    shift: float  # from the expected place
    surprise: float  # squared, in standard deviations


@kernel
def start(guess: Record, conditions: Record, place: float, rate: float, cost: float) -> None:
    """Set a hypothesis a sample short of being followed onto `place`."""
    guess.cost, guess.place, guess.rate = cost, place, rate
    guess.offset = guess.place_rate = guess.place_offset = guess.rate_offset = 0.0
    guess.place_place, guess.rate_rate = 1 + 0.25 * rate * rate, 0.01 + 0.25 * rate * rate
    guess.offset_offset, guess.misfit = conditions.wander, 1.0
    guess.backed = 0.0 if rate >= 0 else BACKED_FAR * conditions.slack
    guess.y = guess.y_miss = math.nan


@kernel
def follow(guess: Record, route: Route, x: Floats, tolerances: Records, conditions: Record) -> None:
    """Move a hypothesis on to the sample `x`, and charge it for any misfit."""
    expected, new = guess.place, math.isnan(guess.y)
    if not new:
        # Past the learned range, it waits at the turn until x turns too.
        expected += 0.0 if guess.tangent * conditions.outrunning < 0 else guess.rate
        _predict(guess, route.shape[0], conditions)
    precision = conditions.noise / (conditions.noise + _free_offset(guess))
    match = _search(guess, route, x, tolerances, expected, precision)
    if match.first == NOWHERE:
        guess.cost = DEAD
        return

    advance, jolt = match.shift + expected - guess.place, match.shift**2 / guess.place_place
    slope, length = _move_onto(guess, route, match, x, tolerances)
    _update(guess, conditions, match, guess.tangent if len(x) == 1 else slope * math.sqrt(conditions.noise))
    _read_y(guess, route, match)
    if not new:
        _charge_backing(guess, conditions, advance * length, route.shape[0].extent)
        doubt = max(guess.apart**2 - 1, 0.0) + _JOLT_COST * max(jolt - _JOLT, 0.0)
        if doubt > 0:
            guess.cost += conditions.evidence * math.log1p(doubt)
        guess.misfit += (
            _MISFIT_MEMORY * conditions.evidence * (min(match.surprise, _WORST_MISFIT) - guess.misfit)
        )


@kernel
def _free_offset(guess: Record) -> float:
    """What is left of the offset's variance, once the place is known."""
    return float(max(guess.offset_offset - guess.place_offset / guess.place_place * guess.place_offset, 0.0))


@kernel
def _move_onto(
    guess: Record, route: Route, match: Match, x: Floats, tolerances: Records
) -> tuple[float, float]:
    """Set the place, and how x lies to it. Gives x's change over a node there: in noises, and in units."""
    rows, one, other = route.nodes.rows, slot(route, match.first), slot(route, match.second)
    nodes, slope, apart, length, distance = match.share * match.nodes, 0.0, 0.0, 0.0, 0.0
    for axis in range(len(x)):
        column = SMOOTH + PER_AXIS * axis
        guess.tangent = (rows[other, column] - rows[one, column]) / match.nodes
        guess.residual = x[axis] - rows[one, column] - nodes * guess.tangent
        slope += guess.tangent**2 * tolerances[axis].precision
        apart += (guess.residual * tolerances[axis].per_slack) ** 2
        length, distance = length + guess.tangent**2, distance + guess.residual**2
    guess.place = (max(onward(route, match.first, int(nodes)), 0) if nodes >= 1 else match.first) + nodes % 1
    guess.apart, guess.residual = math.sqrt(apart), guess.residual if len(x) == 1 else math.sqrt(distance)
    return math.sqrt(slope), math.sqrt(length)


@kernel
def _update(guess: Record, conditions: Record, match: Match, slope: float) -> None:
    """The Kalman update. The more a surprise exceeds the model, the more of it goes to the rate."""
    rate_gain, offset_gain = guess.place_rate / guess.place_place, guess.place_offset / guess.place_place
    free_offset, free_rate = _free_offset(guess), guess.rate_offset - rate_gain * guess.place_offset
    unexplained = (guess.residual - guess.offset - offset_gain * match.shift) / (
        conditions.noise + free_offset
    )
    trust, fastest = _JOLT / max(match.surprise, _JOLT), 3 + 10 * conditions.pace
    rate_gain += _JOLT_GAIN * (1 - trust) * (1 - rate_gain)
    guess.rate += rate_gain * match.shift + trust * free_rate * unexplained
    guess.rate = min(max(guess.rate, -fastest), fastest)
    guess.offset += trust * (offset_gain * match.shift + free_offset * unexplained)
    _shrink(guess, slope, conditions.noise)
    guess.rate_rate += _JOLT_GAIN * (1 - trust) * (min(match.shift**2, fastest**2) + 0.02)


@kernel
def _read_y(guess: Record, route: Route, match: Match) -> None:
    start = cell(route, match.first, y_column(route))
    climb = (cell(route, match.second, y_column(route)) - start) / match.nodes
    y = start + match.share * match.nodes * climb
    guess.y, guess.y_change, guess.y_variance = y, y - guess.y, climb * climb * guess.place_place


@kernel
def _predict(guess: Record, shape: Record, conditions: Record) -> None:
    """The Kalman prediction. Noise grows with the pace, and with how unevenly either lap was sampled."""
    pace = abs(guess.rate)
    fade = 1 / (1 + (pace + 0.05) * shape.spacing / _OFFSET_LIFE)
    slip = (0.02 + conditions.unevenness) * pace * pace + shape.unevenness * pace + 1e-3
    guess.place_place += 2 * guess.place_rate + guess.rate_rate + slip
    guess.place_rate += guess.rate_rate
    guess.rate_rate += (1e-3 * pace * pace + 1e-5) * min(max(pace * shape.spacing / 0.005, 0.1), 10.0)
    guess.place_offset = fade * (guess.place_offset + guess.rate_offset)
    guess.rate_offset *= fade
    guess.offset *= fade
    guess.offset_offset += (1 - fade * fade) * (conditions.wander - guess.offset_offset)


@kernel
def _search(
    guess: Record, route: Route, x: Floats, tolerances: Records, expected: float, precision: float
) -> Match:
    """The likeliest place near the `expected` one. `precision` scales that of the tolerances.

    On each chord the surprise is a quadratic in the share. Chords are tried outwards until the shift alone is
    more surprising than the best so far.
    """
    rows, origin, per_variance = route.nodes.rows, int(guess.place), 1 / guess.place_place
    coupling, reach = guess.place_offset * per_variance, 1 + int(math.sqrt(min(guess.place_place, 1e8)) / 3)
    best = Match(NOWHERE, NOWHERE, 1, 0.0, 0.0, math.inf)
    for way in range(1, -2, -2):
        steps = math.floor(expected) - origin - (reach if way < 0 else 0)
        for _ in range(_CHORDS):
            shift = origin + steps - expected
            if max(shift, -shift - reach, 0.0) ** 2 * per_variance >= best.surprise:
                break
            first, nodes = onward(route, origin, steps), reach
            second = onward(route, first, nodes)
            while second == NOWHERE and nodes > 1:
                nodes //= 2
                second = onward(route, first, nodes)
            steps += way * reach
            if second == NOWHERE:
                continue
            one, other = slot(route, first), slot(route, second)
            constant, linear = shift * shift * per_variance, -shift * nodes * per_variance
            square = nodes * nodes * per_variance
            for axis in range(len(x)):
                column, weight = SMOOTH + PER_AXIS * axis, precision * tolerances[axis].precision
                miss = x[axis] - rows[one, column] - guess.offset - coupling * shift
                tangent = rows[other, column] - rows[one, column] + coupling * nodes
                constant += weight * miss * miss
                linear += weight * miss * tangent
                square += weight * tangent * tangent
            share = min(max(linear / square, 0.0), 1 - 1e-9)
            # Rounding can take it below 0, on a chord that is far longer than the noise.
            surprise = max(constant - 2 * share * linear + share * share * square, 0.0)
            shift += share * nodes
            # Of the two sides of a turning point, the far one is likelier than a clear step back.
            behind = (guess.place - expected - shift) / nodes
            if behind > 0 and guess.rate > 0:
                surprise += min(max(behind * behind * square - 2, 0.0), 4.0)
            if surprise < best.surprise:
                best = Match(first, second, nodes, share, shift, surprise)
    return best


@kernel
def _shrink(guess: Record, slope: float, noise: float) -> None:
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


@kernel
def _charge_backing(guess: Record, conditions: Record, advance: float, extent: float) -> None:
    """Charge for moving back along the route, and refund what was only jitter."""
    backed = max(guess.backed - advance, 0.0)
    if backed > guess.backed or 0 < guess.backed < 2 * conditions.slack:
        guess.cost += backing_cost(conditions, backed) - backing_cost(conditions, guess.backed)
        if not conditions.retraces:
            # A loop run backwards has the same x as one run forwards, which must win in the end.
            guess.cost += 4 * (backed - guess.backed) / extent
    elif advance > 0 and guess.rate > 0:
        backed = min(backed, 2 * conditions.slack)
    guess.backed = backed
