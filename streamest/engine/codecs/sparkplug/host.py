"""Reading Sparkplug B, as a host application that is not the primary one."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from zlib import crc32

from streamest.core.state import State
from streamest.engine.codecs.codec import WITHDRAWN, Codec, Layout, Sample, Unreadable
from streamest.engine.codecs.sparkplug.device import Device
from streamest.engine.codecs.sparkplug.edge import EdgeNode, rebirth_request
from streamest.engine.codecs.sparkplug.metrics import MetricReader, UnknownAlias, asks_rebirth, session_of
from streamest.engine.codecs.sparkplug.node import Node
from streamest.engine.codecs.sparkplug.wire import MILLISECOND, NAMESPACE, Address, parse
from streamest.engine.topics import KEY, key_in

MOST_SENDERS = 10_000  # of nodes, and of devices

_KINDS = ("NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH", "NCMD")


class SparkplugCodec(Codec):
    """A signal's path is a metric's name. A node goes by the topic of its commands."""

    stamps = sessions = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        layout.refuse("time", "time_unit", "samples")
        if layout.fields:
            raise ValueError(f"Sparkplug has its own quality, no id or where, and its {KEY} in the topic")
        self._own = _checked(layout.topic)
        # `seq` counts the messages of all a node's devices, so a gap shows only to one who hears them all.
        self.topics = [self._own._replace(device="#").topic.replace(KEY, "+")]
        self._metrics = MetricReader([*layout.signals.values()], self.tally)
        self._nodes: dict[str, Node] = {}
        self._devices: dict[str, Device] = {}  # by key: the one that gives its samples
        self._device_count = 0
        self._addressed = lru_cache(4 * MOST_SENDERS)(self._address)

    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        address, name, key = self._addressed(topic)
        if not address:
            return []
        if not (node := self._nodes.get(name)):
            if not self._has_room(len(self._nodes), "nodes"):
                return []
            node = self._nodes[name] = Node()
        samples: list[Sample] = []
        try:
            message = parse(payload)
            if address.kind == "NCMD":
                return node.await_rebirth(arrival) if asks_rebirth(message) else []
            if address.kind == "NDEATH":
                return self._bury(name, session_of(message), arrival)
            if address.kind == "NBIRTH":
                samples += self._forget(node, [*node.devices], arrival)
                node.begin(session_of(message))
            order = node.follow(message.seq, crc32(payload)) if message.HasField("seq") else "next"
            if order == "repeat":
                self.tally.note("repeat", "a message came again")
                return []
            if order == "gap" and node.devices:
                self.tally.note("gap", "seq shows that messages of an edge node did not come")
                samples += self._lose_track(node, arrival)
            if key is not None:
                if address.kind in ("DBIRTH", "DDEATH"):
                    samples += self._forget(node, [address.device], arrival)
                if address.kind != "DDEATH":
                    samples += self._read(node, address, key, message, arrival)
        except Unreadable as refusal:
            self.tally.note(refusal.cause, str(refusal))
            if isinstance(refusal, UnknownAlias):
                samples += self._forget(node, [address.device], arrival)
            samples += self._lose_track(node, arrival)
        if node.is_lost and not self.layout.passive and node.may_ask(arrival):
            self.requests[name] = rebirth_request(arrival)
        return samples

    def messages(
        self, topic: str, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]
    ) -> list[tuple[str, bytes]]:
        address = Address(*topic.split("/")[1:])
        node: EdgeNode = self.plant.setdefault(address.commands, EdgeNode(address.group, address.node))
        return node.report(address.device, {self.layout.signals[n]: v for n, v in readings.items()}, time)

    def greet(self, now: int) -> None:
        """Sparkplug is sent at QoS 0, so what changed while we were away is lost, and may not come again."""
        named = [] if {KEY, "+"} & {self._own.group, self._own.node} else [self._own.commands]
        known = [name for name, node in self._nodes.items() if node.devices or node.is_lost]
        if not self.layout.passive:
            self.requests |= dict.fromkeys([*named, *known], rebirth_request(now))

    def export_state(self) -> State:
        return {"nodes": {name: node.export_state() for name, node in self._nodes.items()}}

    def restore_state(self, state: State) -> None:
        self._nodes = {name: Node.restored(node) for name, node in state["nodes"].items()}
        devices = [device for node in self._nodes.values() for device in node.devices.values()]
        self._devices = {device.key: device for device in devices if device.is_heeded}
        self._device_count = len(devices)

    def _address(self, topic: str) -> tuple[Address | None, str, str | None]:
        """With its node's name, and its key if the source reads that device."""
        if not (address := Address.of(topic)) or address.kind not in _KINDS:
            return None, "", None
        if bool(address.device) != address.kind.startswith("D"):
            return None, "", None
        return address, address.commands, key_in(topic, self._own.topic)

    def _read(self, node: Node, address: Address, key: str, message: Any, arrival: int) -> list[Sample]:
        is_birth, sent = address.kind.endswith("BIRTH"), message.timestamp or arrival // MILLISECOND
        if not (device := node.devices.get(address.device)):
            if not self._has_room(self._device_count, "devices"):
                return []
            device = node.devices[address.device] = Device(key, [WITHDRAWN] * len(self.layout.signals))
            self._device_count += 1
            node.is_lost |= not is_birth
        if is_birth:
            self._metrics.learn(device, message, is_whole=KEY not in self.layout.topic)
        live, historical = self._metrics.changes(device, message, sent)
        if not (live or historical) or not (device.is_heeded or self._heed(device)):
            return []
        if is_birth:
            return [device.begin(live, sent)]
        return device.change(live, historical, sent, arrival)

    def _has_room(self, count: int, senders: str) -> bool:
        if count >= MOST_SENDERS:
            self.tally.note("too_many_keys", f"a Sparkplug source follows at most {MOST_SENDERS:,} {senders}")
        return count < MOST_SENDERS

    def _heed(self, device: Device) -> bool:
        device.is_heeded = self._devices.setdefault(device.key, device) is device
        if not device.is_heeded:
            self.tally.note("mixed_series", "two devices have one key, so the second is not read")
        return device.is_heeded

    def _bury(self, name: str, session: int | None, arrival: int) -> list[Sample]:
        node = self._nodes[name]
        if None not in (session, node.session) and session != node.session:
            return []  # the last will of an earlier connection
        del self._nodes[name]
        return self._forget(node, [*node.devices], arrival)

    def _lose_track(self, node: Node, arrival: int) -> list[Sample]:
        """What was missed may have changed any value, or been a birth with other aliases."""
        node.is_lost, node.session = True, None
        if self.layout.passive:  # no birth may come for months, so the aliases must do
            return [sample for device in node.devices.values() for sample in device.end(arrival)]
        return self._forget(node, [*node.devices], arrival)

    def _forget(self, node: Node, names: list[str], arrival: int) -> list[Sample]:
        ended = []
        for device in filter(None, (node.devices.pop(name, None) for name in names)):
            self._device_count -= 1
            if device.is_heeded:
                del self._devices[device.key]
                ended += device.end(arrival)
        return ended


def _checked(pattern: str) -> Address:
    address = Address.of(pattern)
    if not address or "#" in address or address.kind not in ("+", "DDATA" if address.device else "NDATA"):
        raise ValueError(
            f"a Sparkplug topic is {NAMESPACE}/GROUP/+/NODE/DEVICE (no /DEVICE for a node's own metrics)"
        )
    if "+" in (address.group, address.node, address.device) and KEY not in address:
        raise ValueError(f"the topic would mix the metrics of several devices; name one, or write {KEY}")
    return address._replace(kind="+")
