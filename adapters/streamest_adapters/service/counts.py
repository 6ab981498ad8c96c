"""The engine's counts, for the status and the log."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

from streamest.core.durations import SECOND
from streamest.engine.engine import Engine
from streamest.engine.published import EstimatorStatus, SourceStatus
from streamest.engine.supervision import Supervisor, count_alarms
from streamest.engine.tally import Tally

log = logging.getLogger("streamest")

_LOG_PERIOD = 10  # seconds between lines about one cause
_LOCKOUT_SECONDS = 3600  # for which a refused key is taken to be still waiting for a place


def source_statuses(engine: Engine) -> dict[str, SourceStatus]:
    return {
        name: SourceStatus(
            received=tally.received,
            rejected=tally.rejected,
            age=None if tally.heard is None else (engine.now - tally.heard) / SECOND,
            reasons=tally.reasons,
            examples=tally.examples,
        )
        for name, tally in ((name, engine.tallies["source", name]) for name in engine.config.sources)
    }


def estimator_statuses(engine: Engine, supervisors: Mapping[str, Supervisor]) -> dict[str, EstimatorStatus]:
    units = {name: [*engine.oversight(name).values()] for name in engine.plans}
    return {
        name: EstimatorStatus(
            keys=len(engine.keys) if plan.keyed else 1,
            learned=engine.tallies["estimator", name].learned,
            qualities=engine.tallies["estimator", name].qualities,
            reasons=engine.tallies["estimator", name].reasons,
            examples=engine.tallies["estimator", name].examples,
            accuracy=supervisors[name].accuracy(units[name], engine.now),
            alarms=count_alarms(units[name]),
        )
        for name, plan in engine.plans.items()
    }


class Lockout:
    """Whether units are being kept out of the fleet. One that is full, and refuses nobody, is sound."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._refusals, self._until = self._count(), 0.0

    def describe(self) -> str:
        if self._refusals != (refusals := self._count()):
            self._refusals, self._until = refusals, time.monotonic() + _LOCKOUT_SECONDS
        if time.monotonic() < self._until and not self._engine.refuses_keys:
            self._until = 0
        if time.monotonic() >= self._until:
            return "ok"
        most = self._engine.config.max_keys
        return f"full: keys past max_keys, {most}, are refused; raise it, or use `streamest state drop`"

    def _count(self) -> int:
        return sum(tally.reasons["too_many_keys"] for tally in self._engine.tallies.values())


class CountLog:
    """Logs each cause whose count has grown, at a limited rate."""

    def __init__(self, tallies: dict[tuple[str, str], Tally]) -> None:
        self._tallies = tallies
        self._logged = {owner: Counter(tally.reasons) for owner, tally in tallies.items()}
        self._quiet_until: dict[tuple[str, str, str], float] = {}

    def write(self) -> None:
        now = time.monotonic()
        for (kind, name), tally in self._tallies.items():
            for reason, count in (tally.reasons - self._logged[kind, name]).items():
                if now >= self._quiet_until.get((kind, name, reason), now):
                    self._quiet_until[kind, name, reason] = now + _LOG_PERIOD
                    self._logged[kind, name][reason] += count
                    log.warning(
                        tally.examples.get(reason, reason),
                        extra={kind: name, "reason": reason, "count": count},
                    )
