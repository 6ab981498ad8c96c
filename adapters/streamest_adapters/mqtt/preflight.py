"""Trying a broker as a guest, before the service's own connection.

MQTT 3.1.1 refuses by hanging up, so the way to name what a broker lacks is to ask for one thing at a time.
"""

import asyncio
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4

from streamest.engine.config import Broker
from streamest_adapters.mqtt.connection import connect, guest
from streamest_adapters.mqtt.transport import NO_QOS_1, NO_RETAIN, ConnectionLost, Refused, Rejected

_SECONDS = 3


class Findings(NamedTuple):
    marker: bytes | None = None
    """It went to the topic at QoS 1, so a stored session that subscribes there has it, unless it is full."""
    rewrites_dots: bool = False
    """RabbitMQ turns each `.` of a topic into `/`."""
    hung_up_at: str | None = None


async def preflight(broker: Broker, topic: str) -> Findings:
    """Raises Refused for a broker without QoS 1 or retained messages. One that admits no guest passes."""
    findings = await _try_out(broker, topic)
    # Once could be a broker that is restarting.
    if findings.hung_up_at and (await _try_out(broker, topic)).hung_up_at == findings.hung_up_at:
        raise Refused(findings.hung_up_at)
    return findings


async def _try_out(broker: Broker, topic: str) -> Findings:
    findings, trying = Findings(), None
    with suppress(Refused, Rejected, TimeoutError):
        try:
            async with asyncio.timeout(_SECONDS), connect(broker, guest("check")) as transport:
                await transport.subscribe([topic, f"{topic}/#"], qos=0)
                incoming = transport.messages()

                async def echoed(to: str, payload: bytes, qos: int = 0, retain: bool = False) -> str:
                    transport.send(to, payload, qos, retain)
                    while (message := await anext(incoming)).payload != payload:
                        pass
                    return message.topic

                findings = Findings(rewrites_dots=(await echoed(f"{topic}/a.b", b"dots")).endswith("a/b"))
                trying, marker = NO_QOS_1, uuid4().hex.encode()
                await echoed(topic, marker, qos=1)
                trying, findings = NO_RETAIN, findings._replace(marker=marker)
                await echoed(topic, b"", retain=True)  # an empty one leaves nothing behind
                trying = None
        except ConnectionLost:
            return findings._replace(hung_up_at=trying)
    return findings
