"""Asking each expert for its opinion of y, from x alone. The opinions go into the receipt."""

import math
from typing import NamedTuple

from streamest.core import reasons
from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.tracker.experts import (
    DYNAMIC_MODEL,
    EXPERTS,
    NEIGHBOURS,
    NOVELTY,
    PER_OPINION,
    ROUTE,
    STATIC_MODEL,
    SURFACE,
    expected_error,
    opine,
)
from streamest.tracker.hypotheses.matching import Matched
from streamest.tracker.memory.actuator import consult_actuator
from streamest.tracker.motion import DEAD_BAND
from streamest.tracker.prequential import SURFACE_EVERY, TREND, is_teaching, trend_gain
from streamest.tracker.route.polyline import steepness
from streamest.tracker.state import Filter
from streamest.tracker.surface import krige, nearest_distance

_TREND_HORIZON = 4.0  # spans after teaching, for which a trend from lap to lap is extrapolated
_MISSHAPEN = 3.0  # typical errors, for each unit of distance from the taught memory states
_UNSEEN = 3.0  # times the trend that is extrapolated: how far y may drift
_BEYOND = 0.02  # spans past a single input's range
_BESIDE = 0.05  # spans of remoteness from the taught passes
_CURVED = 0.025  # the same, at which the ground's curvature may double the error
_SURE = 0.05  # of y's scale: with a smaller expected error, and a usual one, the route needs no surface
_RATE_MATTERS = 0.015  # of y's scale: the least error that the rates must remove, and they must halve it
_NEW_RATE = 15.0  # the mean leverage of the rates


class Consulted(NamedTuple):
    outside: float  # spans from x to what was taught
    off_route: float
    objection: int  # a reason that stands whatever the expected error


@kernel
def consult(model: Filter, x: Floats, ticks: float, matched: Matched) -> Consulted:
    state, receipt = model.rehearsals.state[0], model.rehearsals.receipt
    for record in model.rehearsals.records:
        record.weight = 1.0
    receipt[TREND] = matched.trend * (matched.age + min(state.unchecked, _TREND_HORIZON))
    state.drift = _UNSEEN * trend_gain(state) * abs(matched.trend) * state.unchecked
    value = matched.y.value + trend_gain(state) * receipt[TREND]
    novelty = model.route.shape[0].y_deviation * (model.belief.state[0].adrift_weight + matched.upset)
    if len(x) == 1:
        return _with_memory(model, x[0], ticks, value, matched.y.deviation, novelty)
    return _with_surface(model, x, value, matched, novelty)


@kernel
def _with_memory(
    model: Filter, x: float, ticks: float, value: float, spread: float, novelty: float
) -> Consulted:
    route, rehearsals, scale = model.route, model.rehearsals, model.route.scales[0]
    records, outside = rehearsals.records, max(max(scale.low - x, x - scale.high), 0.0) * scale.per_span
    opine(rehearsals.receipt, ROUTE, value, spread, novelty + steepness(route) * outside)
    noise, teaching = model.belief.motion.axes[0].noise * scale.per_span, is_teaching(rehearsals.state[0])
    distance, leverage = consult_actuator(
        model.actuator, route, x, noise, ticks, teaching, rehearsals.receipt
    )
    # An expert that fits badly has the wrong form, which it makes up for only in the states that were taught.
    for expert in range(NEIGHBOURS):
        rehearsals.receipt[PER_OPINION * expert + NOVELTY] += _MISSHAPEN * records[expert].typical * distance
    new_rate = leverage > _NEW_RATE
    objection = (
        reasons.NEW_RATE if new_rate and _rate_matters(records, route.shape[0].y_scale) else reasons.GOOD
    )
    # The linear models are too alike to have a vote each.
    dynamic = records[DYNAMIC_MODEL].typical < records[STATIC_MODEL].typical and not new_rate
    records[STATIC_MODEL if dynamic or objection == reasons.NEW_RATE else DYNAMIC_MODEL].weight = 0.0
    beyond = outside > _BEYOND + DEAD_BAND * noise
    return Consulted(outside, math.nan, reasons.BEYOND_THE_RANGE if beyond else objection)


@kernel
def _rate_matters(records: Records, y_scale: float) -> bool:
    """Whether teaching has shown that y depends on the rate. On one sine wave, any loop looks like a lag."""
    without, dynamic = math.inf, records[DYNAMIC_MODEL]
    for expert in range(EXPERTS):
        if expert != DYNAMIC_MODEL and records[expert].tried:
            without = min(without, records[expert].lifelong)
    return bool(dynamic.tried and without - dynamic.lifelong > max(_RATE_MATTERS * y_scale, dynamic.lifelong))


@kernel
def _with_surface(model: Filter, x: Floats, value: float, matched: Matched, novelty: float) -> Consulted:
    route, rehearsals, shape = model.route, model.rehearsals, model.route.shape[0]
    # Beside a route, the ground may be as steep as along it.
    spread, record = (
        matched.y.deviation + steepness(route) * matched.residual / shape.extent,
        rehearsals.records[ROUTE],
    )
    opine(rehearsals.receipt, ROUTE, value, spread, novelty)
    usual = 2 * expected_error(record, shape, 0.0, 0.0) + record.typical
    sure = expected_error(record, shape, spread, novelty) < min(
        usual, _SURE * shape.y_scale + 2 * shape.y_noise
    )
    on_trial = is_teaching(rehearsals.state[0]) and model.belief.motion.gait[0].samples % SURFACE_EVERY == 0
    if on_trial or not sure:
        ground = krige(route, model.scratch, x, model.belief.state[0].horizon)
        # On smooth ground, the error grows faster with distance than kriging's deviation does.
        curvature = ground.deviation * min(ground.remoteness / _CURVED, 1.0)
        opine(rehearsals.receipt, SURFACE, ground.y, ground.deviation, curvature)
        if not (sure or math.isnan(ground.y)):
            off_route = min(matched.residual, nearest_distance(route, model.scratch, x))
            beside = ground.remoteness > _BESIDE
            return Consulted(
                ground.remoteness, off_route, reasons.BESIDE_THE_ROUTE if beside else reasons.GOOD
            )
    return Consulted(0.0, matched.residual, reasons.GOOD)
