"""The channel of a monitor, which has no target, and carries on without a tag that has no reading."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from streamest.core.durations import SECOND
from streamest.core.estimate import Estimate, Quality
from streamest.core.state import State
from streamest.engine.agenda import Agenda
from streamest.engine.channels.channel import Channel
from streamest.engine.channels.inputs import Inputs, Tap, tap_silent_after
from streamest.engine.channels.late import Target
from streamest.engine.channels.periodic import PeriodicChannel
from streamest.engine.channels.sampled import SampledChannel
from streamest.engine.codecs.codec import Sample
from streamest.engine.config.wiring import MonitorWiring, Wiring
from streamest.engine.plan import Plan
from streamest.engine.sensors.feed import Feed
from streamest.engine.tally import Tally
from streamest.engine.time.sequence import Mode

if TYPE_CHECKING:
    from streamest.monitor.monitor import Monitor

_OVERDUE = 1.5  # intervals of another sender's. A reading held for longer would look like a fault.


class Tags(Inputs):
    """Inputs of which any one will do. Those with no reading are NaN."""

    def __init__(self, wiring: Wiring, feed_of: Mapping[str, Feed]) -> None:
        super().__init__(wiring, feed_of)
        taps = iter(self.taps)
        self.taps_of = [[*islice(taps, len(wiring.meaning(name).reach))] for name, _ in wiring.named_inputs]
        """Those that each input reads."""

    def row_at(self, time: int) -> list[float] | None:
        held = [math.nan if (value := self._reading(tap, time)) is None else value for tap in self.taps]
        if all(map(math.isnan, held)):
            return None
        row = [math.nan if self._is_overdue(tap, time) else v for tap, v in zip(self.taps, held, strict=True)]
        row = held if all(map(math.isnan, row)) else row
        if not self._derived:
            return row
        unread = {tap for tap, value in zip(self.taps, row, strict=True) if math.isnan(value)}
        values = zip(self._worked_out(row, time), self.taps_of, strict=True)
        return [value if unread.isdisjoint(taps) else math.nan for value, taps in values]

    def silent_after(self) -> int:
        return max(map(tap_silent_after, self.distinct))

    def fresh_for(self, time: int, longest: int) -> int:
        return longest

    def _is_overdue(self, tap: Tap, time: int) -> bool:
        times, own = tap.sensor.times, self._own_time(tap, time)
        if not times or own is None or own <= times[-1] or tap.signal in tap.feed.plan.states:
            return False
        intervals = 1 if tap.feed is self.first.feed else _OVERDUE
        return 0 < intervals * tap.sensor.interval <= own - times[-1]


class Watching(Channel):
    """It learns while `learn_when` holds, or else for its first stretch."""

    inputs: Tags
    inputs_class = Tags
    wiring: MonitorWiring

    def __init__(
        self, plan: Plan, key: str, feed_of: Mapping[str, Feed], tally: Tally, agenda: Agenda
    ) -> None:
        super().__init__(plan, key, feed_of, tally, agenda)
        self._is_open = True  # whether the first stretch is still going on
        self._elapsed, self._stepped = 0, cast(int | None, None)

    def take_undated(self, feed: Feed, sample: Sample, arrival: int) -> bool:
        return False

    def export_state(self) -> State:
        return super().export_state() | {"channel.stretch": [self._is_open, self._elapsed, self._stepped]}

    def restore_state(self, state: State, now: int) -> None:
        """A reference that comes from elsewhere, as from history, is complete."""
        super().restore_state(state, now)
        complete = [not self._monitor.can_judge, 0, None]
        self._is_open, self._elapsed, self._stepped = state.get("channel.stretch", complete)

    @property
    def _monitor(self) -> "Monitor":
        return cast("Monitor", self.model)

    def _own_target(self, feed: Feed, sample: Sample, arrival: int) -> Target | None:
        return None

    def _step(self, time: int, row: Any, target: Target | None, now: int, scored: bool) -> Estimate:
        monitor, names = self._monitor, self.wiring.inputs
        if not self.wiring.learn_when and self._goes_on(time):
            self._add(row, time)
            missing = tuple(name for name, value in zip(names, row, strict=True) if math.isnan(value))
            reason = "learning the reference" + f", which waits for {', '.join(missing)}" * bool(missing)
            return monitor.answer(None, None, None, Quality.WARMING, reason, missing=missing)
        answer = monitor.step(row, time=time / SECOND)
        if self.wiring.learn_when and self.inputs.may_learn(time, now):
            self._add(row, time)
        if answer.missing:
            for place in cast(tuple[int, ...], answer.missing):
                if any(tap.sensor.verdict == "frozen" for tap in self.inputs.taps_of[place]):
                    monitor.blame_frozen(answer, place)
            answer.missing = tuple(names[int(place)] for place in answer.missing)
        if answer.suspects:
            answer.suspects = tuple(names[int(place)] for place in answer.suspects)
        return answer

    def _goes_on(self, time: int) -> bool:
        """The first stretch lasts as long as was stated, and until there is enough to judge by."""
        if self._is_open:
            self._elapsed += 0 if self._stepped is None else max(time - self._stepped, 0)
            self._stepped, (samples, length) = time, self.wiring.first_stretch
            enough = self._monitor.samples >= samples and self._elapsed >= length
            self._is_open = not (enough and self._monitor.can_judge)
        return self._is_open

    def _add(self, row: Sequence[float], time: int) -> None:
        before = self._monitor.samples
        self._monitor.learn(row, time=time / SECOND)
        self._kept_back()
        if self._monitor.samples > before:
            self.learned += 1
            self.tally.learned += 1
            self.refit_wanted = True


class PeriodicWatch(Watching, PeriodicChannel):
    pass


class SampledWatch(Watching, SampledChannel):
    """While the first input is not being read, the next that is makes the steps."""

    def take(self, feed: Feed, sample: Sample, arrival: int, mode: Mode) -> None:
        if mode != "no step" and (pacer := self._pacer(feed, sample, arrival)) is not self.inputs.first:
            self._cut_scan_short(arrival)
            self._pace_by(pacer)
        super().take(feed, sample, arrival, mode)

    def export_state(self) -> State:
        return super().export_state() | {"channel.pacer": self.inputs.taps.index(self.inputs.first)}

    def restore_state(self, state: State, now: int) -> None:
        super().restore_state(state, now)
        self._pace_by(self.inputs.taps[state.get("channel.pacer", 0)])

    def _pacer(self, feed: Feed, sample: Sample, arrival: int) -> Tap:
        taps, slots, values = self.inputs.taps, feed.plan.slots, sample.values
        if taps[0].feed is feed and not math.isnan(values[self.plan.first_slot]):
            return taps[0]
        held = [tap for tap in taps if tap.feed is feed and not math.isnan(values[slots[tap.signal]])]
        if 2 * len(held) > len(taps) and taps[0].feed is feed:  # a scan that has left the first out
            return held[0]
        live = (tap for tap in taps if tap.sensor.times and arrival <= tap_silent_after(tap))
        return next(live, self.inputs.first)
