"""The aiomqtt transport, on our own client or an application's. It acknowledges each message on receipt."""

import asyncio
import logging
import socket
import ssl
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any, NamedTuple, Self

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from streamest.core.durations import SECOND
from streamest.engine.config import Broker
from streamest_adapters.mqtt.credentials import tls_context, user_and_password
from streamest_adapters.mqtt.transport import (
    CONNECT_SECONDS,
    MOST_QUEUED,
    NEVER_EXPIRES,
    ConnectionLost,
    Login,
    check_granted,
    distrust,
    heeding_cancellation,
    refusal,
)

_MOST_WAITING = 10 * MOST_QUEUED  # it cannot stop reading, so a backlog comes all at once


class Received(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool


class AiomqttTransport:
    """`async with AiomqttTransport(client)` takes over a connected client's incoming messages."""

    resumed: bool | None = None
    session_expiry: int | None = None

    def __init__(self, client: aiomqtt.Client) -> None:
        self.dropped = 0
        self._client = client
        self._inbox: deque[Received] = deque()
        self._news = asyncio.Event()
        self._sending: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._reading = asyncio.create_task(self._read())
        self._reading.add_done_callback(lambda _: self._news.set())
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in (self._reading, *self._sending):
            task.cancel()
        await asyncio.gather(self._reading, return_exceptions=True)

    def offer(self, message: aiomqtt.Message) -> None:
        if len(self._inbox) < _MOST_WAITING:
            self._inbox.append(Received(message.topic.value, message.payload, message.qos, message.retain))
            self._news.set()
        else:
            self.dropped += 1

    async def messages(self) -> AsyncIterator[Received]:
        while not self._reading.done():
            if self._inbox:
                yield self._inbox.popleft()
            else:
                self._news.clear()
                await self._news.wait()
        self._reading.result()

    def unread(self) -> list[Received]:
        return [self._inbox.popleft() for _ in range(len(self._inbox))]

    async def unsubscribe(self, patterns: Sequence[str]) -> None:
        with _translated():
            await self._client.unsubscribe(list(patterns))

    async def subscribe(self, patterns: Sequence[str], qos: int = 1) -> list[str]:
        with _translated():
            codes = await self._client.subscribe([(pattern, qos) for pattern in patterns])
        return check_granted(patterns, [_number(code) for code in codes], qos)

    def send(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> bool:
        if len(self._sending) >= MOST_QUEUED:
            return False
        task = asyncio.create_task(self._send(topic, payload, qos, retain))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        return True

    async def deliver(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None:
        with _translated():
            await self._client.publish(topic, payload, qos, retain)

    async def acknowledge(self, messages: Sequence[Any]) -> None:
        """aiomqtt has done so already."""

    async def _read(self) -> None:
        with _translated():
            async for message in self._client.messages:
                self.offer(message)

    async def _send(self, topic: str, payload: bytes, qos: int, retain: bool) -> None:
        with suppress(ConnectionLost):  # `messages` reports it
            await self.deliver(topic, payload, qos, retain)


@asynccontextmanager
async def connect(broker: Broker, login: Login) -> AsyncIterator[AiomqttTransport]:
    class Bypass(asyncio.Queue[aiomqtt.Message]):
        """aiomqtt's iterator is slow, and loses a message when it is cancelled."""

        def put_nowait(self, item: aiomqtt.Message) -> None:
            transport.offer(item)

    username, password = user_and_password(broker)
    session: dict[str, Any] = {"clean_session": not login.durable}
    if broker.protocol == "5":
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval = NEVER_EXPIRES * login.durable
        session = {
            "protocol": aiomqtt.ProtocolVersion.V5,
            "clean_start": not login.durable,
            "properties": properties,
        }
    quiet = logging.getLogger(__name__)
    quiet.disabled = True  # its failures reach us as exceptions
    client = aiomqtt.Client(
        broker.host,
        broker.port,
        identifier=login.client_id,
        username=username,
        password=password,
        keepalive=broker.keepalive // SECOND,
        will=login.will and aiomqtt.Will(*login.will, qos=1, retain=login.retains_will),
        transport="websockets" if broker.websocket_path else "tcp",
        websocket_path=broker.websocket_path,
        tls_context=tls_context(broker),
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        queue_type=Bypass,
        timeout=CONNECT_SECONDS,
        logger=quiet,
        **session,
    )
    transport = AiomqttTransport(client)
    async with AsyncExitStack() as stack:
        stack.enter_context(_translated())
        with heeding_cancellation():
            await stack.enter_async_context(client)
        yield await stack.enter_async_context(transport)


def _number(code: int | ReasonCode) -> int:
    return code if isinstance(code, int) else int(code.value)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        with heeding_cancellation():
            yield
    except aiomqtt.exceptions.MqttConnectError as error:
        raise refusal(_number(error.rc or 0)) from None
    except aiomqtt.MqttError as error:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            raise distrust(error.__context__) from None
        raise ConnectionLost(str(error)) from None
