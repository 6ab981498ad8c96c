"""The two ways to step: on each sample of the first input, or on a period."""

import math

from streamest.core.estimate import Quality
from streamest.engine.channel import Channel
from streamest.engine.feed import Feed, Mode
from streamest.engine.payloads import Sample
from streamest.engine.stamps import is_epoch

_MOST_MISSED = 10_000  # periodic steps that are worth catching up on


class SampledChannel(Channel):
    """Steps on each sample of its first input. Its alarm announces silence."""

    def take(self, feed: Feed, sample: Sample, arrival: int, mode: Mode) -> None:
        time, values, inputs = sample.time, sample.values, self.inputs
        if feed is not inputs.first.feed or mode == "no step" or math.isnan(values[self.plan.first_slot]):
            self._expect(feed, sample, arrival)
            self.learn_late(math.inf, arrival)
            return

        y = values[self._target_slot] if feed is self._target_feed else math.nan
        row = self.plan.own_row(values) if self.plan.own_row else None
        whole = row is not None and not math.isnan(sum(row))
        if not whole:
            row = inputs.row_at(time)
        if self.late.waiting:
            self.learn_late(time, arrival)
            if row is not None and math.isnan(y):
                y = self.late.claim(time, arrival)
        # Learning goes by stamps alone, so that a delay on the way changes no model.
        estimate = None if row is None else self._step(time, row, y, arrival, mode == "answered")
        if row is None and not math.isnan(y):
            self.late.note_unpaired(time, arrival)
        if self.late.waiting:
            self.learn_late(math.inf, arrival)
        if mode != "answered":
            return

        silent_after = arrival + feed.clock.silence if whole else inputs.silent_after()
        if estimate is None or arrival > silent_after:
            self._publish_none(Quality.STALE, inputs.why_stale(time, arrival), sample, arrival)
            return
        if silent_after < self.alarm:
            self._agenda.set_alarm(self, silent_after)
        valid_for = silent_after - arrival if whole else inputs.fresh_for(time, silent_after - arrival)
        self._publish(estimate, time, sample.stamp, arrival, valid_for)

    def ring(self, due: int, now: int) -> None:
        if self._stale_reason:
            return
        if (deadline := self.inputs.silent_after()) > due:
            self._agenda.set_alarm(self, deadline)
        else:
            reason = self.inputs.why_stale(self.inputs.first.feed.clock.latest or 0, due + 1)
            self._publish_none(Quality.STALE, reason, None, due)

    def reschedule(self, now: int) -> None:
        if not math.isinf(self.alarm):
            self._agenda.set_alarm(self, now)


class PeriodicChannel(Channel):
    """Steps at each multiple of its period, by our own clock. Every target is paired as a late one."""

    def take(self, feed: Feed, sample: Sample, arrival: int, mode: Mode) -> None:
        if math.isinf(self.alarm):
            self.reschedule(arrival)
        self._expect(feed, sample, arrival)
        if self.late.waiting:
            self.learn_late(self.alarm - self._clock_offset(), arrival)

    def ring(self, due: int, now: int) -> None:
        clock = self.inputs.first.feed.clock
        # Nothing but a message ends a silence, so the steps until now need no catching up.
        silent = due > (silent_after := self.inputs.silent_after()) or clock.latest is None
        self.reschedule(now if silent or now - due > _MOST_MISSED * self._period else due + 1)
        time = due - self._clock_offset()
        undated = not clock.live and not is_epoch(time)
        row = None if silent or undated else self.inputs.row_at(time)
        if row is not None:
            valid_for = self.inputs.fresh_for(time, silent_after - due)
            self._publish(self._step(time, row, math.nan, due, True), time, None, due, valid_for)
        else:
            reason = self.inputs.why_stale(time, due) or f"{self.inputs.first.signal}: no live reading yet"
            if reason != self._stale_reason:
                self._publish_none(Quality.STALE, reason, None, due)
        self.learn_late(time + 1, due)

    def reschedule(self, now: int) -> None:
        self._agenda.set_alarm(self, now + -now % self._period)

    @property
    def _period(self) -> int:
        assert self.wiring.every
        return self.wiring.every

    def _clock_offset(self) -> int:
        """Our time minus the first input's, whose relative stamps are carried on from its last arrival."""
        clock = self.inputs.first.feed.clock
        return 0 if clock.latest is None or is_epoch(clock.latest) else clock.heard - clock.latest
