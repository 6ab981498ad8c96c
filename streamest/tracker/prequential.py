"""Prequential scoring: how measurements judge the estimate from x alone.

That estimate is worked out at every sample, so each measurement is a rehearsal of running blind. Rehearsals
teach the experts' expected errors, calibrate the blind bounds, and show whether the plant drifts.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.online.conformal import Calibration, new_calibration, observe
from streamest.tracker.experts import EXPERTS, PER_OPINION, RECORD, SURFACE, reset, score
from streamest.tracker.motion import looks
from streamest.tracker.route.polyline import has_lapped, wrapped

# A receipt lets a measurement judge the estimate made at its time. It holds the opinions, and then these.
SAMPLE, VALUE, ERROR, QUANTILE, CARRIED, TREND, RECEIPT = range(
    EXPERTS * PER_OPINION, EXPERTS * PER_OPINION + 7
)
SURFACE_EVERY = 8  # samples, at most, between two rehearsals of the surface
_GAIN_MEMORY = 1000.0  # looks
_LATE = 1.5  # usual gaps, after which measurements have stopped
_SIGNIFICANT = 2.0  # standard errors
_PACE_MEMORY = 300.0  # samples
_GAP_MEMORY = 5.0  # measurements
_OFFSET_LIFE = 5.0  # usual gaps between measurements, over which the last one's error is forgotten

_STATE = np.dtype(
    [
        ("samples", np.float64),  # answered
        ("taught_sample", np.float64),  # the last of those that was measured
        ("taught_at", np.float64),  # their count when that measurement came
        ("usual_gap", np.float64),  # in samples, between measurements
        ("unchecked", np.float64),  # spans moved since the route was last renewed
        ("unscored", np.float64),  # looks
        ("drift", np.float64),  # how far y may have drifted in that way
        ("extent", np.float64),  # of x's range, when the rehearsals began
        *[(name, np.float64) for name in ("pace", "moves")],  # the mean looks of a sample, and over how many
        ("miss", np.float64),  # the last error
        ("offset", np.float64),  # the same, if its estimate was not in doubt
        ("value", np.float64),  # the last estimate
        # Fading sums, for the regression of the error on the offset that was carried, and on the laps' trend.
        *[(name, np.float64) for name in ("carried_error", "carried_square")],
        *[(name, np.float64) for name in ("trend_error", "trend_square", "trend_chance")],
    ]
)


class Rehearsals(NamedTuple):
    state: Records
    records: Records  # one for each expert
    calibration: Calibration
    receipt: Floats


def new_rehearsals(coverage: float) -> Rehearsals:
    state, calibration = np.zeros(1, _STATE), new_calibration(coverage)
    return Rehearsals(state, np.zeros(EXPERTS, RECORD), calibration, np.zeros(RECEIPT))


@kernel
def is_teaching(state: Record) -> bool:
    """Whether measurements are still coming."""
    return bool(state.samples - state.taught_at <= _LATE * max(state.usual_gap, 1.0))


@kernel
def carried_offset(state: Record) -> float:
    """What is left of the last measured error."""
    return float(
        state.offset / (1 + ((state.samples - state.taught_at) / (_OFFSET_LIFE * (1 + state.usual_gap))) ** 2)
    )


@kernel
def gain(product: float, square: float) -> float:
    """How far a correction has proved worth following, from 0 to 1."""
    return min(max(product / (square + 1e-300), 0.0), 1.0)


@kernel
def trend_gain(state: Record) -> float:
    """The same for the trend from lap to lap, as far as that is beyond chance."""
    return gain(state.trend_error - _SIGNIFICANT * math.sqrt(state.trend_chance), state.trend_square)


@kernel
def note_arrival(state: Record, sample: float) -> float:
    """Take in that a sample was measured: which, or NaN. Gives the samples since the last such."""
    gap, ticks = state.samples - state.taught_at, sample - state.taught_sample
    state.usual_gap += (min(gap, 2 * state.usual_gap + _GAP_MEMORY) - state.usual_gap) / _GAP_MEMORY
    state.taught_at, state.taught_sample = state.samples, sample
    return float(min(ticks if ticks >= 1 else max(gap, 1.0), 4 * state.usual_gap + _GAP_MEMORY**2))


@kernel
def outgrow(rehearsals: Rehearsals, shape: Record) -> None:
    """Once x's range has doubled, the rehearsals were of a smaller plant, or of its noise. Forget them."""
    state = rehearsals.state[0]
    if shape.extent > 2 * state.extent:
        state.extent, shape.rejoined, rehearsals.calibration.progress[0].seen = shape.extent, 0.0, 0
        state.carried_error = state.carried_square = 0.0
        state.trend_error = state.trend_square = state.trend_chance = 0.0
        for record in rehearsals.records:
            reset(record)


@kernel
def rehearse(
    rehearsals: Rehearsals, shape: Record, receipt: Floats, y: float, travel: float, several: bool
) -> None:
    """Judge the estimate that went out with a receipt. The sample has moved `travel` spans."""
    state, error = rehearsals.state[0], wrapped(y - receipt[VALUE], shape.y_period)
    state.miss, state.offset = error, 0.0 if math.isnan(error + receipt[ERROR]) else error
    if travel == 0:
        return
    # Bounds are for a share of the samples, so a fast one must not count for many slow ones.
    state.moves = min(state.moves + 1, _PACE_MEMORY)
    state.pace += (looks(travel) - state.pace) / state.moves
    weight = min(looks(travel), state.pace)
    for expert in range(EXPERTS):
        # Until the route has come back to itself, only the surface is asked what it is there to answer.
        if has_lapped(shape) or (expert == SURFACE and several):
            share = min(SURFACE_EVERY * weight, 1.0) if expert == SURFACE and several else weight
            score(rehearsals.records[expert], shape, receipt[PER_OPINION * expert :], y, share)
    if math.isnan(error + receipt[CARRIED]) or not (receipt[ERROR] > 0 and (has_lapped(shape) or several)):
        return
    state.unscored += weight
    if state.unscored >= 1:
        state.unscored -= 1
        observe(rehearsals.calibration, min(abs(error) / receipt[ERROR], 1e6), receipt[QUANTILE])
    fade, trend = 1 - weight / _GAIN_MEMORY, 0.0 if math.isnan(receipt[TREND]) else receipt[TREND]
    uncorrected = error + trend_gain(state) * trend
    state.carried_error = fade * state.carried_error + weight * receipt[CARRIED] * error
    state.carried_square = fade * state.carried_square + weight * receipt[CARRIED] ** 2
    state.trend_error = fade * state.trend_error + weight * trend * uncorrected
    state.trend_square = fade * state.trend_square + weight * trend**2
    state.trend_chance = fade * state.trend_chance + weight * (trend * uncorrected) ** 2
