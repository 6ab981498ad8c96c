"""Passwords, certificates, WebSockets, and brokers that say no or nothing."""

import asyncio
import logging
import shutil
import signal
import ssl
import subprocess
from itertools import count
from pathlib import Path

import pytest

from streamest.core.errors import UserError
from streamest.engine.config import Broker
from streamest_adapters.client import subscribe
from streamest_adapters.mqtt.embedded import free_port
from tests.support.brokers import OPEN, TestBroker, needs_mosquitto
from tests.support.engines import ONE_SOURCE, line
from tests.support.services import Peer, process, serving, until, write_config

DEPLOY = Path(__file__).parents[3] / "examples" / "deploy"
pytestmark = needs_mosquitto
both_clients = pytest.mark.parametrize(
    "client", ['client = "mqttium"\n', 'client = "aiomqtt"\n'], ids=["mqttium", "aiomqtt"]
)


async def answers(config, port, login=None):
    async with Peer(port, login) as peer, serving(config):
        return (await peer.ask(0))["quality"] == "warming"


@both_clients
@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
async def test_a_password_comes_from_the_environment_and_goes_nowhere_else(
    client, protocol, tmp_path, monkeypatch, caplog
):
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwords", "rig", "hunter2"], check=True)  # noqa: ASYNC221
    caplog.set_level(logging.DEBUG)
    with TestBroker(tmp_path, f"password_file {tmp_path}/passwords\n") as broker:
        config = write_config(
            tmp_path, broker.url, broker=f'{client}username = "rig"\nprotocol = "{protocol}"'
        )
        monkeypatch.setenv("STREAMEST_PASSWORD", "hunter2")
        assert await answers(config, broker.port, ("rig", "hunter2"))
        monkeypatch.setenv("STREAMEST_PASSWORD", "hunter3")
        with pytest.raises(UserError, match="refused the login") as refusal:
            await answers(config, broker.port, ("rig", "hunter2"))
    assert "hunter" not in f"{refusal.value}{caplog.text}{(tmp_path / 'rig.db').read_bytes()}"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("certificates")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    new += " -subj /CN={0} -keyout {0}.key -out {0}.pem"
    signed = " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false"
    for command in (
        new.format("ca") + " -nodes",
        new.format("broker") + signed + " -nodes -addext subjectAltName=IP:127.0.0.1",
        new.format("client") + signed + " -passout pass:open-sesame",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@both_clients
@pytest.mark.parametrize("scheme", ["mqtts", "wss"])
async def test_tls_is_verified_and_a_client_certificate_works(
    client, scheme, certificates, tmp_path, monkeypatch
):
    port, folder = free_port(), certificates
    listener = f"listener {port} 127.0.0.1\nrequire_certificate true\ncafile {folder}/ca.pem\n"
    listener += f"certfile {folder}/broker.pem\nkeyfile {folder}/broker.key\n"
    listener += "protocol websockets\nsocket_domain ipv4\n" * (scheme == "wss")
    own = f'{client}cert_file = "{folder}/client.pem"\nkey_file = "{folder}/client.key"\n'
    trusting = f'{own}ca_file = "{folder}/ca.pem"'
    with TestBroker(tmp_path, OPEN + listener) as broker:
        with pytest.raises(UserError, match="STREAMEST_KEY_PASSWORD"):
            await answers(
                write_config(tmp_path, f"{scheme}://127.0.0.1:{port}", broker=trusting), broker.port
            )
        monkeypatch.setenv("STREAMEST_KEY_PASSWORD", "open-sesame")
        for host, settings in [("127.0.0.1", own), ("localhost", trusting)]:
            with pytest.raises(UserError, match="certificate is not trusted"):
                await answers(
                    write_config(tmp_path, f"{scheme}://{host}:{port}", broker=settings), broker.port
                )
        assert await answers(
            write_config(tmp_path, f"{scheme}://127.0.0.1:{port}", broker=trusting), broker.port
        )


async def test_an_authority_without_extensions_is_trusted_on_any_python(certificates, tmp_path, monkeypatch):
    def as_in_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    port, folder = free_port(), certificates
    listener = f"listener {port} 127.0.0.1\ncertfile {folder}/broker.pem\nkeyfile {folder}/broker.key\n"
    with TestBroker(tmp_path, OPEN + listener) as broker:
        config = write_config(tmp_path, f"mqtts://127.0.0.1:{port}", broker=f'ca_file = "{folder}/ca.pem"')
        assert await answers(config, broker.port)


@both_clients
async def test_websockets(client, tmp_path):
    port = free_port()
    with TestBroker(
        tmp_path, f"{OPEN}listener {port} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n"
    ) as broker:
        assert await answers(write_config(tmp_path, f"ws://127.0.0.1:{port}", broker=client), broker.port)


@both_clients
async def test_a_refused_subscription_is_named(client, tmp_path):
    async def refuse(reader, writer):
        """Mosquitto's ACL file grants every subscription, so this stands in for a stricter broker."""
        while packet := await reader.read(4096):
            if packet[0] == 0x10:
                writer.write(bytes([0x20, 2, 0, 0]))
            elif packet[0] == 0x82 and b"probe/#" in packet:  # the guest
                break
            elif packet[0] == 0x82:
                writer.write(bytes([0x90, 5, *packet[2:4], 0x80, 1, 1]))
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(UserError, match="refused the subscription to s;"):
            async with serving(write_config(tmp_path, url, broker=client)):
                pass


@both_clients
async def test_a_broker_that_goes_silent_is_given_up_and_tried_again(client, broker, tmp_path):
    async with serving(write_config(tmp_path, broker.url, broker=f'{client}keepalive = "1s"')) as service:
        broker.process.send_signal(signal.SIGSTOP)
        await until(lambda: service.state == "offline")
        broker.process.send_signal(signal.SIGCONT)
        await until(lambda: service.state == "online")
        assert service.identity.connections > 1


async def test_of_two_services_with_one_id_the_younger_gives_way(broker, tmp_path):
    (tmp_path / "twin").mkdir()
    async with Peer(broker.port) as peer, serving(write_config(tmp_path, broker.url)) as service:
        with process("run", write_config(tmp_path / "twin", broker.url)) as twin:
            assert await until(twin.poll) == 2
            assert "another service is using the client id streamest-rig" in twin.stderr.read()
        await until(lambda: service.state == "online")
        assert await peer.ask(0)


async def test_the_readmes_broker_keeps_a_long_backlog_through_its_own_restart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = (DEPLOY / "local.conf").read_text().replace("listener 1883 127.0.0.1", "")
    with TestBroker(tmp_path, settings) as broker:
        async with Peer(broker.port) as peer:
            async with serving(config := write_config(tmp_path, broker.url)):
                pass
            await peer.teach(range(3000))
        broker.process.terminate()
        broker.process.wait()
        broker.start()
        async with serving(config) as service:
            assert (service.status().estimators["e"].learned, service.status().broker) == (3000, {})


async def test_the_shipped_mosquitto_config_lets_each_user_do_its_job(tmp_path, monkeypatch):
    settings = (DEPLOY / "mosquitto.conf").read_text().replace("listener 1883 127.0.0.1", "")
    settings = settings.replace("/etc/mosquitto/streamest.acl", f"{DEPLOY}/streamest.acl")
    settings = settings.replace("/etc/mosquitto/", f"{tmp_path}/").replace(
        "/var/lib/mosquitto/", f"{tmp_path}/"
    )
    (passwords := tmp_path / "streamest.passwords").write_text(
        "sensors:secret\nstreamest:secret\nviewer:secret\n"
    )
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)  # noqa: ASYNC221
    monkeypatch.setenv("STREAMEST_PASSWORD", "secret")
    body = ONE_SOURCE.replace('"s"', '"rig/sample"') + line("x")
    with TestBroker(tmp_path, settings) as broker:
        async with (
            serving(write_config(tmp_path, broker.url, body, 'username = "streamest"')),
            Peer(broker.port, ("sensors", "secret")) as sensor,
            subscribe(Broker(url=broker.url, username="viewer"), "streamest/rig/e") as estimates,
        ):
            times = count()
            await until(
                lambda: sensor.send("rig/sample", {"t": next(times), "x": 1}) and estimates.latest.seq
            )
            assert estimates.latest.quality == "warming"
