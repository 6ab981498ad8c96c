"""Brokers that the tests start for themselves, on loopback.

STREAMEST_RABBITMQ names the folder of a RabbitMQ 4 installation, which then stands in for Mosquitto.
"""

import atexit
import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import paho.mqtt.client as paho
import pytest

from streamest_adapters.mqtt.embedded import free_port

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
RABBITMQ = os.environ.get("STREAMEST_RABBITMQ")
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")
needs_sessions = pytest.mark.skipif(
    not (MOSQUITTO or RABBITMQ), reason="no broker with sessions is installed"
)
needs_rabbitmq = pytest.mark.skipif(not RABBITMQ, reason="STREAMEST_RABBITMQ is not set")

OPEN = "allow_anonymous true\nmax_queued_messages 1000000\nmax_inflight_messages 1000\n"
_EMBEDDED = """
import asyncio, sys
from streamest_adapters.mqtt.embedded import embedded_broker
async def main():
    async with embedded_broker(int(sys.argv[1])):
        await asyncio.Future()
asyncio.run(main())
"""


def _listening(port, command, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    while process.poll() is None:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return process
        time.sleep(0.01)
    raise RuntimeError(f"it did not start: {command}")


class TestBroker:
    """Mosquitto if it is installed, with `settings` after its listener, and else the embedded broker."""

    __test__ = False

    def __init__(self, folder, settings=OPEN):
        self.port, self.process = free_port(), None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._conf = folder / f"mosquitto-{self.port}.conf"
        head = f"user {getpass.getuser()}\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n"
        self._conf.write_text(head + settings)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = (
            [MOSQUITTO, "-c", self._conf] if MOSQUITTO else [sys.executable, "-c", _EMBEDDED, str(self.port)]
        )
        self.process = _listening(self.port, command)

    def kill(self):
        self.process.kill()
        self.process.wait()


class RabbitMQ:
    """One node, with a port mapper of its own. Like TestBroker, it starts with no sessions."""

    def __init__(self):
        self.port, self._mapper_port = free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        mapper = [f"{RABBITMQ}/bin/epmd", "-address", "127.0.0.1", "-port", str(self._mapper_port)]
        atexit.register(_listening(self._mapper_port, mapper).kill)
        self.start()
        atexit.register(self.kill)

    def start(self):
        self._folder = folder = Path(tempfile.mkdtemp(prefix="rabbitmq"))
        (folder / "plugins").write_text("[rabbitmq_mqtt].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\nmqtt.prefetch = 1000\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        settings = {
            "PATH": f"{RABBITMQ}/bin:{os.environ['PATH']}",
            "HOME": folder,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": self._mapper_port,
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none",
            "RABBITMQ_ALLOW_INPUT": "1",  # so that the script becomes the node, and signals reach it
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-noinput",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder,
            "RABBITMQ_LOG_BASE": folder,
        }
        environment = {name: str(value) for name, value in settings.items()}
        self.process = _listening(self.port, [f"{RABBITMQ}/bin/rabbitmq-server"], env=environment)

    def kill(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def reset(self):
        """A start takes seconds, so tests share the node, and this clears what they leave in it."""
        if self.process.poll() is not None:
            self.start()
        self.process.send_signal(signal.SIGCONT)
        if not self._clears_in_time():  # a node can hang on taking over the session of a killed client
            self.kill()
            self.start()

    def _clears_in_time(self):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, "streamest-rig")
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        for topic in ("streamest/rig/status", "out/e/model", "out/f/model"):
            sent = client.publish(topic, b"", 1, True)
        sent.wait_for_publish(5)
        client.disconnect()
        client.loop_stop()
        return sent.is_published()


_shared_rabbitmq = cache(RabbitMQ)


@contextmanager
def any_broker(folder):
    """For a test that asks nothing special of its broker."""
    if RABBITMQ:
        _shared_rabbitmq().reset()
        yield _shared_rabbitmq()
    else:
        with TestBroker(folder) as broker:
            yield broker
