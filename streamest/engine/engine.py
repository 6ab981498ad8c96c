"""The engine: a deterministic function of the events and the times handed to it.

Alarms that are due ring before each event, so the same events give the same models whenever `advance` is
called between them, and only events need a journal.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pydantic_core import from_json

from streamest.core.arrays import Floats, Ints
from streamest.core.durations import SECOND
from streamest.core.estimate import Quality
from streamest.core.estimator import Estimator
from streamest.engine.agenda import Agenda
from streamest.engine.channels.oversight import Oversight
from streamest.engine.codecs.codec import Sample
from streamest.engine.config import Config
from streamest.engine.fleet import Fleet, Unit
from streamest.engine.messages import (
    Adoption,
    Answer,
    Drop,
    Event,
    Measurement,
    Message,
    Notice,
    Order,
    Refit,
)
from streamest.engine.orders import obey
from streamest.engine.plan import Plan
from streamest.engine.router import Router, Stretch
from streamest.engine.sensors.intake import Intake, by_key
from streamest.engine.state.parts import Part, Terms
from streamest.engine.state.units import export_unit, import_unit
from streamest.engine.tally import Tallies, Tally
from streamest.engine.time.stamps import LAST_TIME
from streamest.engine.topics import key_among


class Engine:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.now = self._last_live = -LAST_TIME
        self.received = 0
        self.plans = {name: Plan(config, name) for name in config.estimators}
        self._intakes = {name: Intake(source, config.max_payload) for name, source in config.sources.items()}
        self.codecs = {name: intake.codec for name, intake in self._intakes.items()}
        self.tallies: Tallies = {("source", name): intake.tally for name, intake in self._intakes.items()}
        self.tallies |= {("estimator", name): Tally() for name in self.plans}
        self._agenda, self._terms = Agenda(), Terms(config)
        self._fleet = Fleet(config, self.plans, self.tallies, self._agenda)
        self.changed = self._fleet.changed
        """The keys whose state has changed. Whoever stores them takes them out."""
        self.moved = self._fleet.moved
        """The same, for the keys that have joined or left."""
        self.admitting = True
        """While False, no event makes a key join, nor another make way for it."""
        self._router = Router(self._fleet.readers, self.changed, self._agenda)
        self._routes = lru_cache(4 * config.max_keys)(self._route)

    def apply(self, event: Event) -> list[Answer]:
        """The answers to an event, after those of any alarms that were due before it."""
        if isinstance(event, Message):
            return self.receive([event])
        self._move_to(event.arrival)
        if isinstance(event, Drop):
            self.drop_key(event.key)
        elif isinstance(event, Order):
            self._obey(event)
        elif (channel := self._fleet.channel(event.estimator, event.key)) and channel.plan.needs_refit:
            self.changed.add(event.key)
            with channel.tally.noting_errors():
                channel.model.adopt(from_json(event.summary))
        return self._agenda.collect()

    def receive(self, messages: Iterable[Message]) -> list[Answer]:
        """`apply` for each. All are decoded first, which keeps each stage's code in the CPU's caches."""
        decoded, now = [], self.now
        for message in messages:
            if now - SECOND <= message.arrival < now:
                message = message._replace(arrival=now)
            now, reads = message.arrival, []
            for source, intake, topic_key in self._routes(message.topic):
                for key, samples in by_key(intake.read(message), topic_key):
                    reads.append((source, intake, key, samples))
            decoded.append((message, reads))
        self.received += len(decoded)
        for message, reads in decoded:
            now = self._move_to(message.arrival)
            if not message.backlog:
                self._last_live = now
            for source, intake, key, samples in reads:
                if unit := self._unit(source, key):
                    self._router.take_message(
                        intake, unit.feeds[source], samples, message, now, self._last_live
                    )
        return self._agenda.collect()

    def advance(self, now: int) -> list[Answer]:
        """The answers that the passing of time brings: periodic steps, incomplete scans, and silence."""
        self._move_to(now)
        return self._agenda.collect()

    @property
    def next_alarm(self) -> float:
        """`advance` has nothing to do until after this time."""
        return self._agenda.next_alarm

    def finish(self) -> list[Answer]:
        """No more samples will come: take or count all that is waiting for some."""
        for feed in self._fleet.readers:
            self._router.hand_on(feed, feed.release(), self.now)
        for channel in self._fleet.channels():
            with channel.tally.noting_errors():
                channel.finish(LAST_TIME)
        return self._agenda.collect()

    # Tables, whose samples are already decoded.

    def take_row(self, source: str, key: str, sample: Sample, arrival: int) -> list[Answer]:
        now = self._move_to(arrival)
        if unit := self._unit(source, key):
            self._router.take_sample(self._intakes[source], unit.feeds[source], sample, now, "answered")
        return self._agenda.collect()

    def take_rows(self, source: str, times: Ints, readings: Floats, arrivals: Ints) -> Iterator[Stretch]:
        """Take what can go in blocks, of a source with no key. Give the rest to `take_row` in turn."""
        feed = self._fleet.units[""].feeds[source]
        if self._router.takes_blocks(feed):
            yield from self._router.take_block(self._intakes[source], feed, times, readings, arrivals, True)
        else:
            yield Stretch(slice(0, len(times)), readings, None)

    def watch_measurements(self) -> list[Measurement]:
        """A list that gets each measurement which is paired from now on. Its reader empties it."""
        self._agenda.measurements = []
        return self._agenda.measurements

    def watch_alarms(self) -> list[Notice]:
        """The same, for each change of the alarms. It starts with those that stand."""
        overseen = (channel.oversight for channel in self._fleet.channels())
        self._agenda.notices = [own.notice() for own in overseen if own.annunciator.alarms]
        return self._agenda.notices

    def unwatch(self) -> None:
        self._agenda.measurements = self._agenda.notices = None

    def oversight(self, estimator: str) -> dict[str, Oversight]:
        """An estimator's accuracy and alarms, by key. For looking at."""
        units = self._fleet.units.items()
        return {key: unit.channels[estimator].oversight for key, unit in units if estimator in unit.channels}

    # Refits.

    def refits(self, adopted: bool) -> Iterator[Refit]:
        """The due refits that estimates depend on, or the others. Each copies its model when reached."""
        for channel in self._fleet.channels():
            if channel.refit_wanted and channel.plan.needs_refit == adopted:
                with channel.tally.noting_errors():
                    if refit := channel.refit(self.now):
                        yield refit

    def want_refits(self) -> None:
        """Refit every model that has had a sample, whether or not it has changed since its last."""
        for channel in self._fleet.channels():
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

    def stands(self, refit: Refit) -> bool:
        """False if its model has been replaced, or has had to relearn, since the refit began."""
        return bool((channel := self._fleet.channel(refit.estimator, refit.key)) and channel.refit_stands)

    def note_failure(self, refit: Refit, error: Exception) -> None:
        self.tallies["estimator", refit.estimator].note("error", f"the refit failed: {error!r}")

    # Keys. The empty one stands for all that has no `{key}`.

    @property
    def keys(self) -> list[str]:
        """The units of the fleet, in the order that they joined."""
        return [*self._fleet.units][1:]

    @property
    def refuses_keys(self) -> bool:
        """Whether every place is held by a key that has learned something."""
        return self._fleet.is_full and not self._fleet.idlest()

    def model(self, estimator: str, key: str = "") -> Estimator | None:
        """For looking at. A change that is not an event would be lost in recovery."""
        return channel.model if (channel := self._fleet.channel(estimator, key)) else None

    def best_quality(self, estimator: str, key: str = "") -> Quality:
        """What becomes of an answer that the model itself calls good."""
        channel = self._fleet.channel(estimator, key)
        return doubt[0] if channel and (doubt := channel.doubt) else Quality.GOOD

    def learned(self, key: str) -> dict[str, int]:
        """The measurements that each estimator has learned for a key."""
        return {name: channel.learned for name, channel in self._fleet.units[key].channels.items()}

    def heard(self, key: str) -> int:
        return self._fleet.units[key].heard

    def export_key(self, key: str) -> list[Part]:
        """A copy of all that belongs to a key."""
        return export_unit(self._fleet.units[key], self._terms)

    def import_key(self, parts: Iterable[Part]) -> list[Part]:
        """Take over one key's parts, in place of all that it had. The empty key's go only into a new engine.

        Gives back the models that have learned something and do not fit. Of several that fit, the first
        is taken.
        """
        return import_unit(self._fleet, [*parts], self._terms, self.now)

    def drop_key(self, key: str) -> None:
        """Forget a unit, and free its place. A service does so through a `Drop` event, which it journals."""
        self._fleet.drop(key)

    def export_shared(self) -> list[Part]:
        """The engine's time, its counts and what its codecs remember, which belong to no key."""
        own = {"now": self.now, "last_live": self._last_live, "received": self.received}
        codecs = [
            Part("codec", name, "", self._terms.codecs[name], state)
            for name, codec in self.codecs.items()
            if (state := codec.export_state())
        ]
        counts = [
            Part(
                kind,
                name,
                "",
                self._terms.models[name] if kind == "estimator" else None,
                tally.export_state(),
            )
            for (kind, name), tally in self.tallies.items()
        ]
        return [Part("engine", "", "", None, own), *codecs, *counts]

    def import_shared(self, parts: Iterable[Part]) -> None:
        for kind, name, _, terms, state in parts:
            if kind == "engine":
                self.now, self._last_live, self.received = state["now"], state["last_live"], state["received"]
            elif kind == "codec" and terms == self._terms.codecs.get(name):
                self.codecs[name].restore_state(state)
            elif kind in ("source", "estimator") and (kind, name) in self.tallies:
                self.tallies[kind, name].restore_state(state)

    def _obey(self, order: Order) -> None:
        tally = self.tallies.get(("estimator", order.estimator))
        if tally and order.verb == "import" and order.key not in self._fleet.units and self.admitting:
            self._fleet.admit(order.key, tally)
        if channel := self._fleet.channel(order.estimator, order.key):
            self.changed.add(order.key)
            with channel.tally.noting_errors():
                obey(order, channel, self.now)
            self._fleet.review(order.key)

    def _route(self, topic: str) -> list[tuple[str, Intake, str]]:
        keys = {name: key_among(topic, intake.codec.topics) for name, intake in self._intakes.items()}
        routes = [(name, self._intakes[name], key) for name, key in keys.items() if key is not None]
        return sorted(routes, key=lambda route: self.config.makes_steps(route[0]))

    def _unit(self, source: str, key: str) -> Unit | None:
        """The unit that a sample is for. None, and counted, for a key that cannot join."""
        unit = self._fleet.units.get(key)
        if not unit or source not in unit.feeds:
            unit = self._fleet.admit(key, self.tallies["source", source]) if self.admitting else None
        if unit:
            unit.heard = self.now
        return unit

    def _move_to(self, now: int) -> int:
        if now < self.now - SECOND:
            self._rewind(now)
        elif now < self.now:
            return self.now
        self.now = now
        if now > self._agenda.next_alarm:
            self._ring_before(now)
        return now

    def _ring_before(self, now: int) -> None:
        for due, estimator, key in self._agenda.due_before(now):
            if (channel := self._fleet.channel(estimator, key)) and channel.alarm == due:
                self.changed.add(key)
                channel.alarm = math.inf
                try:
                    channel.ring(due, now)
                except Exception as error:  # one estimator's fault must not stop the others
                    channel.fail(error, None, due)
                self._router.relay(due)

    def _rewind(self, now: int) -> None:
        """Our own clock was set back, so times of arrival no longer compare with it."""
        self.changed.update(self._fleet.units)
        for feed in self._fleet.readers:
            feed.rewind(now - self.now)
            if not feed.source.stamped:
                self._router.forget(feed, now, time=now)
        for channel in self._fleet.channels():
            channel.reschedule(now)
