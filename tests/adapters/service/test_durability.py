"""Crashes, full disks and recordings."""

import asyncio
import csv
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest

from streamest_adapters.errors import PassingFault
from streamest_adapters.service import journal
from streamest_adapters.store import Store, load_estimator
from tests.support.brokers import TestBroker, needs_mosquitto, needs_sessions
from tests.support.engines import line, tags
from tests.support.services import LINE, STREAMEST, Peer, process, serving, until, write_config


def full_disk(*_):
    raise sqlite3.OperationalError("database or disk is full")


@needs_sessions
async def test_after_kills_every_sample_was_learned_once(broker, tmp_path):
    config, chance = write_config(tmp_path, broker.url), random.Random(0)
    async with Peer(broker.port) as peer:
        for first, ending in zip((0, 400, 800), (signal.SIGKILL, signal.SIGKILL, signal.SIGINT), strict=True):
            with process("run", config) as service:
                await peer.sees("online")
                await peer.teach(range(first, moment := first + chance.randrange(50, 350)))
                service.send_signal(ending)
                await peer.teach(range(moment, first + 400))
                await peer.sees("offline")
                await until(lambda: service.poll() is not None)
        assert service.returncode == 0
        async with serving(config) as service:
            assert service.status().estimators["e"].learned == 1200


@needs_sessions
async def test_kills_during_a_fleets_snapshots_lose_and_double_nothing(broker, tmp_path):
    config = write_config(tmp_path, broker.url, LINE.replace('"s"', '"s/{key}"').replace("out/e", "f/{key}"))
    config.write_text(f"max_journal = 100\n{config.read_text()}")
    async with Peer(broker.port) as peer:
        for first in range(0, 30, 10):
            with process("run", config):
                await peer.sees("online")
                for t in range(first, first + 10):
                    sent = [
                        peer.send(f"s/{key}", {"t": t, "x": t % 7, "y": 2 * (t % 7)}) for key in range(50)
                    ]
                    await asyncio.sleep(0.05)
            await until(sent[-1].is_published)
            await peer.sees("offline")
        async with serving(config) as service:
            engine = service.runtime.engine
            assert [engine.learned(key)["e"] for key in engine.keys] == [30] * 50
            assert service.status().estimators["e"].learned == 1500


@needs_sessions
async def test_a_lab_result_that_comes_after_a_kill_still_pairs(broker, tmp_path):
    config = write_config(
        tmp_path, broker.url, tags("x", "y", more='max_age = "1h"') + line("x", more='publish = "out/e"')
    )
    async with Peer(broker.port) as peer:
        with process("run", config):
            await peer.sees("online")
            for t in range(30):
                peer.send("x", {"t": t, "v": t % 7})
            await until(lambda: len(peer.estimates) == 30)
        async with serving(config):
            for t in range(30):
                peer.send("y", {"t": t, "v": 2 * (t % 7)})
            peer.send("x", {"t": 30, "v": 3})
            await until(lambda: peer.estimates[-1]["t"] == 30)
    assert peer.estimates[-1]["value"] == pytest.approx(6, abs=0.01)


async def test_snapshots_bound_the_journal(broker, tmp_path):
    config = write_config(tmp_path, broker.url)
    config.write_text(f"max_journal = 100\n{config.read_text()}")
    async with Peer(broker.port) as peer, serving(config) as service:
        for first in range(0, 1000, 100):
            await peer.teach(range(first, first + 99))
            await peer.ask(first + 99)
        await service.runtime.journal.commit()
        (size,) = service.runtime.journal._store._database.execute(
            "SELECT total(length(body)) FROM journal"
        ).fetchone()
    assert size < 300 * 60  # a snapshot may wait for its turn
    assert load_estimator(tmp_path / "rig.db", "e").estimate(3).value == pytest.approx(6, abs=0.01)


