"""A broker, a service process, and a client too plain to add much time of its own."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.brokers import TestBroker

STATUS = "streamest/bench/status"


class Wire:
    """Blocking MQTT 3.1.1, which hears `out` and the status at QoS 0."""

    def __init__(self, port):
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._file, self._number = self._socket.makefile("rb"), 0
        self.status, self.unconfirmed = {}, 0
        topics = b"".join(_text(topic) + b"\0" for topic in ("out", "out/+/e", STATUS))
        self._socket.sendall(
            _packet(0x10, _text("MQTT") + b"\4\2\0\0" + _text("")) + _packet(0x82, b"\0\1" + topics)
        )
        self.read(), self.read()

    def send(self, payloads, qos=0, topic="in"):
        packets = []
        for payload in payloads:
            self._number = self._number % 65535 + 1
            packets.append(_packet(0x30 | qos << 1, _text(topic) + self._number.to_bytes(2) * qos + payload))
        self.unconfirmed += qos * len(packets)
        self._socket.sendall(b"".join(packets))

    def read(self):
        """The next packet's payload, if it is an estimate."""
        kind, length, shift = self._file.read(1)[0] >> 4, 0, 0
        while True:
            digit = self._file.read(1)[0]
            length, shift = length | (digit & 127) << shift, shift + 7
            if digit < 128:
                break
        body = self._file.read(length)
        self.unconfirmed -= kind == 4
        if kind == 3:
            end = 2 + int.from_bytes(body[:2])
            if body[2:end] != STATUS.encode():
                return body[end:]
            self.status = json.loads(body[end:])
        return None

    def estimate(self):
        while not (payload := self.read()):
            pass
        return payload

    def await_state(self, state):
        while self.status.get("state") != state:
            self.read()

    def close(self):
        self._file.close()
        self._socket.close()


class Bench:
    def __init__(self, folder, broker, wire):
        self.folder, self.broker, self.wire = folder, broker, wire

    @contextmanager
    def service(self, config=None, script=None, online=True, **options):
        """`streamest run` on a config, or a script that takes the broker's port. It is killed on leaving."""
        if config:
            (self.folder / "bench.toml").write_text(f'[broker]\nurl = "{self.broker.url}"\n{config}')
        command = (
            ["-c", script, str(self.broker.port)]
            if script
            else ["-m", "streamest_adapters", "run", "bench.toml"]
        )
        self.wire.status = {}
        process = subprocess.Popen(
            [sys.executable, *command], cwd=self.folder, stderr=subprocess.DEVNULL, **options
        )
        try:
            if online:
                self.wire.await_state("online")
            yield process
        finally:
            process.kill()
            process.wait()


@contextmanager
def bench():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(TestBroker(folder))
        wire = Wire(broker.port)
        stack.callback(wire.close)
        yield Bench(folder, broker, wire)


def cpu_seconds_of(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes_of(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def peak_megabytes_of(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def sleep_until(moment):
    time.sleep(max(0, moment - time.perf_counter()))


def _text(text):
    return len(text).to_bytes(2) + text.encode()


def _packet(first, body):
    head, length = [first], len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body
