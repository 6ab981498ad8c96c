"""Connecting to a broker, and staying connected."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NoReturn
from uuid import uuid4

from streamest.engine.config import Broker
from streamest_adapters.mqtt.transport import ConnectionLost, Login, Refused, Rejected, Transport

log = logging.getLogger("streamest")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_CLEAN_UP_SECONDS = 5
_SETTLED_SECONDS = 5  # a connection that lasted this long was a success


def guest(role: str) -> Login:
    """A login that leaves nothing at the broker, and can never throw a service off."""
    return Login(f"streamest-{role}-{uuid4().hex[:8]}")


def connect(broker: Broker, login: Login) -> AbstractAsyncContextManager[Transport]:
    """One connection. Raises ConnectionLost or Refused."""
    if broker.client == "aiomqtt":
        from streamest_adapters.mqtt import with_aiomqtt

        return with_aiomqtt.connect(broker, login)
    from streamest_adapters.mqtt import with_mqttium

    return with_mqttium.connect(broker, login)


@asynccontextmanager
async def visit(broker: Broker, role: str) -> AsyncIterator[Transport]:
    """One connection as a guest, for a command that does not reconnect. Its failure is a UserError."""
    try:
        async with connect(broker, guest(role)) as transport:
            yield transport
    except (ConnectionLost, Refused, Rejected) as error:
        raise unusable(broker, error) from None


def unusable(broker: Broker, error: Exception) -> Refused:
    return Refused(f"cannot use the broker at {broker.url}: {error}")


async def stay_connected(
    broker: Broker,
    login: Login | Callable[[], Login],
    use: Callable[[Transport], Awaitable[object]],
    prepare: Callable[[], Awaitable[object]] | None = None,
) -> NoReturn:
    """Call `use` on each connection in turn, with back-off between them, and one log line for each new cause.

    `prepare` comes before each attempt.
    A refusal raises at the start, when someone is watching. Later it may pass, so it is only logged.
    """
    pause, reported, has_worked = _FIRST_PAUSE, "", False
    while True:
        connected = None
        try:
            if prepare:
                await prepare()
            async with connect(broker, login() if callable(login) else login) as transport:
                connected, reported = time.monotonic(), ""
                await use(transport)
        except (ConnectionLost, Refused) as error:
            if isinstance(error, Refused) and not has_worked:
                raise unusable(broker, error) from None
            if str(error) != reported:
                what = "lost the broker" if connected else "cannot reach the broker"
                log.warning(f"{what}; will keep trying", extra={"url": broker.url, "cause": str(error)})
            reported = str(error)
        if connected:
            has_worked = True
            pause = _FIRST_PAUSE if time.monotonic() - connected > _SETTLED_SECONDS else pause
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, _LONGEST_PAUSE)


async def until_first_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run jobs together until one ends, and raise its exception, if any, as it is and not in a group."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await _end(tasks)
    for task in done:
        if task.cancelled():  # by a client library as it closes. Passed on, it would look like our own stop.
            raise ConnectionLost("an operation on the connection was cancelled")
        task.result()


async def _end(tasks: list[asyncio.Task[object]]) -> None:
    # A clean-up that hangs is cancelled in its turn.
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_CLEAN_UP_SECONDS)
    await asyncio.gather(*tasks, return_exceptions=True)


async def listen(
    transport: Transport, patterns: list[str], take: Callable[[Any], object], qos: int = 0
) -> None:
    """Subscribe, and hand each message to `take` for as long as the connection lasts."""

    async def subscribe() -> None:
        await transport.subscribe(patterns, qos)
        await asyncio.Future()

    async def read() -> None:
        async for message in transport.messages():
            take(message)

    await until_first_ends(subscribe(), read())
