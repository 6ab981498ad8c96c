"""A controller's end of the line: typed estimates, and never an expired one."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pydantic import ValidationError

from streamest.core.durations import SECOND
from streamest.core.estimate import Quality
from streamest.engine.config import Broker
from streamest.engine.published import EXPIRED, NONE_YET, EstimateMessage
from streamest_adapters.mqtt.connection import guest, listen, stay_connected, until_first_ends
from streamest_adapters.mqtt.stalls import BEAT, StallWatch
from streamest_adapters.mqtt.transport import Incoming, Transport

_DRIFT = 5e-4  # the most that two clocks' rates differ


def _no_estimate(reason: str, seq: int) -> EstimateMessage:
    nothing = dict.fromkeys(("value", "lower", "upper"))
    return EstimateMessage(
        t=time.time(), seq=seq, quality=Quality.STALE, reason=reason, valid_for=0, **nothing
    )


class _Transit:
    """How late an estimate is, without comparing clocks: the quickest one so far had no wait at all."""

    def __init__(self) -> None:
        self._sent = self._least_offset = math.inf

    def due(self, sent: float | None, now: int) -> int:
        """When, by our monotonic clock, it would have come without waiting."""
        if sent is None:
            return now
        offset, passed = now - sent * SECOND, (sent - self._sent) * SECOND
        self._least_offset = min(offset, self._least_offset + _DRIFT * passed) if passed >= 0 else offset
        self._sent = sent
        return now - int(offset - self._least_offset)


class Subscription:
    """One topic's estimates. Iterating gives the newest each time, and a `stale` one when that expires."""

    def __init__(self) -> None:
        self._estimate = _no_estimate(NONE_YET, 0)
        self._expires: int | None = None
        self._news = asyncio.Event()
        self._stalls, self._transit = StallWatch(), _Transit()
        self._failure: BaseException | None = None

    @property
    def latest(self) -> EstimateMessage:
        """The estimate that stands now. If there is none, its quality is `stale` and it has no value."""
        self._check_expiry()
        return self._estimate

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> EstimateMessage:
        await self._news.wait()
        if self._failure:
            raise self._failure
        estimate = self.latest
        self._news.clear()
        return estimate

    def _check_expiry(self) -> None:
        if self._expires is not None and time.monotonic_ns() > self._expires:
            self._estimate, self._expires = _no_estimate(EXPIRED, self._estimate.seq), None
            self._news.set()

    def _take(self, message: Incoming) -> None:
        # Estimates are never retained, so a retained message is someone else's.
        with suppress(ValidationError):
            if not message.retain:
                self._estimate = estimate = EstimateMessage.model_validate_json(message.payload)
                now = time.monotonic_ns()
                arrival = min(self._stalls.arrival_of_message(now), self._transit.due(estimate.sent, now))
                stale = estimate.quality is Quality.STALE
                self._expires = None if stale else arrival + int(estimate.valid_for * SECOND)
                self._news.set()

    async def _keep_time(self) -> None:
        while True:
            self._stalls.beat(time.monotonic_ns())
            self._check_expiry()
            await asyncio.sleep(BEAT)

    def _end(self, task: "asyncio.Task[None]") -> None:
        self._failure = StopAsyncIteration() if task.cancelled() else task.exception()
        self._news.set()


@asynccontextmanager
async def subscribe(broker: Broker | str, topic: str) -> AsyncIterator[Subscription]:
    """Follow one estimator's topic, reconnecting as needed. `broker` is a URL, or a config's `broker`."""
    if set(topic) & set("+#{}"):
        raise ValueError(f"{topic!r} must be one estimator's topic, without wildcards")
    estimates = Subscription()

    async def use(transport: Transport) -> None:
        await listen(transport, [topic], estimates._take)

    broker = Broker(url=broker) if isinstance(broker, str) else broker
    following = stay_connected(broker, guest("client"), use)
    task = asyncio.create_task(until_first_ends(following, estimates._keep_time()))
    task.add_done_callback(estimates._end)
    try:
        yield estimates
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
