"""The estimates in other systems' forms, and the Grafana dashboard."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import jinja2
import paho.mqtt.client as paho
import pytest

from streamest.engine.codecs.sparkplug.wire import Payload
from streamest.engine.config import parse_config
from streamest.engine.published import EstimateMessage
from streamest_adapters.mqtt.embedded import free_port
from streamest_adapters.outputs.sparkplug import Edge
from streamest_adapters.service.metrics import serve_metrics
from tests.support.engines import ONE_SOURCE, START, line
from tests.support.services import LINE, Peer, serving, until, write_config
from tests.test_docs import ROOT


@asynccontextmanager
async def hearing(port, *topics):
    heard, ready, client = {}, [], paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe([(topic, 0) for topic in topics])
    client.on_subscribe = lambda *_: ready.append(True)
    client.on_message = lambda _, __, message: heard.update({message.topic: message.payload.decode()})
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        await until(lambda: ready)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


async def test_an_estimate_is_a_point_and_a_discovered_sensor(tmp_path, broker):
    outputs = '[outputs.line]\ntopic = "influx"\n[outputs.home_assistant]\n'
    async with (
        Peer(broker.port) as peer,
        hearing(broker.port, "influx", "homeassistant/#") as heard,
        serving(write_config(tmp_path, broker.url, LINE + outputs)),
    ):
        await until(lambda: len(heard) == 4)
        warming = await peer.ask(START - 1)
        await peer.teach(range(START, START + 20))
        good = await peer.ask(START + 20)
        point = await until(
            lambda: heard.get("influx", "").endswith(f" {START + 20}000000000\n") and heard["influx"]
        )
        await peer.sees("online")
        online = peer.status
    assert point.startswith(f"streamest,estimator=e,service=rig value={good['value']},lower=")
    assert ',quality="good",' in point

    sensor = json.loads(heard["homeassistant/sensor/streamest_rig/e_value/config"])
    assert (sensor["state_topic"], sensor["availability_topic"]) == ("out/e", "streamest/rig/status")
    value, available = (jinja2.Template(sensor[f"{name}_template"]) for name in ("value", "availability"))
    assert [value.render(value_json=estimate) for estimate in (warming, good)] == ["None", str(good["value"])]
    assert [available.render(value_json=s) for s in (online, {"state": "starting"})] == ["online", "offline"]


def test_a_unit_is_a_device_whose_value_is_withdrawn_when_it_expires():
    config = parse_config(ONE_SOURCE + 'key = "unit"\n' + line("x") + '[outputs.sparkplug]\ngroup = "g"')
    edge, now = Edge(config, config.outputs.sparkplug, session=3), START * 10**9
    estimate = EstimateMessage(
        t=0, seq=1, value=2, lower=1, upper=3, quality="good", reason=None, valid_for=5, sent=START
    )
    sent = [*edge.begin(now), *edge.take("e", "r2", estimate, now), *edge.take("e", "r2", estimate, now)]
    sent += [*edge.tick(now + 4 * 10**9), *edge.tick(now + 6 * 10**9), *edge.tick(now + 7 * 10**9)]
    kinds = ["NBIRTH/streamest", "DBIRTH/streamest/r2", "DDATA/streamest/r2", "DDATA/streamest/r2"]
    assert [message.topic for message in sent] == [f"spBv1.0/g/{kind}" for kind in kinds]
    values = [Payload.FromString(message.payload).metrics[0] for message in sent[2:]]
    assert [(m.name, m.double_value, m.is_null) for m in values] == [
        ("e/value", 2, False),
        ("e/value", 0, True),
    ]


def test_a_line_output_cannot_feed_a_source():
    with pytest.raises(ValueError, match="a source's"):
        parse_config(LINE + '[outputs.line]\ntopic = "s"')


async def test_the_dashboard_shows_every_metric_and_no_other(tmp_path, broker):
    port = free_port()
    async with serving(write_config(tmp_path, broker.url)) as service:
        metrics = asyncio.create_task(serve_metrics(service, str(port)))
        while True:
            try:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                break
            except ConnectionRefusedError:
                await asyncio.sleep(0.02)
        writer.write(b"GET /metrics HTTP/1.0\r\n\r\n")
        served = set(re.findall(r"# TYPE (streamest_\w+)", (await reader.read()).decode()))
        writer.close()
        metrics.cancel()
        await asyncio.wait([metrics])
    dashboard = json.loads((ROOT / "examples" / "deploy" / "grafana.json").read_text())
    queries = " ".join(target["expr"] for panel in dashboard["panels"] for target in panel["targets"])
    assert set(re.findall(r"streamest_\w+", queries)) == served
