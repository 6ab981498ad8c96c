"""A source's door: its payloads as samples in the config's units, with each bad reading marked as such."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamest.core.arrays import Bools, Floats
from streamest.core.durations import in_words
from streamest.core.samples import LARGEST
from streamest.engine.codecs.codec import UNREADABLE, WITHDRAWN, Sample, Unreadable
from streamest.engine.config import Source
from streamest.engine.messages import Message
from streamest.engine.tally import Tally
from streamest.engine.time.stamps import suspect_unit


class Intake:
    """It keeps nothing but counts, and its words never quote a payload, which may hold secrets."""

    def __init__(self, source: Source, max_payload: int) -> None:
        self.source, self.tally = source, Tally()
        self._decode, self._max_payload = source.codec().decode, max_payload
        self._names = list(source.signals)
        self._qualities = [(field, list(map(self._names.index, names))) for field, names in source.qualities]
        self._conversions = [
            (slot, signal.scale, signal.offset, *(signal.range or (-LARGEST, LARGEST)))
            for slot, signal in enumerate(source.signals.values())
            if (signal.scale, signal.offset, signal.range) != (1, 0, None)
        ]

    def read(self, message: Message) -> list[Sample]:
        """The samples as they were sent. Each has yet to pass through `convert`."""
        tally, unit = self.tally, self.source.time_unit
        tally.received += 1
        tally.heard = message.arrival
        if len(message.payload) > self._max_payload:
            tally.note("too_large", f"a payload is over max_payload, {self._max_payload} bytes")
            return []
        try:
            samples = self._decode(message.topic, message.payload, message.arrival)
        except Unreadable as refusal:
            tally.note(refusal.cause, str(refusal))
            return []
        except Exception as error:  # a codec of another package must not stop the service, nor its recovery
            tally.note("unreadable", f"the codec raised {type(error).__name__}")
            return []
        if not samples:
            tally.note("no_reading", "none of the signals is in a payload")
        elif unit and suspect_unit(samples[0].stamp, samples[0].time, message.arrival):
            away = in_words(abs(samples[0].time - message.arrival))
            tally.note(
                "time_unit", f'time_unit = "{unit}" puts a stamp {away} from now; is it the right unit?'
            )
        return samples

    def convert(self, sample: Sample) -> None:
        """Scale the readings in place. One that is unreadable, bad or out of range becomes infinite."""
        values = sample.values
        if UNREADABLE in values:
            names = [name for name, value in zip(self._names, values, strict=True) if value == UNREADABLE]
            self.tally.note("unreadable", f"{', '.join(names)}: not a finite number")
        if sample.fields:
            self._judge_qualities(values, sample.fields)
        for slot, scale, offset, low, high in self._conversions:
            if math.isfinite(values[slot]):
                value = values[slot] = values[slot] * scale + offset
                if not low <= value <= high:
                    self.tally.note("out_of_range", f"{self._names[slot]} is outside {low:g} to {high:g}")
                    values[slot] = WITHDRAWN

    def convert_block(self, raw: Floats) -> tuple[Floats, Bools]:
        """Converted rows, and which of them `convert` would find nothing in."""
        values = raw.copy() if self._conversions else raw
        ordinary = np.asarray(~np.isinf(raw).any(axis=1) & (not self.source.fields))
        for slot, scale, offset, low, high in self._conversions:
            column = values[:, slot] = raw[:, slot] * scale + offset
            ordinary &= ~((column < low) | (column > high))
        return values, ordinary

    def _judge_qualities(self, values: list[float], fields: Mapping[str, Any]) -> None:
        for field, slots in self._qualities:
            if field.path in fields and not field.accepts(fields[field.path]):
                read = [slot for slot in slots if math.isfinite(values[slot])]
                for slot in read:
                    values[slot] = WITHDRAWN
                if read:
                    self.tally.note("bad_quality", f"{field.path} does not say good")
