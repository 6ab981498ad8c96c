"""What follows from the config for each source and estimator, worked out once for all keys."""

import math
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter

from streamest.core.durations import SECOND
from streamest.core.registry import METHODS
from streamest.engine.config import Config
from streamest.engine.config.service import VALUE
from streamest.engine.time.repeats import REMEMBERED

FOR_EVER = 1 << 59  # eighteen years: the `max_age` of a reading that stands until it changes

LEAST_SKEW = 60 * SECOND  # how far one sender may run behind another, at the least


class Plan:
    def __init__(self, config: Config, name: str) -> None:
        self.name, self.wiring, self.max_history = name, config.estimators[name], config.max_history
        self.topic, self.keyed = config.topic_of(name), config.is_keyed(name)
        wiring = self.wiring
        self.sources = [*dict.fromkeys(config.origin(signal)[0] for signal in wiring.all_signals)]
        self.relay = relay if (relay := f"{name}{VALUE}") in config.relays else None
        self.alarm_topic = config.news_topic("alarms", name)
        # The signal that brings its measurements. With no target, the first input stands in.
        self.measured = (*wiring.target_signals, wiring.lagged[0].signal)[0]
        first, target = (config.origin(s)[1] for s in (wiring.lagged[0].signal, self.measured))
        slots = {signal: slot for slot, signal in enumerate(first.signals)}
        self.first_slot = slots[wiring.lagged[0].signal]
        # Where one sample can hold every input, this reads them from it, with no look-up in histories.
        self.own_row: Callable[[Sequence[float]], Sequence[float]] | None = None
        self.derives = wiring.derives
        if all(signal in slots and not lag for signal, lag in wiring.lagged) and not self.derives:
            places = [slots[signal] for signal, _ in wiring.lagged]
            self.own_row = itemgetter(*places) if places[1:] else itemgetter(slice(places[0], places[0] + 1))
        self.needs_refit = METHODS.load(wiring.kind).needs_refit
        self.only_watches, self.has_side_signals = not wiring.target, bool(wiring.side_names)
        self.same_source = target is first
        # How far back a target can ask for inputs.
        self.reach = (
            0 if not wiring.target or (self.same_source and not target.max_delay) else target.longest_delay
        )
        self.skew = max(LEAST_SKEW, first.max_age or 0) if wiring.every or self.sources[1:] else 0
        # Whether no silence of its inputs could ever end an answer.
        read = [config.origin(signal)[1] for signal, _ in wiring.lagged]
        self.never_silent = all(source.on_change and not source.max_age for source in read)
        # Whether each sample is a row by itself, so that many can go through the estimator's `run` at once.
        self.takes_blocks = bool(self.own_row and first.stamped and self.same_source) and not (
            self.reach or self.skew or wiring.side_signals or self.relay or not wiring.target
        )


class SourcePlan:
    def __init__(self, config: Config, name: str, plans: Iterable[Plan]) -> None:
        self.name, self.source, self.max_history = (
            name,
            (config.sources | config.relays)[name],
            config.max_history,
        )
        source, self.is_relay = self.source, name in config.relays
        self.slots = {signal: slot for slot, signal in enumerate(source.signals)}
        self.max_age = source.max_age or (FOR_EVER if source.on_change else None)
        self.remembered = REMEMBERED // 10 if source.keyed else REMEMBERED

        held: dict[str, int] = {}  # how far back each signal is needed, other than as a target
        for plan in plans:
            wiring = plan.wiring
            for read, lag in (*wiring.named_inputs, *((side, 0) for side in wiring.side_names)):
                for signal, back in wiring.meaning(read).reach.items():
                    held[signal] = max(held.get(signal, 0), back + lag + plan.reach + plan.skew)
        wirings = config.estimators.values()
        inputs = {signal for wiring in wirings for signal, _ in wiring.lagged}
        targets = {signal for wiring in wirings for signal in wiring.target_signals}
        prompt = (inputs - targets) | {wiring.lagged[0].signal for wiring in wirings}
        switches = {signal for w in wirings if w.learn_when for signal in w.meaning(w.learn_when).reach}
        switches |= {
            signal for w in wirings if w.settings.signals_are_set_points for signal in w.side_signals
        }
        self.horizons = {signal: held.get(signal, 0) for signal in self.slots if signal in {*held, *targets}}
        self.held_slots = [slot for signal, slot in self.slots.items() if signal in held]
        # The signals whose last reading is the present state, however long ago it was sent.
        self.states = (
            {*self.horizons} if source.on_change else {*self.horizons} & (switches - inputs - targets)
        )
        self.may_wrap = {name for name in targets & self.slots.keys() if source.signals[name].period is None}
        self._result_slots = [slot for signal, slot in self.slots.items() if signal in targets]
        self._prompt_slots = [slot for signal, slot in self.slots.items() if signal in prompt]

    def patience(self, values: Sequence[float]) -> int:
        """A lab result that is also a lagged input may still come in any order, up to this late."""
        for slot in self._prompt_slots:
            if not math.isnan(values[slot]):
                return 0
        return self.source.longest_delay if self.has_result(values) else 0

    def has_result(self, values: Sequence[float]) -> bool:
        return any(not math.isnan(values[slot]) for slot in self._result_slots)
