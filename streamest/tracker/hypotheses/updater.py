"""How one hypothesis follows x.

It is a Kalman filter over its place, its rate in taught samples for each live one and, for a single input,
the offset of this lap's x from the taught one:

    place += rate,    x = route(place) + offset + noise

The route is far from linear at a turning point, so the new place is found by search, and only the covariance
is linearised. Where x says nothing, as on a vertical stretch, the rate carries the hypothesis through.

At each sample it takes the likeliest of three modes: going on, a jolt in the rate, or an outlier in x.
Reversing is a fourth, whose prior is charged as a retreat outgrows the noise.
"""

import math
from typing import NamedTuple

from streamest.core.arrays import Floats, Record
from streamest.core.compiled import kernel
from streamest.tracker.hypotheses.mixture import DEAD, Belief, misfit
from streamest.tracker.route.polyline import (
    NOWHERE,
    PER_AXIS,
    SMOOTH,
    Place,
    Route,
    after,
    before,
    read_y,
    slot,
    ticks_between,
    wrapped,
    y_column,
)
from streamest.tracker.route.search import project

# The costs of the modes. With one input, a loop run backwards has the x of one run forwards.
_JOLT = 3.5
_OUTLIER = 14.0
_REVERSAL = 7.0
_EASY_REVERSAL = 1.0  # with several inputs, or back to the taught way
_BACKING = 3.0  # for each span against the taught way, with one input
_TIMING = 0.5  # the share of a misfit in speed that counts, at an even pace
_RATE_LIFE = 5.0  # spans over which the rate may change by as much as itself
_SLIP = 0.05  # the variance of an advance over its square, at an even pace
_FASTEST = 4.0  # times the taught rate and the usual one together
_LEAST_RATE = 0.1  # in the process noise, so that a stop can end
_OFFSET_LIFE = 0.25  # spans over which a lap's offset is forgotten
_CROSSING = 0.05  # spans after a reversal, in which a hysteretic plant may cross to another branch
_UPSET_LIFE = 1.0  # spans
_UNSTEADY = 3.0  # how much less sure the place is, for each share that the rate differs from the taught one
_CHORDS = 12  # searched each way, at most
_TIE = 1e-6  # of a surprise. Two chords meet at a node, and rounding must not choose between them.


class Match(NamedTuple):
    place: Place
    shift: float  # from the expected place, in ticks
    surprise: float  # squared, in standard deviations


@kernel
def start(
    hypothesis: Record, belief: Belief, route: Route, place: Place, rate: float, cost: float, upset: float
) -> None:
    hypothesis.first, hypothesis.second, hypothesis.share = place
    hypothesis.cost, hypothesis.rate, hypothesis.way = cost, rate, math.copysign(1.0, rate)
    hypothesis.offset = hypothesis.place_rate = hypothesis.place_offset = hypothesis.rate_offset = 0.0
    hypothesis.rate_rate = (rate / 2) ** 2 + _LEAST_RATE**2
    hypothesis.place_place = route.shape[0].ticks ** 2 + hypothesis.rate_rate
    hypothesis.offset_offset, hypothesis.retreat = belief.state[0].offset_variance, 0.0
    hypothesis.upset, hypothesis.retraced, hypothesis.reckoned = upset, 0.0, 0.0
    hypothesis.backed, hypothesis.y, hypothesis.outlier = 0.0 if rate >= 0 else 1.0, math.nan, True


@kernel
def reversal_cost(belief: Belief, way: float) -> float:
    """Of turning round from this way."""
    return _REVERSAL if way > 0 and len(belief.variances) == 1 else _EASY_REVERSAL


@kernel
def _longest_retreat(belief: Belief) -> float:
    """The spans that are not yet a reversal. At a standstill x fills the dead band, and that is none."""
    return float(belief.state[0].slack + belief.state[0].dead_band)


@kernel
def _retreat_cost(hypothesis: Record, belief: Belief) -> float:
    """The part of its cost that it gets back if the retreat proves to be noise."""
    return reversal_cost(belief, hypothesis.way) * float(hypothesis.retreat / _longest_retreat(belief)) ** 2


@kernel
def cost_before_reversal(hypothesis: Record, belief: Belief) -> float:
    charged = reversal_cost(belief, 1.0) if hypothesis.way < 0 else _retreat_cost(hypothesis, belief)
    return max(float(hypothesis.cost) - charged, 0.0)


