"""From the metrics of a message to the readings of a source's signals."""

from collections.abc import Iterator
from typing import Any

from streamest.engine.codecs.codec import UNREADABLE, WITHDRAWN, Unreadable, to_reading
from streamest.engine.codecs.sparkplug.device import Change, Device
from streamest.engine.codecs.sparkplug.wire import (
    GOOD,
    INT8,
    INT16,
    INT32,
    INT64,
    MILLISECOND,
    QUALITY,
    REBIRTH,
    SESSION,
)
from streamest.engine.tally import Tally
from streamest.engine.time.stamps import LAST_TIME

_SIGNED_BITS = {INT8: 8, INT16: 16, INT32: 32, INT64: 64}
_LONGEST_NAME = 1000  # of a template, since each member's name repeats it
_LAST_STAMP = LAST_TIME // MILLISECOND


class UnknownAlias(Unreadable):
    def __init__(self) -> None:
        super().__init__("a metric's alias is of no birth that was heard", "no_birth")


class MetricReader:
    def __init__(self, paths: list[str], tally: Tally) -> None:
        self._tally, self._slots = tally, dict[str, list[int]]()
        for slot, path in enumerate(paths):
            self._slots.setdefault(path, []).append(slot)
        # With the names of the templates that they may be members of.
        self._wanted = {path[:end] for path in paths for end, mark in enumerate(f"{path}/") if mark == "/"}

    def learn(self, device: Device, birth: Any, is_whole: bool) -> None:
        """`is_whole` says that this device should have every signal."""
        for metric in birth.metrics:
            name = metric.name if metric.name in self._wanted else ""
            if metric.HasField("alias") and device.names.setdefault(metric.alias, name) != name:
                raise Unreadable("a birth gives one alias to two metrics")
            if name:
                device.types |= {own: m.datatype for own, m in members(name, metric) if own in self._slots}
        if (is_whole or device.types) and (missing := [p for p in self._slots if p not in device.types]):
            self._tally.note("no_reading", f"a birth has no metric {missing[0]!r}")

    def changes(self, device: Device, message: Any, sent: int) -> tuple[list[Change], list[Change]]:
        """The live ones, and the historical. Raises Unreadable."""
        changes: tuple[list[Change], list[Change]] = [], []
        slots, names, types = self._slots, device.names, device.types
        for outer in message.metrics:
            if (outer_name := outer.name or names.get(outer.alias)) is None:
                raise UnknownAlias
            if outer_name not in self._wanted:
                continue
            for name, metric in ((outer_name, outer),) if outer_name in slots else members(outer_name, outer):
                if name not in slots:
                    continue
                value, stamp = reading(metric, types.get(name) or metric.datatype), metric.timestamp or sent
                if metric.HasField("properties") and not is_good(metric):
                    self._tally.note("bad_quality", f"the Quality of {name} is not good")
                    value = WITHDRAWN
                if stamp > _LAST_STAMP or sent > _LAST_STAMP:
                    raise Unreadable("a timestamp is more than 250 years from 1970", "bad_time")
                for slot in slots[name]:
                    changes[metric.is_historical].append((stamp, slot, value))
        return changes


def reading(metric: Any, datatype: int) -> float:
    """Integers travel unsigned, so only the data type, which a birth gives, tells -2 from 4294967294."""
    field = metric.WhichOneof("value")
    if field is None or metric.is_null:
        return WITHDRAWN
    value = getattr(metric, field)
    if type(value) is int:
        if bits := _SIGNED_BITS.get(datatype):
            value = (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
        elif not datatype:
            return UNREADABLE
    return to_reading(value, WITHDRAWN)


def is_good(metric: Any) -> bool:
    properties = zip(metric.properties.keys, metric.properties.values, strict=False)
    return all(GOOD in (value.int_value, value.long_value) for name, value in properties if name == QUALITY)


def members(name: str, metric: Any) -> Iterator[tuple[str, Any]]:
    """The metric, or those of a template's instance, as `Motor 1/Speed`. Each inherits what it leaves out."""
    if not metric.HasField("template_value"):
        yield name, metric
    elif not metric.template_value.is_definition and len(name) <= _LONGEST_NAME:
        is_void = metric.is_null or not is_good(metric)
        for member in metric.template_value.metrics:
            member.timestamp = member.timestamp or metric.timestamp
            member.is_historical |= metric.is_historical
            member.is_null |= is_void
            yield from members(f"{name}/{member.name}", member)


def session_of(message: Any) -> int | None:
    """The number that ties a node's death to its birth."""
    return next((m.long_value or m.int_value for m in message.metrics if m.name == SESSION), None)


def asks_rebirth(command: Any) -> bool:
    return any(metric.name == REBIRTH and metric.boolean_value for metric in command.metrics)
