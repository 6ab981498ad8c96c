"""The service under test, and an independent client to talk to it with."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager, suppress

import paho.mqtt.client as paho

from streamest_adapters.config_file import load_config
from streamest_adapters.service import Service
from tests.support.engines import ONE_SOURCE, line

LINE = ONE_SOURCE + 'max_age = "1h"\n' + line("x", more='publish = "out/e"\nrefit_every = "100ms"')
STREAMEST = [sys.executable, "-m", "streamest_adapters"]


def write_config(folder, url, body=LINE, broker=""):
    path = folder / "rig.toml"
    path.write_text(f'[broker]\nurl = "{url}"\n{broker}\n{body}')
    return path


async def until(test, seconds=60):
    """Wait for something that must happen. The limit is for a first compile on a busy machine."""
    deadline = time.monotonic() + seconds
    while not (found := test()):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.005)
    return found


@asynccontextmanager
async def serving(config_file, **options):
    """The service in this event loop, once it is online."""
    async with Service(load_config(config_file), **options) as service:
        task = asyncio.create_task(service.run())
        try:
            await until(lambda: service.state == "online" or task.done())
            if task.done():
                task.result()
            yield service
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


@contextmanager
def process(*arguments, **options):
    running = subprocess.Popen(
        [*STREAMEST, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options
    )
    try:
        yield running
    finally:
        running.kill()
        running.communicate()


class Peer:
    """A paho client for out/+ and the status. Models are named: RabbitMQ retains nothing for a wildcard."""

    def __init__(self, port, login=None):
        self.estimates, self.models, self.status = [], [], {}
        self._client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda client, *_: client.subscribe(
            [("out/+", 0), ("out/e/model", 0), ("out/f/model", 0), ("streamest/rig/status", 1)]
        )
        self._client.on_subscribe = lambda *_: setattr(self, "listening", True)
        self._client.on_message = self._hear
        self._client.reconnect_delay_set(0.05, 0.1)
        if login:
            self._client.username_pw_set(*login)
        self._port, self.listening = port, False

    async def __aenter__(self):
        self._client.connect("127.0.0.1", self._port)
        self._client.loop_start()
        await until(lambda: self.listening)
        return self

    async def __aexit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def send(self, topic, payload, qos=1, retain=False):
        return self._client.publish(
            topic, payload if isinstance(payload, bytes) else json.dumps(payload), qos, retain
        )

    def follow(self, topics, latest):
        """Keep the latest message of each in `latest`, by the topic's last level. An empty one is None."""

        def hear(_client, _data, message):
            latest[message.topic.rpartition("/")[2]] = json.loads(message.payload or "null")

        self._client.message_callback_add(topics, hear)
        self._client.subscribe(topics, 1)

    async def teach(self, times=range(20)):
        """Send y = 2x, and wait until the broker has it."""
        sent = [self.send("s", {"t": t, "x": t % 7, "y": 2 * (t % 7)}) for t in times]
        await until(sent[-1].is_published)

    async def ask(self, t, x=3):
        self.send("s", {"t": t, "x": x})
        return await until(lambda: next((e for e in self.estimates if e["t"] == t), None))

    async def sees(self, state):
        await until(lambda: self.status.get("state") == state)

    def _hear(self, _client, _data, message):
        body = json.loads(message.payload)
        if message.topic.endswith("/status"):
            self.status = body
        else:
            (self.models if message.topic.endswith("/model") else self.estimates).append(
                body | {"retained": message.retain}
            )
