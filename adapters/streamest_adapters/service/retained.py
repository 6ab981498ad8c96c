"""Publishing the status and the models, which can outgrow the broker's limit on a packet.

MQTT 3.1.1 does not state that limit. A broker just hangs up, so it is inferred from what was under way.
"""

import math

from streamest.engine.tally import Tally
from streamest_adapters.mqtt.transport import Rejected, Transport


class RetainedOutlet:
    def __init__(self, faults: Tally) -> None:
        self._faults = faults
        self._largest_taken, self._most = 0, math.inf
        self._under_way: list[int] = []
        self._suspect = self._too_large = 0

    def reconnected(self) -> None:
        """Two connections in a row that end on a packet of a new size are no accident."""
        size = max(self._under_way, default=0)
        suspect = size if size > self._largest_taken else 0
        if suspect and (self._suspect or self._too_large):
            # Halving bounds the connections that it costs to find a size that passes.
            self._too_large, self._most = suspect, max(self._largest_taken, suspect // 2)
        self._suspect, self._under_way = suspect, []

    async def publish(self, transport: Transport, topic: str, payload: bytes, qos: int = 1) -> bool:
        """False, and counted, for one that the broker does not take."""
        size = len(topic.encode()) + len(payload)
        if size > self._most:
            cause = f"it hangs up on {self._too_large:,} bytes; raise its limit on a packet, and restart this"
            self._faults.note("too_large", f"{size:,} bytes for {topic} are kept from the broker: {cause}")
            return False
        self._under_way.append(size)  # it stays there if the connection ends
        try:
            await transport.deliver(topic, payload, qos, retain=True)
        except Rejected as rejection:
            self._faults.note(rejection.reason, f"the broker does not take {topic}: {rejection}")
            self._under_way.remove(size)
            return False
        self._under_way.remove(size)
        if qos:
            self._largest_taken = max(self._largest_taken, size)
        return True
