"""Checking that what the service publishes comes out of the broker.

A publication that access rules deny gets no reply at QoS 0, and the usual one on MQTT 3.1.1. So a guest
listens to each estimator's topics until it has heard one message on each.
"""

import asyncio
from collections import Counter
from contextlib import suppress

from streamest.engine.topics import key_in, subscription
from streamest_adapters.mqtt.connection import connect, guest, until_first_ends
from streamest_adapters.mqtt.transport import ConnectionLost, Refused, Transport
from streamest_adapters.service.filters import with_dots
from streamest_adapters.service.runtime import Runtime

_TICK, PATIENCE = 0.1, 50  # seconds, and ticks
_RETRY_SECONDS = 30


class EchoCheck:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        topics = {name: subscription(runtime.config.topic_of(name)) for name in runtime.config.estimators}
        self._unheard = topics | {f"{name}/model": f"{topic}/model" for name, topic in topics.items()}

    async def run(self) -> None:
        runtime = self._runtime
        while True:
            while not (self._unheard and runtime.state == "online"):  # noqa: ASYNC110
                await asyncio.sleep(_TICK)
            with suppress(ConnectionLost, Refused):  # then nothing can be told
                async with connect(runtime.config.broker, guest("check")) as transport:
                    await until_first_ends(self._listen(transport), self._judge(transport))
            await asyncio.sleep(_RETRY_SECONDS)

    async def _listen(self, transport: Transport) -> None:
        async for message in transport.messages():
            for output, pattern in list(self._unheard.items()):
                matches = key_in(message.topic, pattern) is not None or with_dots(message.topic, pattern)
                if matches and not message.retain:
                    del self._unheard[output]

    async def _judge(self, transport: Transport) -> None:
        runtime, subscribed, ticks = self._runtime, {*self._unheard.values()}, Counter[str]()
        await transport.subscribe(sorted(subscribed), qos=0)
        runtime.published.clear()
        while self._unheard:
            if heard := subscribed - {*self._unheard.values()}:
                await transport.unsubscribe(sorted(heard))
                subscribed -= heard
            ticks.update(runtime.published & self._unheard.keys())
            overdue = [pattern for output, pattern in self._unheard.items() if ticks[output] >= PATIENCE]
            self._report(overdue)
            await asyncio.sleep(_TICK)
        self._report([])

    def _report(self, overdue: list[str]) -> None:
        faults = self._runtime.faults
        text = (
            f"what is published to {', '.join(overdue)} does not come back from the broker: its access "
            "rules keep the service from writing there, or from reading, or it drops messages of that size"
        )
        if not overdue:
            faults.examples.pop("undelivered", None)
        elif faults.examples.get("undelivered") != text:
            faults.note("undelivered", text)
