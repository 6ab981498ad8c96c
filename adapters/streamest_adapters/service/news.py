"""Publishing the alarms and the residuals, which take no part in answering."""

import asyncio
from collections import defaultdict

from pydantic_core import to_json

from streamest.core.durations import SECOND
from streamest.engine.engine import Engine
from streamest.engine.messages import Measurement
from streamest_adapters.mqtt.transport import Transport
from streamest_adapters.service.runtime import Runtime

_PAUSE = 0.2  # seconds. A fast loop's residuals leave together, or they would double its messages.
_MOST_ROWS = 100  # of one message


async def publish_alarms(runtime: Runtime, transport: Transport) -> None:
    """All of them on each connection, since the broker may have lost some, and then each change."""
    journal, notices = runtime.journal, runtime.engine.watch_alarms()
    retained = set[str](journal.notes.get("alarms", ()))
    waiting = dict.fromkeys(sorted(retained), b"")  # an empty payload removes one whose owner has gone
    while True:
        waiting |= {topic: news.model_dump_json().encode() if news else b"" for *_, topic, news in notices}
        notices.clear()
        if waiting:
            retained |= waiting.keys()
            journal.note("alarms", sorted(retained))
            # Together, since each waits for its acknowledgement, and a fleet can fall silent at once.
            await asyncio.gather(*(runtime.retained.publish(transport, *news) for news in waiting.items()))
            retained -= {topic for topic, payload in waiting.items() if not payload}
            journal.note("alarms", sorted(retained))
            waiting = {}
        await asyncio.sleep(_PAUSE)


async def publish_residuals(engine: Engine, transport: Transport) -> None:
    measurements = engine.watch_measurements()
    while True:
        await asyncio.sleep(_PAUSE)
        by_estimator = defaultdict[str, list[Measurement]](list)
        for measurement in measurements:
            by_estimator[measurement.estimator].append(measurement)
        measurements.clear()
        for name, own in by_estimator.items():
            for start in range(0, len(own), _MOST_ROWS):
                payload = _columns(own[start : start + _MOST_ROWS], engine.plans[name].keyed)
                transport.send(engine.config.news_topic("residuals", name), payload)


def _columns(measurements: list[Measurement], keyed: bool) -> bytes:
    columns = {
        "t": [each.time / SECOND for each in measurements],
        "measured": [each.value for each in measurements],
        "residual": [each.value - each.estimate for each in measurements],
    }
    return to_json(
        ({"key": [each.key for each in measurements]} if keyed else {}) | columns, inf_nan_mode="null"
    )
