"""The inverse of a config's source: from readings to the message that it would read them from."""

from streamest.engine.config import Source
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
        self._source, self._codec = source, source.codec()
        stated = [source.quality, *(signal.quality for signal in source.signals.values())]
        self._good = {field.path: 0 if field.good == "opc_ua" else field.good[0] for field in stated if field}

    def encode(self, packet: Packet) -> bytes:
        signals, fields = self._source.signals, dict[str, object](self._good)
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
        return self._codec.encode(raw, packet.stamp, fields)
