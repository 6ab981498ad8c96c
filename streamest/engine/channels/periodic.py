"""Stepping at each multiple of a period, by our own clock."""

import math

from streamest.core.estimate import Quality
from streamest.engine.channels.channel import Channel
from streamest.engine.codecs.codec import Sample
from streamest.engine.sensors.feed import Feed
from streamest.engine.time.offsets import offset_to_ours
from streamest.engine.time.sequence import Mode
from streamest.engine.time.stamps import is_epoch

_MOST_MISSED = 10_000  # steps that are worth catching up on


class PeriodicChannel(Channel):
    """Every target is paired as a late one."""

    def take(self, feed: Feed, sample: Sample, arrival: int, mode: Mode) -> None:
        if math.isinf(self.alarm):
            self.reschedule(arrival)
        if target := self._own_target(feed, sample, arrival):
            self.late.add(target)
        if self.late.waiting:
            self._learn_late(self.alarm - offset_to_ours(self.inputs.clock), arrival)

    def ring(self, due: int, now: int) -> None:
        clock = self.inputs.clock
        # Nothing but a message ends a silence, so the steps until now need no catching up.
        silent = due > (silent_after := self.inputs.silent_after()) or clock.latest is None
        self.reschedule(now if silent or now - due > _MOST_MISSED * self._period else due + 1)
        time = due - offset_to_ours(clock)
        undated = not clock.live and not is_epoch(time)
        row = None if silent or undated else self.inputs.row_at(time)
        if row is not None:
            valid_for = self.inputs.fresh_for(time, silent_after - due)
            self._publish(estimate := self._step(time, row, None, due, True), time, None, due, valid_for)
            self._relay(estimate, time, None, answered=True)
        else:
            reason = self.inputs.why_stale(time, due) or f"{self.inputs.first.signal}: no live reading yet"
            if reason != self._stale_reason:
                self._publish_none(Quality.STALE, reason, due, None, due)
        self._learn_late(time + 1, due)

    def reschedule(self, now: int) -> None:
        self._set_alarm(now + -now % self._period)

    @property
    def _period(self) -> int:
        assert self.wiring.every
        return self.wiring.every
