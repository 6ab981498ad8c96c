"""What follows from the config for each estimator, worked out once for all its keys."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter

from streamest.core.durations import SECOND
from streamest.core.registry import METHODS
from streamest.engine.config import Config
from streamest.engine.tally import Tally

_LEAST_SKEW = 60 * SECOND  # how far one sender may run behind another, at the least


class Plan:
    def __init__(self, config: Config, name: str) -> None:
        self.name, self.wiring, self.tally = name, config.estimators[name], Tally()
        self.topic, self.keyed, self.max_history = (
            config.topic_of(name),
            config.is_keyed(name),
            config.max_history,
        )
        self.sources = config.sources_read_by(name)

        wiring = self.wiring
        first, target = (
            config.sources[config.source_of[s]] for s in (wiring.lagged[0].signal, wiring.target)
        )
        slots = {signal: slot for slot, signal in enumerate(first.signals)}
        self.first_slot = slots[wiring.lagged[0].signal]
        # Where one sample can hold every input, this reads them from it, with no look-up in histories.
        self.own_row: Callable[[Sequence[float]], Sequence[float]] | None = None
        if all(signal in slots and not lag for signal, lag in wiring.lagged):
            places = [slots[signal] for signal, _ in wiring.lagged]
            self.own_row = itemgetter(*places) if places[1:] else itemgetter(slice(places[0], places[0] + 1))
        self.needs_refit = METHODS.load(wiring.kind).needs_refit
        self.same_source = target is first
        # How far back a target can ask for inputs.
        self.reach = 0 if self.same_source and not target.max_delay else target.longest_delay
        self.skew = max(_LEAST_SKEW, first.max_age or 0) if wiring.every or self.sources[1:] else 0


def horizons(plans: Iterable[Plan]) -> dict[str, int]:
    """How far back each signal is needed."""
    needed: dict[str, int] = {}
    for plan in plans:
        for signal, lag in (*plan.wiring.lagged, *((signal, 0) for signal in plan.wiring.side_signals)):
            needed[signal] = max(needed.get(signal, 0), lag + plan.reach + plan.skew)
    return needed
