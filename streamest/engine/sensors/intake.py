"""A source's door: its payloads as samples in the config's units, with each bad reading marked as such."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streamest.core.arrays import Bools, Floats
from streamest.core.durations import in_words
from streamest.core.samples import LARGEST
from streamest.engine.codecs.codec import UNREADABLE, WITHDRAWN, Sample, Unreadable
from streamest.engine.codecs.paths import label
from streamest.engine.config import Source
from streamest.engine.messages import Message
from streamest.engine.sensors.joining import join
from streamest.engine.time.stamps import suspect_unit


class Intake:
    """Its words never quote a payload, which may hold secrets."""

    def __init__(self, source: Source, max_payload: int) -> None:
        self.source, self.codec, self._max_payload = source, source.codec(), max_payload
        self.tally = self.codec.tally
        self._where, self._is_labelled = source.allowed, bool(source.labels)
        self._names = list(source.signals)
        self._qualities = [(field, list(map(self._names.index, names))) for field, names in source.qualities]
        self._conversions = [
            (slot, signal.scale, signal.offset, *(signal.range or (-LARGEST, LARGEST)))
            for slot, signal in enumerate(source.signals.values())
            if (signal.scale, signal.offset, signal.range) != (1, 0, None)
        ]

    def read(self, message: Message) -> list[Sample]:
        """The samples as they were sent. Each has yet to pass through `convert`."""
        codec, tally, unit = self.codec, self.tally, self.source.time_unit
        tally.received += 1
        tally.heard = message.arrival
        if len(message.payload) > self._max_payload:
            tally.note("too_large", f"a payload is over max_payload, {self._max_payload} bytes")
            return []
        if message.retained and codec.sessions:
            tally.note("retained", "a retained message may be of a session that has ended")
            return []
        try:
            samples = codec.decode(message.topic, message.payload, message.arrival)
        except Unreadable as refusal:
            tally.note(refusal.cause, str(refusal))
            return []
        except Exception as error:  # a codec of another package must not stop the service, nor its recovery
            tally.note("unreadable", f"the codec raised {type(error).__name__}")
            return []
        if not samples:
            if not codec.sessions:
                tally.note("no_reading", "none of the signals is in a payload")
            return samples
        if unit and suspect_unit(samples[0].stamp, samples[0].time, message.arrival):
            away = in_words(abs(samples[0].time - message.arrival))
            tally.note(
                "time_unit", f'time_unit = "{unit}" puts a stamp {away} from now; is it the right unit?'
            )
        if self._is_labelled:
            samples = self._own(samples)
        return self._joined(samples) if codec.scatters and len(samples) > 1 else samples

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

    def _own(self, samples: list[Sample]) -> list[Sample]:
        """Those that pass `where`, each with its key."""
        own, path = [], self.source.key
        for sample in samples:
            fields = sample.fields or {}
            if any(label(fields.get(at)) not in allowed for at, allowed in self._where.items()):
                continue
            if path and not (key := label(fields.get(path))):
                self.tally.note("bad_key", f"there is no key at {path!r}")
                continue
            sample.key = key if path else sample.key
            own.append(sample)
        if not own and self._where:
            self.tally.note("filtered", f"a payload has nothing with the wanted {', '.join(self._where)}")
        return own

    def _joined(self, samples: list[Sample]) -> list[Sample]:
        # A quality speaks for its own part of a sample, so it is judged before the parts are joined.
        for sample in samples:
            if fields := sample.fields:
                self._judge_qualities(sample.values, fields)
                sample.fields = {path: fields.get(path)} if (path := self.source.id) else None
        joined, clashes = join(samples)
        for slot in clashes:
            cause = f"{self._names[slot]} has several values at one time; tell them apart by key or where"
            self.tally.note("mixed_series", cause)
        return joined

    def _judge_qualities(self, values: list[float], fields: Mapping[str, Any]) -> None:
        for field, slots in self._qualities:
            if field.path in fields and not field.accepts(fields[field.path]):
                read = [slot for slot in slots if math.isfinite(values[slot])]
                for slot in read:
                    values[slot] = WITHDRAWN
                if read:
                    self.tally.note("bad_quality", f"{field.path} does not say good")


def by_key(samples: list[Sample], key: str) -> Iterable[tuple[str, list[Sample]]]:
    """A message's samples for each unit. `key` is that of its topic."""
    if not samples or samples[0].key is None:
        return ((key, samples),) if samples else ()
    groups: dict[str, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.key or "", []).append(sample)
    return groups.items()
