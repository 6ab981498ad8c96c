"""A topic for each signal, with the signal's tag at the `{tag}` level, in any format."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from streamest.engine.codecs.codec import ABSENT, Codec, Layout, Sample
from streamest.engine.topics import TAG, key_in

_TOPICS_REMEMBERED = 1 << 16


class PerTagCodec(Codec):
    def __init__(self, kind: type[Codec], layout: Layout, value: str) -> None:
        """`value` is the path to the reading in each payload."""
        super().__init__(layout)
        if kind.sessions:
            raise ValueError(f"this format's topics have no {TAG} level: a signal's path is its name")
        for tag in layout.signals.values():
            if {*tag} & {*"+#{}"} or not tag.isprintable():
                raise ValueError(f"the tag {tag!r} goes into a topic, so it cannot hold +, #, {{ or }}")
        self._codec = kind(layout._replace(signals={"value": value}))
        self.tally, self.scatters = self._codec.tally, self._codec.scatters
        self._patterns = [layout.topic.replace(TAG, tag) for tag in layout.signals.values()]
        self.topics = list(dict.fromkeys(self._patterns))
        self._is_for = lru_cache(_TOPICS_REMEMBERED)(self._match)

    def decode(self, topic: str, payload: bytes, arrival: int) -> list[Sample]:
        samples = self._codec.decode(topic, payload, arrival)
        for sample in samples:
            sample.values = [sample.values[0] if own else ABSENT for own in self._is_for(topic)]
            sample.in_array = True  # two tags can send the same bytes, and neither repeats the other
        return samples

    def messages(
        self, topic: str, readings: Mapping[str, float], time: int, fields: Mapping[str, Any]
    ) -> list[tuple[str, bytes]]:
        return [
            (
                topic.replace(TAG, self.layout.signals[name]),
                self._codec.encode({"value": value}, time, fields),
            )
            for name, value in readings.items()
        ]

    def _match(self, topic: str) -> list[bool]:
        return [key_in(topic, pattern) is not None for pattern in self._patterns]
