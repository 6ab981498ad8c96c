"""Putting one sender's samples in their places: current, old, repeated, or the first of a clock that was set.

A stamp that is far from the last may be a glitch, an old sample or a new start, and only what follows can
tell. So it is held aside. Old samples come in a burst or between live ones. A clock that was set goes on
alone, at the pace of real time.
"""

from collections.abc import Iterator
from dataclasses import astuple
from typing import Literal, NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Ints
from streamest.core.durations import HOUR, SECOND, in_words
from streamest.core.state import State, nest, part
from streamest.engine.codecs.codec import Sample
from streamest.engine.tally import Tally
from streamest.engine.time.clock import INTERVALS, LEAST_SILENCE, Clock, may_be_gaps
from streamest.engine.time.delay import JITTER
from streamest.engine.time.repeats import Finding, Ledger
from streamest.engine.time.stamps import is_epoch

# How a sample is to be treated. These are literals, since Python 3.11 is slow to look up an enum's members.
Mode = Literal[
    "answered",
    "unanswered",  # on time, but a later sample of its message will be answered
    "backlog",  # stepped, but too old to answer
    "retained",  # backlog that may be of any age
    "no step",  # only its target matters: it has no input, or is behind its sender's newest
    "correction",  # of a result that came before with its id
    "reset",  # not to be taken yet: the sender's clock was set, and this is the first sample since
]
Placed = tuple[Sample, Mode]

_LIVE = ("answered", "unanswered")
_LEAP_IN_INTERVALS = 1000
_LEAST_RUN, _LEAST_RUN_TIME = 3, SECOND // 4  # of samples, to show the pace of real time
_MOST_HELD = 1000


class _Suspect(NamedTuple):
    sample: Sample
    mark: int
    arrival: int
    finding: Finding


