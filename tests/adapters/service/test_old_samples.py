"""What a real broker or bridge holds back is learned, and is never good."""

import asyncio
import signal
import time
from contextlib import ExitStack

import pytest

from tests.support.brokers import OPEN, TestBroker, needs_mosquitto
from tests.support.engines import ONE_SOURCE, line
from tests.support.services import Peer, serving, until, write_config

MAX_AGE, OUTAGE = 0.5, 2.0
BODY = ONE_SOURCE + f"max_age = {MAX_AGE}\n" + line("x", more='publish = "out/e"')


async def sense(sensor, stamps):
    """An ordinary QoS 1 sensor at 50 Hz, whose client queues what it cannot send."""
    while True:
        stamps.append(time.time())
        sensor.send("s", {"t": stamps[-1], "x": len(stamps) % 7, "y": 2 * (len(stamps) % 7)})
        await asyncio.sleep(0.02)


@needs_mosquitto
@pytest.mark.parametrize("fault", ["paused", "restarted", "bridge"])
async def test_samples_that_were_held_back_are_not_good(fault, tmp_path):
    with ExitStack() as brokers:
        stored = f"persistence true\npersistence_location {tmp_path}/\n"
        edge = central = brokers.enter_context(TestBroker(tmp_path, OPEN + stored * (fault == "restarted")))
        if fault == "bridge":
            # The link goes by a broker in the middle, so that it can drop while both ends stay up.
            def bridge(name, port):
                return (
                    f"{OPEN}connection {name}\naddress 127.0.0.1:{port}\ntopic s out 1\nrestart_timeout 1\n"
                )

            relay = brokers.enter_context(TestBroker(tmp_path, bridge("relay", central.port)))
            edge = brokers.enter_context(TestBroker(tmp_path, bridge("edge", relay.port)))
        async with (
            Peer(central.port) as listener,
            Peer(edge.port) as sensor,
            serving(write_config(tmp_path, central.url, BODY)) as service,
        ):
            stamps = []
            sensing = asyncio.create_task(sense(sensor, stamps))
            await until(lambda: len(stamps) > 150 and listener.estimates)
            victim, began = relay if fault == "bridge" else central, time.time()
            victim.process.send_signal(signal.SIGSTOP if fault == "paused" else signal.SIGTERM)
            await asyncio.sleep(OUTAGE)
            victim.process.send_signal(signal.SIGCONT) if fault == "paused" else victim.start()
            await until(
                lambda: any(
                    e["t"] > began + OUTAGE + 1 and e["quality"] == "good" for e in listener.estimates
                )
            )
            sensing.cancel()
            await until(lambda: service.status().estimators["e"].learned >= len(stamps) - 5)

    good = [estimate for estimate in listener.estimates if estimate["quality"] == "good"]
    assert max(estimate["sent"] + estimate["valid_for"] - estimate["t"] for estimate in good) < MAX_AGE + 0.2
    assert service.status().estimators["e"].learned <= len(stamps)
    assert "clock_reset" not in service.status().sources["s"].reasons
