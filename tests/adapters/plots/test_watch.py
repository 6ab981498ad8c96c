"""`streamest watch` as a process, on a real broker, and in a real browser."""

import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from urllib.parse import urlsplit

import paho.mqtt.client as paho
import psutil
import pytest
from playwright.sync_api import expect

from tests.support.services import process, write_config

MARKUP = "<img src=x onerror=alert(1)>$$x$$"
RIG = """
[sources]
s = { topic = "in", time = "t", signals = ["x", "y"], max_age = "1h" }
[estimators]
e = { kind = "tol", inputs = ["x"], target = "y", y_error = 0.5, refit_every = "100ms" }
"""
FLEET = f"""
[sources]
'{MARKUP}' = {{ topic = "in/{{key}}", time = "t", signals = ["x", '</script>{MARKUP}'] }}
[estimators]
'{MARKUP}' = {{ kind = "tracker", inputs = ["x"], target = '</script>{MARKUP}', publish = "out/{{key}}" }}
"""


@contextmanager
def watching(config_file):
    with process("watch", config_file, "--port", 0, stdout=subprocess.PIPE) as watch:
        watch.address = watch.stdout.readline().split()[-1]
        yield watch


@contextmanager
def publishing(broker, messages):
    """Sends the topics and bodies of `messages(n)`, 50 times a second."""
    client, stop = paho.Client(paho.CallbackAPIVersion.VERSION2), threading.Event()

    def repeat():
        for n in count():
            for topic, body in messages(n):
                client.publish(topic, json.dumps(body))
            if stop.wait(0.02):
                return

    client.reconnect_delay_set(0.05, 0.1)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        client.disconnect()
        client.loop_stop()


def wait_for_layer(page, name, test):
    """`test` is JavaScript about `data`, the layer's columns."""
    deadline = time.monotonic() + 60
    while not page.evaluate(f"(data => {test})(Bokeh.documents[0].get_model_by_name('{name}').data)"):
        assert time.monotonic() < deadline, f"{name} never had {test}"
        time.sleep(0.05)


def test_the_page_follows_a_service_until_it_dies(page, broker, tmp_path):
    config_file = write_config(tmp_path, broker.url, RIG)
    samples = lambda n: [("in", {"t": n, "x": n % 7, "y": 1 + 2 * (n % 7)}), ("in", "junk")]  # noqa: E731
    with process("run", config_file) as service, watching(config_file) as watch, publishing(broker, samples):
        page.goto(watch.address)
        expect(page.locator(".quality")).to_have_text("good")
        expect(page.locator(".caption")).to_contain_text("Max Tol is 0.5")
        expect(page.locator("#sources")).to_contain_text("unreadable")
        expect(page.locator("#sources")).to_contain_text("/s")
        wait_for_layer(page, "0/time/measured", "Math.max(...data.y) == 13")
        wait_for_layer(page, "0/model/labels", "data.point[1] == 'x = 2'")

        service.kill()
        expect(page.locator("#state")).to_have_text("offline")
        expect(page.locator(".quality")).to_have_text("stale")
        expect(page.locator(".value")).to_have_text("–")


def test_the_page_picks_a_unit_shows_text_as_text_and_admits_to_outages(page, broker, tmp_path):
    def fleet(n):
        yield "streamest/rig/status", {"state": "online", "started": 0, "connection": "a", "storage": MARKUP}
        for key, value, quality in (("r1", 1, "good"), (MARKUP, 2, "ambiguous")):
            estimate = {"t": n, "seq": n, "value": value, "lower": 0, "upper": 3, "valid_for": 3600}
            yield f"in/{key}", {"t": n, "x": 10 * value}
            yield f"out/{key}", estimate | {"quality": quality, "reason": MARKUP if value == 2 else None}
        yield f"out/crowd{n % 70}", estimate | {"quality": "lost", "reason": "far away"}

    with watching(write_config(tmp_path, broker.url, FLEET)) as watch, publishing(broker, fleet):
        page.goto(watch.address)
        expect(page.locator("#census")).to_have_text("1 ambiguous, 70 lost, 1 good")
        page.locator("#units button", has_text=MARKUP).click()
        expect(page.locator(".reason")).to_have_text(MARKUP)
        expect(page.locator(".topic")).to_have_text(f"out/{MARKUP}")
        expect(page.locator("#alerts")).to_contain_text(MARKUP)
        assert page.locator("img").count() == 0

        page.select_option("#unit", "r1")
        wait_for_layer(page, "0/model/position", "data.x[0] == 10 && data.y[0] == 1")
        page.reload()
        expect(page.locator(".quality")).to_have_text("good")

        for stop, resume, state in (
            (
                lambda: watch.send_signal(signal.SIGSTOP),
                lambda: watch.send_signal(signal.SIGCONT),
                "no contact",
            ),
            (broker.kill, broker.start, "no broker"),
        ):
            stop()
            expect(page.locator("#state")).to_have_text(state)
            assert page.locator("section[data-quality=good], button[data-quality=good]").count() == 0
            resume()
            expect(page.locator(".quality")).to_have_text("good")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_this_machine_alone_and_stops_cleanly(broker_url, tmp_path, stop):
    with watching(write_config(tmp_path, broker_url, RIG)) as watch:
        port = urlsplit(watch.address).port
        listening = [c.laddr for c in psutil.Process(watch.pid).net_connections() if c.status == "LISTEN"]
        assert listening == [("127.0.0.1", port)]

        def status(path, method="GET", **headers):
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.request(method, path, headers=headers)
                return connection.getresponse().status

        for path in ("/", "/frame"):
            assert status(path) == status(path, Host="localhost:9", Origin="http://localhost:9") == 200
            assert status(path, Host="other.example") == status(path, Host="localhost.example") == 403
            assert status(path, Origin="http://other.example") == status(path, Origin="null") == 403
            assert status(path, "POST") == 405
        assert status("/frame?span=3") == 400

        watch.send_signal(stop)
        assert (watch.stdout.read(), watch.stderr.read(), watch.wait()) == ("", "", 0)


def test_a_port_in_use_is_one_clear_error(broker_url, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with process("watch", write_config(tmp_path, broker_url, RIG), "--port", port) as watch:
            (line,) = watch.stderr.read().splitlines()
            assert watch.wait() == 2
    assert f"port {port}" in line
