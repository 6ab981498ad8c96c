"""One suite over both transports, against a real broker."""

import asyncio
import json
import logging
import time
import urllib.error
import urllib.request

import aiomqtt
import pytest

from streamest_adapters.client import subscribe
from streamest_adapters.config_file import load_config
from streamest_adapters.mqtt.embedded import free_port
from streamest_adapters.mqtt.with_aiomqtt import AiomqttTransport
from streamest_adapters.service import Service
from streamest_adapters.service.metrics import serve_metrics
from tests.support.brokers import needs_sessions
from tests.support.services import LINE, Peer, serving, until, write_config

SIX = pytest.approx(6, abs=0.01)


@pytest.fixture(params=["mqttium", "aiomqtt"])
def client(request):
    return f'client = "{request.param}"\n'


@pytest.fixture(params=["3.1.1", pytest.param("5", marks=needs_sessions)])
def config(request, client, broker, tmp_path):
    return write_config(tmp_path, broker.url, broker=f'{client}protocol = "{request.param}"')


async def test_samples_in_estimates_and_models_and_status_out(config, broker, caplog):
    async with Peer(broker.port) as peer:
        async with serving(config):
            await peer.teach()
            for _ in range(50):
                peer.send("s", b"???")
            answer = await peer.ask(20)
            assert (answer["value"], answer["quality"], answer["seq"]) == (SIX, "good", 21)
            await until(lambda: peer.status.get("rejected") == 50)
            assert peer.status["estimators"]["e"]["learned"] == 20
            await until(lambda: peer.models and peer.models[-1]["coef"] == pytest.approx([0, 2], abs=0.01))
        await peer.sees("offline")
    assert 1 <= sum("is not JSON" in record.message for record in caplog.records) <= 2
    async with Peer(broker.port) as newcomer:
        await until(lambda: newcomer.models)
        assert not newcomer.estimates


@needs_sessions
async def test_a_backlog_is_learned_and_not_answered(config, broker):
    async with Peer(broker.port) as peer:
        async with serving(config):
            pass
        await peer.teach(range(3000))
        async with serving(config) as service:
            assert (await peer.ask(3000))["value"] == SIX
            assert (len(peer.estimates), service.status().estimators["e"].learned) == (1, 3000)


async def test_it_comes_back_after_the_broker_has_lost_its_sessions(config, broker):
    async with serving(config) as service:
        async with Peer(broker.port) as peer:
            await peer.teach()
            await peer.ask(20)
        broker.kill()
        await until(lambda: service.state == "offline")
        broker.start()
        async with Peer(broker.port) as peer:
            await peer.sees("online")
            assert (await peer.ask(21))["value"] == SIX
            await until(lambda: peer.models)


async def test_a_broker_that_is_down_at_the_start_gets_one_message(client, broker, tmp_path, caplog):
    broker.kill()
    asyncio.get_running_loop().call_later(1, broker.start)
    with caplog.at_level(logging.WARNING):
        async with serving(write_config(tmp_path, broker.url, broker=client)):
            pass
    assert [(record.message, record.url) for record in caplog.records] == [
        ("cannot reach the broker; will keep trying", broker.url)
    ]


async def test_what_waited_while_the_service_was_held_up_is_learned_and_not_sent_as_fresh(
    client, broker, tmp_path
):
    config = write_config(tmp_path, broker.url, LINE.replace('"1h"', '"400ms"'), client)
    async with Peer(broker.port) as peer, serving(config) as service:
        await asyncio.sleep(0.3)  # for the first probes to return
        for t in range(20):
            peer.send("s", {"t": t, "x": t % 7, "y": 2 * (t % 7)})
        time.sleep(1)  # noqa: ASYNC251
        await until(lambda: service.status().estimators["e"].learned == 20)
        await asyncio.sleep(0.3)
        assert (await peer.ask(20))["value"] == SIX
        assert [e["t"] for e in peer.estimates if e["quality"] != "stale"] == [20]
        assert service.status().shed == {"expired": 20}


async def test_an_application_can_run_the_engine_on_its_own_aiomqtt_client(broker, tmp_path):
    config = load_config(write_config(tmp_path, "mqtt://127.0.0.1:1"))
    async with (
        Peer(broker.port) as peer,
        Service(config) as service,
        aiomqtt.Client("127.0.0.1", broker.port) as own,
        AiomqttTransport(own) as transport,
    ):
        task = asyncio.create_task(service.serve(transport))
        await peer.sees("online")
        await peer.teach()
        assert (await peer.ask(20))["value"] == SIX
        task.cancel()
        await asyncio.wait([task])


