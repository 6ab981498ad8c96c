"""Working out a derived signal at any time from its signals' histories, so that it needs no state of its own.

A reading holds until the next, or until it is stale.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping

import numpy as np

from streamest.core.arithmetic import evaluate
from streamest.core.arrays import Floats, Ints
from streamest.core.durations import SECOND
from streamest.core.samples import LARGEST
from streamest.engine.config.derived import Expression, Window
from streamest.engine.time.history import History

LEAST_COVER = (
    0.8  # of a window's weight, so that a short outage does not spoil a long mean for its whole length
)

# A signal's history, and the time asked for by that history's clock.
Pasts = Callable[[str], tuple[History, int]]


def value_of(expression: Expression, present: Mapping[str, float], pasts: Pasts | None = None) -> float:
    """NaN if there is none. Only an expression that looks back needs the `pasts`."""

    def look_up(name: str | Window) -> float:
        if isinstance(name, str):
            return present[name]
        assert pasts
        return _rate(name, present, pasts) if name.function == "rate" else _average(name, pasts)

    value = float(evaluate(expression.program, look_up))
    return value if abs(value) <= LARGEST else math.nan


def _rate(window: Window, present: Mapping[str, float], pasts: Pasts) -> float:
    """(f(t) − f(t − T)) / T, for each second. Without T, between the first signal's last two readings."""
    back = length = window.length
    if not length:
        history, time = pasts(next(iter(window.of.reach)))
        if (place := history.place_at(time)) < 1:
            return math.nan
        back, length = time - history.times[place - 1], history.times[place] - history.times[place - 1]
        if length > history.max_age:
            return math.nan

    def earlier(signal: str) -> float:
        history, time = pasts(signal)
        return math.nan if (value := history.fresh_at(time - back)) is None else value

    change = evaluate(window.of.program, present.__getitem__) - evaluate(window.of.program, earlier)
    return float(change * SECOND / length)


def _average(window: Window, pasts: Pasts) -> float:
    """∫ f w dt / ∫ w dt, where w is 1 for a mean, and exp(−age / T) for a first-order filter."""
    held = {signal: _held(*pasts(signal), window.reach) for signal in window.of.reach}
    changes = [times for times, _ in held.values()]
    starts = changes[0] if len(changes) == 1 else np.unique(np.concatenate(changes))
    if len(changes) > 1:
        held = {
            s: (starts, values[times.searchsorted(starts, "right") - 1])
            for s, (times, values) in held.items()
        }
    values = evaluate(window.of.program, lambda signal: held[signal][1])
    edges = np.append(starts, 0) / window.length
    weights = np.diff(np.exp(edges) if window.function == "filter" else edges)
    known = np.isfinite(values)
    cover = weights.sum(where=known)
    return float(weights[known] @ values[known] / cover) if cover >= LEAST_COVER else math.nan


def _held(history: History, time: int, reach: int) -> tuple[Ints, Floats]:
    """The signal as steps from −reach to 0: when each begins, and its value, or NaN for none."""
    first, end = max(0, history.place_at(time - reach)), bisect_right(history.times, time)
    times = np.frombuffer(history.times[first:end], np.int64) - time
    values = np.frombuffer(history.values[first:end])
    lasts = history.max_age + history.grid * (times + time < history.thinned_until)
    gaps = np.flatnonzero(np.diff(times, append=0) > lasts)
    places, ends = np.r_[0, gaps + 1], np.r_[-reach, (times + lasts)[gaps]]
    values = np.insert(np.where(np.isfinite(values), values, np.nan), places, np.nan)
    return np.maximum(np.insert(times, places, ends), -reach), values
