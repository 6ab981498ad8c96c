"""One estimator, for one key: its model, what the model is shown, and what goes out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.durations import SECOND
from streamest.core.estimate import CODES, LOST, Estimate, Estimates, Quality
from streamest.core.method import NO_SIGNALS
from streamest.core.reasons import CONTRADICTED, explain
from streamest.core.registry import build
from streamest.core.state import State, nest, part
from streamest.engine.agenda import Agenda
from streamest.engine.channels.crosscheck import CrossCheck
from streamest.engine.channels.inputs import Inputs, tap_of
from streamest.engine.channels.late import AT_LIMIT, REPEATED, SOUND, LateTargets, Target
from streamest.engine.channels.oversight import ALARMING, Oversight, Said
from streamest.engine.channels.windows import value_of
from streamest.engine.codecs.codec import WITHDRAWN, Sample
from streamest.engine.messages import Answer, Refit
from streamest.engine.plan import Plan
from streamest.engine.sensors.feed import Feed
from streamest.engine.tally import Tally
from streamest.engine.time.clock import UNKNOWN_PACE_AGE
from streamest.engine.time.history import Timeline
from streamest.engine.time.sequence import Mode
from streamest.engine.topics import KEY

Bounds = tuple[float, float]

_USUAL_COVERAGE = 0.9  # for a method that states none
_NO_BOUNDS = (math.nan, math.nan)
_NOTHING_SAID = (math.nan, *_NO_BOUNDS, LOST)


class Channel(ABC):
    """A subclass decides when to step."""

    inputs_class = Inputs

    def __init__(
        self, plan: Plan, key: str, feed_of: Mapping[str, Feed], tally: Tally, agenda: Agenda
    ) -> None:
        self.plan, self.wiring, self.key, self.tally = plan, plan.wiring, key, tally
        self.topic = plan.topic.replace(KEY, key)
        self.feeds = list(dict.fromkeys(feed_of.values()))
        self.model = build(settings := self.wiring.settings)
        self.model.input_names = self.wiring.inputs
        self.model.defer_refits()
        self.inputs = self.inputs_class(self.wiring, feed_of)
        measured = plan.measured
        self._target = tap_of(measured, feed_of[measured])
        self._target_slot = self._target.feed.plan.slots[measured]
        meaning = self.wiring.meaning(self.wiring.target) if self.wiring.target else None
        self._formula = meaning if meaning and not meaning.is_signal else None
        self.outlet: Feed | None = None  # where its estimates go, if another estimator reads them
        self.late = LateTargets(self.inputs, self._target.feed, tally)
        # Each answer and its receipt, so that a late measurement is compared with what was said then.
        self._said = Timeline(plan.reach, plan.max_history)
        self._check = CrossCheck(
            getattr(settings, "coverage", _USUAL_COVERAGE), getattr(settings, "target_period", None)
        )
        self.oversight = Oversight(plan, key, self.inputs, agenda, self._check.deviations)
        self.learned, self._screened = 0, self.model.screened
        self.alarm: float = math.inf
        self.refit_wanted = self.refit_stands = False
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

    @property
    def is_settled(self) -> bool:
        """Whether nothing waits on the next sample, so that a block can follow."""
        return not (self.late.waiting or self._check.statistic or self._target.sensor.turn)

    @property
    def doubt(self) -> tuple[Quality, str | None] | None:
        """Why no answer is good, for a cause that the model cannot know of."""
        if self._check.contradicted:
            return explain(CONTRADICTED)
        if (turn := self._target.sensor.turn) and not self._formula:
            remedy = f"give it period = {turn:g}, or period = 0 if it does not"
            return Quality.AMBIGUOUS, f"{self.wiring.target} wraps like an angle: {remedy}"
        return None

    def take_block(self, times: Ints, values: Floats) -> Estimates:
        """Step the ordinary rows of a plan that takes blocks. The answers are not published."""
        slots = self._target.feed.plan.slots
        targets = values[:, self._target_slot]
        answers = self.model.run(
            values[:, [slots[signal] for signal, _ in self.wiring.lagged]], targets, times=times / SECOND
        )
        learned = max(0, int(np.count_nonzero(~np.isnan(targets))) - self._kept_back())
        self.learned += learned
        self.tally.learned += learned
        self.refit_wanted |= learned > 0
        return answers

    def take_undated(self, feed: Feed, sample: Sample, arrival: int) -> bool:
        """Learn a sample of unknown time, if it holds every input and the target."""
        row, target = self._own_row(feed, sample), self._own_target(feed, sample, arrival)
        if row is not None and target:
            self._step(arrival, row, target, arrival, scored=False)
        return row is not None and bool(target)

    def start_as(self, other: "Channel") -> None:
        """Take a copy of another unit's model."""
        self.model.restore_state(other.model.export_state())
        self._screened, self.refit_wanted = self.model.screened, True

    def finish(self, now: int) -> None:
        """No more samples will come."""
        self._learn_late(math.inf, now)

    def note_clock_reset(self, feed: Feed, now: int) -> None:
        self.late.note_clock_reset(feed)
        if feed is self.inputs.first.feed:
            self._said.clear()
            self.oversight.accuracy.forget_last()

    def fail(self, error: Exception, sample: Sample | None, now: int) -> None:
        self.tally.note("error", repr(error))
        time, stamp = (sample.time, sample.stamp) if sample else (now, None)
        self._publish_none(Quality.LOST, f"the estimator failed: {error!r}", time, stamp, now)

    def refit(self, now: int) -> Refit | None:
        """The refit, if one is due and the model has changed since the last."""
        if not self.refit_wanted or self._refit_after - self.wiring.refit_every <= now < self._refit_after:
            return None
        self.refit_wanted, self._refit_after = False, now + self.wiring.refit_every
        job, self.refit_stands = self.model.refit(), True
        return job and Refit(self.plan.name, self.key, f"{self.topic}/model", job, self.model.needs_refit)

    def replace_model(self, state: State, now: int) -> None:
        self.restore_state(state, now)
        self._check.statistic = 0.0
        self.oversight.start_over(now)
        self.note_relearning()

    def forget(self, start: float, end: float) -> None:
        """The measurements of that stretch, in seconds by the first input's clock."""
        self.oversight.accuracy.forget(start, end)
        if self.model.forget(start, end):
            self.note_relearning()

    def note_relearning(self) -> None:
        self._said.clear()  # its receipts are void
        self.refit_wanted, self.refit_stands, self._refit_after = True, False, -math.inf

    def correct(self, feed: Feed, sample: Sample, arrival: int) -> None:
        """Replace the measurement that first came with this sample's id."""
        assert sample.replaces
        first = replace(sample, time=sample.replaces[0], values=sample.replaces[1])
        old, new = (self._own_target(feed, each, arrival) for each in (first, sample))
        if not new or (old and (old.time, old.value) == (new.time, new.value)):
            return
        if old and not self.late.withdraw(old) and (found := self.late.find(old, self.model.kept())):
            row, seconds = found
            said, before = self.oversight.accuracy.said_at(seconds), self.learned
            self.forget(seconds, seconds)
            if new.time == old.time:  # its inputs may have left the histories, so the model's own serve
                self._learn(row, new.at(round(seconds * SECOND)), said)
                self.tally.learned, self.learned = self.tally.learned - (self.learned - before), before
                return
        self.late.add(new)
        self._learn_late(math.inf, arrival)

    def export_state(self) -> State:
        own = {"seq": self._seq, "stale_reason": self._stale_reason, "check": self._check.statistic}
        own |= {"alarm": None if math.isinf(self.alarm) else self.alarm}
        own |= nest("late", self.late.export_state()) | nest("said", self._said.export_state())
        own |= nest("oversight", self.oversight.export_state())
        return {"learned": self.learned} | nest("model", self.model.export_state()) | nest("channel", own)

    def restore_state(self, state: State, now: int) -> None:
        """Raises ValueError, and changes nothing, if the model does not fit. "channel" may be absent."""
        resumed = self.model.restore_state(part("model", state))
        self.learned, self._screened, self.refit_wanted = state["learned"], self.model.screened, True
        if own := part("channel", state):
            self._seq, self._stale_reason, self._check.statistic = (
                own["seq"],
                own["stale_reason"],
                own["check"],
            )
            self.late.restore_state(part("late", own))
            if overseen := part("oversight", own):
                self.oversight.restore_state(overseen)
            if resumed and (said := part("said", own)):
                self._said.restore_state(said)
            if own["alarm"] is not None:
                self._set_alarm(own["alarm"])
                if self.alarm < now:  # it was set aside for a while
                    self.reschedule(now)

    def _set_alarm(self, due: int) -> None:
        self.alarm = due
        self._agenda.set_alarm(due, self.plan.name, self.key)

    def _own_row(self, feed: Feed, sample: Sample) -> Sequence[float] | None:
        """The inputs, if this sample holds them all."""
        if feed is not self.inputs.first.feed or not self.plan.own_row:
            return None
        row = self.plan.own_row(sample.values)
        return row if math.isfinite(sum(row)) else None

    def _own_target(self, feed: Feed, sample: Sample, arrival: int) -> Target | None:
        if feed is not self._target.feed or math.isnan(y := sample.values[self._target_slot]):
            return None
        if math.isinf(y) or self.oversight.annunciator.counts:
            self.oversight.see_target(math.isinf(y) and self._target.sensor.verdict == "frozen", arrival)
            if math.isinf(y):
                return None
        if sample.restated >> self._target_slot & 1:
            return None
        clock = feed.clock
        if (
            clock.stood
            and clock.has_stopped_at(sample.time)
            and not (feed.source.on_change or self._own_row(feed, sample))
        ):
            self.tally.note("unpaired", "a measurement's stamp has stopped")
            return None
        if self._formula:
            read = {signal: sample.values[feed.plan.slots[signal]] for signal in self._formula.reach}
            if not all(map(math.isfinite, read.values())) or math.isnan(y := value_of(self._formula, read)):
                return None
        sensor, doubt = self._target.sensor, SOUND
        # A stopped pump's flow is zero for a reason that its inputs show.
        if sensor.verdict != "sound" and not (
            sensor.rests_at_zero and any(tap.sensor.rests_at_zero for tap in self.inputs.distinct)
        ):
            doubt = AT_LIMIT if sensor.at_limit else REPEATED
        return Target(sample.time, arrival, y, doubt)

    def _step(self, time: int, row: Any, target: Target | None, now: int, scored: bool) -> Estimate:
        signals, seconds, shown = NO_SIGNALS, time / SECOND, target is not None
        if self.plan.has_side_signals:
            signals, shown = self.inputs.signals_at(time, now), shown and self.inputs.may_learn(time, now)
        if shown and target and target.doubt:
            shown = self._is_borne_out(target, _bounds(self.model.estimate(row, signals, seconds)))
        estimate = self.model.step(row, target.value if shown and target else None, signals, seconds)
        if (
            (self._check.statistic or self._target.sensor.turn)
            and estimate.quality == "good"
            and (doubt := self.doubt)
        ):
            self.model.distrust(estimate, *doubt)
        value, (lower, upper) = math.nan if estimate.value is None else estimate.value, _bounds(estimate)
        said = value, lower, upper, CODES[estimate.quality], self.oversight.accuracy.last
        if self.plan.reach or not target:
            self._said.append(time, (*said, *estimate.receipt))
        kept_back = self._kept_back()
        if target:
            self._account_for(target, shown, kept_back, said, scored)
        return estimate

    def _learn(self, row: Any, target: Target, said: tuple[float, ...] = ()) -> None:
        time, arrival, y, doubt = target
        value, lower, upper, code, last, *receipt = said or (*_NOTHING_SAID, self.oversight.accuracy.last)
        said = value, lower, upper, int(code), last
        shown = self.inputs.may_learn(time, arrival) and (
            not doubt or self._is_borne_out(target, (lower, upper))
        )
        if shown:
            self.model.learn(row, y, self.inputs.signals_at(time, arrival), tuple(receipt), time / SECOND)
        self._account_for(target, shown, self._kept_back(), said, scored=True)

    def _is_borne_out(self, target: Target, bounds: Bounds) -> bool:
        if not (agrees := self._check.agrees(target.value, *bounds)):
            self.tally.note(
                "withheld", f"{self.wiring.target} was noisy, repeats exactly, and is not as estimated"
            )
        return agrees

    def _learn_late(self, before: float, now: int) -> None:
        """Learn the waiting measurements from before that time that can now be paired."""
        for target, row in self.late.pair(before, now):
            self._learn(row, target, self._said_at(target.time))

    def _said_at(self, time: int) -> tuple[float, ...]:
        """Of the answer that stood at that time, if there was one."""
        if period := self.wiring.every:
            return self._said.latest_between(time - period + 1, time)
        steps = self.inputs.first.sensor
        step = steps.times[max(0, steps.place_at(time, self.inputs.scan(self._target.feed)))]
        return self._said.latest_between(step, max(step, time))

    def _account_for(self, target: Target, shown: bool, kept_back: int, said: Said, scored: bool) -> None:
        if shown and not kept_back:
            self.learned += 1
            self.tally.learned += 1
            self.refit_wanted = True
        # A model judges what it learns by itself, but that also ends a doubt raised here.
        if (self._check.statistic and not kept_back) if shown else target.doubt != REPEATED:
            self._check.observe(target.value, said[1], said[2])
        if scored:
            self.oversight.see_measurement(target.time, target.value, said, target.arrival, kept_back > 0)

    def _kept_back(self) -> int:
        """Count the samples that the model has screened out since the last look."""
        if (screened := self.model.screened) == self._screened:
            return 0
        inputs, targets = screened.inputs - self._screened.inputs, screened.targets - self._screened.targets
        self._screened = screened
        for count, where in ((inputs, "an input"), (targets, self.wiring.target)):
            if count > 0:
                self.tally.note("screened", f"{where} had a fault code or a wild reading", count)
        return inputs + targets

    def _relay(self, estimate: Estimate | None, time: int, stamp: Any, answered: bool) -> None:
        """Only a good estimate is a reading for others. Any other ends the last."""
        if self.outlet:
            value = estimate.value if estimate and estimate.quality == "good" else None
            sample = Sample(time, stamp, [WITHDRAWN if value is None else value])
            self._agenda.relayed.append((self.outlet, sample, "answered" if answered else "backlog"))

    def _publish(self, estimate: Estimate, time: int, stamp: Any, now: int, valid_for: int) -> None:
        self._seq += 1
        self._stale_reason = estimate.reason if estimate.quality == "stale" else None
        self.tally.qualities[estimate.quality] += 1
        if estimate.quality in ALARMING or self.oversight.annunciator.counts or self.plan.only_watches:
            self.oversight.see_answer(estimate, time, now, is_early=self._seq <= self.wiring.alarm_after)
        if valid_for > UNKNOWN_PACE_AGE and self.plan.never_silent:
            # A controller must still notice if the service goes away.
            valid_for = max(UNKNOWN_PACE_AGE, 2 * (self.wiring.every or 0))
        t = now / SECOND if stamp is None else stamp
        self._agenda.answers.append(
            Answer(
                self.plan.name,
                self.key,
                self.topic,
                t,
                time,
                self._seq,
                estimate,
                now,
                valid_for,
                self.inputs.clock.age,
            )
        )

    def _publish_none(self, quality: Quality, reason: str, time: int, stamp: Any, now: int) -> None:
        self._publish(self.model.answer(None, None, None, quality, reason), time, stamp, now, 0)


def _bounds(estimate: Estimate) -> Bounds:
    lower, upper = estimate.lower, estimate.upper
    return _NO_BOUNDS if lower is None or upper is None else (lower, upper)
