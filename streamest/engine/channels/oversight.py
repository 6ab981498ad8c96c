"""What an operator is told of one estimator, for one key: its accuracy, and its alarms."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

from streamest.core.arrays import Records
from streamest.core.estimate import GOOD, Estimate, Quality
from streamest.core.state import State, nest, part
from streamest.engine.agenda import Agenda
from streamest.engine.channels.accuracy import Accuracy, pack_row
from streamest.engine.channels.alarms import Annunciator
from streamest.engine.channels.inputs import Inputs
from streamest.engine.channels.shift import Shift
from streamest.engine.messages import Measurement, Notice
from streamest.engine.plan import Plan
from streamest.engine.published import Cause
from streamest.engine.topics import KEY

Said = Sequence[Any]  # an answer's value, bounds and quality code, and the last measurement before it

ALARMING = frozenset({Quality.INCONSISTENT, Quality.LOST, Quality.STALE})

_DEADBAND = 0.8  # a monitor's alarm does not begin to clear until its score is below this
_PACED = 3  # readings, before which a slow sender passes for a silent one
_FROZEN = "it was noisy, and repeats exactly"


class Oversight:
    def __init__(self, plan: Plan, key: str, inputs: Inputs, agenda: Agenda, deviations: float) -> None:
        """Bounds reach so many `deviations` to each side."""
        self._plan, self.key, self._inputs, self._agenda = plan, key, inputs, agenda
        self.accuracy, self._shift, self._width = Accuracy(), Shift(), 2 * deviations
        self._period: float | None = getattr(plan.wiring.settings, "target_period", None)
        self.annunciator = Annunciator(plan.wiring.alarm_after, plan.wiring.clear_after)

    def see_answer(self, estimate: Estimate, time: int, now: int, is_early: bool) -> None:
        """Needed only for a monitor's, for one of the `ALARMING` qualities, or while any cause is counted."""
        annunciator, quality = self.annunciator, estimate.quality
        if quality is Quality.INCONSISTENT:
            suspects = getattr(estimate, "suspects", None) or [self._plan.wiring.target]
            annunciator.present("inconsistent", estimate.reason or "", suspects, now)
        elif estimate.value is not None and (getattr(estimate, "score", None) or 0) < _DEADBAND:
            annunciator.absent("inconsistent", now)
        if quality is Quality.LOST:
            annunciator.present("lost", estimate.reason or "", (), now)
        elif estimate.value is not None:
            annunciator.absent("lost", now)

        is_stale = quality is Quality.STALE
        faults: dict[Cause, dict[str, str]] = {"stale": {}, "frozen": {}}
        if is_stale or getattr(estimate, "missing", None):
            for tap, cause in self._inputs.faults(time, now + is_stale):
                if not 0 < len(tap.sensor.times) < _PACED:
                    faults["frozen" if tap.sensor.verdict == "frozen" else "stale"][tap.signal] = cause
        for kind, causes in faults.items():
            if causes:
                # A silence is announced only once, and `max_age` has been its on-delay.
                reason = "; ".join(f"{signal}: {cause}" for signal, cause in [*causes.items()][:5])
                annunciator.present(kind, reason, [*causes], now, at_once=is_stale and not is_early)
            elif not is_stale:
                annunciator.absent(kind, now)
        self.announce()

    def see_target(self, is_frozen: bool, now: int) -> None:
        if is_frozen:
            target = self._plan.wiring.target
            self.annunciator.present("frozen_target", f"{target}: {_FROZEN}", [target], now, at_once=True)
        else:
            self.annunciator.absent("frozen_target", now)
        self.announce()

    def see_measurement(self, time: int, y: float, said: Said, now: int, is_wild: bool) -> None:
        value, lower, upper, quality, last = said
        if (period := self._period) and value == value:  # an angle is compared the short way round
            y, lower, upper, last = (
                value + (angle - value + period / 2) % period - period / 2
                for angle in (y, lower, upper, last)
            )
        if (sink := self._agenda.measurements) is not None:  # its constructor would cost three times as much
            fields = self._plan.name, self.key, time, y, value, lower, upper, quality, last
            sink.append(tuple.__new__(Measurement, fields))
        if not is_wild:
            self.accuracy.add(pack_row(time, y, value, lower, upper, quality, last), time, y, now)
            if (self._shift.statistic or y < lower or y > upper) and value == value:
                self._watch_for_shift(y, value, (upper - lower) / self._width, quality == GOOD, now)

    def see_block(self, rows: Records, now: int) -> None:
        """Fill in the baseline of `SCORED` rows that were each answered before their own measurement."""
        rows["last"][0], rows["last"][1:] = self.accuracy.last, rows["y"][:-1]
        self.accuracy.add(rows.tobytes(), int(rows["time"][-1]), float(rows["y"][-1]), now)

    def acknowledge(self, now: int) -> None:
        self.annunciator.acknowledge(now)
        self.announce()

    def start_over(self, now: int) -> None:
        """The model is another, so what was held against the last no longer stands."""
        self.accuracy, self._shift = Accuracy(), Shift()
        self.annunciator.clear("inconsistent", now)
        self.annunciator.clear("shift", now)
        self.announce()

    def notice(self) -> Notice:
        message = self.annunciator.message(self._plan.name, self.key)
        return Notice(self._plan.name, self.key, self._plan.alarm_topic.replace(KEY, self.key), message)

    def announce(self) -> None:
        if self.annunciator.changed:
            self.annunciator.changed = False
            if self._agenda.notices is not None:
                self._agenda.notices.append(self.notice())

    def withdraw(self) -> None:
        if self.annunciator.alarms and self._agenda.notices is not None:
            self._agenda.notices.append(self.notice()._replace(alarms=None))

    def export_state(self) -> State:
        own = self.annunciator.export_state() | {"shift": [*astuple(self._shift)]}
        return own | nest("accuracy", self.accuracy.export_state())

    def restore_state(self, state: State) -> None:
        self.annunciator.restore_state(state)
        self.accuracy.restore_state(part("accuracy", state))
        self._shift = Shift(*state["shift"])

    def _watch_for_shift(self, y: float, value: float, deviation: float, was_good: bool, now: int) -> None:
        if self._shift.observe(y, value, deviation, was_good, now):
            shift, target = self._shift, self._plan.wiring.target
            before = shift.standing if self.annunciator.is_active("shift") else 0.0
            size = shift.standing = before + shift.size
            reason = (
                f"{target} has shifted by about {size:+.3g} from its estimates, and the model may learn it"
            )
            if not before:
                self.annunciator.latch("shift", reason, [target], shift.began)
            elif abs(size) < abs(before) / 2:  # it has come back
                self.annunciator.clear("shift", now)
            self.announce()
