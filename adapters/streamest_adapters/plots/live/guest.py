"""Feeding the board from the broker, without publishing anything.

A guest that falls behind reads old estimates as if they were new. To know, it keeps repeating one of its
subscriptions: the broker's reply queues behind whatever was sent before it.
"""

import asyncio
import time
from typing import NoReturn

from streamest.engine.topics import subscription
from streamest_adapters.mqtt.connection import guest, listen, stay_connected, until_first_ends
from streamest_adapters.mqtt.transport import Incoming, Transport
from streamest_adapters.plots.live.board import Board

_ASK_EVERY, _BEHIND = 0.3, 1.0  # seconds


async def keep_up(board: Board) -> NoReturn:
    config = board.config
    # Nothing is retained on an estimate's topic, so subscribing again brings nothing again.
    repeated = subscription(config.topic_of(next(iter(config.estimators))))

    async def use(transport: Transport) -> None:
        caught_up = time.monotonic()

        def take(message: Incoming) -> None:
            now = time.monotonic()
            board.take(message, now if now - caught_up < _BEHIND else caught_up)

        async def ask() -> None:
            nonlocal caught_up
            while True:
                await asyncio.sleep(_ASK_EVERY)
                asked = time.monotonic()
                await transport.subscribe([repeated], qos=0)
                caught_up = asked

        board.connected = True
        try:
            await until_first_ends(listen(transport, board.subscriptions, take), ask())
        finally:
            board.disconnect(time.monotonic())

    await stay_connected(config.broker, guest("watch"), use)
