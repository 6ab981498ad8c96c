"""Putting the demo on."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import islice
from pathlib import Path

from rich.live import Live

from streamest.engine.config import Config
from streamest.engine.published import EstimateMessage
from streamest_adapters.config_file import load_config
from streamest_adapters.console import err, out
from streamest_adapters.demo.scene import CONFIG, RATE, moments
from streamest_adapters.demo.view import Panel, live_view, summary
from streamest_adapters.extras import installed
from streamest_adapters.mqtt.connection import connect, guest, listen, until_first_ends
from streamest_adapters.mqtt.embedded import embedded_broker
from streamest_adapters.mqtt.transport import Incoming
from streamest_adapters.service import Service


async def show(seconds: float, as_json: bool) -> None:
    async with AsyncExitStack() as stack:
        config_file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "demo.toml")
        url = await stack.enter_async_context(embedded_broker())
        await asyncio.to_thread(config_file.write_text, CONFIG.replace("BROKER", url))
        config = load_config(config_file)
        err.print(f"Broker on {url}. Compiling the estimators, which is slow only the first time...")
        with err.status("Compiling"):
            service = await stack.enter_async_context(Service(config))
        panels = {name: Panel() for name in config.estimators}
        if as_json:
            await until_first_ends(service.run(), _play(service, seconds, panels, lambda: None, echo=True))
            return
        if installed("plot"):
            out.print(await stack.enter_async_context(_live_page(config_file)))
        stack.callback(lambda: out.print(summary(panels)))
        live = stack.enter_context(Live(console=out, auto_refresh=False))
        redraw = lambda: live.update(live_view(panels), refresh=True)  # noqa: E731
        await until_first_ends(service.run(), _play(service, seconds, panels, redraw, echo=False))


async def _play(
    service: Service, seconds: float, panels: dict[str, Panel], redraw: Callable[[], None], echo: bool
) -> None:
    config: Config = service.config
    estimator_on = {config.topic_of(name): name for name in panels}
    truths: dict[tuple[str, float], float] = {}

    def take(message: Incoming) -> None:
        name, estimate = estimator_on[message.topic], EstimateMessage.model_validate_json(message.payload)
        if echo:
            print(json.dumps({"estimator": name} | estimate.model_dump()), flush=True)
        if (name, estimate.t) in truths:
            panels[name].add(truths.pop((name, estimate.t)), estimate)

    async def simulate() -> None:
        while service.state != "online":  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        start = time.monotonic()
        for number, moment in enumerate(islice(moments(), round(seconds * RATE))):
            await asyncio.sleep(start + number / RATE - time.monotonic())
            now = time.time()
            for name, truth in moment.truths.items():
                truths[name, now], panels[name].caption = truth, moment.captions[name]
            for topic, readings in moment.readings.items():
                transport.send(topic, json.dumps({"t": now} | readings).encode())
            if not number % 5:
                redraw()
        await asyncio.sleep(0.1)  # for the last answers

    async with connect(config.broker, guest("demo")) as transport:
        await until_first_ends(listen(transport, list(estimator_on), take), simulate())


@asynccontextmanager
async def _live_page(config_file: Path) -> AsyncIterator[str]:
    """Gives the line with the page's address."""
    command = [sys.executable, "-m", "streamest_adapters", "watch", str(config_file), "--port", "0"]
    # The loop that aiomqtt needs on Windows has no subprocesses of its own.
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as page:  # noqa: ASYNC220
        try:
            assert page.stdout
            yield (await asyncio.to_thread(page.stdout.readline)).strip() or "The live page did not start."
        finally:
            page.terminate()
