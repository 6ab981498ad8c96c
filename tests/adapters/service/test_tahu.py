"""Sparkplug B both ways against Eclipse Tahu's client. NODE_PATH must lead to npm's sparkplug-client."""

import asyncio
import json
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from streamest_adapters.config_file import load_config
from streamest_adapters.survey import Survey
from tests.support.brokers import needs_mosquitto
from tests.support.services import Peer, process, serving, until, write_config

SCRIPT = Path(__file__).with_name("tahu.js")
CONFIG = """
[sources.s]
topic = "spBv1.0/site/+/edge/boiler"
format = "sparkplug"
signals = { flow = "Feed/Flow", trim = "Trim", steam = "Steam" }
[estimators.e]
kind = "tol"
y_error = 0.001
inputs = ["flow", "trim"]
target = "steam"
publish = "out/e"
"""
TYPES = {"Feed/Flow": "Float", "Trim": "Int16", "Steam": "Double"}

pytestmark = needs_mosquitto


class Tahu:
    def __init__(self, running):
        self.running, self.news = running, []

    def order(self, **order):
        self.running.stdin.write(json.dumps(order).encode() + b"\n")

    def declare(self, *values):
        rows = zip(TYPES.items(), values, strict=True)
        metrics = [{"name": n, "alias": a, "type": t, "value": v} for a, ((n, t), v) in enumerate(rows)]
        self.order(devices={"boiler": metrics})

    def report(self, *values, **order):
        rows = enumerate(zip(TYPES.values(), values, strict=False))
        self.order(data=[{"alias": alias, "type": kind, "value": v} for alias, (kind, v) in rows], **order)

    async def teach(self):
        for step in range(20):
            self.report(step % 7, step % 3 - 2, 2 * (step % 7) - (step % 3 - 2))
            await asyncio.sleep(0.003)

    def heard(self, kind):
        return [news for news in self.news if f"/{kind}/" in news.get("topic", "")]

    @property
    def rebirths(self):
        return self.news.count({"reborn": True})

    async def read(self):
        async for line in self.running.stdout:
            self.news.append(json.loads(line))


@asynccontextmanager
async def tahu(url):
    find = ["node", "-e", "require.resolve('sparkplug-client')"]
    if (
        not shutil.which("node")
        or (await asyncio.to_thread(subprocess.run, find, capture_output=True)).returncode
    ):
        pytest.skip("Node.js cannot find sparkplug-client")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    client = Tahu(await asyncio.create_subprocess_exec("node", SCRIPT, url, **pipes))
    reading = asyncio.create_task(client.read())
    try:
        await until(lambda: client.news)
        client.declare(1, -1, 3)
        yield client
    finally:
        with suppress(ProcessLookupError):
            client.running.kill()
        await client.running.wait()
        await reading


async def says(peer, wanted):
    def latest():
        estimate = peer.estimates[-1]
        return round(estimate["value"], 2) if estimate["quality"] == "good" else estimate["quality"]

    await until(lambda: peer.estimates and latest() == wanted)


async def test_the_service_reads_tahu_and_tahu_reads_the_service(tmp_path, broker):
    path = write_config(tmp_path, broker.url, CONFIG + '[outputs.sparkplug]\ngroup = "site"\n')
    async with tahu(broker.url) as edge, Peer(broker.port) as peer:
        async with serving(path):
            await until(lambda: edge.rebirths and edge.heard("NBIRTH"))
            await edge.teach()
            edge.report(5, -2)
            edge.report(4, options={"compress": True, "algorithm": "GZIP"})
            await says(peer, 10)

            edge.order(ask="spBv1.0/site/NCMD/rig")
            await until(lambda: len(edge.heard("NBIRTH")) == 2)
            first, second = (birth["metrics"] for birth in edge.heard("NBIRTH"))
            assert (first["e/value"], first["Node Control/Rebirth"]) == ([None, 500], [False, None])
            assert (second["e/value"], second["e/quality"][0]) == (
                [pytest.approx(10, abs=0.01), None],
                "good",
            )
            before = edge.news[: edge.news.index(edge.heard("NBIRTH")[1])]
            counts = [news["seq"] for news in before if "seq" in news]
            assert counts == [*range(len(counts))]

            edge.declare(2, 0, 4)
            edge.report(6, skip=True)
            await says(peer, 4)
            assert 14 not in [round(estimate["value"] or 0) for estimate in peer.estimates[-3:]]

            edge.report(3, None)
            await says(peer, "stale")
            await until(lambda: edge.heard("NDATA")[-1]["metrics"].get("e/value") == [None, 500])
        (death,) = await until(lambda: edge.heard("NDEATH"))
        assert death["metrics"] == {"bdSeq": first["bdSeq"]}

        edge.declare(5, -1, 11)
        async with serving(path):
            await says(peer, 11)
            edge.running.kill()
            await says(peer, "stale")


async def test_a_passive_service_knows_the_aliases_after_a_crash(tmp_path, broker):
    path = write_config(tmp_path, broker.url, CONFIG.replace("signals =", "passive = true\nsignals ="))
    async with tahu(broker.url) as edge, Peer(broker.port) as peer:
        with process("run", path):
            await peer.sees("online")
            edge.order(ask="spBv1.0/site/NCMD/edge")
            await until(lambda: edge.rebirths)
            await edge.teach()
            edge.report(5, -2)
            await says(peer, 12)
            await asyncio.sleep(1.5)  # for the journal's next commit
        await peer.sees("offline")
        async with serving(path):
            edge.report(4)
            await says(peer, 10)
        assert edge.rebirths == 1


async def test_every_data_type_is_read_by_a_guest(tmp_path, broker):
    values = {"Int8": -128, "Int16": -2, "Int32": -(2**31), "Int64": -(2**40), "UInt8": 255, "UInt16": 65535}
    values |= {
        "UInt32": 2**32 - 1,
        "UInt64": 2**63,
        "Float": -1.5,
        "Double": 0.1,
        "Boolean": True,
        "String": "7",
    }
    metrics = [{"name": kind, "type": kind, "value": value} for kind, value in values.items()]
    member = {"name": "Speed", "type": "Int16", "value": -7}
    metrics.append(
        {"name": "Motor", "type": "Template", "value": {"isDefinition": False, "metrics": [member]}}
    )
    for name, code in [("Good", 192), ("Stale", 500)]:
        metrics.append(member | {"name": name, "properties": {"Quality": {"type": "Int32", "value": code}}})
    names = [*values, "Motor/Speed", "Good", "Stale"]
    signals = "".join(f'"{name}" = "{name}", ' for name in names)
    survey = Survey(load_config(write_config(tmp_path, broker.url, CONFIG.replace("{ ", "{ " + signals))))
    async with tahu(broker.url) as edge:
        edge.order(devices={"boiler": metrics})
        listening = asyncio.create_task(survey.listen(60))
        readings = await until(lambda: survey.sources["s"].readings)
        listening.cancel()
        await asyncio.wait([listening])
    assert readings == values | {"String": 7, "Motor/Speed": -7, "Good": -7}
