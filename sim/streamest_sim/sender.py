"""The inverse of a config's source: from readings to the messages that it would read them from."""

from math import nan
from typing import Any

from streamest.engine.config import Source
from streamest.engine.topics import KEY
from streamest_sim.faults import Packet


class Sender:
    """
    >>> source = Source(topic="fleet/{key}/+", time="t", signals={"x": {"path": "pose.x", "scale": 0.5}})
    >>> sender = Sender(source, key="r2")
    >>> sender.messages(Packet({"x": 3}, stamp=1_500_000_000))
    [('fleet/r2/sim', b'{"t":1.5,"pose":{"x":6.0}}')]
    """

    def __init__(self, source: Source, key: str, plant: dict[str, Any] | None = None) -> None:
        """The senders of one plant share `plant`, as the devices of a gateway share its session."""
        self.topic = source.topic.replace("+", "sim").replace("#", "sim").replace(KEY, key)
        self._source, self._codec = source, source.codec()
        if plant is not None:
            self._codec.plant = plant
        stated = [source.quality, *(signal.quality for signal in source.signals.values())]
        self._fields: dict[str, object] = {
            field.path: 0 if field.good == "opc_ua" else field.good[0] for field in stated if field
        }
        self._fields |= {path: labels[0] for path, labels in source.allowed.items()}
        if source.key:
            self._fields[source.key] = key

    def messages(self, packet: Packet) -> list[tuple[str, bytes]]:
        signals, fields = self._source.signals, dict(self._fields)
        for field, names in self._source.qualities if packet.bad else ():
            if packet.bad.intersection(names):
                fields[field.path] = "Bad"
        if self._source.id:
            # It follows from the packet, so that a repeat has the same one.
            fields[self._source.id] = f"{packet.stamp}/{','.join(packet.values)}"
        raw = {
            name: (value - signals[name].offset) / signals[name].scale
            for name, value in packet.values.items()
        }
        if self._codec.sessions:  # such a format has qualities of its own
            raw |= dict.fromkeys(packet.bad & raw.keys(), nan)
        return self._codec.messages(self.topic, raw, packet.stamp, fields)
