"""What the rest of streamest needs from one MQTT connection."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, Protocol

from streamest.core.errors import UserError

MOST_QUEUED = 10_000  # messages, each way
CONNECT_SECONDS = 10
NEVER_EXPIRES = 0xFFFFFFFF  # as an MQTT 5 session's expiry interval


class ConnectionLost(Exception):
    """The broker is out of reach. It may come back."""


class Refused(UserError):
    """The broker, or its certificate, says no. Trying again will not help until someone acts."""


class Login(NamedTuple):
    client_id: str
    durable: bool = False  # keep a session at the broker, and acknowledge by hand
    will: tuple[str, bytes] | None = None  # a retained topic and payload


class Incoming(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def payload(self) -> bytes: ...
    @property
    def qos(self) -> int: ...
    @property
    def retain(self) -> bool: ...


class Transport(Protocol):
    """Its methods raise ConnectionLost once the connection has ended."""

    dropped: int
    """Incoming messages lost to a full queue."""

    def messages(self) -> AsyncIterator[Incoming]:
        """Never ends but by ConnectionLost."""

    async def subscribe(self, patterns: Sequence[str], qos: int = 1) -> None:
        """Raises Refused. `messages` must be read meanwhile, as a backlog comes ahead of the reply."""

    async def unsubscribe(self, patterns: Sequence[str]) -> None: ...

    def unread(self) -> list[Any]:
        """Once it has ended: the messages that it acknowledged by itself, and `messages` did not give."""

    def send(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> bool:
        """Publish without waiting. False if the outgoing queue is full."""

    async def deliver(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None:
        """Publish, waiting for room in the queue and for the broker's reply."""

    async def acknowledge(self, messages: Sequence[Any]) -> None:
        """For a durable login, every QoS 1 message needs this before the broker lets go of it."""


def refusal(code: int) -> Exception:
    """What a CONNACK code of MQTT 3.1.1 or 5 means."""
    if code in (4, 5, 0x86, 0x87):
        return Refused(
            "it refused the login; check the username and STREAMEST_PASSWORD, or the client certificate"
        )
    if code in (1, 0x84):
        return Refused("it does not speak this version of MQTT; change broker.protocol")
    if code in (2, 0x85):
        return Refused("it refused the client id, which comes from the config's name")
    return ConnectionLost(f"it refused the connection with code {code:#x}")


def check_granted(patterns: Sequence[str], codes: Sequence[int]) -> None:
    if refused := [pattern for pattern, code in zip(patterns, codes, strict=True) if code >= 0x80]:
        raise Refused(f"it refused the subscription to {', '.join(refused)}; check its access rules")
