"""A linear model on the memory state of a signal u, which is scaled by its taught range.

    v = polynomial(u) + Σ cᵢ·stopᵢ + Σ dⱼ·rateⱼ

A stop, s ← clip(s + Δu, −r, r), is u less a play operator: the first two terms are a Prandtl–Ishlinskii
model. A rate is u less its first-order lag. It serves both for y from x and for the inverse's x from y.
"""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Record, Records
from streamest.core.compiled import kernel
from streamest.tracker.motion import LOOK
from streamest.tracker.regression import Regression, forget, new_regression, refit

RADII = (0.01, 0.025, 0.05, 0.09, 0.14, 0.2, 0.28, 0.38)  # spans
_LAGS = (1.0, 3.0, 9.0, 27.0, 81.0, 243.0)  # samples
_ROOTS = tuple(math.sqrt(radius) for radius in RADII)
# A state holds 1, u, u², u³, each stop over the root of its radius, and each rate. Then comes room for v.
PLACE, FIRST_STOP = 1, 4
STATIC = FIRST_STOP + len(RADII)
DYNAMIC = STATIC + len(_LAGS)

STROKE = 1.5 / LOOK  # looks between two solutions: a model that followed every sample would only seem good
_MEMORY = 100 / LOOK  # looks
_RIDGE = 0.05  # times the mean square residual
_LEAST_RIDGE = 1e-8
_RESCALE = 1.2  # a range that has changed by this factor makes the model begin again
_RELEARNED = 4000  # nodes, at most, when it does

_FRAME = np.dtype(
    [
        *[(name, np.float64) for name in ("centre", "span", "v_centre", "v_span")],
        ("residual", np.float64),  # the root mean square of the fit's, in spans of v
        ("travelled", np.float64),  # spans since it began
        ("cursor", np.int64),  # the next node to learn
    ]
)


class MemoryModel(NamedTuple):
    frame: Records
    taught: Floats  # the state at the last node learned
    live: Floats
    regression: Regression


def new_memory_model(features: int) -> MemoryModel:
    return MemoryModel(
        np.zeros(1, _FRAME), np.zeros(features + 1), np.zeros(features + 1), new_regression(features)
    )


@kernel
def move(state: Floats, frame: Record, signal: float, ticks: float) -> None:
    """Move a state on to the next value of its signal, so many samples later."""
    u = min(max((signal - frame.centre) / frame.span, -2.0), 2.0)
    change, bounded = u - state[PLACE] if state[0] else 0.0, min(max(u, -0.5), 0.5)
    state[0], state[PLACE], state[2], state[3] = 1.0, u, bounded**2, bounded**3
    for index in range(len(RADII)):
        root = _ROOTS[index]
        state[FIRST_STOP + index] = min(max(state[FIRST_STOP + index] + change / root, -root), root)
    for index in range(len(state) - 1 - STATIC):
        state[STATIC + index] = (state[STATIC + index] + change) / (1 + ticks / _LAGS[index])


@kernel
def stop(state: Floats, index: int) -> float:
    """From −1 to 1."""
    return float(state[FIRST_STOP + index] / _ROOTS[index])


@kernel
def rescale(model: MemoryModel, source: Record, target: Record, shape: Record) -> bool:
    """Begin again from the latest nodes if either range has changed much. Gives whether it has."""
    frame, span, v_span = (
        model.frame[0],
        source.high - source.low,
        target.high - target.low + shape.y_resolution,
    )
    if (
        frame.span / _RESCALE <= span <= frame.span * _RESCALE
        and frame.v_span / 2 <= v_span <= frame.v_span * 2
    ):
        frame.cursor = max(frame.cursor, shape.oldest + 1)
        return False
    frame.centre, frame.span = (source.low + source.high) / 2, span
    frame.v_centre, frame.v_span = (target.low + target.high) / 2, v_span
    frame.cursor, frame.residual = max(shape.oldest + 1, shape.newest - _RELEARNED), LOOK
    frame.travelled = 0.0
    forget(model.regression, 0.0)
    model.regression.totals[0].solutions = model.regression.totals[0].unsolved = 0.0
    for index in range(len(model.taught)):
        model.taught[index] = 0.0
    return True


@kernel
def settle(model: MemoryModel) -> None:
    """Solve for the coefficients. The worse the model fits, the more they are shrunk."""
    frame = model.frame[0]
    for _ in range(2):
        frame.residual = math.sqrt(refit(model.regression, _RIDGE * frame.residual**2 + _LEAST_RIDGE, 0.0))
    forget(model.regression, _MEMORY)


@kernel
def copy_state(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]
