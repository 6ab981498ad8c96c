"""The belief: a few weighted hypotheses of where on the route x is, and one that it is on none.

    weight ∝ prior × likelihood

A `cost` is minus the logarithm of a weight, so priors and likelihoods add. Errors are alike from one sample
to the next, so the likelihoods of past samples are tempered to one for each `LOOK` travelled. That of the
present sample counts in full.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.motion import DEAD_BAND, RESOLUTION, Motion, looks, new_motion
from streamest.tracker.route.polyline import Route, wrapped

DEAD = math.inf
MOVED = 10.0  # the cost of having been carried somewhere else, at any sample
_HYPOTHESES = 16
_DEGREES = 4.0  # of freedom, of the likelihood's Student t
_ADRIFT_MISFIT = 2.5  # the cost of a look under "on no branch": a hypothesis that fits worse loses to it
_ADRIFT_Y_MISFIT = 6.0  # the same for a measured y
_BRANCH_GAP = 0.3  # of y's scale: a smaller difference does not make another branch
_PLAUSIBLE = 0.02  # the least weight of a hypothesis that bounds must span
_WANDER_TOLERANCE = 2.0  # mean gaps between laps
_LEAST_WANDER = 0.00015  # spans
_HIDDEN = 0.01  # spans of noise that steady motion may hide
_WHITE = 0.25  # the share of a single input's wander that its offset does not take up
_SLACK = 3.0  # deviations of x round the route
_MOST_NOISE = 0.05  # spans. Beyond this x is jumping about, which no branch explains.

_HYPOTHESIS = np.dtype(
    [
        *[(name, np.int64) for name in ("first", "second")],  # the nodes that it lies between
        ("outlier", np.bool_),  # whether it took the last sample for one
        *[
            (name, np.float64)
            for name in (
                *("cost", "misfit", "weight"),  # the misfit is the cost of the present sample
                *("share", "rate", "offset"),  # the Kalman state, and below it the covariances
                *("place_place", "place_rate", "place_offset", "rate_rate", "rate_offset", "offset_offset"),
                "way",  # 1 as the route was taught, and −1 against that
                "retreat",  # how far it is behind the furthest place that it reached that way, in spans
                "retraced",  # the change in y over that retreat
                "reckoned",  # the change in y since x last moved, which rests on the rate alone
                "backed",  # spans travelled against the route
                "age",  # spans from it to the end of the route
                "freshness",  # the weight of its lap in a mean over laps
                "upset",  # from 0 to 1, after it turned where the route did not. It fades with distance.
                "residual",  # from x to the route, in x's units
                *("y", "y_change", "y_doubt"),
                *("reading", "reading_doubt"),  # what `summarise` is to summarise
            )
        ],
    ]
)
_STATE = np.dtype(
    [
        ("adrift", np.float64),  # the cost of being on no branch
        ("adrift_weight", np.float64),
        ("leader", np.int64),
        ("evidence", np.float64),  # how much the present sample will count once it is past
        ("offset_variance", np.float64),  # of a lap's x from the taught one, for a single input
        ("slack", np.float64),  # spans of x that are no cause for doubt
        ("dead_band", np.float64),  # spans
        ("y_slack", np.float64),
        ("rate_departure", np.float64),  # the share by which the rate has lately differed from the taught one
        ("stillness", np.float64),  # 1 while x stands still, and near 0 while it moves
        ("teaching", np.bool_),
        ("horizon", np.int64),  # the newest node that may be matched
        # The search for new hypotheses: the spans moved since it last ran, and where it had got to.
        ("unsearched", np.float64),
        *[(name, np.int64) for name in ("cursor", "passes", "laps")],
    ]
)


class Belief(NamedTuple):
    motion: Motion
    hypotheses: Records
    state: Records
    variances: Floats  # of each input round the route
    scratch: Floats  # two rows, with a number for each axis


class Summary(NamedTuple):
    """The hypotheses' readings of y: their mean on the leader's branch, and how they differ."""

    value: float
    deviation: float  # on that branch
    rivalry: float  # the root mean square distance to the other branches
    low: float
    high: float


def new_belief(inputs: int) -> Belief:
    hypotheses = np.zeros(_HYPOTHESES, _HYPOTHESIS)
    hypotheses["cost"] = DEAD
    return Belief(
        new_motion(inputs), hypotheses, np.zeros(1, _STATE), np.ones(inputs), np.zeros((2, inputs + 1))
    )


@kernel
def misfit(surprise: float) -> float:
    """Minus the log of Student's t at so many squared deviations, less that at none."""
    return (_DEGREES + 1) / 2 * math.log(1 + surprise / _DEGREES)


