"""The engine: a deterministic function of the events and the times handed to it.

A message goes one way: `Intake` (bytes to samples) → `Feed` (clock and histories) → `Channel` (aligned row to
estimate) → `Answer`. Alarms that are due ring before each event, so the same events give the same models
whenever `advance` is called between them, and only events need a journal.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

from pydantic_core import from_json

from streamest.core.durations import SECOND
from streamest.engine import blocks
from streamest.engine.config import Config
from streamest.engine.feed import Mode
from streamest.engine.fleet import Fleet
from streamest.engine.intake import Intake
from streamest.engine.messages import Adoption, Answer, Event, Message, Refit
from streamest.engine.payloads import Sample
from streamest.engine.stamps import LAST_TIME
from streamest.engine.topics import key_in


class Engine:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.fleet = Fleet(config)
        self.now = -LAST_TIME
        self.received = 0
        self._agenda = self.fleet.agenda
        self._routes = lru_cache(4 * config.max_keys)(self._route)

    def apply(self, event: Event) -> list[Answer]:
        """The answers to an event, after those of any alarms that were due before it."""
        now = self._move_to(event.arrival)
        if isinstance(event, Adoption):
            self._agenda.announce_change(event.key)
            self.fleet.channels[event.estimator, event.key].model.adopt(from_json(event.summary))
        else:
            self.received += 1
            for name, intake, key in self._routes(event.topic):
                self._receive(name, intake, key, event, now)
        return self._agenda.collect()

    def advance(self, now: int) -> list[Answer]:
        """The answers that the passing of time brings: periodic steps, and silence."""
        self._move_to(now)
        return self._agenda.collect()

    @property
    def next_alarm(self) -> float:
        """`advance` has nothing to do until after this time."""
        return self._agenda.next_alarm

    def refits(self, adopted: bool) -> Iterator[Refit]:
        """The due refits that estimates depend on, or the others. Each copies its model when reached."""
        for channel in list(self.fleet.channels.values()):
            if channel.refit_wanted and channel.model.needs_refit == adopted:
                with channel.tally.noting_errors():
                    if refit := channel.refit(self.now):
                        yield refit

    def want_refits(self) -> None:
        """Refit every model that has had a sample, whether or not it has changed since its last."""
        for channel in self.fleet.channels.values():
            channel.refit_wanted = bool(channel.model.inputs)

    def refit_now(self, adopted: bool) -> Iterator[tuple[Refit, bytes]]:
        """Run the due refits here, as a virtual clock has time to."""
        for refit in self.refits(adopted):
            try:
                yield refit, refit.run()
            except Exception as error:
                self.note_failure(refit, error)

    def adoptions(self) -> Iterator[Adoption]:
        """`refit_now` for the refits that estimates depend on. Apply each."""
        return (
            Adoption(refit.estimator, refit.key, summary, self.now) for refit, summary in self.refit_now(True)
        )

    def note_failure(self, refit: Refit, error: Exception) -> None:
        self.fleet.plans[refit.estimator].tally.note("error", f"the refit failed: {error!r}")

    def finish(self) -> None:
        """No more samples will come: pair or count the measurements that are waiting for some."""
        for channel in self.fleet.channels.values():
            with channel.tally.noting_errors():
                channel.learn_late(math.inf, LAST_TIME)

    def take_row(self, source: str, key: str, sample: Sample, arrival: int) -> list[Answer]:
        """`apply` for a sample that is already decoded, such as a table's row."""
        now = self._move_to(arrival)
        if self.fleet.intakes[source].admits(key, sample) and (feed := self.fleet.feed(source, key)):
            feed.take(sample, now, "answered")
        return self._agenda.collect()

    def _route(self, topic: str) -> list[tuple[str, Intake, str]]:
        keys = {name: key_in(topic, source.topic) for name, source in self.config.sources.items()}
        routes = [(name, self.fleet.intakes[name], key) for name, key in keys.items() if key is not None]
        return sorted(routes, key=lambda route: self.config.makes_steps(route[0]))

    def _move_to(self, now: int) -> int:
        if now < self.now - SECOND:
            self.fleet.rewind(now)
        elif now < self.now:
            return self.now
        self.now = now
        if now > self._agenda.next_alarm:
            self._agenda.ring_before(now)
        return now

    def _receive(self, source: str, intake: Intake, key: str, message: Message, now: int) -> None:
        samples = intake.read(key, message.payload, now, message.retained)
        if not samples or not (feed := self.fleet.feed(source, key)):
            return
        mode: Mode = "retained" if message.retained else "backlog" if message.backlog else "answered"
        if message.retained and feed.knows(samples[-1]):
            intake.tally.note("repeat", "a retained message came again")
        elif message.backlog and not intake.source.time:
            for sample in samples:
                if intake.admits(key, sample):
                    feed.take_undated(sample, now)
        else:
            if len(samples) > 1 and (mode != "answered" or intake.source.answer == "last"):
                blocks.take_unanswered(
                    feed, intake, samples[:-1], now, "unanswered" if mode == "answered" else mode
                )
                samples = samples[-1:]
            for sample in samples:
                if intake.admits(key, sample):
                    feed.take(sample, now, mode)