async def test_a_fuzzy_estimator_refits_elsewhere_and_its_fit_survives_a_restart(broker, tmp_path):
    fuzzy = '[estimators.f]\nkind = "fuzzy"\ninputs = ["x"]\ntarget = "y"\n'
    fuzzy += 'publish = "out/f"\nrefit_every = "100ms"\n'
    config = write_config(tmp_path, broker.url, LINE.replace("out/e", "other") + fuzzy)
    async with Peer(broker.port) as peer:
        async with serving(config):
            await peer.teach(range(100))
            await until(lambda: peer.models and peer.models[-1].get("parameters"))
            await peer.teach(range(100, 200))
            assert (await peer.ask(200))["value"] == SIX
        async with serving(config):
            assert (await peer.ask(201))["value"] == SIX


async def test_the_client_never_hands_out_an_expired_estimate(broker):
    def estimate(seq, valid_for):
        bounded = {"value": 1, "lower": 0, "upper": 2, "quality": "good", "reason": None, "slope": 3}
        return bounded | {"t": seq, "seq": seq, "valid_for": valid_for}

    async with Peer(broker.port) as peer, subscribe(broker.url, "answers") as estimates:
        assert estimates.latest.value is None
        await until(lambda: peer.send("answers", estimate(1, 60)) and estimates.latest.value)
        await asyncio.sleep(0.2)
        assert ((await anext(estimates)).slope, estimates.latest.quality) == (3, "good")

        peer.send("answers", b"junk")
        peer.send("answers", estimate(2, 0.3))
        expired = await anext(e async for e in estimates if e.quality != "good")
        assert (expired.seq, expired.value, expired.reason) == (2, None, "the last estimate has expired")

        peer.send("answers", estimate(3, 0.3))
        time.sleep(1)  # noqa: ASYNC251
        held_up = await anext(estimates)
        assert (held_up.seq, held_up.value) == (3, None)


async def test_the_client_counts_a_wait_on_the_way_against_valid_for(broker):
    said = {"t": 0, "value": 1, "lower": 0, "upper": 2, "quality": "good", "reason": None, "valid_for": 0.5}
    async with Peer(broker.port) as peer, subscribe(broker.url, "answers") as estimates:
        await until(
            lambda: (
                peer.send("answers", said | {"seq": 1, "sent": time.time() + 99}) and estimates.latest.value
            )
        )
        delayed = said | {"seq": 2, "sent": time.time() + 99}
        await asyncio.sleep(1)
        peer.send("answers", delayed)
        await until(lambda: estimates.latest.seq == 2)
        assert estimates.latest.value is None


@needs_sessions
async def test_a_stop_in_mid_flood_loses_nothing(client, broker, tmp_path):
    config = write_config(tmp_path, broker.url, broker=client)
    async with Peer(broker.port) as peer:
        async with serving(config):
            sending = asyncio.create_task(peer.teach(range(3000)))
            await until(lambda: len(peer.estimates) > 50)
        await sending
        async with serving(config) as service:
            assert service.status().estimators["e"].learned == 3000


@needs_sessions
async def test_overlapping_and_former_subscriptions_bring_no_message_twice(client, broker, tmp_path):
    unstamped = LINE.replace('time = "t"', "") + '[sources.wide]\ntopic = "{}"\nsignals = ["z"]\n'
    async with Peer(broker.port) as peer:
        for round_, wide in enumerate(["s/#", "+"], start=1):
            async with serving(
                write_config(tmp_path, broker.url, unstamped.format(wide), client + "protocol = 5")
            ) as service:
                await peer.teach()
                peer.send("s", {"z": round_})
                await until(lambda: service.status().sources["s"].reasons.get("no_reading", 0) >= round_)  # noqa: B023
                assert service.status().estimators["e"].learned == 20 * round_


async def test_metrics_and_health(broker, tmp_path):
    port = free_port()

    def get(path):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}{path}"
            ) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    async with Peer(broker.port) as peer, serving(write_config(tmp_path, broker.url)) as service:
        task = asyncio.create_task(serve_metrics(service, str(port)))
        await peer.teach()
        await peer.ask(20)
        await until(lambda: 'streamest_learned_total{estimator="e"} 20.0' in get("/metrics")[1])
        assert get("/healthz") == (200, "online\n")
        broker.kill()
        await until(lambda: get("/healthz") == (503, "offline\n"))
        task.cancel()
        await asyncio.wait([task])
    assert json.loads(service.status().model_dump_json())["received"] == 21
