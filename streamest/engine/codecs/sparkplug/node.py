"""What a host knows of one edge node's session."""

from dataclasses import dataclass, field
from typing import Any, Literal

from streamest.core.durations import SECOND
from streamest.engine.codecs.codec import Sample
from streamest.engine.codecs.sparkplug.device import Device
from streamest.engine.codecs.sparkplug.wire import SEQUENCE_LENGTH

_FIRST_PAUSE, _LONGEST_PAUSE = 2 * SECOND, 300 * SECOND  # between requests for a rebirth


@dataclass(slots=True)
class Node:
    session: int | None = None  # its birth's bdSeq
    seq: int | None = None
    checksum: int = 0  # of its last message
    is_lost: bool = False  # whether only a birth can tell its present values
    asked: int = 0  # when for a rebirth, by our clock
    pause: int = 0
    devices: dict[str, Device] = field(default_factory=dict)  # those that the source's topic matches

    def begin(self, session: int | None) -> None:
        self.session, self.seq, self.is_lost = session, None, False

    def follow(self, seq: int, checksum: int) -> Literal["next", "repeat", "gap"]:
        """One count runs through the messages of a node and of all its devices."""
        last, self.seq, is_same, self.checksum = self.seq, seq, checksum == self.checksum, checksum
        if seq == last and is_same:
            return "repeat"
        return "next" if last is None or (seq - last) % SEQUENCE_LENGTH == 1 else "gap"

    def may_ask(self, now: int) -> bool:
        """A rebirth costs every host, so while asking does not help, the pauses grow."""
        if 0 <= (waited := now - self.asked) < self.pause:
            return False
        self.pause = min(2 * self.pause, _LONGEST_PAUSE) if 0 <= waited < 2 * self.pause else _FIRST_PAUSE
        self.asked = now
        return True

    def await_rebirth(self, now: int) -> list[Sample]:
        """Its death may have been missed, and only a live node answers. Its next data also restate all."""
        if 0 <= now - self.asked < _FIRST_PAUSE:  # our own request, on hearing from it
            return []
        return [sample for device in self.devices.values() for sample in device.pause(now)]

    def export_state(self) -> list[Any]:
        devices = {name: device.export_state() for name, device in self.devices.items()}
        return [devices, self.session, self.seq, self.checksum, self.is_lost, self.asked, self.pause]

    @classmethod
    def restored(cls, state: list[Any]) -> "Node":
        node = cls(*state[1:])
        node.devices = {name: Device.restored(device) for name, device in state[0].items()}
        return node