class Sequencer:
    def __init__(
        self, clock: Clock, max_age: int | None, tally: Tally, remembered: int, on_change: bool
    ) -> None:
        self._on_change = on_change  # so that a pause is no gap
        self._clock, self._max_age, self._tally = clock, max_age, tally
        self._ledger = Ledger(remembered)
        self._lone_targets = Ledger(remembered)  # they come in any order, and would hide the others' holes
        self._held: list[_Suspect] = []

    def take_next(self, sample: Sample, mark: int, arrival: int, mode: Mode) -> bool:
        """Take a sample that plainly follows the last, as nearly all do. Any other is for `place`."""
        clock, time = self._clock, sample.time
        if (
            clock.latest is None
            or not 0 < time - clock.latest < 2 * clock.interval
            or self._held
            or sample.fold
        ):
            return False
        self._ledger.add(time, mark)
        clock.advance(time, arrival, mode in _LIVE)
        return True

    def place(
        self, sample: Sample, mark: int, arrival: int, mode: Mode, patience: int = 0
    ) -> Iterator[Placed]:
        """The samples that can now be taken. `mark` is a checksum, by which a repeat is known.

        `patience` is how far back this one may be and be merely late, beyond `max_age`.
        """
        clock, time = self._clock, self._settle_fold(sample, arrival) if sample.fold else sample.time
        finding = self._ledger.find(time, mark, clock.interval)
        if finding == "repeat":
            self._note_repeat()
            return
        latest = clock.latest
        if latest is None or (time >= latest and not self.leaps(time, arrival)):
            if self._held:
                yield from self.release()
            yield self._advance(sample, mark, arrival, mode)
            return

        suspect = _Suspect(sample, mark, arrival, finding)
        allowed = clock.usual_age if clock.delay.real else self._max_age or clock.usual_age
        if patience > allowed and not self._has_rebooted(time, arrival):
            allowed = patience
        if 0 < latest - time < allowed or mode == "retained":
            yield from self._take_old(suspect)
            return
        if any(held.mark == mark and held.sample.time == time for held in self._held):
            self._note_repeat()
            return
        if self._held and not self._continues(suspect):
            yield from self.release()
        self._held.append(suspect)
        if self._is_reset():
            yield from self._reset(mode)
        elif len(self._held) >= _MOST_HELD:
            yield from self.release()

    def place_target(
        self, sample: Sample, mark: int, arrival: int, mode: Mode, timed: bool
    ) -> Iterator[Placed]:
        """A sample with targets alone. With `timed`, its sender has no others to set the clock by."""
        delay, time = self._clock.delay, self._settle_fold(sample, arrival) if sample.fold else sample.time
        finding = self._lone_targets.find(time, mark, 0)
        suspect = _Suspect(sample, mark, arrival, finding)
        if timed and finding != "repeat":
            if mode in _LIVE and self._has_rebooted(time, arrival):
                yield from self._start_again(sample, arrival)
            # A result may be late by any amount, but one from the future is a slip unless the next agrees.
            if not (delay.real and time + min(delay.least, 0) - arrival > LEAST_SILENCE):
                yield from self.release()
            elif not self._held or self._held[0].mark == mark:
                self._held = [suspect]
                return
            else:
                yield from self._take_target(self._held.pop(), mode, timed)
        yield from self._take_target(suspect, mode, timed)

    def ordinary(self, times: Ints) -> Bools:
        """Which of these stamps follow the one before so plainly that `place` would have nothing to judge."""
        intervals = np.diff(times)
        plain = (intervals[1:] > 0) & (intervals[1:] <= HOUR) & ~may_be_gaps(intervals)
        if self._clock.delay.real:
            plain &= intervals[1:] <= LEAST_SILENCE
        return np.concatenate([[False, False], plain])[: len(times)]

    def is_settled_at(self, time: int) -> bool:
        """Whether the sample with this stamp was the last, and was taken in order."""
        return not self._held and self._clock.latest == time

    def place_block(self, times: Ints, marks: Ints, arrivals: Ints, live: bool) -> None:
        """`place` for ordinary samples that follow a settled one."""
        self._ledger.extend(times, marks)
        recent = slice(-INTERVALS - 1, None)  # all that the clock remembers
        for time, arrival in zip(times[recent].tolist(), arrivals[recent].tolist(), strict=True):
            self._clock.advance(time, arrival, live)

    def release(self) -> Iterator[Placed]:
        """What was held aside did not go on as a clock would."""
        held, self._held = self._held, []
        for suspect in held:
            yield from self._take_old(suspect)

    def forget(self) -> None:
        self._ledger.clear()
        self._lone_targets.clear()
        self._clock.latest = None

    def export_state(self) -> State:
        held = [[[*astuple(sample)], *rest] for sample, *rest in self._held]
        ledgers = nest("ledger", self._ledger.export_state()) | nest(
            "lone", self._lone_targets.export_state()
        )
        return {"held": held} | ledgers

    def restore_state(self, state: State) -> None:
        self._held = [_Suspect(Sample(*sample), *rest) for sample, *rest in state["held"]]
        self._ledger.restore_state(part("ledger", state))
        self._lone_targets.restore_state(part("lone", state))

    def _advance(self, sample: Sample, mark: int, arrival: int, mode: Mode) -> Placed:
        clock = self._clock
        if not (sample.when or self._on_change) and (missing := clock.missing_before(sample.time)):
            length = in_words((missing + 1) * clock.interval)
            self._tally.note("gap", f"about {missing:,} samples did not come, over {length}")
        self._ledger.add(sample.time, mark)
        clock.advance(sample.time, arrival, mode in _LIVE)
        clock.zoneless = sample.zoneless
        return sample, mode

    def _take_target(self, suspect: _Suspect, mode: Mode, timed: bool) -> Iterator[Placed]:
        sample, mark, arrival, finding = suspect
        clock, time = self._clock, sample.time
        on_time = timed and clock.delay.real and abs(arrival - time - clock.delay.least) <= JITTER
        if finding == "repeat" or (finding == "forgotten" and not on_time):
            self._note_repeat()
            return
        self._lone_targets.add(time, mark)
        if timed:
            behind = clock.latest is not None and time < clock.latest
            if behind and mode == "answered":
                clock.delay.observe(time, arrival)  # which follows a clock that was set back
            if on_time or not behind:
                clock.latest = None if behind else clock.latest
                clock.advance(time, arrival, mode in _LIVE)
                clock.zoneless = sample.zoneless
        yield sample, "no step"

    def _take_old(self, suspect: _Suspect) -> Iterator[Placed]:
        sample, latest = suspect.sample, self._clock.latest or 0
        if suspect.finding == "forgotten":
            self._note_repeat()
        elif sample.time > latest or is_epoch(sample.time) != is_epoch(latest) or sample.time < 0 <= latest:
            way = "ahead of" if sample.time > latest else "behind"
            self._tally.note(
                "clock_jump", f"a stamp is {in_words(abs(sample.time - latest))} {way} its neighbours"
            )
        else:
            self._tally.note(
                "late", f"a sample came after one that is {in_words(latest - sample.time)} newer"
            )
            self._ledger.add(sample.time, suspect.mark)
            yield sample, "no step"

    def leaps(self, time: int, arrival: int) -> bool:
        """Whether a stamp is further on than the time that has passed can explain."""
        clock = self._clock
        step = time - (clock.latest or 0)
        if step <= LEAST_SILENCE or not clock.interval:
            return False
        if clock.delay.real and time + clock.delay.least - arrival > max(LEAST_SILENCE, clock.usual_age):
            return step > clock.usual_age
        return step > HOUR + arrival - clock.heard and step > _LEAP_IN_INTERVALS * clock.interval

    def _continues(self, suspect: _Suspect) -> bool:
        """Whether this could be the next sample of the clock that the held ones show."""
        clock, first, time = self._clock, self._held[0], suspect.sample.time
        latest, step = clock.latest or 0, time - self._held[-1].sample.time
        if step < 0 or (time > latest) != (first.sample.time > latest):
            return False
        if clock.delay.real and time < latest:
            burst = time - first.sample.time > 2 * (suspect.arrival - first.arrival) + clock.silence
            return not burst
        return step <= max(HOUR, _LEAP_IN_INTERVALS * clock.interval)

    def _is_reset(self) -> bool:
        clock, first, last = self._clock, self._held[0], self._held[-1]
        time, latest = last.sample.time, clock.latest or 0
        by_stamps, by_arrival = time - first.sample.time, last.arrival - first.arrival
        if not by_stamps:
            return False
        if time > latest or is_epoch(time) != is_epoch(latest):
            return True
        if is_epoch(time) and last.finding == "in a hole":
            return False
        if is_epoch(time) and by_arrival and abs(last.arrival - time) <= JITTER < latest - last.arrival:
            return True  # it was ahead of ours, and has been put right
        long_enough = len(self._held) >= _LEAST_RUN and by_arrival >= _LEAST_RUN_TIME
        if long_enough and abs(by_arrival - by_stamps) <= by_stamps / 4 + SECOND * clock.is_coarse:
            return True
        # A simulator has no pace to go by. Stamps that fill no hole, or clash, show that it started again.
        restarted = last.finding == "clashes" or (last.finding == "new" and not is_epoch(time))
        unpaced = not clock.delay.real and (restarted or clock.kind == "simulated")
        return (unpaced and last.finding != "in a hole") or (last.finding == "clashes" and not is_epoch(time))

    def _has_rebooted(self, time: int, arrival: int) -> bool:
        """Whether a count has gone back, and began after the last sample came."""
        clock = self._clock
        went_back = clock.delay.real and not is_epoch(time) and 0 <= time < (clock.latest or 0)
        return went_back and arrival - time > clock.arrived - JITTER

    def _reset(self, mode: Mode) -> Iterator[Placed]:
        held, self._held = self._held, []
        yield from self._start_again(held[0].sample, held[0].arrival)
        for suspect in held:
            yield self._advance(
                suspect.sample, suspect.mark, suspect.arrival, mode if suspect is held[-1] else "backlog"
            )

    def _start_again(self, first: Sample, arrival: int) -> Iterator[Placed]:
        clock, time, latest = self._clock, first.time, self._clock.latest or 0
        way = "back" if time < latest else "on"
        self._tally.note("clock_reset", f"the clock went {way} by {in_words(abs(time - latest))}")
        # After a step forward the past is still the past.
        if time < latest or is_epoch(time) != is_epoch(latest):
            yield first, "reset"
            self.forget()
        clock.latest = None
        clock.delay.restart(time, arrival)

    def _settle_fold(self, sample: Sample, arrival: int) -> int:
        """A local time in the hour that repeats is the one that is now, or else the first not yet past."""
        latest, leeway = self._clock.latest, sample.fold // 4
        is_now = abs(sample.time + sample.fold - arrival) < leeway
        is_past = latest is not None and sample.time < latest - leeway
        if is_now or is_past:
            sample.time += sample.fold
        sample.fold = 0
        return sample.time

    def _note_repeat(self) -> None:
        self._tally.note("repeat", "a sample came again")