@kernel
def set_tolerances(belief: Belief, route: Route) -> None:
    state, shape, inputs = belief.state[0], route.shape[0], len(belief.variances)
    # A coarse polyline cuts corners by about its spacing squared.
    corner = max(_LEAST_WANDER, shape.spacing**2)
    # Noise shows only once x slows down. Until then it may be as large as a stride.
    state.slack = max(_SLACK * RESOLUTION, min(belief.motion.gait[0].usual_stride, _HIDDEN))
    for axis in range(inputs):
        scale = route.scales[axis]
        noise = min(belief.motion.axes[axis].noise * scale.per_span, _MOST_NOISE)
        # The gaps that were measured between laps include the noise.
        wander = _WANDER_TOLERANCE**2 * ((scale.wander * scale.per_span) ** 2 - noise**2)
        wander = math.sqrt(max(wander, corner**2))
        variance = noise**2 + (wander * _WHITE if inputs == 1 else wander) ** 2
        belief.variances[axis] = variance / scale.per_span**2
        state.offset_variance = (wander / scale.per_span) ** 2 if inputs == 1 else 0.0
        state.dead_band = max(state.dead_band if axis else 0.0, DEAD_BAND * noise)
        state.slack = max(state.slack, _SLACK * math.sqrt(noise**2 + wander**2))
    state.y_slack = _BRANCH_GAP * shape.y_scale + 3 * shape.y_noise
    state.stillness = RESOLUTION / (RESOLUTION + belief.motion.gait[0].travel)
    state.evidence = looks(belief.motion.gait[0].travel)


@kernel
def weigh(belief: Belief) -> None:
    """Set the weights, and then put the present sample's misfits into the costs."""
    state = belief.state[0]
    least, state.leader = DEAD, 0
    for index in range(len(belief.hypotheses)):
        hypothesis = belief.hypotheses[index]
        if hypothesis.cost + hypothesis.misfit < least - 1e-9:
            least, state.leader = hypothesis.cost + hypothesis.misfit, index
    total = 0.0
    for hypothesis in belief.hypotheses:
        hypothesis.weight = 0.0
        if hypothesis.cost < DEAD:
            hypothesis.weight = math.exp(least - hypothesis.cost - hypothesis.misfit)
            hypothesis.cost += state.evidence * hypothesis.misfit
            total += hypothesis.weight
    for hypothesis in belief.hypotheses:
        hypothesis.weight /= max(total, 1.0)
    state.adrift_weight = 1 / (1 + math.exp(state.adrift + _ADRIFT_MISFIT - least))
    state.adrift += state.evidence * _ADRIFT_MISFIT
    _normalise(belief)


@kernel
def weigh_measurement(belief: Belief, route: Route, y: float) -> None:
    """Charge the hypotheses that are on another branch than `y`.

    Lesser errors are not charged, so that the belief stays as good as a blind one, and no better.
    """
    state = belief.state[0]
    for hypothesis in belief.hypotheses:
        if hypothesis.cost < DEAD:
            miss = wrapped(y - hypothesis.y, route.shape[0].y_period)
            excess = miss**2 / (state.y_slack**2 + (2 * hypothesis.y_doubt) ** 2) - 1
            if excess > 0:
                hypothesis.cost += min(misfit(9 * excess), _ADRIFT_Y_MISFIT + _ADRIFT_MISFIT)
            elif not state.evidence:  # a standstill is no rehearsal
                hypothesis.upset = 0.0
    state.adrift += _ADRIFT_Y_MISFIT
    _normalise(belief)


@kernel
def _normalise(belief: Belief) -> None:
    """Count costs from the least. Being moved is always possible, and whatever is less likely is dropped."""
    state = belief.state[0]
    least = state.adrift
    for hypothesis in belief.hypotheses:
        least = min(least, hypothesis.cost)
    state.adrift = min(state.adrift - least, MOVED)
    for hypothesis in belief.hypotheses:
        hypothesis.cost = (
            hypothesis.cost - least if hypothesis.cost - least < MOVED + _ADRIFT_Y_MISFIT else DEAD
        )


@kernel
def summarise(hypotheses: Records, branch_gap: float, period: float) -> Summary:
    """Of the `reading`s that are not NaN. Those within `branch_gap` of the likeliest are on its branch."""
    centre, most, total = math.nan, 0.0, 0.0
    for hypothesis in hypotheses:
        if hypothesis.weight > 0 and not math.isnan(hypothesis.reading):
            total += hypothesis.weight
            if hypothesis.weight > most * (1 + 1e-9):
                centre, most = hypothesis.reading, hypothesis.weight
    own, mean, square, rivalry, low, high = 0.0, 0.0, 0.0, 0.0, math.inf, -math.inf
    for hypothesis in hypotheses:
        if hypothesis.weight > 0 and not math.isnan(hypothesis.reading):
            gap, weight = wrapped(hypothesis.reading - centre, period), hypothesis.weight / total
            if abs(gap) <= branch_gap:
                weight *= hypothesis.freshness / (
                    1 + (_SLACK**2 * hypothesis.reading_doubt / branch_gap) ** 2
                )
                own, mean = own + weight, mean + weight * gap
                square += weight * (gap * gap + hypothesis.reading_doubt**2)
            else:
                rivalry += weight * gap * gap
                if weight > _PLAUSIBLE:
                    low, high = min(low, gap), max(high, gap)
    mean /= own
    deviation = math.sqrt(max(square / own - mean * mean, 0.0))
    return Summary(centre + mean, deviation, math.sqrt(rivalry), min(low - mean, 0.0), max(high - mean, 0.0))


@kernel
def leader(belief: Belief) -> Record:
    return belief.hypotheses[belief.state[0].leader]
