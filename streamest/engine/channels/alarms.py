"""One estimator's alarms, for one key: raised after an on-delay, and cleared after a quiet stretch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from streamest.core.durations import SECOND
from streamest.core.state import State
from streamest.engine.published import Alarm, Alarms, Cause


@dataclass(slots=True)
class _Count:
    """Of a cause that is present, or has lately been."""

    began: int
    seen: int = 0
    quiet: int = 0  # answers in a row without it
    other: int = 0  # answers in a row that blamed other signals than the alarm does


class Annunciator:
    """It keeps the latest alarm of each cause. Whoever publishes them resets `changed`."""

    __slots__ = ("_clear_after", "_raise_after", "alarms", "changed", "counts")

    def __init__(self, raise_after: int, clear_after: int) -> None:
        self._raise_after, self._clear_after = raise_after, clear_after
        self.alarms: dict[Cause, Alarm] = {}
        self.counts: dict[Cause, _Count] = {}
        self.changed = False

    def is_active(self, cause: Cause) -> bool:
        return cause in self.alarms and self.alarms[cause].cleared is None

    def present(
        self, cause: Cause, reason: str, signals: Sequence[str], now: int, at_once: bool = False
    ) -> None:
        count = self.counts.get(cause) or self.counts.setdefault(cause, _Count(now))
        count.seen, count.quiet = count.seen + 1, 0
        if not self.is_active(cause):
            if at_once or count.seen >= self._raise_after:
                self.latch(cause, reason, signals, count.began)
            return
        count.other = 0 if set(signals[:1]) <= set(self.alarms[cause].signals) else count.other + 1
        if count.other >= self._clear_after:  # a fault of another signal needs acknowledging anew
            count.other = 0
            self._amend(cause, reason=reason, signals=list(signals), acknowledged=None)

    def absent(self, cause: Cause, now: int) -> None:
        if count := self.counts.get(cause):
            count.quiet += 1
            if count.quiet >= self._clear_after:
                self.clear(cause, now)

    def latch(self, cause: Cause, reason: str, signals: Sequence[str], began: int) -> None:
        self.alarms[cause] = Alarm(cause=cause, began=began / SECOND, reason=reason, signals=list(signals))
        self.changed = True

    def clear(self, cause: Cause, now: int) -> None:
        self.counts.pop(cause, None)
        if self.is_active(cause):
            self._amend(cause, cleared=now / SECOND)

    def acknowledge(self, now: int) -> None:
        """A shift that the model has learned has no end of its own, so this clears it."""
        self.clear("shift", now)
        for cause, alarm in self.alarms.items():
            if alarm.acknowledged is None:
                self._amend(cause, acknowledged=now / SECOND)

    def message(self, estimator: str, key: str) -> Alarms:
        alarms = sorted(self.alarms.values(), key=lambda alarm: (alarm.began, alarm.cause))
        return Alarms(
            estimator=estimator,
            key=key,
            active=any(alarm.cleared is None for alarm in alarms),
            unacknowledged=any(alarm.acknowledged is None for alarm in alarms),
            alarms=alarms,
        )

    def export_state(self) -> State:
        return {
            "alarms": {cause: alarm.model_dump() for cause, alarm in self.alarms.items()},
            "counts": {cause: asdict(count) for cause, count in self.counts.items()},
        }

    def restore_state(self, state: State) -> None:
        self.alarms = {cause: Alarm(**alarm) for cause, alarm in state["alarms"].items()}
        self.counts = {cause: _Count(**count) for cause, count in state["counts"].items()}

    def _amend(self, cause: Cause, **news: Any) -> None:
        self.alarms[cause], self.changed = self.alarms[cause].model_copy(update=news), True
