"""An estimator's view of its signals: what each was at a given time, and whether that can be relied on."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from streamest.core.durations import in_words
from streamest.engine.config import Wiring
from streamest.engine.feed import Feed
from streamest.engine.history import History
from streamest.engine.stamps import is_epoch


class Tap(NamedTuple):
    signal: str
    lag: int
    feed: Feed
    history: History


class Inputs:
    def __init__(self, wiring: Wiring, feed_of: Mapping[str, Feed]) -> None:
        def tap(signal: str, lag: int = 0) -> Tap:
            return Tap(signal, lag, feed_of[signal], feed_of[signal].histories[signal])

        self.taps = [tap(*lagged) for lagged in wiring.lagged]
        self.first = self.taps[0]
        self._distinct = list({tap.signal: tap for tap in self.taps}.values())
        self._side = [tap(signal) for signal in wiring.settings.signals()]
        self._set_points = wiring.settings.signals_are_set_points
        self._switch = tap(wiring.learn_when) if wiring.learn_when else None

    def row_at(self, time: int) -> list[float] | None:
        """The inputs as of that time, or None if any is missing or too old."""
        row = []
        for _, lag, _, history in self.taps:
            value = history.fresh_at(time - lag)
            if value is None:
                return None
            row.append(value)
        return row

    def signals_at(self, time: int, now: int) -> dict[str, float]:
        """The values of the signals that the method's settings name, for those that have one."""
        if not self._side:
            return {}
        values = {tap.signal: _side_value(tap, time, now, self._set_points) for tap in self._side}
        return {signal: value for signal, value in values.items() if value is not None}

    def may_learn(self, time: int, now: int) -> bool:
        return not self._switch or bool(_side_value(self._switch, time, now, is_state=True))

    def silent_after(self) -> int:
        """The arrival time at which the first of the inputs will have been silent too long."""
        return min(map(_silent_after, self._distinct))

    def fresh_for(self, time: int, longest: int) -> int:
        """How long after `time` the held readings stay fresh, up to `longest`."""
        for _, lag, _, history in self.taps:
            age = time - lag - history.times[-1]
            if age > 0:
                longest = min(longest, history.max_age - age)
        return longest

    def awaited(self, time: int, now: int) -> bool:
        """Whether an input may yet get a newer sample up to that time, or its step is still to come."""
        return not _has_reached(self.first, time, now) or not all(
            _has_reached(tap, time - tap.lag, now) for tap in self.taps
        )

    def first_passed(self, time: int, now: int) -> bool:
        return _has_reached(self.first, time + 1, now)

    def why_stale(self, time: int, now: int) -> str:
        signals: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for tap in self.taps:
            if cause := _fault(tap, time, now):
                signals[cause][tap.signal] = None
        return "; ".join(f"{', '.join(names)}: {cause}" for cause, names in signals.items())


def _silent_after(tap: Tap) -> int:
    clock, history = tap.feed.clock, tap.history
    if history.heard >= clock.heard:
        return clock.heard + clock.silence
    # The sender has spoken since, and left this signal out.
    return min(clock.heard + clock.silence, history.heard + max(clock.silence, history.max_age))


def _has_reached(tap: Tap, time: int, now: int) -> bool:
    if not tap.feed.source.time:  # its next sample will be dated after now
        return now >= time
    return bool(tap.history.times) and tap.history.times[-1] >= time


def _fault(tap: Tap, time: int, now: int) -> str | None:
    history = tap.history
    if not history.times:
        return "no reading yet"
    if now > (deadline := _silent_after(tap)):
        return f"silent for over {in_words(deadline - history.heard)}"
    if history.fresh_at(time - tap.lag) is not None:
        return None
    if is_epoch(time) != is_epoch(history.times[-1]):
        return "epoch and relative times cannot be compared"
    if time - tap.lag < history.times[0]:
        return "no reading that early"
    return f"older than {in_words(history.max_age)}"


def _side_value(tap: Tap, time: int, now: int, is_state: bool) -> float | None:
    """A switch or set point is sent when it changes, so it does not age unless its source has a `max_age`."""
    look_up = tap.history.held_at if is_state and not tap.feed.source.max_age else tap.history.fresh_at
    return look_up(_own_time(tap, time, now))


def _own_time(tap: Tap, time: int, now: int) -> int:
    """When to read a side signal. An operator's switch seldom shares the sensors' kind of clock."""
    if not tap.history.times or is_epoch(tap.history.times[-1]) == is_epoch(time):
        return time
    return now if is_epoch(tap.history.times[-1]) else tap.history.times[-1]
