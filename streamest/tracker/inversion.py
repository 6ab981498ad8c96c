"""The x that gives a wanted y.

Of the taught strokes that reach the wanted y, the one that came past nearest to where we are now shows what
moving there will do. What is left between that stroke and us is carried along as an offset, which fades.
While blind, the hysteresis model takes over where it is credible.
"""

import math

from streamest.core.arrays import Record
from streamest.core.compiled import kernel
from streamest.tracker.hysteresis import Hysteresis, modelled_inverse
from streamest.tracker.route import PER_AXIS, SMOOTH, Route, cell, earlier_pass, onward

STATUSES = ("reachable", "flat", "unreachable")
REACHABLE, FLAT, UNREACHABLE = range(len(STATUSES))

_X, _Y = SMOOTH, SMOOTH + PER_AXIS
_PASSES = 48  # the most recent ones through the wanted y
_FLAT = 0.03  # y's span for each of x's, below which y does not tell x
_TRUST = 15.0  # in a blind y, for each span that the wanted one moves
_FALLING_SHORT = 10.0  # spans: any stroke that gets there is a better guide
_OFFSET_LIFE = 0.5  # spans


@kernel
def invert(
    route: Route,
    hysteresis: Hysteresis,
    conditions: Record,
    x: float,
    y: float,
    wanted: float,
    blind: bool,
    sure: bool,
) -> tuple[float, int]:
    """The x to move to from (x, y), and its status. An unreachable y gets the x that comes nearest.

    If the last inverse was applied, then a blind `y` says little more than the y that it aimed for. It is let
    in slowly, since each of its leaps would reverse x, and with it the real plant.
    """
    applied = abs(x - conditions.last_inverse) < 0.01 * route.scales[0].span
    if blind and applied:
        trust = min(_TRUST * abs(wanted - conditions.last_wanted) * route.scales[1].per_span, 1.0) * sure
        y = conditions.last_wanted + trust * (y - conditions.last_wanted)
    inverse, status = _solve(route, conditions, x, y, wanted)
    if blind and status == REACHABLE:
        modelled = modelled_inverse(route, hysteresis, wanted)
        inverse = inverse if math.isnan(modelled) else modelled
    conditions.last_inverse, conditions.last_wanted = math.nan if status == UNREACHABLE else inverse, wanted
    return inverse, status


@kernel
def _solve(route: Route, conditions: Record, x: float, y: float, wanted: float) -> tuple[float, int]:
    shape, across, up = route.shape[0], route.scales[0], route.scales[1]
    if not up.per_span:
        return x, FLAT if wanted == y else UNREACHABLE
    band = 3 * shape.y_noise + 0.003 * up.span
    level = min(max(wanted, up.low + band), up.high - band) if 4 * band < up.span else wanted
    across.seek_low, across.seek_high = -math.inf, math.inf
    up.seek_low, up.seek_high = level - band, level + band
    backing = 0.0 if conditions.retraces else 2.0 if conditions.hysteretic else 0.3

    best, least, status, before = math.nan, math.inf, UNREACHABLE, shape.newest
    for _ in range(_PASSES):
        first, last = earlier_pass(route, before)
        before = first
        # A run that holds a peak of y is two strokes, split at the node that is nearest the wanted side.
        peak = _peak(route, first, last, level)
        for half in range(2):
            start, end = (first, peak) if half else (peak, last)
            rise = cell(route, end, _Y) - cell(route, start, _Y)
            if rise == 0:
                continue
            run = cell(route, end, _X) - cell(route, start, _X)
            share = (wanted - cell(route, start, _Y)) / rise
            target = cell(route, start, _X) + min(max(share, 0.0), 1.0) * run
            forwards = (rise > 0) == (wanted > y)
            gap, offset = _approach(route, start if forwards else end, forwards, target, wanted, x, y, run)
            short = abs(rise) * max(-share, share - 1, 0.0)
            gap += (
                (0.0 if forwards else backing)
                + 3 * short * up.per_span
                + (_FALLING_SHORT if short > band else 0.0)
            )
            if gap < least - 1e-9:
                fade = max(1 - abs(target + offset - x) * across.per_span / _OFFSET_LIFE, 0.0)
                # The nodes at its ends lie outside the band, perhaps far outside.
                level_run = cell(route, end - 1, _X) - cell(route, start + 1, _X) if end - start > 2 else run
                within = min(abs(rise), 2 * band) if end - start > 2 else abs(rise)
                flat = within * up.per_span < _FLAT * abs(level_run) * across.per_span
                status = UNREACHABLE if short > band else FLAT if flat else REACHABLE
                best, least = target + (0.0 if short > band else fade * offset), gap
        if before <= shape.oldest:
            break
    return best, status


@kernel
def _peak(route: Route, first: int, last: int, level: float) -> int:
    """The furthest node of a run that turns back to the side of `level` it came from, or else its first."""
    side, peak = cell(route, first, _Y) - level, first
    if side * (cell(route, last, _Y) - level) > 0:
        for number in range(first, last + 1):
            if side * cell(route, number, _Y) < side * cell(route, peak, _Y):
                peak = number
    return peak


@kernel
def _approach(
    route: Route, number: int, forwards: bool, target: float, wanted: float, x: float, y: float, run: float
) -> tuple[float, float]:
    """Walk from (target, wanted) back down its stroke to the level `y`.

    Gives how near the stroke comes to (x, y), in spans, and the offset in x from it at that level.
    """
    across, up = route.scales[0], route.scales[1]
    stride = (1 + int(0.004 / (route.shape[0].spacing + 1e-4))) * (-1 if forwards else 1)
    way = math.copysign(1.0, run if forwards else -run)
    near_x, near_y, least, furthest = target, wanted, math.inf, target * way
    for _ in range(400):
        far_x, far_y = cell(route, number, _X), cell(route, number, _Y)
        if (far_y - y) * (near_y - y) <= 0:
            offset = x - (
                near_x + (far_x - near_x) * ((y - near_y) / (far_y - near_y) if far_y != near_y else 0.0)
            )
            return min(least, abs(offset) * across.per_span), offset
        # A stroke that falls short of the level is a poorer guide than one that is as far to the side.
        least = min(least, abs(far_x - x) * across.per_span + 2 * abs(far_y - y) * up.per_span)
        near_x, near_y, furthest = far_x, far_y, min(furthest, far_x * way)
        number = onward(route, number, stride)
        if number < 0 or cell(route, number, _X) * way > furthest + 0.01 * across.span:
            break
    return least, 0.0