@needs_sessions
@pytest.mark.parametrize("space_returns", [True, False])
async def test_on_a_full_disk_it_estimates_says_so_and_loses_nothing(
    broker, tmp_path, monkeypatch, space_returns
):
    monkeypatch.setattr(journal, "_RETRY_SECONDS", 0.1)
    config = write_config(tmp_path, broker.url)
    async with Peer(broker.port) as peer:
        ending = (
            nullcontext() if space_returns else pytest.raises(PassingFault, match="lacks what was learned")
        )
        with pytest.MonkeyPatch.context() as disk, ending:
            async with serving(config):
                disk.setattr(Store, "write", full_disk)
                await peer.teach()
                assert (await peer.ask(20))["quality"] == "good"
                await until(lambda: peer.status.get("storage") == "failing: database or disk is full")
                if space_returns:
                    disk.undo()
                    await until(lambda: peer.status["storage"] == "ok")
        async with serving(config) as service:
            source, estimator = service.status().sources["s"], service.status().estimators["e"]
    assert (estimator.learned, source.received) == (20, 21)


@needs_sessions
async def test_what_a_full_disk_left_unacknowledged_is_not_learned_again_after_a_reconnect(
    broker, tmp_path, monkeypatch
):
    async with Peer(broker.port) as peer, serving(write_config(tmp_path, broker.url)) as service:
        monkeypatch.setattr(Store, "write", full_disk)
        await peer.teach(range(100))
        await peer.ask(100)
        await service._transport._client.disconnect()
        await until(lambda: service.identity.connections == 2 and service.state == "online")
        assert service.status().sources["s"].received == 101
        monkeypatch.undo()


@needs_mosquitto
async def test_on_a_full_disk_periodic_estimates_of_qos_0_inputs_go_on(tmp_path, monkeypatch):
    body = tags("x", "y", more='max_age = "500ms"') + line("x", more='publish = "out/e"\nevery = "50ms"')
    with TestBroker(tmp_path, "allow_anonymous true\nmax_inflight_messages 2\n") as broker:
        async with Peer(broker.port) as peer, serving(write_config(tmp_path, broker.url, body)) as service:
            await asyncio.sleep(0.3)  # for the first probes to return
            monkeypatch.setattr(Store, "write", full_disk)
            for result in range(3):  # they fill the broker's window
                peer.send("y", {"t": time.time(), "v": result})
            for _ in range(150):
                peer.send("x", {"t": time.time(), "v": 1}, qos=0)
                await asyncio.sleep(0.02)
            last = await until(lambda: [e for e in peer.estimates if e["sent"] > time.time() - 0.3], 0.3)
            assert ({e["quality"] for e in last}, service.status().storage[:7]) == ({"warming"}, "failing")
            monkeypatch.undo()


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the files of a running process")
@needs_sessions
async def test_a_stop_that_cannot_store_exits_so_that_it_is_started_again(broker, tmp_path):
    config = write_config(tmp_path, broker.url)
    async with Peer(broker.port) as peer:
        with process("run", config) as service:
            await peer.sees("online")
            resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (1000, 1000))
            await peer.teach()
            await until(lambda: peer.status["storage"].startswith("failing"))
            service.terminate()
            assert await until(service.poll) == 75
        async with serving(config) as restarted:
            assert restarted.status().estimators["e"].learned == 20


async def test_a_recording_replays_to_the_same_estimates_across_restarts(broker, tmp_path):
    config, recording = write_config(tmp_path, broker.url), tmp_path / "day.jsonl"
    async with Peer(broker.port) as peer:
        for first, record in [(0, None), (30, recording), (60, recording)]:
            async with serving(config, record=record):
                for t in range(first, first + 29):
                    peer.send("s", {"t": t, "x": t % 7, "y": 2 * (t % 7) + t / 1e5})
                peer.send("s", b"\xff")
                await peer.ask(first + 29)
    command = [*STREAMEST, "replay", config, recording, "--out", tmp_path / "out.csv"]
    subprocess.run(command, check=True, capture_output=True)  # noqa: ASYNC221
    config.write_text(config.read_text().replace("0.001", "0.5"))
    assert b"give --afresh" in subprocess.run(command, capture_output=True).stderr  # noqa: ASYNC221
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [(int(row["t"]), float(row["e.upper"])) for row in rows] == [
        (e["t"], e["upper"]) for e in peer.estimates[30:]
    ]
