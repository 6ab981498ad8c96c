"""The units of a fleet: each key's feeds and channels, made when it is first heard."""

from dataclasses import dataclass, field

from streamest.engine.agenda import Agenda
from streamest.engine.channels.channel import Channel
from streamest.engine.channels.periodic import PeriodicChannel
from streamest.engine.channels.sampled import SampledChannel
from streamest.engine.channels.watching import PeriodicWatch, SampledWatch
from streamest.engine.config import Config
from streamest.engine.plan import Plan, SourcePlan
from streamest.engine.sensors.feed import Feed
from streamest.engine.tally import Tallies, Tally
from streamest.engine.topics import is_key

# By whether the estimator has a target, and whether it has `every`.
_CHANNELS: dict[tuple[bool, bool], type[Channel]] = {
    (True, False): SampledChannel,
    (True, True): PeriodicChannel,
    (False, False): SampledWatch,
    (False, True): PeriodicWatch,
}


@dataclass(slots=True)
class Unit:
    """All that belongs to one key. What has no `{key}` belongs to the empty one."""

    key: str
    heard: int = 0
    feeds: dict[str, Feed] = field(default_factory=dict)  # by source
    channels: dict[str, Channel] = field(default_factory=dict)  # by estimator

    @property
    def has_learned(self) -> bool:
        return any(channel.learned for channel in self.channels.values())


class Fleet:
    def __init__(self, config: Config, plans: dict[str, Plan], tallies: Tallies, agenda: Agenda) -> None:
        self._config, self._plans, self._tallies, self._agenda = config, plans, tallies, agenda
        self._sources = {
            name: SourcePlan(config, name, plans.values()) for name in config.sources | config.relays
        }
        self.units: dict[str, Unit] = {}  # in the order that they joined
        self.readers: dict[Feed, list[Channel]] = {}
        self._untaught: dict[str, Unit] = {}  # those that had learned nothing when last looked at
        self.changed: set[str] = set()
        self.moved: set[str] = set()
        self.join("")

    @property
    def is_full(self) -> bool:
        return len(self.units) > self._config.max_keys

    def idlest(self) -> Unit | None:
        """Of the units that have learned nothing, and so hold no place, the one that is longest unheard."""
        self._untaught = {key: unit for key, unit in self._untaught.items() if not unit.has_learned}
        return min(self._untaught.values(), key=lambda unit: (unit.heard, unit.key), default=None)

    def channel(self, estimator: str, key: str) -> Channel | None:
        return unit.channels.get(estimator) if (unit := self.units.get(key)) else None

    def channels(self) -> list[Channel]:
        return [channel for unit in self.units.values() for channel in unit.channels.values()]

    def admit(self, key: str, tally: Tally) -> Unit | None:
        """A key that is new. None, and counted, if it cannot join."""
        if not is_key(key):
            tally.note("bad_key", "a key is 1 to 200 printable characters, without /, +, # or a leading $")
            return None
        if self.is_full:
            if not (idle := self.idlest()):
                tally.note("too_many_keys", f"{key!r:.60} is one more than max_keys, {self._config.max_keys}")
                return None
            tally.note("idle_key", f"{idle.key!r:.60} had taught nothing, and made way for another key")
            self.drop(idle.key)
        unit = self.join(key)
        for name, channel in unit.channels.items():
            if channel.wiring.start_from and (teacher := self.channel(name, channel.wiring.start_from)):
                channel.start_as(teacher)
        return unit

    def review(self, key: str) -> None:
        """A unit whose models have been reset holds no place."""
        if key:
            self._untaught[key] = self.units[key]

    def join(self, key: str) -> Unit:
        config, unit = self._config, Unit(key)
        self.units[key] = unit
        if key:
            self._untaught[key] = unit
            self.moved.add(key)
            self.changed.add(key)
        for name, source in self._sources.items():
            if source.source.keyed == bool(key):
                feed = unit.feeds[name] = Feed(source, key, self._tallies.get(("source", name)) or Tally())
                self.readers[feed] = []
        feeds = self.units[""].feeds | unit.feeds
        for name, plan in self._plans.items():
            if plan.keyed == bool(key):
                feed_of = {signal: feeds[config.origin(signal)[0]] for signal in plan.wiring.all_signals}
                kind = _CHANNELS[bool(plan.wiring.target), bool(plan.wiring.every)]
                channel = unit.channels[name] = kind(
                    plan, key, feed_of, self._tallies["estimator", name], self._agenda
                )
                channel.outlet = unit.feeds.get(plan.relay or "")
                for feed in channel.feeds:
                    self.readers[feed].append(channel)
        return unit

    def drop(self, key: str) -> None:
        if not key or not (unit := self.units.pop(key, None)):
            return
        self.moved.add(key)
        self.changed.discard(key)
        self._untaught.pop(key, None)
        for channel in unit.channels.values():
            channel.oversight.withdraw()
            for feed in channel.feeds:
                self.readers[feed].remove(channel)
        for feed in unit.feeds.values():
            del self.readers[feed]
