"""Writing Sparkplug B, as an edge node. Metrics go by name and type, so a late listener can read them."""

from collections.abc import Mapping
from math import isfinite
from typing import Any, NamedTuple

from streamest.engine.codecs.sparkplug import wire
from streamest.engine.codecs.sparkplug.wire import MILLISECOND, Address, Payload


class Void(NamedTuple):
    """A number that is null, and its quality."""

    quality: int


Value = float | str | Void
Publication = tuple[str, bytes]


class EdgeNode:
    """One session. The device "" stands for the node's own metrics."""

    def __init__(self, group: str, node: str, session: int = 0) -> None:
        self.address, self._session = Address(group, "NCMD", node), session
        self.values: dict[str, dict[str, Value]] = {}  # by device
        self._seq = self._time = 0

    def report(self, device: str, values: Mapping[str, Value], time: int) -> list[Publication]:
        """A data message, after any births that its metrics need."""
        self._time, is_first = max(self._time, time), not self.values
        known = self.values.setdefault(device, {})
        is_new = not values.keys() <= known.keys()
        known |= values
        if is_first or (is_new and not device):
            births = self.births(self._time)
        elif is_new:
            deaths = [self._message("DDEATH", device, {}, time)] if len(known) > len(values) else []
            births = [*deaths, self._message("DBIRTH", device, known, self._time)]
        else:
            births = []
        return [*births, self._message("DDATA" if device else "NDATA", device, values, time)]

    def births(self, time: int) -> list[Publication]:
        self._seq, self._time = 0, max(self._time, time)
        own = {wire.SESSION: self._session, wire.REBIRTH: False, **self.values.setdefault("", {})}
        return [
            self._message("DBIRTH" if device else "NBIRTH", device, values if device else own, time)
            for device, values in sorted(self.values.items())
        ]

    def death(self) -> Publication:
        message = Payload()
        _add_metric(message, wire.SESSION, self._session, None)
        return self.address._replace(kind="NDEATH").topic, message.SerializeToString()

    def _message(self, kind: str, device: str, values: Mapping[str, Value], time: int) -> Publication:
        message = Payload(timestamp=self._time // MILLISECOND, seq=self._seq)
        self._seq = (self._seq + 1) % wire.SEQUENCE_LENGTH
        for name, value in values.items():
            _add_metric(message, name, value, time)
        return self.address._replace(kind=kind, device=device).topic, message.SerializeToString()


def rebirth_request(time: int) -> bytes:
    message = Payload(timestamp=time // MILLISECOND)
    _add_metric(message, wire.REBIRTH, True, time)
    return bytes(message.SerializeToString())


def _add_metric(message: Any, name: str, value: Value, time: int | None) -> None:
    metric = message.metrics.add(name=name, timestamp=time and max(0, time // MILLISECOND))
    if name == wire.SESSION:
        metric.datatype, metric.long_value = wire.INT64, value
    elif isinstance(value, bool):
        metric.datatype, metric.boolean_value = wire.BOOLEAN, value
    elif isinstance(value, str):
        metric.datatype, metric.string_value = wire.STRING, value
    elif not isinstance(value, Void) and isfinite(value):
        metric.datatype, metric.double_value = wire.DOUBLE, value
    else:
        metric.datatype, metric.is_null = wire.DOUBLE, True
        metric.properties.keys.append(wire.QUALITY)
        metric.properties.values.add(
            type=wire.INT32, int_value=value.quality if isinstance(value, Void) else wire.BAD
        )
