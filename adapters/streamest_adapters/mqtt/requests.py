"""Publishing what codecs ask of their senders, such as a Sparkplug node's rebirth."""

import asyncio
import time
from collections.abc import Callable, Iterable

from streamest.engine.codecs.codec import Codec
from streamest_adapters.mqtt.transport import Transport

_PERIOD = 0.1  # seconds


async def pass_on_requests(
    transport: Transport, codecs: Iterable[Codec], is_listening: Callable[[], bool] = lambda: True
) -> None:
    """For as long as the connection lasts. Nothing is asked until the answers would be heard."""
    if not (codecs := [codec for codec in codecs if codec.sessions]):
        await asyncio.Future()
    await asyncio.sleep(_PERIOD)
    while not is_listening():  # noqa: ASYNC110
        await asyncio.sleep(_PERIOD)
    for codec in codecs:
        codec.greet(time.time_ns())
    while True:
        for topic, payload in {t: p for codec in codecs for t, p in codec.requests.items()}.items():
            if transport.send(topic, payload):
                for codec in codecs:
                    codec.requests.pop(topic, None)
        await asyncio.sleep(_PERIOD)
