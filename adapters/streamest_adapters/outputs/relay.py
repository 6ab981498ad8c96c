"""Hearing the service's estimates at the broker, and publishing their other forms.

It has a connection of its own, since an edge node needs its own last will. So no output delays an estimate.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import count

from pydantic import ValidationError

from streamest.engine.config import Config
from streamest.engine.published import EstimateMessage
from streamest.engine.topics import is_key, key_in, subscription
from streamest_adapters.mqtt.connection import stay_connected, until_first_ends
from streamest_adapters.mqtt.transport import ConnectionLost, Login, Rejected, Transport
from streamest_adapters.outputs.home_assistant import Discovery
from streamest_adapters.outputs.line import Points
from streamest_adapters.outputs.output import Output, Publication

_TICK = 0.1  # seconds


class Relay:
    def __init__(self, config: Config) -> None:
        self._config, self._sessions = config, count()
        self._topics = {name: config.topic_of(name) for name in config.estimators}
        self._owner = lru_cache(config.max_keys * len(self._topics))(self._match)
        self._outputs: list[Output] = []
        self._will: Publication | None = None

    async def run(self) -> None:
        if not self._config.outputs.model_fields_set:
            await asyncio.Future()
        await stay_connected(self._config.broker, self._begin_session, self._serve)

    def _begin_session(self) -> Login:
        config, wanted = self._config, self._config.outputs
        self._outputs = [Points(config, wanted.line)] if wanted.line else []
        if wanted.home_assistant:
            self._outputs.append(Discovery(config, wanted.home_assistant))
        if wanted.sparkplug:
            from streamest_adapters.outputs.sparkplug import Edge  # which loads protobuf

            self._outputs.append(Edge(config, wanted.sparkplug, next(self._sessions)))
        self._will = will = next((output.will for output in self._outputs if output.will), None)
        return Login(f"streamest-{config.name}.outputs", will=will[:2] if will else None, retains_will=False)

    async def _serve(self, transport: Transport) -> None:
        commands = [output.commands for output in self._outputs if output.commands]
        await transport.subscribe([*map(subscription, self._topics.values()), *commands], qos=0)
        try:
            for output in self._outputs:
                _send(transport, output.begin(time.time_ns()))
            await until_first_ends(self._read(transport), self._keep_time(transport))
        finally:
            if will := self._will:  # a broker sends none after a proper disconnection
                with suppress(ConnectionLost, Rejected, TimeoutError):
                    async with asyncio.timeout(1):
                        await transport.deliver(will.topic, will.payload)

    async def _read(self, transport: Transport) -> None:
        async for message in transport.messages():
            now, estimate = time.time_ns(), None
            if (owner := self._owner(message.topic)) and not message.retain:
                with suppress(ValidationError):
                    estimate = EstimateMessage.model_validate_json(message.payload)
            for output in self._outputs:
                if owner and estimate:
                    _send(transport, output.take(*owner, estimate, now))
                elif message.topic == output.commands:
                    _send(transport, output.obey(message.payload, now))

    async def _keep_time(self, transport: Transport) -> None:
        while True:
            await asyncio.sleep(_TICK)
            for output in self._outputs:
                _send(transport, output.tick(time.time_ns()))

    def _match(self, topic: str) -> tuple[str, str] | None:
        """The estimator and the key."""
        keys = ((name, key_in(topic, pattern)) for name, pattern in self._topics.items())
        return next(((name, key) for name, key in keys if key == "" or (key and is_key(key))), None)


def _send(transport: Transport, publications: Iterable[Publication]) -> None:
    for topic, payload, retain in publications:
        if not transport.send(topic, payload, qos=int(retain), retain=retain):
            # A message that is dropped may be the one that withdraws a value. A new session restates all.
            raise ConnectionLost("the broker does not take the outputs as fast as they are made")
