"""One estimator, for one key: its model, and all that lies between the feeds and its answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from streamest.core.durations import SECOND
from streamest.core.estimate import Estimate, Quality
from streamest.core.registry import build
from streamest.core.state import State, nest, part
from streamest.engine.agenda import Agenda
from streamest.engine.alignment import Inputs
from streamest.engine.feed import Feed, Mode
from streamest.engine.history import Receipts
from streamest.engine.late import LateTargets, Target
from streamest.engine.messages import Answer, Measurement, Refit
from streamest.engine.payloads import Sample
from streamest.engine.plan import Plan
from streamest.engine.topics import KEY


class Channel(ABC):
    """A subclass decides when to step."""

    def __init__(self, plan: Plan, key: str, feed_of: Mapping[str, Feed], agenda: Agenda) -> None:
        self.plan, self.wiring, self.tally, self.key = plan, plan.wiring, plan.tally, key
        self.topic = plan.topic.replace(KEY, key)
        self.feeds = list(dict.fromkeys(feed_of.values()))
        self.model = build(self.wiring.settings)
        self.model.defer_refits()
        self.inputs = Inputs(self.wiring, feed_of)
        self._target_feed = feed_of[self.wiring.target]
        self._target_slot = self._target_feed.slots[self.wiring.target]
        receipts = Receipts(plan.reach, plan.max_history)
        self.late = LateTargets(self.inputs, self._target_feed.source.longest_delay, receipts, self.tally)
        self.alarm: float = math.inf
        self.refit_wanted = False
        self._agenda = agenda
        self._refit_after: float = -math.inf
        self._seq = 0
        self._stale_reason: str | None = None  # of the last answer

    @abstractmethod
    def take(self, feed: Feed, sample: Sample, arrival: int, mode: Mode) -> None:
        """A sample of one of its feeds, whose histories already hold it."""

    @abstractmethod
    def ring(self, due: int, now: int) -> None:
        """The alarm set for `due` has gone off."""

    @abstractmethod
    def reschedule(self, now: int) -> None:
        """Set the alarm anew, counting from `now`."""

    def learn_undated(self, feed: Feed, sample: Sample, arrival: int) -> bool:
        """Learn a sample of unknown time, if it holds every input and the target."""
        if feed is not self._target_feed or not self.plan.own_row:
            return False
        row, y = self.plan.own_row(sample.values), sample.values[self._target_slot]
        if math.isnan(sum(row, y)):
            return False
        with self.tally.noting_errors():
            self._step(arrival, row, y, arrival, answered=False)
        return True

    def note_clock_reset(self, feed: Feed) -> None:
        if feed is self.inputs.first.feed:
            self.late.forget()

    def fail(self, error: Exception, sample: Sample | None, now: int) -> None:
        self.tally.note("error", repr(error))
        self._publish_none(Quality.LOST, f"the estimator failed: {error!r}", sample, now)

    def refit(self, now: int) -> Refit | None:
        """The refit, if one is due and the model has changed since the last."""
        if not self.refit_wanted or self._refit_after - self.wiring.refit_every <= now < self._refit_after:
            return None
        self.refit_wanted, self._refit_after = False, now + self.wiring.refit_every
        job = self.model.refit()
        return job and Refit(self.plan.name, self.key, f"{self.topic}/model", job, self.model.needs_refit)

    def export_state(self) -> State:
        alarm = None if math.isinf(self.alarm) else self.alarm
        state = {"seq": self._seq, "stale_reason": self._stale_reason, "alarm": alarm}
        return state | nest("late", self.late.export_state())

    def restore_state(self, state: State) -> None:
        self._seq, self._stale_reason = state["seq"], state["stale_reason"]
        self.late.restore_state(part("late", state))
        if state["alarm"] is not None:
            self._agenda.set_alarm(self, state["alarm"])

    def _step(self, time: int, row: Any, y: float, now: int, answered: bool) -> Estimate:
        measured = not math.isnan(y) and self.inputs.may_learn(time, now)
        estimate = self.model.step(row, y if measured else None, self.inputs.signals_at(time, now))
        self._count(time, y if answered else math.nan, measured)
        if estimate.receipt and (self.plan.reach or not measured):
            self.late.receipts.add(time, estimate.receipt)
        return estimate

    def _expect(self, feed: Feed, sample: Sample, arrival: int) -> None:
        """Queue the sample's target, if it has one, for pairing."""
        if feed is self._target_feed and not math.isnan(y := sample.values[self._target_slot]):
            self.late.add(Target(sample.time, arrival, y))

    def learn_late(self, before: float, now: int) -> None:
        """Learn the waiting measurements from before that time that can now be paired."""
        for (time, arrival, y), row in self.late.pair(before, now):
            if allowed := self.inputs.may_learn(time, arrival):
                receipt = self.late.receipt_at(time, self.wiring.every)
                self.model.learn(row, y, self.inputs.signals_at(time, arrival), receipt)
            self._count(time, y, allowed)

    def _count(self, time: int, y: float, learned: bool) -> None:
        if learned:
            self.tally.learned += 1
            self.refit_wanted = True
        if self._agenda.measurements is not None and not math.isnan(y):
            self._agenda.measurements.append(Measurement(self.plan.name, self.key, time, y))

    def _publish(self, estimate: Estimate, time: int, stamp: Any, now: int, valid_for: int) -> None:
        self._seq += 1
        self._stale_reason = estimate.reason if estimate.quality == "stale" else None
        self.tally.qualities[estimate.quality] += 1
        t = now / SECOND if stamp is None else stamp
        answer = Answer(self.plan.name, self.key, self.topic, t, time, self._seq, estimate, now, valid_for)
        self._agenda.answers.append(answer)

    def _publish_none(self, quality: Quality, reason: str, sample: Sample | None, now: int) -> None:
        estimate = self.model.answer(None, None, None, quality, reason)
        time, stamp = sample[:2] if sample else (now, None)
        self._publish(estimate, time, stamp, now, 0)
