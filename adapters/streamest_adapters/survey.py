"""Listening to a config's sources as a guest, to see whether their payloads are read as meant."""

import asyncio
import math
import time
from dataclasses import dataclass, field

from streamest.core.durations import SECOND
from streamest.engine.config import Config
from streamest.engine.messages import Message
from streamest.engine.sensors.intake import Intake
from streamest.engine.topics import key_among
from streamest_adapters.mqtt.connection import listen, until_first_ends, visit
from streamest_adapters.mqtt.requests import pass_on_requests
from streamest_adapters.mqtt.transport import Incoming

_KEYS_SHOWN = 10


@dataclass
class Heard:
    intake: Intake
    payload: str = ""  # the start of the last, or for a session's messages its topic
    readings: dict[str, float] = field(default_factory=dict)
    keys: dict[str, None] = field(default_factory=dict)  # the first few


class Survey:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.sources = {
            name: Heard(Intake(source, config.max_payload)) for name, source in config.sources.items()
        }
        self._began = self._ended = time.time_ns()

    @property
    def seconds(self) -> float:
        return (self._ended - self._began) / SECOND

    def age(self, heard: Heard) -> float:
        return (self._ended - (heard.intake.tally.heard or self._began)) / SECOND

    async def listen(self, seconds: float) -> None:
        try:
            async with visit(self._config.broker, "check") as transport:
                self._began = time.time_ns()
                await until_first_ends(
                    listen(transport, self._config.subscriptions, self._take),
                    pass_on_requests(transport, [heard.intake.codec for heard in self.sources.values()]),
                    asyncio.sleep(seconds),
                )
        finally:
            self._ended = time.time_ns()

    def _take(self, message: Incoming) -> None:
        for heard in self.sources.values():
            intake = heard.intake
            if (topic_key := key_among(message.topic, intake.codec.topics)) is not None:
                heard.payload = (
                    message.topic if intake.codec.sessions else message.payload[:300].decode(errors="replace")
                )
                for sample in intake.read(Message(message.topic, message.payload, time.time_ns())):
                    intake.convert(sample)
                    if (key := sample.key or topic_key) and len(heard.keys) < _KEYS_SHOWN:
                        heard.keys[key] = None
                    readings = zip(intake.source.signals, sample.values, strict=True)
                    heard.readings |= {name: value for name, value in readings if math.isfinite(value)}
