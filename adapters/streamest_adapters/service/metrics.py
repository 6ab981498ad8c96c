"""Prometheus `/metrics` and `/healthz`, from a thread, so that a scrape never waits on the event loop."""

import asyncio
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from streamest.core.errors import UserError
from streamest_adapters.service.service import Service

_STUCK_SECONDS = 10


async def serve_metrics(service: Service, address: str) -> None:
    """`address` is a port on 127.0.0.1, or HOST:PORT."""
    host, _, port = address.rpartition(":")
    view = _View(service)
    try:
        server = make_server(host or "127.0.0.1", int(port), view.respond, ThreadingWSGIServer, _QuietHandler)
    except (OSError, ValueError, OverflowError) as error:
        raise UserError(f"cannot serve metrics on {address!r}: {error}") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        while True:
            await asyncio.sleep(0.5)
            view.status, view.refreshed = service.status(), time.monotonic()
    finally:
        await asyncio.to_thread(server.shutdown)
        server.server_close()


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        """A scrape is no news."""


class _View(Collector):
    def __init__(self, service: Service) -> None:
        self.status, self.refreshed = service.status(), time.monotonic()
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._metrics = make_wsgi_app(registry)

    @property
    def health(self) -> str:
        if time.monotonic() - self.refreshed > _STUCK_SECONDS:
            return "stuck"
        return f"storage is {self.status.storage}" if self.status.storage != "ok" else self.status.state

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
        status = self.status
        yield GaugeMetricFamily(
            "streamest_healthy", "Whether it is online and storing", self.health == "online"
        )
        yield _counter("shed", "What overload has cost", ["reason"], _by_name(status.shed))
        sources, estimators = status.sources.items(), status.estimators.items()
        yield _counter("received", "Messages", ["source"], {(name,): s.received for name, s in sources})
        yield _counter(
            "learned", "Measurements", ["estimator"], {(name,): e.learned for name, e in estimators}
        )
        for metric, meaning, labels, counts in (
            ("source_events", "Samples left out", ["source", "reason"], {n: s.reasons for n, s in sources}),
            ("estimator_events", "Faults", ["estimator", "reason"], {n: e.reasons for n, e in estimators}),
            ("estimates", "Estimates", ["estimator", "quality"], {n: e.qualities for n, e in estimators}),
        ):
            pairs = {(name, kind): count for name, kinds in counts.items() for kind, count in kinds.items()}
            yield _counter(metric, meaning, labels, pairs)
        ages = GaugeMetricFamily("streamest_source_age_seconds", "Since the last message", labels=["source"])
        for name, source in sources:
            if source.age is not None:
                ages.add_metric([name], source.age)
        yield ages


def _by_name(counts: dict[str, int]) -> dict[Any, int]:
    return {(name,): count for name, count in counts.items()}


def _counter(name: str, meaning: str, labels: list[str], counts: dict[Any, int]) -> Metric:
    family = CounterMetricFamily(f"streamest_{name}", meaning, labels=labels)
    for values, count in counts.items():
        family.add_metric(values, count)
    return family
