"""What the rest of streamest needs from one MQTT connection."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from streamest.core.errors import UserError

MOST_QUEUED = 10_000  # messages, each way
CONNECT_SECONDS = 10
NEVER_EXPIRES = 0xFFFFFFFF  # as an MQTT 5 session's expiry interval
NO_RETAIN = "it does not take retained messages, which the status and the models are"
NO_QOS_1 = "it does not take QoS 1, without which no sample survives an outage"

# OpenSSL's verdicts on a certificate.
_NOT_YET_VALID, _EXPIRED, _WRONG_NAME, _WRONG_ADDRESS = 9, 10, 62, 64


class ConnectionLost(Exception):
    """The broker is out of reach. It may come back."""


class Refused(UserError):
    """The broker, or its certificate, says no. Trying again will not help until someone acts."""


class Rejected(Exception):
    """The broker does not take one message. The connection goes on."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


class Login(NamedTuple):
    client_id: str
    durable: bool = False  # keep a session at the broker, and acknowledge by hand
    will: tuple[str, bytes] | None = None  # a topic and payload
    retains_will: bool = True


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
    resumed: bool | None
    """Whether the broker had a stored session, if the client tells."""
    session_expiry: int | None
    """The seconds for which the broker will keep the session, if it and the client tell."""

    def messages(self) -> AsyncIterator[Incoming]:
        """Never ends but by ConnectionLost."""

    async def subscribe(self, patterns: Sequence[str], qos: int = 1) -> list[str]:
        """Gives those that were granted a lower QoS, or raises Refused.

        `messages` must be read meanwhile, as a backlog comes ahead of the reply.
        """

    async def unsubscribe(self, patterns: Sequence[str]) -> None: ...

    def unread(self) -> list[Any]:
        """Once it has ended: the messages that it acknowledged by itself, and `messages` did not give."""

    def send(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> bool:
        """Publish without waiting. False if the outgoing queue is full."""

    async def deliver(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None:
        """Publish, waiting for room in the queue and for the broker's reply. Raises Rejected."""

    async def acknowledge(self, messages: Sequence[Any]) -> None:
        """For a durable login, every QoS 1 message needs this before the broker lets go of it."""


@contextmanager
def heeding_cancellation() -> Iterator[None]:
    """Before Python 3.12, `wait_for` can swallow a cancellation, and the client libraries use it."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    yield
    if task.cancelling() > before:
        raise asyncio.CancelledError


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
    if code in (0x9A, 0x9B):
        return Refused(NO_RETAIN if code == 0x9A else NO_QOS_1)
    return ConnectionLost(f"it refused the connection with code {code:#x}")


def distrust(error: ssl.SSLCertVerificationError) -> Exception:
    cause = f"its certificate is not trusted: {error.verify_message.rstrip('.')}"
    if error.verify_code in (_NOT_YET_VALID, _EXPIRED):  # it passes when a clock is set or it is renewed
        return ConnectionLost(f"{cause}; check this machine's clock, and the certificate's dates")
    if error.verify_code in (_WRONG_NAME, _WRONG_ADDRESS):
        return Refused(f"{cause}; put a name from it in broker.url, or add this one to its subjectAltName")
    return Refused(f"{cause}; set broker.ca_file to the certificate of the authority that signed it")


def check_granted(patterns: Sequence[str], codes: Sequence[int], qos: int) -> list[str]:
    granted = list(zip(patterns, codes, strict=True))
    if refused := [pattern for pattern, code in granted if code >= 0x80]:
        raise Refused(f"it refused the subscription to {', '.join(refused)}; check its access rules")
    return [pattern for pattern, code in granted if code < qos]
