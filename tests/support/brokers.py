"""Brokers that the tests start for themselves, on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

from streamest_adapters.mqtt.embedded import free_port

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")

OPEN = "allow_anonymous true\nmax_queued_messages 1000000\nmax_inflight_messages 1000\n"
_EMBEDDED = """
import asyncio, sys
from streamest_adapters.mqtt.embedded import embedded_broker
async def main():
    async with embedded_broker(int(sys.argv[1])):
        await asyncio.Future()
asyncio.run(main())
"""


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
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return
            time.sleep(0.01)
        raise RuntimeError(f"the broker did not start: {command}")

    def kill(self):
        self.process.kill()
        self.process.wait()
