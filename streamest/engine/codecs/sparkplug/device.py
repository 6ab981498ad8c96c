"""What a host knows of one device, or of a node's own metrics: their aliases, types and present values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import isfinite
from operator import itemgetter
from typing import Any

from streamest.engine.codecs.codec import ABSENT, WITHDRAWN, Sample
from streamest.engine.codecs.sparkplug.wire import MILLISECOND

Change = tuple[int, int, float]  # a stamp, a signal's slot, and its reading

_SCAN = 10  # milliseconds. An edge node stamps the tags of one scan about this far apart at the most.
_STEADY = 1000  # milliseconds: how long a clock that was set back must keep our pace, and how closely


@dataclass(slots=True)
class Device:
    """Stamps are milliseconds."""

    key: str
    values: list[float]
    is_heeded: bool = False  # whether it is the one that gives its key's samples
    names: dict[int, str] = field(default_factory=dict)  # by alias, and "" for a metric that is not wanted
    types: dict[str, int] = field(default_factory=dict)  # of the wanted metrics
    stamp: int = 0  # of its newest sample
    behind: tuple[int, int] | None = None  # the stamp and arrival since which all its changes have been older

    def begin(self, changes: Iterable[Change], sent: int) -> Sample:
        """A birth's values may have been measured long ago, so they all merely stand."""
        for stamp, slot, value in changes:
            self.values[slot], sent = value, max(sent, stamp)
        self.stamp = sent
        return self._restated(sent, {})

    def change(self, live: list[Change], historical: list[Change], sent: int, arrival: int) -> list[Sample]:
        """A sample for each scan, with every value that stands. Historical metrics change none of those."""
        samples = [self._past(stamp, scan) for stamp, scan in _scans(historical)] if historical else []
        is_outdated = bool(samples) and samples[-1].stamp >= self.stamp  # it would pass for the present
        if is_outdated:
            self.stamp = samples[-1].stamp
        for stamp, scan in _scans(live):
            present = self._restated(stamp, scan)
            # A result that took time to reach the node, or a tag of a slower scan, is behind the others.
            if is_outdated := stamp < self.stamp and not self._was_set_back(stamp, arrival // MILLISECOND):
                samples.append(self._past(stamp, scan))
            else:
                self.stamp, self.behind = stamp, None
                samples.append(present)
        return [*samples, replace(self._restated(sent, {}), when="latest")] if is_outdated else samples

    def end(self, arrival: int) -> list[Sample]:
        """No value stands any longer."""
        ended, self.values = self.pause(arrival), [WITHDRAWN] * len(self.values)
        return ended

    def pause(self, arrival: int) -> list[Sample]:
        """No value stands until its next sample."""
        if not any(map(isfinite, self.values)):
            return []
        return [Sample(arrival, None, [WITHDRAWN] * len(self.values), key=self.key, when="latest")]

    def export_state(self) -> list[Any]:
        named = [[alias, name] for alias, name in self.names.items() if name]
        tables = [[*self.values], [*self.names], named, {**self.types}]
        return [*tables, self.key, self.is_heeded, self.stamp, self.behind]

    @classmethod
    def restored(cls, state: list[Any]) -> "Device":
        values, aliases, named, types, key, is_heeded, stamp, behind = state
        return cls(
            key, [*values], is_heeded, dict.fromkeys(aliases, "") | dict(named), {**types}, stamp, behind
        )

    def _restated(self, stamp: int, scan: Mapping[int, float]) -> Sample:
        values, restated = self.values.copy(), (1 << len(self.values)) - 1
        for slot, value in scan.items():
            values[slot], self.values[slot] = value, value if isfinite(value) else WITHDRAWN
            restated ^= 1 << slot
        return Sample(stamp * MILLISECOND, stamp, values, key=self.key, restated=restated, when="present")

    def _past(self, stamp: int, scan: Mapping[int, float]) -> Sample:
        values = [scan.get(slot, ABSENT) for slot in range(len(self.values))]
        return Sample(stamp * MILLISECOND, stamp, values, in_array=True, key=self.key, when="past")

    def _was_set_back(self, stamp: int, arrival: int) -> bool:
        first_stamp, first_arrival = self.behind = self.behind or (stamp, arrival)
        waited = arrival - first_arrival
        if abs(stamp - first_stamp - waited) < _STEADY:
            return waited >= _STEADY
        self.behind = stamp, arrival
        return False


def _scans(changes: list[Change]) -> list[tuple[int, dict[int, float]]]:
    """In time order, each with its last stamp.

    >>> _scans([(5, 0, 1.0), (7, 1, 2.0), (9, 0, 3.0), (900, 1, 4.0)])
    [(7, {0: 1.0, 1: 2.0}), (9, {0: 3.0}), (900, {1: 4.0})]
    """
    if changes and all(stamp == changes[0][0] for stamp, _, _ in changes):  # the usual case, quickly
        return [(changes[0][0], {slot: value for _, slot, value in changes})]
    scans: list[tuple[int, dict[int, float]]] = []
    began = 0
    for stamp, same in groupby(sorted(changes, key=itemgetter(0)), itemgetter(0)):
        scan = {slot: value for _, slot, value in same}
        if scans and stamp - began < _SCAN and scan.keys().isdisjoint(scans[-1][1]):
            scans[-1] = stamp, scans[-1][1] | scan
        else:
            began = stamp
            scans.append((stamp, scan))
    return scans
