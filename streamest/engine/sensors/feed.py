"""One sender: a source, for one key. It owns that sender's clock and its sensors."""

import math
from array import array
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from zlib import crc32

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.state import State, nest, part
from streamest.engine.codecs.codec import UNREADABLE, WITHDRAWN, Sample
from streamest.engine.plan import SourcePlan
from streamest.engine.sensors.results import Results
from streamest.engine.sensors.sensor import Sensor, TargetSensor, take_plain
from streamest.engine.tally import Tally
from streamest.engine.time.clock import LEAST_SILENCE, Clock
from streamest.engine.time.repeats import Identifiers
from streamest.engine.time.sequence import Mode, Placed, Sequencer
from streamest.engine.time.stamps import is_epoch

_FAULTS = {UNREADABLE: "its last reading was unreadable", WITHDRAWN: "its last reading was bad or withdrawn"}
_NOT_GOOD = "that estimate is not good"
_FROZEN = "frozen: it was noisy, and repeats exactly (if it can, set may_hold = true)"


class Feed:
    def __init__(self, plan: SourcePlan, key: str, tally: Tally) -> None:
        self.plan, self.source, self.key, self.tally = plan, plan.source, key, tally
        source, self._stamped = plan.source, plan.source.stamped
        self.clock = Clock(self._stamped, plan.max_age, source.clock)
        self._sequencer = Sequencer(self.clock, plan.max_age, tally, plan.remembered, source.on_change)
        self._identifiers = Identifiers()
        self._results = Results()
        # Without stamps, a reading's age is a silence, and so has the same floor.
        least_age = 0 if self._stamped else LEAST_SILENCE
        self.sensors = {
            name: (TargetSensor if name in plan.may_wrap else Sensor)(
                horizon,
                plan.max_history,
                plan.max_age,
                least_age,
                source.signals[name].may_hold or name in plan.states,
                source.signals[name].offset,
            )
            for name, horizon in plan.horizons.items()
        }
        self._slots = [(plan.slots[name], name, sensor) for name, sensor in self.sensors.items()]

    def take(self, sample: Sample, mark: int | None, arrival: int, mode: Mode) -> Iterable[Placed]:
        """The samples that are now in the histories, each as it gets there.

        `mark` is the checksum of the sample's message. Without one, it is recognised by its readings.
        """
        plan, values = self.plan, sample.values
        if sample.fields and (identifier := self._identifier(sample)) is not None:
            if self._identifiers.seen(identifier):
                return self._again(identifier, sample)
            if plan.has_result(values):
                self._is_news(identifier, sample)
                self._results.put(identifier, sample.time, values)
            mark = identifier % 2**32
        if not self._stamped:
            self.clock.advance(sample.time, arrival, True)
            self._record(sample, mode)
            return ((sample, mode),)
        mark = crc32(array("d", values)) if mark is None else mark
        for slot in plan.held_slots:
            if values[slot] == values[slot]:
                break
        else:
            return self._recorded(
                self._sequencer.place_target(sample, mark, arrival, mode, not plan.held_slots)
            )
        if not self._sequencer.take_next(sample, mark, arrival, mode):
            return self._recorded(self._sequencer.place(sample, mark, arrival, mode, plan.patience(values)))
        self._record(sample, mode)
        return ((sample, mode),)

    def has_date(self, sample: Sample, retained: bool) -> bool:
        """A relative stamp that was retained may count from an earlier start of its device."""
        dated = self._stamped and (sample.stamp is not None or sample.when is not None)
        return dated and (not retained or is_epoch(sample.time))

    def jumps(self, time: int, arrival: int) -> bool:
        """Whether a stamp that is known to be of the present shows that the clock was set."""
        return time < (self.clock.latest or 0) - LEAST_SILENCE or self._sequencer.leaps(time, arrival)

    def take_states(self, sample: Sample, time: int, arrival: int) -> bool:
        """Of a sample with no date, keep the switches and set points: the last one sent still stands.

        `time` is when, by our clock, they are taken to have been set. Gives whether there were any.
        """
        states = [
            (sensor, sample.values[slot]) for slot, name, sensor in self._slots if name in self.plan.states
        ]
        states = [(sensor, value) for sensor, value in states if not math.isnan(value)]
        time = sample.time if self._stamped else max(time, self.clock.latest or time)
        for sensor, value in states:
            sensor.take(max([time, *sensor.times[-1:]]), value, arrival)
        if states and len(self.plan.states) == len(self._slots):
            self.clock.advance(max(time, self.clock.latest or time), arrival, live=not self._stamped)
        return bool(states)

    def ordinary(self, times: Ints, values: Floats) -> Bools:
        """Which of these rows, were they to come next, need no judgement: see `take_block`."""
        ordinary = self._sequencer.ordinary(times)
        for slot, _, sensor in self._slots:
            read = ~np.isnan(values[:, slot])
            ordinary[read] &= sensor.ordinary(values[read, slot])
            if slot in self.plan.held_slots:
                ordinary &= read
        return ordinary

    def is_settled_at(self, time: int) -> bool:
        return self._sequencer.is_settled_at(time)

    def take_block(self, times: Ints, values: Floats, arrivals: Ints, live: bool) -> None:
        """`take` for ordinary rows, when the one before them left the feed settled."""
        rows = np.ascontiguousarray(values[-self.plan.remembered :])
        marks = np.zeros(len(times), np.int64)  # the earlier ones are forgotten at once
        marks[-len(rows) :] = [*map(crc32, rows.view(f"V{rows[0].nbytes}").ravel().tolist())]
        self._sequencer.place_block(times, marks, arrivals, live)
        for slot, _, sensor in self._slots:
            if (read := ~np.isnan(values[:, slot])).any():
                sensor.take_block(times[read], values[read, slot], self.clock.heard)

    def release(self) -> Iterator[Placed]:
        """No more samples will come, so those that are held aside were old."""
        return self._recorded(self._sequencer.release())

    def forget(self, now: int, time: int | None) -> None:
        """Drop all that is dated by this clock. If it goes on from `time`, states that never age stand."""
        standing = [math.nan] * len(self.plan.slots)
        self._sequencer.forget()
        for slot, _, sensor in self._slots:
            standing[slot] = sensor.values[-1] if sensor.values else math.nan
            sensor.clear()
        if time is not None and not self.source.max_age:
            self.take_states(Sample(time, None, standing), time, now)

    def rewind(self, step: int) -> None:
        """Our own clock was set back, by this negative step."""
        self.clock.rewind(step)
        for sensor in self.sensors.values():
            sensor.heard += step

    def export_state(self) -> State:
        state: State = {"clock": self.clock.export_state(), "ids": self._identifiers.export_state()}
        for name, sensor in self.sensors.items():
            state |= nest(f"{name}@", sensor.export_state())
        state |= nest("@results", self._results.export_state())
        return state | nest("@sequence", self._sequencer.export_state())

    def restore_state(self, state: State) -> None:
        self.clock.restore_state(state["clock"])
        self._identifiers.restore_state(state["ids"])
        self._results.restore_state(part("@results", state))
        self._sequencer.restore_state(part("@sequence", state))
        for name, sensor in self.sensors.items():
            if stored := part(f"{name}@", state):
                sensor.restore_state(stored)

    def _again(self, identifier: int, sample: Sample) -> Iterable[Placed]:
        if identifier not in self._results or not self._is_news(identifier, sample):
            self.tally.note("repeat", "an id came again")
            return ()
        self.tally.note("corrected", "a result came again with another value, which replaces the first")
        if not self._stamped:
            sample.time = self._results.time_of(identifier)
        sample.replaces = self._results.put(identifier, sample.time, sample.values)
        self._record(sample, "no step")
        return ((sample, "correction"),)

    def _is_news(self, identifier: int, sample: Sample) -> bool:
        """Whether this id has not had these values, so that the first, sent again, undoes no correction."""
        return not self._identifiers.seen(identifier ^ crc32(array("d", sample.values)) ^ 1 << 32)

    def _identifier(self, sample: Sample) -> int | None:
        # A result that was refused leaves its id free for the correction.
        identifier = (sample.fields or {}).get(self.source.id or "")
        if identifier is None or not any(map(math.isfinite, sample.values)):
            return None
        digest = blake2b(f"{self.key}/{identifier}".encode(errors="replace"), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def _recorded(self, placed: Iterable[Placed]) -> Iterator[Placed]:
        for sample, mode in placed:
            if mode != "reset":
                self._record(sample, mode)
            yield sample, mode

    def _record(self, sample: Sample, mode: Mode) -> None:
        time, values, heard = sample.time, sample.values, self.clock.heard
        may_be_old = mode == "no step"
        for slot, name, sensor in take_plain(self._slots, time, values, heard):
            if math.isinf(value := values[slot]):
                sensor.fault = _NOT_GOOD if self.plan.is_relay else _FAULTS[value]
            if may_be_old and sensor.times and time < sensor.times[-1]:
                sensor.add(time, value, heard)
            elif not sensor.take(time, value, heard):
                self.tally.note("frozen", f"{name} was noisy, and repeats exactly")
                sensor.fault = _FROZEN
                # A target that may be saturated is still compared with its estimate.
                if slot in self.plan.held_slots or not sensor.at_limit:
                    values[slot] = WITHDRAWN