@kernel
def follow(hypothesis: Record, belief: Belief, route: Route, x: Floats) -> None:
    """Move a hypothesis on to the sample `x`, and set its misfit. A new one is only updated."""
    state, new = belief.state[0], math.isnan(hypothesis.y)
    if (
        not route.shape[0].oldest <= min(hypothesis.first, hypothesis.second)
        or hypothesis.first > state.horizon
    ):
        hypothesis.cost = DEAD
        return
    advance = 0.0 if new else hypothesis.rate
    if not new:
        _predict(hypothesis, belief, route)
    lead = hypothesis.share * ticks_between(route, hypothesis.first, hypothesis.second) + advance
    origin, lead = _walk(route, hypothesis.first, lead)
    match, cost, jolt = Match(Place(NOWHERE, NOWHERE, 0.0), 0.0, 0.0), DEAD, 0.0
    for mode in range(2):
        trial = _jolt_variance(hypothesis, belief, route) if mode else 0.0
        found = _search(hypothesis, belief, route, x, origin, lead, hypothesis.place_place + trial)
        found_cost = mode * _JOLT + misfit(found.surprise)
        if found_cost < cost:
            match, cost, jolt = found, found_cost, trial
        if cost <= _JOLT or new:
            break
    if match.place.first == NOWHERE:
        hypothesis.cost = DEAD
        return
    # A machine may be driven at any speed, so being early or late says less than being elsewhere.
    astray = misfit(max(match.surprise - match.shift**2 / (hypothesis.place_place + jolt), 0.0))
    trust = _TIMING / (1 + 3 * (belief.motion.gait[0].unevenness + route.shape[0].unevenness))
    hypothesis.misfit, lone = (
        min(astray + trust * (cost - astray), _OUTLIER),
        cost > _OUTLIER and not hypothesis.outlier,
    )
    hypothesis.outlier = cost > _OUTLIER
    if lone:
        hypothesis.residual = math.sqrt(match.surprise * belief.variances[0])
        hypothesis.share += advance / ticks_between(route, hypothesis.first, hypothesis.second)
        return
    hypothesis.place_place += jolt
    hypothesis.place_rate += jolt / 2
    hypothesis.rate_rate += jolt
    spans_a_tick = _update(hypothesis, belief, route, x, match)
    if not new:
        _charge_reversal(hypothesis, belief, (advance + match.shift) * spans_a_tick)
        if len(x) == 1:
            _doubt_unseen_change(hypothesis, belief.state[0])


@kernel
def _doubt_unseen_change(hypothesis: Record, state: Record) -> None:
    """Add to y's doubt for the changes in it that a single input does not vouch for.

    Over a retreat the plant may have gone on round a turning point instead, as far the other way. While x
    stands still, y is reckoned from the last rate, which may be out by its recent departure.
    """
    hypothesis.retraced = hypothesis.retraced + hypothesis.y_change if hypothesis.retreat > 0 else 0.0
    hypothesis.reckoned = state.stillness * (hypothesis.reckoned + hypothesis.y_change)
    hypothesis.y_doubt += 2 * abs(hypothesis.retraced) + state.rate_departure * abs(hypothesis.reckoned)


@kernel
def _predict(hypothesis: Record, belief: Belief, route: Route) -> None:
    """The Kalman prediction of all but the place. Uneven sampling, now or when taught, makes that slip."""
    shape, rate = route.shape[0], math.sqrt(hypothesis.rate**2 + _LEAST_RATE**2)
    travel = rate * shape.spacing / shape.ticks
    slip = (_SLIP + belief.motion.gait[0].unevenness) * rate * rate + shape.unevenness * rate
    fade = 1 / (1 + travel / _OFFSET_LIFE)
    hypothesis.place_place += 2 * hypothesis.place_rate + hypothesis.rate_rate + slip
    hypothesis.place_rate += hypothesis.rate_rate
    hypothesis.rate_rate += rate * rate * travel / _RATE_LIFE
    hypothesis.place_offset = fade * (hypothesis.place_offset + hypothesis.rate_offset)
    hypothesis.rate_offset *= fade
    hypothesis.offset *= fade
    hypothesis.offset_offset += (1 - fade * fade) * (
        belief.state[0].offset_variance - hypothesis.offset_offset
    )


