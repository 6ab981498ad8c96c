"""Stepping on each sample of the first input, once the rest of its scan is in."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from streamest.core.durations import SECOND
from streamest.core.estimate import Quality
from streamest.core.state import State
from streamest.engine.agenda import Agenda
from streamest.engine.channels.channel import Channel
from streamest.engine.channels.inputs import Tap
from streamest.engine.channels.late import Target
from streamest.engine.codecs.codec import Sample
from streamest.engine.plan import Plan
from streamest.engine.sensors.feed import Feed
from streamest.engine.tally import Tally
from streamest.engine.time.clock import LEAST_SILENCE
from streamest.engine.time.offsets import offset
from streamest.engine.time.sequence import Mode


class _Scan(NamedTuple):
    """A step that waits for other inputs."""

    time: int
    stamp: Any
    answered: bool
    deadline: int
    target: Target | None


class SampledChannel(Channel):
    """Its alarm ends the wait for a scan, and announces silence."""

    def __init__(
        self, plan: Plan, key: str, feed_of: Mapping[str, Feed], tally: Tally, agenda: Agenda
    ) -> None:
        super().__init__(plan, key, feed_of, tally, agenda)
        self._apart: set[str] = set()  # the inputs that last came in another message than the first one
        self._scan: _Scan | None = None
        self._pace_by(self.inputs.first)

    @property
    def is_settled(self) -> bool:
        return super().is_settled and not (self._scan or self._apart)

    def take(self, feed: Feed, sample: Sample, arrival: int, mode: Mode) -> None:
        target, row = self._own_target(feed, sample, arrival), self._own_row(feed, sample)
        is_first = feed is self.inputs.first.feed and not math.isnan(sample.values[self._first_slot])
        # While the first input stands still, only another's change can renew the estimate.
        if mode == "no step" or not (is_first or (self._on_change and self._inputs_in(feed, sample))):
            if row is not None and target:  # an old sample, which needs no history
                self._learn(row, Target(target.time, arrival, target.value))
            else:
                self._take_others(feed, sample, target, arrival, mode)
            return

        if self._scan:
            self._end_scan(arrival, superseded=self._on_change)
        time, answered, wait = sample.time, mode == "answered", 0
        if row is None:
            self._apart.difference_update(self._inputs_in(feed, sample))
            wait = self._wait_for_scan(time)
        elif self._apart:
            self._apart.clear()
        if self._on_change:
            time = max(time - (offset(self.inputs.clock, feed.clock) or 0), self.inputs.clock.latest or time)
            # A change that was held back is the present state, unless another follows it at once.
            if mode == "backlog" or (answered and feed.clock.age > LEAST_SILENCE and sample.when != "latest"):
                answered, wait = True, LEAST_SILENCE
        if wait:
            stamp = arrival / SECOND if sample.stamp is None else sample.stamp
            self._scan = _Scan(time, stamp, answered, arrival + wait, target)
            if arrival + wait < self.alarm:
                self._set_alarm(arrival + wait)
        else:
            self._answer(time, sample.stamp, answered, row, target, arrival)

    def ring(self, due: int, now: int) -> None:
        if self._scan and due < self._scan.deadline:
            self._set_alarm(self._scan.deadline)
            return
        if self._scan:
            self._end_scan(due)
        if self._stale_reason or not self._seq:
            return
        if (deadline := self.inputs.silent_after()) > due:
            if deadline < self.alarm:
                self._set_alarm(deadline)
        else:
            self._announce_stale(due + 1, due)

    def reschedule(self, now: int) -> None:
        if not math.isinf(self.alarm):
            self._scan = self._scan and self._scan._replace(deadline=now)
            self._set_alarm(now)

    def finish(self, now: int) -> None:
        self._cut_scan_short(now)
        super().finish(now)

    def _cut_scan_short(self, now: int) -> None:
        if self._scan:
            self._end_scan(min(now, self._scan.deadline))

    def note_clock_reset(self, feed: Feed, now: int) -> None:
        self._cut_scan_short(now)
        super().note_clock_reset(feed, now)

    def export_state(self) -> State:
        scan = self._scan and [*self._scan[:-1], self._scan.target and [*self._scan.target]]
        return super().export_state() | {"channel.scan": scan, "channel.apart": sorted(self._apart)}

    def restore_state(self, state: State, now: int) -> None:
        super().restore_state(state, now)
        self._apart = set(state.get("channel.apart", ()))
        if scan := state.get("channel.scan"):
            time, stamp, answered, deadline, target = scan
            self._scan = _Scan(time, stamp, answered, deadline, target and Target(*target))

    def _pace_by(self, first: Tap) -> None:
        """Let that input's samples make the steps."""
        self.inputs.first, self.inputs.clock = first, first.feed.clock
        self._others = [tap for tap in self.inputs.taps if tap is not first and not tap.lag]
        self._first_slot, self._on_change = first.feed.plan.slots[first.signal], first.feed.source.on_change

    def _take_others(
        self, feed: Feed, sample: Sample, target: Target | None, arrival: int, mode: Mode
    ) -> None:
        """A sample that makes no step."""
        if target:
            self.late.add(target)
        read = self._inputs_in(feed, sample) if mode != "no step" else []
        self._apart.update(read)
        if self._scan:
            if read and not self._wait_for_scan(self._scan.time):
                self._end_scan(arrival)
            return
        if self.late.waiting:
            self._learn_late(math.inf, arrival)
        if mode == "answered" and self._seq and not self._stale_reason:
            ended = (math.isinf(sample.values[feed.plan.slots[signal]]) for signal in read)
            if any(ended):  # the estimate that stands rests on a reading that has been ended
                self._announce_stale(arrival, arrival)

    def _inputs_in(self, feed: Feed, sample: Sample) -> list[str]:
        slots, values = feed.plan.slots, sample.values
        return [
            tap.signal
            for tap in self._others
            if tap.feed is feed and not math.isnan(values[slots[tap.signal]])
        ]

    def _wait_for_scan(self, time: int) -> int:
        """The longest that the step for that time should wait for inputs that are due, or 0 if none is."""
        inputs, longest = self.inputs, 0
        for tap in self._others:
            if tap.signal in self._apart and inputs.is_due(tap, time):
                longest = max(longest, inputs.scan(tap.feed))
        return longest

    def _end_scan(self, now: int, superseded: bool = False) -> None:
        assert self._scan
        (time, stamp, answered, _, target), self._scan = self._scan, None
        self._answer(time, stamp, answered and not superseded, None, target, now)

    def _answer(
        self,
        time: int,
        stamp: Any,
        answered: bool,
        own_row: Sequence[float] | None,
        target: Target | None,
        now: int,
    ) -> None:
        inputs, late = self.inputs, self.late
        row = inputs.row_at(time) if own_row is None else own_row
        if target and own_row is None and inputs.is_held_back(time, now):
            late.add(target)
            target = None
        if late.waiting:
            self._learn_late(time - inputs.scan(self._target.feed), now)
            if row is not None and not target:
                target = late.claim(time, now)
            self._learn_late(time, now)
        # Learning goes by stamps alone, so that a delay on the way changes no model.
        estimate = None if row is None else self._step(time, row, target, now, answered)
        if row is None and target:
            late.note_unpaired(time, now)
        if late.waiting:
            self._learn_late(math.inf, now)
        if self.outlet:
            self._relay(estimate, time, stamp, answered)
        if not answered:
            return

        silent_after = inputs.silent_after() if own_row is None else inputs.clock.heard + inputs.clock.silence
        if estimate is None or now > silent_after:
            self._publish_none(Quality.STALE, inputs.why_stale(time, now), time, stamp, now)
            return
        if silent_after < self.alarm:
            self._set_alarm(silent_after)
        valid_for = inputs.fresh_for(time, silent_after - now) if own_row is None else silent_after - now
        self._publish(estimate, time, stamp, now, valid_for)

    def _announce_stale(self, as_of: int, now: int) -> None:
        clock = self.inputs.clock
        time = (clock.latest or 0) + (as_of - clock.heard if clock.delay.real else 0)
        if reason := self.inputs.why_stale(time, as_of):
            self._publish_none(Quality.STALE, reason, now, None, now)
