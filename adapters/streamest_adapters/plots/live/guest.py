"""Feeding the board from the broker, without publishing anything but a codec's requests.

A guest that falls behind reads old estimates as if they were new. To know, it keeps repeating one of its
subscriptions: the broker's reply queues behind whatever was sent before it.
"""

import asyncio
import time
from typing import NoReturn

from streamest.engine.topics import subscription
from streamest_adapters.mqtt.connection import guest, listen, stay_connected, until_first_ends
from streamest_adapters.mqtt.requests import pass_on_requests
from streamest_adapters.mqtt.transport import Incoming, Transport
from streamest_adapters.plots.live.board import Board

_ASK_EVERY = 0.25  # seconds


async def keep_up(board: Board) -> NoReturn:
    config = board.config
    # Nothing is retained on an estimate's topic, so subscribing again brings nothing again.
    repeated = subscription(config.topic_of(next(iter(config.estimators))))

    def take(message: Incoming) -> None:
        board.take(message, time.monotonic())

    async def ask(transport: Transport) -> None:
        while True:
            await asyncio.sleep(_ASK_EVERY)
            asked = time.monotonic()
            await transport.subscribe([repeated], qos=0)
            board.caught_up = asked

    async def use(transport: Transport) -> None:
        board.caught_up = time.monotonic()
        try:
            await until_first_ends(
                listen(transport, board.subscriptions, take),
                ask(transport),
                pass_on_requests(transport, board.codecs),
            )
        finally:
            board.caught_up = None
            board.expire_all(time.monotonic())

    await stay_connected(config.broker, guest("watch"), use)
