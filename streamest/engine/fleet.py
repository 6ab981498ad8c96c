"""The feeds and channels of each key, made when it is first heard. Without `{key}`, the key is empty."""

from streamest.engine.agenda import Agenda
from streamest.engine.channel import Channel
from streamest.engine.config import Config
from streamest.engine.feed import Feed
from streamest.engine.intake import Intake
from streamest.engine.plan import Plan, horizons
from streamest.engine.stepping import PeriodicChannel, SampledChannel
from streamest.engine.topics import is_key


class Fleet:
    def __init__(self, config: Config) -> None:
        self.config, self.agenda = config, Agenda()
        self.intakes = {name: Intake(source, config.max_payload) for name, source in config.sources.items()}
        self.plans = {name: Plan(config, name) for name in config.estimators}
        self.feeds: dict[tuple[str, str], Feed] = {}  # by source and key
        self.channels: dict[tuple[str, str], Channel] = {}  # by estimator and key
        self.keys: dict[str, None] = {}  # in the order that they joined
        self.tallies = {("source", name): intake.tally for name, intake in self.intakes.items()}
        self.tallies |= {("estimator", name): plan.tally for name, plan in self.plans.items()}
        self._horizons = horizons(self.plans.values())
        self._equip("")

    def feed(self, source: str, key: str) -> Feed | None:
        """The feed that is about to take a sample. None, and counted, for a key that cannot join."""
        if feed := self.feeds.get((source, key)):
            if self.agenda.before_change:
                for changed in (key, *(channel.key for channel in feed.channels)):
                    self.agenda.announce_change(changed)
            return feed
        tally = self.intakes[source].tally
        if not is_key(key):
            tally.note("bad_key", f"{key!r:.60} cannot be a key")
        elif len(self.keys) >= self.config.max_keys:
            tally.note("too_many_keys", f"{key!r:.60} is one more than max_keys, {self.config.max_keys}")
        else:
            self.enlist(key)
        return self.feeds.get((source, key))

    def enlist(self, key: str) -> None:
        if key and key not in self.keys:
            self.keys[key] = None
            self._equip(key)

    def rewind(self, now: int) -> None:
        """Our own clock was set back, so times of arrival no longer compare with it."""
        for key in ("", *self.keys):
            self.agenda.announce_change(key)
        for feed in self.feeds.values():
            feed.clock.heard = min(feed.clock.heard, now)
            for history in feed.histories.values():
                history.heard = min(history.heard, now)
            if not feed.source.time:
                feed.forget()
        for channel in self.channels.values():
            channel.reschedule(now)

    def _equip(self, key: str) -> None:
        config = self.config
        for name, source in config.sources.items():
            if source.keyed == bool(key):
                self.feeds[name, key] = Feed(
                    source, key, self.intakes[name].tally, self._horizons, config.max_history
                )
        for name, plan in self.plans.items():
            if plan.keyed == bool(key):
                feeds = {s: self.feeds[s, key if config.sources[s].keyed else ""] for s in plan.sources}
                feed_of = {signal: feeds[config.source_of[signal]] for signal in plan.wiring.all_signals}
                kind = PeriodicChannel if plan.wiring.every else SampledChannel
                channel = self.channels[name, key] = kind(plan, key, feed_of, self.agenda)
                for feed in channel.feeds:
                    feed.channels.append(channel)