@kernel
def _jolt_variance(hypothesis: Record, belief: Belief, route: Route) -> float:
    """In a jolt the rate may change by itself, by the taught one, or by what x's stride suggests."""
    shape = route.shape[0]
    suggested = (
        max(belief.motion.gait[0].stride - 2 * belief.state[0].slack, 0.0)
        * shape.ticks
        / (shape.spacing + 1e-9)
    )
    return float(1 + hypothesis.rate**2 + min(suggested, _fastest(belief, route)) ** 2)


@kernel
def _fastest(belief: Belief, route: Route) -> float:
    """The greatest rate. Without one, a lap less a step would do as well as a step back."""
    shape = route.shape[0]
    return float(_FASTEST * (1 + belief.motion.gait[0].usual_stride * shape.ticks / (shape.spacing + 1e-9)))


@kernel
def _nodes_in(route: Route, ticks: float) -> int:
    """At least one, and never an index from NaN, which extreme samples can leave in a hypothesis."""
    if ticks < route.shape[0].ticks:  # most often, and the search then need not wait for a division
        return 1
    nodes = ticks / route.shape[0].ticks
    return 1 + int(min(nodes, route.nodes.window)) if nodes > 0 else 1


@kernel
def _walk(route: Route, number: int, lead: float) -> tuple[int, float]:
    """The last node before the place that is `lead` ticks past a node, and the ticks that are left."""
    for _ in range(_CHORDS):
        steps = _nodes_in(route, abs(lead) / 2)
        other = after(route, number, steps) if lead >= 0 else before(route, number, steps)
        if other == NOWHERE:
            break
        ticks = ticks_between(route, number, other) if lead >= 0 else -ticks_between(route, other, number)
        if lead >= 0 and ticks > lead:
            break
        number, lead = other, lead - ticks
    return number, lead


@kernel
def _search(
    hypothesis: Record, belief: Belief, route: Route, x: Floats, origin: int, lead: float, variance: float
) -> Match:
    """The likeliest place, given one that is expected `lead` ticks past the node `origin`, with a `variance`.

    On each chord the surprise is a quadratic in the share. Chords are tried outwards until the shift alone is
    more surprising than the best so far.
    """
    precision = 1 / variance
    coupling = hypothesis.place_offset * precision
    free_offset = max(hypothesis.offset_offset - coupling * hypothesis.place_offset, 0.0)
    steps = _nodes_in(route, math.sqrt(variance) / 3)
    best = Match(Place(NOWHERE, NOWHERE, 0.0), 0.0, math.inf)
    for way in range(1, -2, -2):
        near, edge = origin, -lead
        for _ in range(_CHORDS):
            if max(way * edge, 0.0) ** 2 * precision >= best.surprise:
                break
            far = after(route, near, steps) if way > 0 else before(route, near, steps)
            if far == NOWHERE:
                break
            first, second = (near, far) if way > 0 else (far, near)
            one, other, ticks = (
                route.nodes.rows[slot(route, first)],
                route.nodes.rows[slot(route, second)],
                ticks_between(route, first, second),
            )
            shift, near, edge = edge if way > 0 else edge - ticks, far, edge + way * ticks
            size, along, length = (
                shift * shift * precision,
                -shift * ticks * precision,
                ticks * ticks * precision,
            )
            for axis in range(len(x)):
                column, weight = SMOOTH + PER_AXIS * axis, 1 / (belief.variances[axis] + free_offset)
                miss = x[axis] - one[column] - hypothesis.offset - coupling * shift
                tangent = other[column] - one[column] + coupling * ticks
                size, along = size + weight * miss * miss, along + weight * miss * tangent
                length += weight * tangent * tangent
            share, surprise = project(size, along, length)
            if surprise < best.surprise - _TIE:
                best = Match(Place(first, second, share), shift + share * ticks, surprise)
    return best


