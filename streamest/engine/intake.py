"""A source's door: which of its samples get in, and why the others do not."""

import math
from array import array
from hashlib import blake2b
from itertools import repeat
from zlib import crc32

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.samples import LARGEST
from streamest.core.state import State
from streamest.engine.config import Source
from streamest.engine.payloads import Decoder, Sample, Unreadable
from streamest.engine.repeats import REMEMBERED, Repeats, fingerprint
from streamest.engine.stamps import is_epoch
from streamest.engine.tally import Tally

_MEMORIES = ("messages", "samples", "ids")


class Intake:
    def __init__(self, source: Source, max_payload: int) -> None:
        self.source, self.tally = source, Tally()
        self._decode, self._max_payload = Decoder(source).decode, max_payload
        self._repeats = {memory: Repeats() for memory in _MEMORIES}
        self._conversions = [
            (slot, name, signal.scale, signal.offset, *(signal.range or (-LARGEST, LARGEST)))
            for slot, (name, signal) in enumerate(source.signals.items())
            if (signal.scale, signal.offset, signal.range) != (1, 0, None)
        ]
        self._screens = bool(self._conversions or source.id)

    def read(self, key: str, payload: bytes, arrival: int, retained: bool) -> list[Sample]:
        """The samples of a message that is not a repeat. Each has yet to pass `admits`."""
        self.tally.received += 1
        self.tally.heard = arrival
        if len(payload) > self._max_payload:
            self.tally.note("too_large", f"a payload is over max_payload, {self._max_payload} bytes")
            return []
        try:
            samples = self._decode(payload, arrival)
        except Unreadable as refusal:
            self.tally.note(refusal.reason, str(refusal))
            return []
        if not samples:
            self.tally.note("no_reading", f"none of the signals is in {payload[:60]!r}")
        elif retained and not (self.source.time and is_epoch(samples[-1].time)):
            # A relative stamp may count from an earlier start of its device.
            self.tally.note("retained", "a retained message has no date, so it is no reading")
            return []
        elif self.source.time:
            mark = fingerprint(samples[0].time, crc32(payload, crc32(key.encode())))
            if self._repeats["messages"].seen(mark):
                self.tally.note("repeat", "a message came again")
                return []
        return samples

    def admits(self, key: str, sample: Sample) -> bool:
        """Converts the readings in place."""
        # What is refused is not remembered, so that it can be sent again once it is good.
        if self.source.quality and not self.source.quality.accepts(sample.quality):
            self.tally.note("bad_quality", f"{self.source.quality.path} is {sample.quality!r:.60}")
            return False
        anonymous = sample.in_array and self.source.time and sample.id is None
        if anonymous and self._seen(key, sample.time, array("d", sample.values).tobytes()):
            self.tally.note("repeat", "a sample came again")
            return False
        if not self._screens:
            return True
        for slot, name, scale, offset, low, high in self._conversions:
            value = sample.values[slot] = sample.values[slot] * scale + offset
            if value < low or value > high:
                self.tally.note("out_of_range", f"{name} is {value:g}, outside {low:g} to {high:g}")
                sample.values[slot] = math.nan
        # A result that was refused leaves its id free for the correction.
        if sample.id is not None and not all(map(math.isnan, sample.values)):
            digest = blake2b(f"{key}/{sample.id}".encode(), digest_size=8).digest()
            if self._repeats["ids"].seen(int.from_bytes(digest, signed=True)):
                self.tally.note("repeat", f"the id {sample.id!r:.60} came again")
                return False
        return True

    def convert_block(self, raw: Floats) -> tuple[Floats, Bools]:
        """Converted rows, and which of them `admits` would let in whole, repeats aside."""
        values = raw.copy() if self._conversions else raw
        whole = np.full(len(raw), not (self.source.quality or self.source.id))
        for slot, _, scale, offset, low, high in self._conversions:
            column = values[:, slot] = raw[:, slot] * scale + offset
            whole &= ~((column < low) | (column > high))
        return values, whole

    def remember_block(self, key: str, times: Ints, raw: Floats) -> None:
        rows = np.ascontiguousarray(raw[-REMEMBERED:])
        as_bytes = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
        checksums = np.fromiter(map(crc32, as_bytes, repeat(crc32(key.encode()))), np.int64)
        self._repeats["samples"].remember(fingerprint(times[-REMEMBERED:], checksums).tolist())

    def export_state(self) -> State:
        marks = {memory: np.array(repeats.in_order, np.int64) for memory, repeats in self._repeats.items()}
        return marks | {"tally": self.tally.export_state()}

    def restore_state(self, state: State) -> None:
        self._repeats = {memory: Repeats(state[memory].tolist()) for memory in _MEMORIES}
        self.tally.restore_state(state["tally"])

    def _seen(self, key: str, time: int, readings: bytes) -> bool:
        return self._repeats["samples"].seen(fingerprint(time, crc32(readings, crc32(key.encode()))))
