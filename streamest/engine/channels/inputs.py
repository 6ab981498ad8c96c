"""An estimator's view of its signals: what each was at a given time, and whether that can be relied on.

Every time here is by the clock of the first input.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from streamest.core.durations import in_words
from streamest.engine.channels.windows import value_of
from streamest.engine.config import Wiring
from streamest.engine.config.derived import Expression
from streamest.engine.plan import LEAST_SKEW
from streamest.engine.sensors.feed import Feed
from streamest.engine.sensors.sensor import Sensor
from streamest.engine.time.delay import JITTER
from streamest.engine.time.offsets import LONGEST_SCAN, offset, scan_span
from streamest.engine.time.stamps import is_epoch

_NO_VALUE, _TOO_SHORT = (
    "it has no finite value",
    "too little of its window has readings, or it has no finite value",
)


class Tap(NamedTuple):
    signal: str
    lag: int
    feed: Feed
    sensor: Sensor


def tap_of(signal: str, feed: Feed, lag: int = 0) -> Tap:
    return Tap(signal, lag, feed, feed.sensors[signal])


class Inputs:
    def __init__(self, wiring: Wiring, feed_of: Mapping[str, Feed]) -> None:
        self.taps = [tap_of(signal, feed_of[signal], lag) for signal, lag in wiring.lagged]
        self.first = self.taps[0]
        self.clock = self.first.feed.clock
        self.distinct = list({tap.signal: tap for tap in self.taps}.values())
        self._feed_of = feed_of
        self._elsewhere = [
            tap
            for tap in self.taps
            if tap.feed is not self.first.feed
            and tap.feed.clock.stamped
            and tap.signal not in tap.feed.plan.states
        ]
        self._derived = [
            (name, wiring.meaning(name), lag) for name, lag in wiring.named_inputs if wiring.derives
        ]
        self._side = {name: wiring.meaning(name) for name in wiring.settings.signals()}
        self._side_taps = {signal: tap_of(signal, feed_of[signal]) for signal in wiring.side_signals}
        self._set_points = wiring.settings.signals_are_set_points
        self._switch = wiring.meaning(wiring.learn_when) if wiring.learn_when else None

    def row_at(self, time: int) -> list[float] | None:
        """The inputs as of that time, or of its scan, or None if any is missing, bad or too old."""
        row = self._readings(time)
        if row is None or not self._derived:
            return row
        row = self._worked_out(row, time)
        return None if any(map(math.isnan, row)) else row

    def signals_at(self, time: int, now: int) -> dict[str, float]:
        """The values of the signals that the method's settings name, for those that have one."""
        if not self._side:
            return {}
        values = {name: self._beside(each, time, now, self._set_points) for name, each in self._side.items()}
        return {name: value for name, value in values.items() if not math.isnan(value)}

    def may_learn(self, time: int, now: int) -> bool:
        return not self._switch or abs(self._beside(self._switch, time, now, is_state=True)) > 0

    def silent_after(self) -> int:
        """The arrival time at which the first of the inputs will have been silent too long."""
        return min(map(tap_silent_after, self.distinct))

    def fresh_for(self, time: int, longest: int) -> int:
        """How long after `time` the held readings stay fresh, up to `longest`."""
        for tap in self.taps:
            age = (self._own_time(tap, time) or 0) - tap.sensor.times[-1]
            if age > 0:
                longest = min(longest, tap.sensor.max_age - age)
        return longest

    def scan(self, feed: Feed) -> int:
        """How far apart the first input and a reading of that feed can be, and belong to one scan."""
        if feed is self.first.feed:  # whose clock ticks with each message, and so several times a scan
            return scan_span(self.first.sensor.interval, 0)
        return scan_span(self.clock.interval, feed.clock.interval)

    def is_due(self, tap: Tap, time: int) -> bool:
        """Whether, going by its pace, that input's reading of the scan at this time has yet to come."""
        times, own = tap.sensor.times, self._own_time(tap, time)
        if tap.lag or not times or own is None or own <= times[-1] or tap.signal in tap.feed.plan.states:
            return False
        scan, age = self.scan(tap.feed), own - times[-1]
        if not scan or not scan < age <= tap.sensor.max_age:
            return False
        if interval := tap.sensor.interval:
            return (age + scan) % interval <= 2 * scan
        return abs(age - self.first.sensor.interval) <= scan

    def awaited(self, time: int, now: int) -> bool:
        """Whether an input may yet get a newer sample up to that time, or its step is still to come."""
        return not self.first_reached(time, now) or not all(
            self._has_reached(tap, time, now) for tap in self.taps
        )

    def is_held_back(self, time: int, now: int) -> bool:
        """Whether another sender's reading for that time is overdue, and so may be on its way.

        Unless that sender is silent, it must be a regular one, and is given up on while the histories last.
        """
        for tap in self._elsewhere:
            sensor, clock = tap.sensor, tap.feed.clock
            if not sensor.times or (own := self._own_time(tap, time)) is None or own <= (clock.latest or 0):
                continue
            overdue = 0 < (sensor.interval or clock.interval) <= own - sensor.times[-1] + self.scan(tap.feed)
            is_recent = (self.clock.latest or 0) - time < LEAST_SKEW
            if overdue and (now > tap_silent_after(tap) or (is_recent and sensor.is_regular)):
                return True
        return False

    def first_reached(self, time: int, now: int) -> bool:
        return self._has_reached(self.first._replace(lag=0), time, now)

    def faults(self, time: int, now: int) -> list[tuple[Tap, str]]:
        """Each input that has no reading to rely on, and why."""
        return [(tap, cause) for tap in self.taps if (cause := self._fault(tap, time, now))]

    def why_stale(self, time: int, now: int) -> str:
        signals: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for tap, cause in self.faults(time, now):
            signals[cause][tap.signal] = None
        if not signals and self._derived and (readings := self._readings(time)):
            for (name, meaning, _), value in zip(
                self._derived, self._worked_out(readings, time), strict=True
            ):
                if math.isnan(value):
                    signals[_TOO_SHORT if any(meaning.reach.values()) else _NO_VALUE][name] = None
        return "; ".join(f"{', '.join(names)}: {cause}" for cause, names in signals.items())

    def clocks_disagree(self, other: Feed) -> str:
        apart = abs(self.clock.delay.least - other.clock.delay.least)
        first = self.first.feed.plan.name
        return (
            f"the stamps of sources {first} and {other.plan.name} are {in_words(apart)} apart on arrival: "
            f'set their clocks or timezone, or if {first} is only slow, give it clock = "synchronized"'
        )

    def _readings(self, time: int) -> list[float] | None:
        row = []
        for tap in self.taps:
            if (value := self._reading(tap, time)) is None:
                return None
            row.append(value)
        return row

    def _worked_out(self, readings: list[float], time: int) -> list[float]:
        """The inputs as they are named, from the readings of the taps."""
        unused = iter(readings)
        return [
            value_of(meaning, dict(zip(meaning.reach, unused, strict=False)), partial(self._past, time - lag))
            for _, meaning, lag in self._derived
        ]

    def _past(self, time: int, signal: str) -> tuple[Sensor, int]:
        feed = self._feed_of[signal]
        return feed.sensors[signal], time + (offset(self.clock, feed.clock) or 0)

    def _beside(self, meaning: Expression, time: int, now: int, is_state: bool) -> float:
        """The value of a switch, a set point or an error's size, or NaN if it has none."""
        present = {}
        for signal in meaning.reach:
            if (value := self._side_value(self._side_taps[signal], time, now, is_state)) is None:
                return math.nan
            present[signal] = value
        return present[signal] if meaning.is_signal else value_of(meaning, present, partial(self._past, time))

    def _own_time(self, tap: Tap, time: int) -> int | None:
        """When to read that input, by its own clock."""
        if tap.feed is self.first.feed:
            return time - tap.lag
        apart = offset(self.clock, tap.feed.clock)
        return None if apart is None else time - tap.lag + apart

    def _reading(self, tap: Tap, time: int) -> float | None:
        if (own := self._own_time(tap, time)) is None:
            return None
        times = tap.sensor.times
        has_later = not tap.lag and times and times[-1] > own
        return tap.sensor.fresh_at(own, self.scan(tap.feed) if has_later else 0)

    def _has_reached(self, tap: Tap, time: int, now: int) -> bool:
        own = self._own_time(tap, time)
        if own is None or tap.signal in tap.feed.plan.states:
            return True
        if not tap.feed.clock.stamped:  # its next sample will be dated after now
            if len(tap.sensor.times) < 2:  # with no pace to go by, any scan is possible
                return now > own + LONGEST_SCAN
            return now >= own and (now > own + self.scan(tap.feed) or not self.is_due(tap, time))
        return bool(tap.sensor.times) and tap.sensor.times[-1] >= own

    def _fault(self, tap: Tap, time: int, now: int) -> str | None:
        sensor, clock = tap.sensor, tap.feed.clock
        if not sensor.times:
            return "no reading yet"
        if now > (deadline := tap_silent_after(tap)):
            if clock.age > clock.silence >= now - clock.heard - clock.age:
                return (
                    f"its samples come over {in_words(clock.silence)} late, or its stamp has stopped "
                    '(if it is a simulator, or its clock has fallen behind, set clock = "simulated")'
                )
            return f"silent for over {in_words(deadline - sensor.heard)}"
        if self._reading(tap, time) is not None:
            return None
        if (own := self._own_time(tap, time)) is None:
            return self.clocks_disagree(tap.feed)
        if is_epoch(own + tap.lag) != is_epoch(sensor.times[-1]):
            return "epoch and relative times cannot be compared"
        if (place := sensor.place_at(own)) < 0:
            return "no reading that early"
        if math.isinf(sensor.values[place]):
            return tap.sensor.fault
        if own < sensor.thinned_until:
            return f"max_history keeps only a reading every {in_words(sensor.grid)} that far back"
        return f"older than {in_words(sensor.max_age)}"

    def _side_value(self, tap: Tap, time: int, now: int, is_state: bool) -> float | None:
        """A switch or set point is sent when it changes, so it ages only by a stated `max_age`."""
        sensor = tap.sensor
        if not sensor.times:
            return None
        own = self._own_time(tap, time)
        clock, undated = self.clock, not tap.feed.clock.stamped
        if undated and time == clock.latest and clock.age <= JITTER:
            own = now  # it governs all that arrives after it, whatever the sensors' clock says
        elif undated and clock.delay.real:
            own = time + clock.delay.least
        elif own is None or is_epoch(own) != is_epoch(sensor.times[-1]):
            # An operator's switch seldom shares the sensors' kind of clock.
            own = now if is_epoch(sensor.times[-1]) else sensor.times[-1]
        return sensor.held_at(own) if is_state and not tap.feed.source.max_age else sensor.fresh_at(own)


def tap_silent_after(tap: Tap) -> int:
    clock, sensor = tap.feed.clock, tap.sensor
    if sensor.heard >= clock.heard:
        return clock.heard + clock.silence
    # The sender has spoken since, and left this signal out.
    return min(clock.heard + clock.silence, sensor.heard + max(clock.silence, sensor.max_age))
