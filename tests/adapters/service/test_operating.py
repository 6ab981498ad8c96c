"""What an operator sees and does: health, metrics, logs and `streamest state`."""

import asyncio
import json
import os
import re
import socket
import stat
import subprocess
import tempfile
import urllib.error
import urllib.request

import pytest

from streamest_adapters.mqtt.embedded import free_port
from streamest_adapters.service import runtime
from streamest_adapters.service.watchdog import feed_watchdog
from tests.support.brokers import needs_sessions
from tests.support.services import LINE, STREAMEST, Peer, process, serving, until, write_config

FLEET = LINE.replace('"s"', '"s/{key}"').replace("out/e", "fleet/{key}")


def get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}") as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except urllib.error.URLError:
        return None, ""


def state(*arguments):
    return subprocess.run([*STREAMEST, "state", *map(str, arguments)], capture_output=True, text=True)


def keys_of(config):
    return {unit["key"]: unit["learned"]["e"] for unit in json.loads(state("list", config, "--json").stdout)}


async def test_an_operator_frees_the_place_of_a_unit_that_is_locked_out(broker, tmp_path):
    config, port = write_config(tmp_path, broker.url, FLEET), free_port()
    config.write_text(f"max_keys = 2\n{config.read_text()}")
    async with Peer(broker.port) as peer:
        with process("run", config, "--metrics", port):
            await peer.sees("online")
            for key in "abc":
                await until(lambda: get(port, "/healthz") == (200, "online\n"))
                peer.send(f"s/{key}", {"t": 0, "x": 1, "y": 2})
            await until(lambda: peer.status["fleet"].startswith("full") and get(port, "/healthz")[0] == 503)
            assert stat.S_IMODE((tmp_path / ".rig.db.control").stat().st_mode) == 0o700
            assert "no key 'c'" in state("drop", config, "a", "c").stderr
            assert state("drop", config, "a").returncode == 0
            await until(lambda: get(port, "/healthz")[0] == 200)
            peer.send("s/c", {"t": 1, "x": 1, "y": 2})
            await until(lambda: peer.status["estimators"]["e"]["learned"] == 3)
            assert keys_of(config) == {"b": 1, "c": 1}
    assert state("drop", config, "b").returncode == 0  # after the kill
    assert re.findall(r"^ *(\w) .* (\d) *$", state("list", config).stdout, re.MULTILINE) == [("c", "1")]


@needs_sessions
async def test_counters_do_not_fall_at_a_kill(broker, tmp_path):
    def counters():
        found = re.findall(r"^(streamest_\S+_total\S*) (\S+)$", get(port, "/metrics")[1], re.MULTILINE)
        return {series: float(count) for series, count in found}

    config, port = write_config(tmp_path, broker.url, LINE + 'every = "10ms"\n'), free_port()
    async with Peer(broker.port) as peer:
        with process("run", config, "--metrics", port):
            await peer.sees("online")
            await peer.teach([0])
            await until(
                lambda: counters().get('streamest_estimates_total{estimator="e",quality="warming"}', 0) > 50
            )
            before = counters()
        with process("run", config, "--metrics", port):
            after = await until(counters)
    assert [series for series, count in before.items() if after[series] < count] == []


async def test_no_payload_is_quoted_in_the_status_the_metrics_or_the_log(broker, tmp_path):
    body = LINE.replace("signals", 'id = "n"\nquality = { path = "q", good = ["ok"] }\nsignals', 1)
    sound = {"t": 1, "x": 1, "y": 2, "q": "ok", "n": 1}
    payloads = [b"swordfish", b'{"swordfish": 1, "t"', b"\xffswordfish", {"swordfish": 1}, ["swordfish"]]
    payloads += [sound | {field: secret} for field in sound for secret in ("swordfish", {"swordfish": []})]
    payloads += [sound | {"t": t, "n": "swordfish"} for t in (2, 3)]
    port = free_port()
    async with Peer(broker.port) as peer:
        with process("run", write_config(tmp_path, broker.url, body), "--metrics", port) as service:
            await peer.sees("online")
            for payload in payloads:
                peer.send("s", payload)
                await asyncio.sleep(0.1)  # so that a status catches more than the last of each cause
                assert "swordfish" not in json.dumps(peer.status)
            await until(lambda: f'received_total{{source="s"}} {len(payloads)}.' in get(port, "/metrics")[1])
            await until(lambda: peer.status["received"] == len(payloads))
            said = json.dumps(peer.status) + get(port, "/metrics")[1]
            service.terminate()
            said += service.stderr.read()
    assert ("unreadable" in said, "swordfish" in said) == (True, False)


@pytest.mark.skipif(os.name != "posix", reason="systemd")
async def test_the_watchdog_is_fed_unless_the_service_is_stuck(broker, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := f"{folder}/notify")
        systemd.setblocking(False)
        async with serving(write_config(tmp_path, broker.url)) as service:
            feeding = asyncio.create_task(feed_watchdog(service.runtime, address))
            said = await asyncio.get_running_loop().sock_recv(systemd, 999)
            assert said == b"READY=1\nWATCHDOG=1\nSTATUS=online"
            monkeypatch.setattr(runtime, "_STUCK_SECONDS", -1)
            await asyncio.sleep(1.2)
            feeding.cancel()
            with pytest.raises(BlockingIOError):
                systemd.recv(999)
