"""Measurements so far outside the target's range that following them would drown all that was learned.

One value over and over is a sensor's fault code, and is not learned. A run of different values means that
what came before was the fault, or an idle plant, and the model must begin again.
"""

import numpy as np

from streamest.core.arrays import Record
from streamest.core.compiled import kernel

_APART = 10.0  # times the range of the run itself
_LONG_RUN = 16

SCREEN = np.dtype(
    [
        ("ordinary", np.int64),  # how many measurements were
        ("begin_again", np.bool_),
        *[(name, np.float64) for name in ("low", "high")],  # of the ordinary measurements
        ("length", np.int64),  # of the run of far ones
        *[(name, np.float64) for name in ("run_low", "run_high", "last_far")],
        ("varied", np.bool_),  # whether there has been more than one far value, in this run or earlier ones
        ("any_far", np.bool_),
    ]
)


@kernel
def is_far(screen: Record, y: float, ranges: float) -> bool:
    """Whether `y` is more than so many `ranges` from the ordinary measurements."""
    return bool(max(screen.low - y, y - screen.high) > ranges * (screen.high - screen.low))


@kernel
def is_fault_code(screen: Record, y: float, ranges: float) -> bool:
    """Take in a measurement."""
    if not screen.ordinary:
        screen.low = screen.high = y
    if not is_far(screen, y, ranges):
        _end_run(screen)
        screen.ordinary += 1
        screen.low, screen.high = min(screen.low, y), max(screen.high, y)
        return False
    if screen.length and y == screen.last_far and screen.high > screen.low:
        return True
    screen.run_low = min(screen.run_low, y) if screen.length else y
    screen.run_high = max(screen.run_high, y) if screen.length else y
    screen.varied |= screen.any_far and y != screen.last_far
    screen.length, screen.last_far, screen.any_far = screen.length + 1, y, True
    if screen.length == _LONG_RUN:
        if stands_apart(screen) and screen.run_high > screen.run_low:
            screen.begin_again, screen.low, screen.high = True, screen.run_low, screen.run_high
        screen.varied = True
        _end_run(screen)
    return False


@kernel
def stands_apart(screen: Record) -> bool:
    """Whether the latest measurements have nothing to do with those before them."""
    gap = max(screen.low - screen.run_high, screen.run_low - screen.high)
    return bool(screen.length > 0 and gap > _APART * (screen.run_high - screen.run_low))


@kernel
def _end_run(screen: Record) -> None:
    """Far values that vary are the plant's own, such as pulses, and become ordinary."""
    if screen.length and screen.varied:
        screen.low, screen.high = min(screen.low, screen.run_low), max(screen.high, screen.run_high)
        screen.varied = screen.any_far = False
    screen.length = 0
