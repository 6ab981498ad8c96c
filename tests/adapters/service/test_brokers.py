"""Brokers that lose things, refuse things or lack them. Each cause is named."""

import asyncio
import ssl

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from streamest.core.errors import UserError
from streamest_adapters.mqtt.transport import ConnectionLost, distrust
from streamest_adapters.service import echoes, presence
from streamest_adapters.service.filters import disjoint
from tests.support.brokers import OPEN, TestBroker, needs_mosquitto, needs_rabbitmq, needs_sessions
from tests.support.services import LINE, Peer, serving, until, write_config


@pytest.fixture(params=[("mqttium", "3.1.1"), ("mqttium", "5"), ("aiomqtt", "3.1.1")], ids="-".join)
def dialect(request):
    return 'client = "{}"\nprotocol = "{}"'.format(*request.param)


@needs_mosquitto
@pytest.mark.parametrize(
    ("setting", "cause"), [("retain_available false", "retained messages"), ("max_qos 0", "QoS 1")]
)
async def test_what_a_broker_lacks_is_named(dialect, setting, cause, tmp_path):
    with TestBroker(tmp_path, f"{OPEN}{setting}\n") as broker, pytest.raises(UserError, match=cause):
        async with serving(write_config(tmp_path, broker.url, broker=dialect)):
            pass


@needs_mosquitto
async def test_a_model_over_the_packet_limit_is_held_back_and_estimates_go_on(dialect, tmp_path):
    large = '[estimators.p]\nkind = "tracker"\ninputs = ["x"]\ntarget = "y"\nrefit_every = "100ms"\n'
    with TestBroker(tmp_path, f"{OPEN}max_packet_size 1500\n") as broker:
        config = write_config(tmp_path, broker.url, LINE + large, dialect)
        async with Peer(broker.port) as peer, serving(config) as service:
            for t in range(2000):
                peer.send("s", {"t": t, "x": abs(t % 200 - 100) / 7, "y": 2 * abs(t % 200 - 100) / 7})
            await until(lambda: "streamest/rig/p/model" in peer.status.get("broker", {}).get("too_large", ""))
            await until(lambda: service.state == "online")
            await peer.teach(range(2000, 2010))
            await asyncio.sleep(0.5)
            assert (await peer.ask(2010))["quality"] == "good"
            assert service.identity.connections < 9  # halvings from the largest model


@needs_mosquitto
async def test_a_status_over_the_packet_limit_goes_without_its_details(dialect, tmp_path):
    many = "".join(f'[sources.s{n}]\ntopic = "s"\nsignals = ["z{n}"]\n' for n in range(20))
    with TestBroker(tmp_path, f"{OPEN}max_packet_size 1000\n") as broker:
        async with (
            Peer(broker.port) as peer,
            serving(write_config(tmp_path, broker.url, LINE + many, dialect)),
        ):
            await peer.sees("online")
            assert ("too_large" in peer.status["broker"], "sources" in peer.status) == (True, False)


@needs_mosquitto
@pytest.mark.parametrize("allowed", [False, True])
async def test_a_denied_publication_is_named(dialect, allowed, tmp_path, monkeypatch):
    monkeypatch.setattr(echoes, "PATIENCE", 5)
    rules = "topic readwrite s\ntopic readwrite streamest/#\ntopic readwrite out/e/model\n"
    (tmp_path / "acl").write_text(rules + f"topic {'readwrite' if allowed else 'read'} out/e\n")
    with TestBroker(tmp_path, f"{OPEN}acl_file {tmp_path}/acl\n") as broker:
        config = write_config(tmp_path, broker.url, broker=dialect)
        async with Peer(broker.port) as peer, serving(config) as service:
            for t in range(15):
                await peer.teach([t])
                await asyncio.sleep(0.1)
            if allowed:
                assert not service.status().broker
            else:
                await until(
                    lambda: "to out/e does not come back" in service.status().broker.get("undelivered", "")
                )


