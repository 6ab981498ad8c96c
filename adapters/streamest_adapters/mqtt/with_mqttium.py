"""The default transport. It can hold back an acknowledgement until the message is stored."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from mqttium import MQTTProtocolVersion, errors
from mqttium.api import AsyncClient, Message, Properties, PublishMessage

from streamest.core.durations import SECOND
from streamest.engine.config import Broker
from streamest_adapters.mqtt.credentials import tls_context, user_and_password
from streamest_adapters.mqtt.transport import (
    CONNECT_SECONDS,
    MOST_QUEUED,
    NEVER_EXPIRES,
    ConnectionLost,
    Login,
    Rejected,
    check_granted,
    distrust,
    heeding_cancellation,
    refusal,
)

# Why an MQTT 5 broker hangs up, or rejects a message.
_CAUSES = {
    0x87: "its access rules deny it",
    0x8E: "another client connected with the same id",
    0x95: "a packet is over its limit",
    0x97: "a quota is used up",
}
_CLOSING_SECONDS = 3
_MOST_UNREAD = 1000  # messages. Any more wait in the socket and at the broker.
_BEHIND_BACKLOG = 3600  # seconds that a reply may take. A dead broker is caught by the keep-alive.


class MqttiumTransport:
    dropped = 0  # a full queue stops the reading of the socket instead
    resumed: bool | None = None
    session_expiry: int | None = None

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._ending: BaseException | None = None
        self._ended = asyncio.Event()
        client.on_disconnect = self._note_ending

    async def messages(self) -> AsyncIterator[Message]:
        with _translated():
            async for message in self._client.messages():
                yield message
        with suppress(TimeoutError):  # the hook runs just after the messages end
            async with asyncio.timeout(0.1):
                await self._ended.wait()
        if isinstance(self._ending, errors.BrokerDisconnectError) and self._ending.reason_code in _CAUSES:
            raise ConnectionLost(_CAUSES[self._ending.reason_code])
        raise ConnectionLost(str(self._ending or "the connection was closed"))

    async def subscribe(self, patterns: Sequence[str], qos: int = 1) -> list[str]:
        with _translated():
            try:
                result = await self._client.subscribe(
                    [(pattern, qos) for pattern in patterns], timeout=_BEHIND_BACKLOG
                )
            except errors.SubscribeError as error:
                result = error.result
        return check_granted(patterns, result.reason_codes, qos)

    async def unsubscribe(self, patterns: Sequence[str]) -> None:
        with _translated():
            await self._client.unsubscribe(patterns, timeout=_BEHIND_BACKLOG)

    def unread(self) -> list[Any]:
        """The broker still has them."""
        return []

    def send(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> bool:
        try:
            self._client.publish_nowait(topic, payload, qos=qos, retain=retain)
        except (errors.FlowControlError, errors.PacketTooLargeError):
            return False
        except errors.MQTTError as error:
            raise ConnectionLost(str(error)) from None
        return True

    async def deliver(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None:
        with _translated():
            try:
                await (await self._client.publish(topic, payload, qos=qos, retain=retain)).wait()
            except errors.PacketTooLargeError as error:
                raise Rejected("too_large", f"{error}; raise that limit") from None
            except errors.PublishRejectedError as error:
                raise Rejected("denied", _CAUSES.get(error.reason_code, str(error))) from None

    async def acknowledge(self, messages: Sequence[Any]) -> None:
        with _translated():
            # Replies leave in order, so going backwards has them all released together, by the last call.
            for message in reversed(messages):
                try:  # noqa: SIM105
                    await self._client.ack(message)
                except errors.ProtocolError:  # the broker sent it twice, and it has had its reply
                    pass

    def _note_ending(self, cause: BaseException | None) -> None:
        self._ending = cause
        self._ended.set()


@asynccontextmanager
async def connect(broker: Broker, login: Login) -> AsyncIterator[MqttiumTransport]:
    username, password = user_and_password(broker)
    five = broker.protocol == "5"
    client = AsyncClient(
        login.client_id,
        protocol=MQTTProtocolVersion.MQTTv5 if five else MQTTProtocolVersion.MQTTv311,
        clean_start=not login.durable,
        connect_properties=Properties({"session_expiry_interval": NEVER_EXPIRES})
        if five and login.durable
        else None,
        keepalive=broker.keepalive // SECOND,
        username=username,
        password=password,
        will=login.will and PublishMessage(*login.will, qos=1, retain=login.retains_will),
        manual_ack=login.durable,
        max_inbound_inflight=65535,  # Mosquitto 2.0 overruns a smaller window during a backlog
        max_outbound_inflight=1000,  # under overload, replies to the status and probes wait behind samples
        max_iterator_messages=_MOST_UNREAD,
        max_iterator_bytes=None,  # a packet that could not fit would come again for ever
        max_write_queue_messages=MOST_QUEUED,
        max_write_queue_bytes=16 << 20,
        connect_timeout=CONNECT_SECONDS,
    )
    transport = MqttiumTransport(client)
    try:
        with _translated():
            if path := broker.websocket_path:
                reply = await client.connect_ws(f"{broker.origin}{path}", ssl=tls_context(broker))
            else:
                reply = await client.connect(broker.host, broker.port, ssl=tls_context(broker))
        transport.resumed = reply.session_present
        transport.session_expiry = client.negotiated.session_expiry_interval
        yield transport
    finally:
        # Closing waits for what is unsent, which a peer that has stopped reading never takes.
        closing = asyncio.create_task(client.disconnect())
        await asyncio.wait([closing], timeout=_CLOSING_SECONDS)
        closing.cancel()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        with heeding_cancellation():
            yield
    except errors.ConnectRefusedError as error:
        raise refusal(error.reason_code) from None
    except (errors.MQTTError, OSError) as error:
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):
            raise distrust(error.__cause__) from None
        raise ConnectionLost(str(error) or type(error).__name__) from None
