"""The real engine on a virtual clock, with a stand-in for the broker around it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest.core.estimate import Estimate, Quality
from streamest.engine.config import Config, parse_config
from streamest.engine.engine import Engine
from streamest.engine.messages import Answer, Event, Message
from streamest.engine.published import EXPIRED, NONE_YET, Alarm, EstimateMessage
from streamest.engine.state.packing import pack_event, unpack_events
from streamest.engine.state.recording import event_line, read_lines, start_line
from streamest.engine.state.snapshot import export_parts, restore_parts
from streamest.engine.topics import key_among
from streamest_sim.faults import Duration
from streamest_sim.loop import Controller, Loop
from streamest_sim.readings import Plant

LONGEST_CHAIN = 1000  # estimates that answer estimates, in one instant

_NONE_YET = Estimate(None, None, None, Quality.STALE, NONE_YET)
_EXPIRED = Estimate(None, None, None, Quality.STALE, EXPIRED)


class Rig(Loop):
    """Runs a production config against a plant, with no broker, state file or waiting.

    `config` is a path or a `Config`. The plant steps once a `period`. `seed` seeds the faults, and `key`
    names the plant in a fleet's topics.
    """

    def __init__(
        self,
        config: Config | Path | str,
        plant: Plant,
        controller: Controller | None = None,
        *,
        period: Duration,
        seed: int = 0,
        key: str = "sim",
    ) -> None:
        if not isinstance(config, Config):
            config = parse_config(Path(config).read_text("utf-8-sig"), Path(config).stem)
        super().__init__(config, plant, controller, period, seed, key)
        self.engine = Engine(config)
        self._key = key
        self._answers: dict[str, Answer] = {}
        self._backlog: list[Message] | None = None  # what waits at the broker while the service is down
        self._lives = [(start_line(), bytearray())]  # of each service: its starting state, and its events
        self._adopts = any(plan.needs_refit for plan in self.engine.plans.values())
        self._read_back = {
            topic
            for own in self._topics.values()
            for topic in (own, f"{own}/model")
            if any(key_among(topic, source.topics) is not None for source in config.sources.values())
        }
        self._reads_models = not self._read_back.issubset(self._topics.values())

    def close(self) -> None:
        """There is nothing to close, but one script can take this rig or a live one."""

    def stop(self) -> None:
        """The service dies. The plant and the controller carry on, and samples wait at the broker."""
        self._backlog = self._backlog or []

    def restart(self) -> None:
        """Start a new service from the stored state of the last. It learns what waited, and answers none."""
        start = start_line(export_parts(self.engine))
        (stored,) = read_lines([start])
        assert isinstance(stored, list)
        self.engine = Engine(self.config)
        restore_parts(self.engine, stored)
        self._lives.append((start, bytearray()))
        backlog, self._backlog, now = self._backlog or [], None, self._simulation.now
        for message in backlog:
            self._publish(self._apply(message._replace(arrival=now, backlog=True)), online=False)
        self._publish(self.engine.advance(now), online=False)

    def model(self, estimator: str) -> dict[str, Any] | None:
        """What a refit now would publish to `/model`."""
        key = self._key if self.config.is_keyed(self._known(estimator)) else ""
        job = model.refit() if (model := self.engine.model(estimator, key)) else None
        return job() if job else None

    def alarms(self, estimator: str) -> list[Alarm]:
        """The latest of each cause, as on its retained topic."""
        key = self._key if self.config.is_keyed(self._known(estimator)) else ""
        own = self.engine.oversight(estimator).get(key)
        return own.annunciator.message(estimator, key).alarms if own else []

    def counts(self, name: str) -> Counter[str]:
        """What a source or an estimator left out or found out of order, by cause, as in the status."""
        tallies = [tally for (_, owner), tally in self.engine.tallies.items() if owner == name]
        if not tallies:
            raise UserError(f"there is no source or estimator {name!r}")
        return sum((tally.reasons for tally in tallies), Counter())

    def save(self, path: Path | str) -> None:
        """Write everything that the service has received as a recording, which `streamest replay` reads."""
        with Path(path).open("wb") as file:
            for start, events in self._lives:
                file.write(start)
                file.writelines(map(event_line, unpack_events([bytes(events)])))

    @contextmanager
    def saving_failure(self, path: Path | str) -> Iterator[None]:
        """If the block raises, save the run so far, and say where in the exception."""
        try:
            yield
        except Exception as error:
            self.save(path)
            error.add_note(f"The run is in {path}, for `streamest replay`.")
            raise

    def _pass_period(self) -> None:
        if self._backlog is not None:
            self._backlog += self._simulation.due()
            return
        for message in self._simulation.due():
            self._ring_before(message.arrival)
            self._publish(self._apply(message))
        self._ring_before(self._simulation.now)
        for adoption in self.engine.adoptions() if self._adopts else ():
            self._publish(self._apply(adoption))
            self._publish_model(f"{self._topics[adoption.estimator]}/model", adoption.summary)
        for refit, summary in self.engine.refit_now(adopted=False) if self._reads_models else ():
            self._publish_model(refit.topic, summary)

    def _ring_before(self, now: int) -> None:
        while self.engine.next_alarm < now:
            self._publish(self.engine.advance(max(self.engine.now, int(self.engine.next_alarm) + 1)))

    def _apply(self, event: Event) -> list[Answer]:
        self._lives[-1][1].extend(pack_event(event))
        return self.engine.apply(event)

    def _publish_model(self, topic: str, summary: bytes) -> None:
        if topic in self._read_back:
            self._publish(self._apply(Message(topic, summary, self.engine.now)))

    def _publish(self, answers: list[Answer], online: bool = True) -> None:
        """Hand each answer to the controller's end, and to any source that subscribes to it."""
        now, links = self.engine.now, 0
        for answer in answers:  # which grows, as those sources make estimators step
            if answer.expired(now) or not (online or answer.is_stale):
                continue
            self._answers[answer.estimator] = answer
            if answer.topic in self._read_back:
                answers += self._apply(Message(answer.topic, answer.encode(), now))
                if (links := links + 1) > LONGEST_CHAIN:
                    raise UserError(
                        f"estimator {answer.estimator!r} answers its own estimates without end; "
                        "give it a first input from the plant, or `every`"
                    )

    def _standing(self, estimator: str) -> Estimate:
        if (answer := self._answers.get(estimator)) is None:
            return _NONE_YET
        stale = answer.estimate.quality is Quality.STALE
        return (
            answer.estimate if stale or self._simulation.now <= answer.made + answer.valid_for else _EXPIRED
        )

    def _latest(self, estimator: str) -> EstimateMessage:
        answer, estimate = self._answers.get(estimator), self._standing(estimator)
        if not answer or estimate is _EXPIRED:
            now, seq = self._simulation.now, answer.seq if answer else 0
            answer = Answer(estimator, "", "", now / SECOND, now, seq, estimate, now, 0)
        return EstimateMessage.model_validate_json(answer.encode())