@needs_mosquitto
@pytest.mark.parametrize(("sent", "reported"), [(40, False), (60, True)])
async def test_a_queue_that_overflowed_is_reported(dialect, sent, reported, tmp_path):
    with TestBroker(tmp_path, "allow_anonymous true\nmax_queued_messages 50\n") as broker:
        config = write_config(tmp_path, broker.url, broker=dialect)
        async with Peer(broker.port) as peer:
            async with serving(config):
                pass
            await peer.teach(range(sent))
            async with serving(config) as service:
                status = service.status()
    assert ("queue_full" in status.broker, status.estimators["e"].learned < sent) == (reported, reported)


@needs_sessions
async def test_a_session_that_was_lost_is_reported(broker, tmp_path):
    config = write_config(tmp_path, broker.url)
    for _ in range(2):
        async with serving(config) as service:
            assert not service.status().broker
    broker.kill()
    broker.start()
    async with serving(config) as service:
        assert list(service.status().broker) == ["session_lost"]


@needs_rabbitmq
async def test_a_session_that_will_expire_is_reported(broker, tmp_path):
    async with serving(write_config(tmp_path, broker.url, broker="protocol = 5")) as service:
        assert "only 86,400 s" in service.status().broker["session_expiry"]


@needs_sessions
async def test_dots_in_the_name_and_topics(broker, tmp_path, request):
    config = write_config(tmp_path, broker.url, LINE.replace('"s"', '"v1.0/+"'))
    config.write_text(f'name = "rig.{request.node.name}"\n{config.read_text()}')
    async with Peer(broker.port) as peer, serving(config) as service:
        peer.send("v1.0/a", {"t": 0, "x": 1, "y": 2})
        await until(lambda: peer.estimates)
        assert ("dots" in service.status().broker) != isinstance(broker, TestBroker)


@needs_sessions
async def test_partly_overlapping_filters_bring_no_message_twice(dialect, broker, tmp_path):
    body = LINE.replace('time = "t"', "").replace('"s"', '"p/+/flow"')
    body += '[sources.other]\ntopic = "p/a/+"\nsignals = ["z"]\n'
    async with (
        Peer(broker.port) as peer,
        serving(write_config(tmp_path, broker.url, body, dialect)) as service,
    ):
        for t in range(20):
            peer.send("p/a/flow", {"x": t, "y": 2 * t})
        peer.send("p/b/unwanted", {"x": 1, "y": 2})
        peer.send("p/a/last", {"z": 1})
        await until(lambda: service.status().sources["other"].received > 20)
        status = service.status()
    assert (status.estimators["e"].learned, status.received, "unmatched" in status.broker) == (20, 21, False)


def paths(levels):
    return st.lists(st.sampled_from(levels), min_size=1, max_size=3).map("/".join)


@given(st.sets(st.builds(str.__add__, paths("ab+"), st.sampled_from(["", "/#"])), max_size=5), paths("ab"))
def test_one_filter_at_most_matches_a_topic_and_none_is_missed(patterns, topic):
    matches = sum(topic_matches_sub(merged, topic) for merged in disjoint(sorted(patterns)))
    assert any(topic_matches_sub(pattern, topic) for pattern in patterns) <= matches <= 1


@pytest.mark.parametrize(("code", "passes"), [(9, True), (10, True), (20, False), (62, False)])
def test_a_certificate_outside_its_dates_is_tried_again(code, passes):
    error = ssl.SSLCertVerificationError()
    error.verify_code, error.verify_message = code, "no"
    assert isinstance(distrust(error), ConnectionLost) == passes


@pytest.mark.parametrize("fault", ["hangs", "is cancelled"])
async def test_a_connection_that_wedges_is_replaced(fault, broker, tmp_path, monkeypatch):
    monkeypatch.setattr(presence, "_GRACE", 0)

    async def wedged(*_):
        if fault == "is cancelled":
            raise asyncio.CancelledError
        await asyncio.Future()

    config = write_config(tmp_path, broker.url, broker='keepalive = "1s"')
    async with Peer(broker.port) as peer, serving(config) as service:
        service._transport.acknowledge = wedged
        await peer.teach()
        await until(lambda: service.identity.connections == 2 and service.state == "online")
        assert await peer.ask(20)
