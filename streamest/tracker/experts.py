"""The experts' expected errors, and the one rule that combines their opinions.

An opinion is a value and two doubts: the *spread* of what it was drawn from, and the *novelty* of the present
state to this expert. Its expected error is

    a + b·spread + c·novelty

Each measurement teaches a, b and c in proportion to their shares of that sum. So c keeps its prior until the
expert has been tried on something new, and errors on the taught path cannot make it trusted off it.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.route.polyline import wrapped

ROUTE, STATIC_MODEL, DYNAMIC_MODEL, NEIGHBOURS, EXPERTS = range(5)
SURFACE = STATIC_MODEL  # with several inputs it has that seat, and the last two are empty
VALUE, SPREAD, NOVELTY, PER_OPINION = range(4)

_UNTRIED = 0.015  # of y's scale: the prior of a
_PRIOR_GAINS = (0.0, 0.7, 1.0)  # a, b and c
_PRIOR_WEIGHTS = (1.0, 10.0, 10.0)  # looks that those are worth
_LEAST_GAIN = 0.4  # of b and c, so that a doubt is never ignored
_MEMORY = 120.0  # looks
_LIFE = 5000.0  # looks
_OUTLIER = 6.0  # expected errors: a larger one counts as this many
_UNUSUAL = 0.5  # the share of a disagreement, and of a spread beyond the mean one, that counts as untested

RECORD = np.dtype(
    [
        ("gains", np.float64, PER_OPINION),
        ("weights", np.float64, PER_OPINION),
        ("tried", np.float64),  # looks
        ("typical", np.float64),  # its mean error, whatever its doubts
        *[(name, np.float64) for name in ("lifelong", "life")],  # the same over far more looks, and how many
        ("spread", np.float64),  # its mean spread
        ("weight", np.float64),  # in the present answer
    ]
)


class Combined(NamedTuple):
    value: float
    error: float  # expected, the disagreement included
    novelty: float  # the part of that which is due to novelty
    unusual: float  # the part that is due to disagreement, or to more spread than usual


@kernel
def reset(record: Record) -> None:
    record.tried = record.typical = record.spread = record.lifelong = record.life = 0.0
    for term in range(PER_OPINION):
        record.gains[term], record.weights[term] = _PRIOR_GAINS[term], _PRIOR_WEIGHTS[term]


@kernel
def opine(opinions: Floats, expert: int, value: float, spread: float, novelty: float) -> None:
    start = PER_OPINION * expert
    opinions[start + VALUE], opinions[start + SPREAD], opinions[start + NOVELTY] = value, spread, novelty


@kernel
def expected_error(record: Record, shape: Record, spread: float, novelty: float) -> float:
    usual = record.gains[0] if record.tried else _UNTRIED * shape.y_scale + shape.y_noise
    doubts = record.gains[SPREAD] * spread + record.gains[NOVELTY] * novelty
    return float(max(usual, shape.y_resolution) + doubts)


@kernel
def score(record: Record, shape: Record, opinion: Floats, y: float, looks: float) -> None:
    """A step of expectation–maximisation, for errors with a Laplace distribution."""
    error = abs(wrapped(y - opinion[VALUE], shape.y_period))
    if not (error >= 0 and opinion[SPREAD] >= 0 and opinion[NOVELTY] >= 0):
        return
    expected = expected_error(record, shape, opinion[SPREAD], opinion[NOVELTY])
    record.gains[0], excess = expected_error(record, shape, 0.0, 0.0), min(error / expected, _OUTLIER) - 1
    for term in range(PER_OPINION):
        share = looks * record.gains[term] * (opinion[term] if term else 1.0) / expected
        record.weights[term] = min(record.weights[term] + share, _MEMORY)
        gain = record.gains[term] * (1 + excess * share / record.weights[term])
        record.gains[term] = max(gain, _LEAST_GAIN) if term else gain
    record.tried = min(record.tried + looks, _MEMORY)
    record.life = min(record.life + looks * (record.tried == _MEMORY), _LIFE)
    record.lifelong += looks * (record.typical - record.lifelong) / (record.life + looks)
    record.spread += looks * (opinion[SPREAD] - record.spread) / record.tried
    record.typical += looks * (error - record.typical) / record.tried


@kernel
def combine(records: Records, shape: Record, opinions: Floats, single_input: bool) -> Combined:
    """Weigh each opinion by its expected error⁻⁴. The mean's expected error includes their disagreement.

    Independent errors would call for −2, but these have much in common. The spread is taken at its
    mean: where it is large the place is hard for every expert, also for those that do not notice. An expert
    whose `weight` comes in as 0 is not heard.
    """
    centre, least = math.nan, math.inf
    for expert in range(len(records)):
        record, opinion = records[expert], opinions[PER_OPINION * expert :]
        heard = record.weight > 0 and not math.isnan(opinion[VALUE])
        # A linear model's spread is its residual, which is the same at every place.
        spread = opinion[SPREAD] if single_input and ROUTE < expert < NEIGHBOURS else record.spread
        record.weight = expected_error(record, shape, spread, opinion[NOVELTY]) if heard else math.inf
        if single_input and expert != ROUTE:  # a memory model may not suit the plant at all
            record.weight += shape.y_scale / (1 + record.tried) ** 2
        if record.weight < least:
            centre, least = opinion[VALUE], record.weight
    total, mean, error, novelty, excess = 0.0, 0.0, 0.0, 0.0, 0.0
    for expert in range(len(records)):
        record, opinion = records[expert], opinions[PER_OPINION * expert :]
        weight = record.weight = (least / record.weight) ** 4 if record.weight < math.inf else 0.0
        if weight > 0:
            total, mean = total + weight, mean + weight * wrapped(opinion[VALUE] - centre, shape.y_period)
            error += weight * expected_error(record, shape, opinion[SPREAD], opinion[NOVELTY])
            novelty += weight * record.gains[NOVELTY] * opinion[NOVELTY]
            excess += weight * max(opinion[SPREAD] - record.spread, 0.0)
    value, disagreement = centre + mean / total, 0.0
    for expert in range(len(records)):
        if records[expert].weight > 0:
            records[expert].weight /= total
            gap = wrapped(opinions[PER_OPINION * expert + VALUE] - value, shape.y_period)
            disagreement += records[expert].weight * abs(gap)
    unusual = _UNUSUAL * (disagreement + excess / total)
    return Combined(value, error / total + disagreement, novelty / total, unusual)


@kernel
def standing(records: Records, expert: int) -> float:
    """The weight that an expert would have by its typical error alone."""
    total = 0.0
    for other in records:
        if other.tried:
            total += ((records[expert].typical + 1e-300) / (other.typical + 1e-300)) ** 4
    return 1 / max(total, 1.0)
