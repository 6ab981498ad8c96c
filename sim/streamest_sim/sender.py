"""The inverse of a config's source: from readings to the message that it would read them from."""

from typing import Any

from pydantic_core import to_json

from streamest.engine.config import Source
from streamest.engine.payloads import path_steps
from streamest.engine.stamps import NANOSECONDS
from streamest.engine.topics import KEY
from streamest_sim.faults import Packet


class Sender:
    """
    >>> source = Source(topic="fleet/{key}/+", time="t", signals={"x": {"path": "pose.x", "scale": 0.5}})
    >>> sender = Sender(source, key="r2")
    >>> sender.topic, sender.encode(Packet({"x": 3}, stamp=1_500_000_000))
    ('fleet/r2/sim', b'{"t":1.5,"pose":{"x":6.0}}')
    """

    def __init__(self, source: Source, key: str) -> None:
        self.topic = source.topic.replace("+", "sim").replace("#", "sim").replace(KEY, key)
        self._signals = {
            name: (_place(signal.path or name), signal.scale, signal.offset)
            for name, signal in source.signals.items()
        }
        self._time, self._unit = _place(source.time), NANOSECONDS[source.time_unit or "s"]
        self._id = _place(source.id)
        self._array = _place(source.samples)
        self._quality = source.quality and (_place(source.quality.path), source.quality.good[0])

    def encode(self, packet: Packet) -> bytes:
        root: dict[str, Any] = {}
        if self._time:
            whole, rest = divmod(packet.stamp, self._unit)
            _put(root, self._time, packet.stamp / self._unit if rest else whole)
        if self._id:
            # It follows from the packet, so that a repeat has the same one.
            _put(root, self._id, f"{packet.stamp}/{','.join(packet.values)}")
        if self._quality:
            _put(root, *self._quality)
        for name, value in packet.values.items():
            place, scale, offset = self._signals[name]
            _put(root, place, (value - offset) / scale)
        if self._array:
            _put(root, self._array, [root.pop("")])
        return to_json(root[""])


def _place(path: str | None) -> list[str]:
    """The keys that lead to a value, from a root that holds the whole payload under ""."""
    return ["", *path_steps(path)] if path else []


def _put(holder: dict[str, Any], place: list[str], value: object) -> None:
    for step in place[:-1]:
        holder = holder.setdefault(step, {})
    holder[place[-1]] = value
