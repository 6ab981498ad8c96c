"""A plant with its sensors and their faults: time in, MQTT messages out."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import Any, NamedTuple

from streamest.core.durations import SECOND
from streamest.core.errors import UserError, nearest
from streamest.engine.config import Config, Source
from streamest.engine.messages import Message
from streamest_sim.faults import Fault, Packet, Site
from streamest_sim.readings import Plant, Reading, Signals
from streamest_sim.sender import Sender

START = 1_735_689_600 * SECOND  # 2025-01-01, 00:00 UTC


def in_sending_order(config: Config) -> dict[str, Source]:
    """The sources, with those that make an estimator step last, so that it sees the others' readings."""
    return {name: config.sources[name] for name in sorted(config.sources, key=config.makes_steps)}


def check_signals(given: Collection[str], config: Config) -> None:
    if given and config.source_of.keys().isdisjoint(given):
        raise UserError(
            f"the plant gives {', '.join(sorted(given))}, but the config reads {', '.join(config.source_of)}"
        )


class _Injection(NamedTuple):
    fault: Fault
    site: Site
    start: int
    end: float


class Simulation:
    """Times are epoch nanoseconds. Within a step, messages go out in the order of `sources`."""

    def __init__(
        self, plant: Plant, sources: Mapping[str, Source], period: int, seed: int, key: str = "sim"
    ) -> None:
        self.plant, self.period, self.start, self.now = plant, period, START, START
        self.readings: dict[str, float] = {}  # the last of each signal to have arrived
        self.named: set[str] = set()  # every signal that the plant has given
        self._sources, self._seed = sources, seed
        shared: dict[str, Any] = {}
        self._senders = [Sender(source, key, shared) for source in sources.values()]
        self._rank = {name: rank for rank, source in enumerate(sources.values()) for name in source.signals}
        self._injections: list[_Injection] = []
        self._waiting: list[tuple[int, int, int, Packet]] = []
        self._order, self._sites = count(), count()

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(sender.topic for sender in self._senders))

    def step(self, command: Any) -> dict[str, float]:
        """Step the plant, send its readings, and give the truths. `due` then lets the period pass."""
        signals = self.plant.step(self.period / SECOND, command)
        if not isinstance(signals, Mapping):
            raise UserError(f"a plant's step must give a dict of signals by name, not {signals!r:.60}")
        self.named.update(signals)
        truths = self.send(signals)
        self.now += self.period
        return truths

    def send(self, signals: Signals) -> dict[str, float]:
        """Send readings now, and give their truths. One that no source reads goes only to `readings`."""
        truths = {}
        groups: dict[tuple[int, float], dict[str, float]] = {}
        for name, given in signals.items():
            if given is None:
                continue
            try:
                value, truth, delay = given if isinstance(given, Reading) else (given, given, 0.0)
                truths[name] = float(truth)
                if value is not None and not math.isnan(value):
                    groups.setdefault((self._rank.get(name, -1), delay), {})[name] = float(value)
            except (TypeError, ValueError):
                raise UserError(f"{name} must be a number, a Reading or None, not {given!r:.60}") from None
        for (rank, delay), values in sorted(groups.items()):
            for packet in self._with_faults(Packet(values, self.now, round(delay * SECOND))):
                if packet.values:
                    heappush(
                        self._waiting, (self.now + max(0, packet.delay), next(self._order), rank, packet)
                    )
        return truths

    def due(self) -> Iterator[Message]:
        """The messages that arrive before the next step, in order."""
        while self._waiting and self._waiting[0][0] < self.now:
            arrival, _, rank, packet = heappop(self._waiting)
            self.readings |= packet.values
            if rank >= 0:
                for topic, payload in self._senders[rank].messages(packet):
                    yield Message(topic, payload, arrival)

    def inject(self, name: str, faults: Sequence[Fault], lasting: float = math.inf) -> None:
        signals = self.signals_called(name)
        for fault in faults:
            if not callable(fault):
                raise UserError(f"{fault!r:.60} is not a fault, such as faults.bias(0.5)")
            site = Site(signals, Random(f"{self._seed}/{next(self._sites)}"))
            self._injections.append(_Injection(fault, site, self.now, self.now + lasting))

    def repair(self, name: str) -> None:
        signals = self.signals_called(name)
        for injection in self._injections:
            injection.site.signals -= signals

    def signals_called(self, name: str) -> frozenset[str]:
        """The signal of that name, or else the signals of that source."""
        if name in self._rank or name in self.named:
            return frozenset([name])
        if name in self._sources:
            return frozenset(self._sources[name].signals)
        meant = nearest(name, [*self._rank, *self._sources, *self.named])
        raise UserError(f"there is no signal or source {name!r} so far; the nearest is {meant!r}")

    def _with_faults(self, packet: Packet) -> list[Packet]:
        packets = [packet]
        for fault, site, start, end in self._injections:
            if self.now < end and not site.signals.isdisjoint(packet.values):
                site.elapsed = self.now - start
                packets = [changed for each in packets for changed in fault(each, site)]
        return packets