@kernel
def _update(hypothesis: Record, belief: Belief, route: Route, x: Floats, match: Match) -> float:
    """The Kalman update, given the new place. Gives the spans that x moves in a tick there."""
    place = match.place
    one, other, per_tick = (
        route.nodes.rows[slot(route, place.first)],
        route.nodes.rows[slot(route, place.second)],
        1 / ticks_between(route, place.first, place.second),
    )
    tangent, residual, information, pace, distance = 0.0, 0.0, 0.0, 0.0, 0.0
    for axis in range(len(x)):
        column = SMOOTH + PER_AXIS * axis
        residual = x[axis] - one[column] - place.share * (other[column] - one[column])
        tangent = (other[column] - one[column]) * per_tick
        information += tangent**2 / belief.variances[axis]
        pace, distance = pace + (tangent * route.scales[axis].per_span) ** 2, distance + residual**2
    hypothesis.first, hypothesis.second, hypothesis.share = place
    hypothesis.residual, noise = math.sqrt(distance), belief.variances[0]

    rate_gain = hypothesis.place_rate / hypothesis.place_place
    offset_gain = hypothesis.place_offset / hypothesis.place_place
    free_offset = max(hypothesis.offset_offset - offset_gain * hypothesis.place_offset, 0.0)
    unexplained = (residual - hypothesis.offset - offset_gain * match.shift) / (noise + free_offset)
    free_rate = hypothesis.rate_offset - rate_gain * hypothesis.place_offset
    rate, fastest = (
        hypothesis.rate + rate_gain * match.shift + free_rate * unexplained,
        _fastest(belief, route),
    )
    hypothesis.rate = min(max(rate, -fastest), fastest)
    hypothesis.offset += offset_gain * match.shift + free_offset * unexplained
    _shrink(hypothesis, tangent if len(x) == 1 else math.sqrt(information * noise), noise)

    period, (y, unseen) = route.shape[0].y_period, read_y(route, place)
    climb = wrapped(other[y_column(route)] - one[y_column(route)], period) * per_tick
    hypothesis.y, hypothesis.y_change = y, wrapped(y - hypothesis.y, period)
    # The rehearsals were at about the taught speed, and another may change more.
    unsteady = 1 + _UNSTEADY * min(abs(abs(hypothesis.rate) - 1), 0.5)
    hypothesis.y_doubt = abs(climb) * math.sqrt(hypothesis.place_place) * unsteady + unseen
    return math.sqrt(pace)


@kernel
def _shrink(hypothesis: Record, slope: float, noise: float) -> None:
    """P ← P − PHᵀHP / (HPHᵀ + R), for a measurement of slope·place + offset."""
    place = slope * hypothesis.place_place + hypothesis.place_offset
    rate = slope * hypothesis.place_rate + hypothesis.rate_offset
    offset = slope * hypothesis.place_offset + hypothesis.offset_offset
    gain = 1 / (max(slope * place + offset, 0.0) + noise)
    hypothesis.place_place = max(hypothesis.place_place - gain * place * place, 1e-9)
    hypothesis.place_rate -= gain * place * rate
    hypothesis.place_offset -= gain * place * offset
    hypothesis.rate_rate = max(hypothesis.rate_rate - gain * rate * rate, 1e-9)
    hypothesis.rate_offset -= gain * rate * offset
    hypothesis.offset_offset = max(hypothesis.offset_offset - gain * offset * offset, 0.0)
    # Cancellation can leave a correlation beyond 1, from which a negative variance would be predicted.
    most = hypothesis.place_place * hypothesis.rate_rate
    if hypothesis.place_rate**2 > most:
        hypothesis.place_rate = math.copysign(math.sqrt(most), hypothesis.place_rate)


@kernel
def _charge_reversal(hypothesis: Record, belief: Belief, advance: float) -> None:
    slack = _longest_retreat(belief)
    if hypothesis.retreat > 0 or advance * hypothesis.way < 0:
        hypothesis.cost -= _retreat_cost(hypothesis, belief)
        hypothesis.retreat = min(max(hypothesis.retreat - advance * hypothesis.way, 0.0), slack)
        hypothesis.cost += _retreat_cost(hypothesis, belief)
        if hypothesis.retreat == slack:
            hypothesis.way, hypothesis.retreat = -hypothesis.way, 0.0
    hypothesis.backed = max(hypothesis.backed - advance, 0.0)
    backed = min((hypothesis.backed - slack) / _CROSSING, 1.0) if hypothesis.way < 0 else 0.0
    hypothesis.upset = max(hypothesis.upset / (1 + belief.motion.gait[0].moved / _UPSET_LIFE), backed)
    if hypothesis.way < 0 and len(belief.variances) == 1:
        hypothesis.cost -= _BACKING * advance
