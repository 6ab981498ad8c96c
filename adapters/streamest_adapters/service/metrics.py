"""Prometheus `/metrics` and `/healthz`, from a thread, so that a scrape never waits on the event loop."""

import asyncio
import errno
import json
import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from streamest.core.errors import UserError
from streamest.engine.published import EstimatorStatus
from streamest_adapters.errors import PassingFault
from streamest_adapters.service.runtime import Runtime
from streamest_adapters.service.service import Service

_STUCK_SECONDS = 10
_COUNTERS = {  # each one's meaning, and its labels
    "received": ("Messages", "source"),
    "learned": ("Measurements", "estimator"),
    "estimates": ("Estimates", "estimator", "quality"),
    "source_events": ("Samples left out", "source", "reason"),
    "estimator_events": ("Faults", "estimator", "reason"),
    "broker_events": ("What the broker lost, refused or lacks", "reason"),
    "shed": ("What overload has cost", "reason"),
}
_ACCURACY = {  # each gauge's field of the status, and its meaning
    "rmse": ("rmse", "The root mean square error over the latest measurements"),
    "bias": ("bias", "Their mean excess over their estimates"),
    "coverage": ("coverage", "The share of them within their bounds"),
    "skill": ("skill", "The share that is saved of the error of repeating the last measurement"),
    "measurement_age_seconds": ("age", "Since the last measurement"),
}


async def serve_metrics(service: Service, address: str) -> None:
    """`address` is a port on 127.0.0.1, or HOST:PORT."""
    host, _, port = address.rpartition(":")
    view = _View(service.runtime)
    await view.refresh()
    try:
        server = make_server(host or "127.0.0.1", int(port), view.respond, ThreadingWSGIServer, _QuietHandler)
    except (OSError, ValueError, OverflowError) as error:
        # At boot, the address may not be up yet, or the port not yet free.
        passing = getattr(error, "errno", None) in (errno.EADDRNOTAVAIL, errno.EADDRINUSE)
        raise (PassingFault if passing else UserError)(
            f"cannot serve metrics on {address!r}: {error}"
        ) from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        while True:
            await asyncio.sleep(0.5)
            await view.refresh()
    finally:
        await asyncio.to_thread(server.shutdown)
        server.server_close()


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        """A scrape is no news."""


class _View(Collector):
    """Prometheus takes a counter that falls for one that began again at 0, and a crash sets the engine's
    counts back a little. So counts are stored before they are shown, and go on from there."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._status, self._refreshed = runtime, runtime.status(), time.monotonic()
        self._shown = Counter[str](runtime.journal.notes.get("counters", {}))
        self._set_back = self._shown - self._counts()
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._metrics = make_wsgi_app(registry)

    async def refresh(self) -> None:
        self._status, self._refreshed = self._runtime.status(), time.monotonic()
        counts = self._counts()
        counts.update(self._set_back)
        self._runtime.journal.note("counters", counts)
        await self._runtime.journal.store()
        self._shown = counts

    @property
    def health(self) -> str:
        stuck = self._runtime.stuck or time.monotonic() - self._refreshed > _STUCK_SECONDS
        return "stuck" if stuck else self._status.health

    def respond(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return list(self._metrics(request, start))
        code, text = "404 Not Found", "try /metrics or /healthz"
        if request["PATH_INFO"] == "/healthz":
            text = self.health
            code = "200 OK" if text == "online" else "503 Service Unavailable"
        start(code, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("streamest_healthy", "Whether /healthz says so", self.health == "online")
        families = {
            name: CounterMetricFamily(f"streamest_{name}", meaning, labels=labels)
            for name, (meaning, *labels) in _COUNTERS.items()
        }
        for series, count in self._shown.items():
            name, *values = json.loads(series)
            families[name].add_metric(values, count)
        yield from families.values()
        ages = GaugeMetricFamily("streamest_source_age_seconds", "Since the last message", labels=["source"])
        for name, source in self._status.sources.items():
            if source.age is not None:
                ages.add_metric([name], source.age)
        yield ages
        yield from _supervision(self._status.estimators)

    def _counts(self) -> Counter[str]:
        """By the JSON of a counter's name and labels."""
        status = self._status
        counts: dict[tuple[str, ...], int] = {("shed", reason): n for reason, n in status.shed.items()}
        counts |= {("broker_events", reason): n for reason, n in self._runtime.faults.reasons.items()}
        for name, source in status.sources.items():
            counts["received", name] = source.received
            counts |= {("source_events", name, reason): n for reason, n in source.reasons.items()}
        for name, estimator in status.estimators.items():
            counts["learned", name] = estimator.learned
            counts |= {("estimator_events", name, reason): n for reason, n in estimator.reasons.items()}
            counts |= {("estimates", name, quality): n for quality, n in estimator.qualities.items()}
        return Counter({json.dumps(series): count for series, count in counts.items()})


def _supervision(estimators: dict[str, EstimatorStatus]) -> Iterator[Metric]:
    scored = {name: own.accuracy for name, own in estimators.items() if own.accuracy}
    for gauge, (field, meaning) in _ACCURACY.items():
        family = GaugeMetricFamily(f"streamest_{gauge}", meaning, labels=["estimator"])
        for name, accuracy in scored.items():
            if (figure := getattr(accuracy, field)) is not None:
                family.add_metric([name], figure)
        yield family
    worst = GaugeMetricFamily("streamest_worst_rmse", "Of a fleet's worst units", labels=["estimator", "key"])
    for name, accuracy in scored.items():
        for unit in accuracy.worst:
            worst.add_metric([name, unit.key], math.inf if unit.rmse is None else unit.rmse)
    yield worst
    alarms = GaugeMetricFamily("streamest_alarms", "Alarms", labels=["estimator", "state"])
    for name, own in estimators.items():
        for state, count in own.alarms:
            alarms.add_metric([name, state], count)
    yield alarms
