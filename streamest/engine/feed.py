"""One sender: a source, for one key. It owns that sender's clock and the histories of its signals."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from streamest.core.durations import in_words
from streamest.core.state import State, nest, part
from streamest.engine.clock import LEAST_SILENCE, Clock
from streamest.engine.config import Source
from streamest.engine.history import History
from streamest.engine.payloads import Sample
from streamest.engine.stamps import is_epoch
from streamest.engine.tally import Tally

if TYPE_CHECKING:
    from streamest.engine.channel import Channel


# How a sample is to be treated. These are literals, since Python 3.11 is slow to look up an enum's members.
Mode = Literal[
    "answered",
    "unanswered",  # on time, but a later sample of its message will be answered
    "backlog",  # stepped, but too old to answer
    "retained",  # backlog that may be of any age
    "no step",  # only its target matters: it has no input, or is behind its sender's newest
]


class Feed:
    def __init__(self, source: Source, key: str, tally: Tally, horizons: dict[str, int], cap: int) -> None:
        """`horizons` says how far back each signal is needed. One that is only a target needs no history."""
        self.source, self.key, self.tally = source, key, tally
        self.clock = Clock(source.max_age)
        self.slots = {name: slot for slot, name in enumerate(source.signals)}
        # Without stamps, a reading's age is a silence, and so has the same floor.
        least_age = 0 if source.time else LEAST_SILENCE
        self.histories = {
            name: History(horizons[name], cap, source.max_age, least_age)
            for name in self.slots
            if name in horizons
        }
        self.channels: list[Channel] = []
        self.suspect: Sample | None = None  # held aside until the next sample confirms or refutes its time
        self.last_time: int | None = None  # of the last sample, whatever became of it
        self._kept = [(self.slots[name], history.add) for name, history in self.histories.items()]

    def take(self, sample: Sample, arrival: int, mode: Mode) -> None:
        time, values = sample.time, sample.values
        self.last_time = time
        for slot, _ in self._kept:
            if not math.isnan(values[slot]):
                break
        else:
            # Targets alone may come in any order, and say nothing about the inputs' clock.
            self._hand_on(sample, arrival, "no step")
            return

        verdict = self.clock.judge(time, arrival)
        if verdict == "jump":
            verdict = self.clock.judge(time, arrival, self._patience(sample, mode))
        if verdict == "jump":
            self._jump(sample, arrival, mode)
            return
        if self.suspect:
            self._reject_suspect()
        if verdict == "late":
            self.tally.note("late", f"the sample at {sample.stamp!r:.60} came after a newer one")
            mode = "no step"
        else:
            self.clock.advance(time, arrival, mode in ("answered", "unanswered"))
        for slot, add in self._kept:
            if not math.isnan(value := values[slot]):
                add(time, value, arrival)
        self._hand_on(sample, arrival, mode)

    def take_undated(self, sample: Sample, arrival: int) -> None:
        """Backlog without stamps: its time is unknown, so its readings can pair only with each other."""
        inputs = {tap.history for channel in self.channels for tap in channel.inputs.taps}
        for name, history in self.histories.items():
            # A switch or set point is a state, and the last one sent still stands.
            if history not in inputs and not math.isnan(value := sample.values[self.slots[name]]):
                history.add(arrival, value, arrival)
        learned = [channel.learn_undated(self, sample, arrival) for channel in self.channels]
        if not any(learned):
            self.tally.note("undated_backlog", "a message without a time waited at the broker")

    def knows(self, sample: Sample) -> bool:
        """Whether a retained sample is old news: each subscription brings it, however old."""
        read = [h for name, h in self.histories.items() if not math.isnan(sample.values[self.slots[name]])]
        return (
            all(h.times and h.times[-1] >= sample.time for h in read)
            if read
            else sample.time == self.last_time
        )

    def forget(self) -> None:
        """Drop all that is dated by this clock. Models stay."""
        for channel in self.channels:
            channel.note_clock_reset(self)
        for history in self.histories.values():
            history.clear()
        self.clock.latest = None

    def export_state(self) -> State:
        state: State = {"clock": self.clock.export_state(), "last_time": self.last_time}
        if self.suspect:
            state |= {
                "suspect": [self.suspect.time, str(self.suspect.stamp)],
                "suspect_values": np.array(self.suspect.values),
            }
        for name, history in self.histories.items():
            state |= nest(f"{name}@", history.export_state())
        return state

    def restore_state(self, state: State) -> None:
        self.clock.restore_state(state["clock"])
        self.last_time = state["last_time"]
        if "suspect" in state:
            time, stamp = state["suspect"]
            self.suspect = Sample(time, stamp, state["suspect_values"].tolist())
        for name, history in self.histories.items():
            if stored := part(f"{name}@", state):
                history.restore_state(stored)

    def _hand_on(self, sample: Sample, arrival: int, mode: Mode) -> None:
        for channel in self.channels:
            try:
                channel.take(self, sample, arrival, mode)
            except Exception as error:  # one estimator's fault must not stop the others
                channel.fail(error, sample, arrival)

    def _patience(self, sample: Sample, mode: Mode) -> float:
        """How far back a sample may go and be merely late, beyond `max_age`."""
        if mode == "retained":
            return math.inf
        read = {name for name, slot in self.slots.items() if not math.isnan(sample.values[slot])}
        wirings = [channel.wiring for channel in self.channels]
        # A lab result that is also a lagged input may still come in any order.
        result = any(w.target in read for w in wirings) and not any(
            w.lagged[0].signal in read for w in wirings
        )
        return self.source.longest_delay if result else 0

    def _jump(self, sample: Sample, arrival: int, mode: Mode) -> None:
        suspect, latest = self.suspect, self.clock.latest or 0
        if not suspect or sample.time <= suspect.time or self.clock.leaps(sample.time - suspect.time, 0):
            if suspect:
                self._reject_suspect()
            self.suspect = sample
            return
        way = "back" if suspect.time < latest else "on"
        self.tally.note("clock_reset", f"the clock went {way} by {in_words(abs(suspect.time - latest))}")
        # Relative stamps count from a start that the other senders share, so their past is void as well.
        for feed in {self, *self._relative_neighbours()}:
            feed.forget()
        self.suspect = None
        self.take(suspect, arrival, "backlog")
        self.take(sample, arrival, mode)

    def _relative_neighbours(self) -> Iterator["Feed"]:
        for channel in self.channels:
            for feed in channel.feeds:
                if feed.key == self.key and feed.clock.latest is not None and not is_epoch(feed.clock.latest):
                    yield feed

    def _reject_suspect(self) -> None:
        assert self.suspect
        self.tally.note(
            "clock_jump", f"the time {self.suspect.stamp!r:.60} is out of line with its neighbours"
        )
        self.suspect = None
