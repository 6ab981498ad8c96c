"""The service through Mosquitto, beside a bare echo and beside a script of aiomqtt and River."""

import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.timing import print_table
from benchmarks.wire import STATUS, bench, cpu_seconds_of, megabytes_of, sleep_until
from streamest_sim.plant import plant

NAMES = list("abcdef")
SOURCE = f'[sources.s]\ntopic = "in"\ntime = "t"\nsignals = {[*NAMES, "y"]}\nmax_age = "1h"\n'
PIECEWISE = f'[estimators.e]\nkind = "piecewise"\ninputs = {NAMES}\ntarget = "y"\npublish = "out"\n'
PIECEWISE += 'refit_every = "1s"\n'
OTHERS = f"""
[estimators.tracker]
kind = "tracker"
inputs = ["a"]
target = "y"
[estimators.tol]
kind = "tol"
inputs = {NAMES}
target = "y"
y_error = 5
"""
FUZZY = '[estimators.fuzzy]\nkind = "fuzzy"\ninputs = ["f"]\ntarget = "y"\nrefit_every = "1s"\n'

ECHO = f"""
import asyncio, sys
from mqttium.api import AsyncClient
async def main():
    client = AsyncClient("echo")
    await client.connect("127.0.0.1", int(sys.argv[1]))
    await client.subscribe([("in", 1)])
    await client.publish("{STATUS}", '{{"state": "online"}}')
    async for message in client.messages():
        client.publish_nowait("out", message.payload)
asyncio.run(main())
"""
GLUE = f"""
import asyncio, json, socket, sys, aiomqtt
from river import preprocessing, tree
async def main():
    model = preprocessing.StandardScaler() | tree.HoeffdingTreeRegressor()
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", int(sys.argv[1]), socket_options=no_delay) as client:
        await client.subscribe("in", qos=1)
        await client.publish("{STATUS}", '{{"state": "online"}}')
        async for message in client.messages:
            sample = json.loads(message.payload)
            t, y = sample.pop("t"), sample.pop("y")
            value = model.predict_one(sample)
            model.learn_one(sample, y)
            await client.publish("out", json.dumps({{"t": t, "value": value}}))
asyncio.run(main())
"""
CONTENDERS = {
    "streamest, piecewise, journal on": {"config": SOURCE + PIECEWISE},
    "the same, with a fuzzy estimator beside it": {"config": SOURCE + PIECEWISE + FUZZY},
    "aiomqtt with River, storing nothing": {"script": GLUE},
    "a bare echo on mqttium": {"script": ECHO},
}


def payloads(count, first=0):
    x, y, _ = plant(count, seed=first)
    rows = zip(range(first, first + count), x.tolist(), y.tolist(), strict=True)
    return [json.dumps({"t": t, "y": y} | dict(zip(NAMES, row, strict=True))).encode() for t, row, y in rows]


def flood(wire, messages):
    """At QoS 1, with 100 in flight."""
    for first in range(0, len(messages), 100):
        wire.send(messages[first : first + 100], qos=1)
        for _ in messages[first : first + 100]:
            wire.estimate()


def measure(contender, messages):
    """CPU µs a message, and the round trips in µs at 1 kHz. A snapshot falls among the latter."""
    with bench() as stand, stand.service(**contender) as process:
        before = cpu_seconds_of(process)
        flood(stand.wire, messages[:45_000])
        cost, trips, start = (cpu_seconds_of(process) - before) / 45_000, [], time.perf_counter()
        for number, message in enumerate(messages[45_000:]):
            sleep_until(start + number / 1000)
            sent = time.perf_counter()
            stand.wire.send([message])
            stand.wire.estimate()
            trips.append(time.perf_counter() - sent)
    return 1e6 * np.array([cost, *np.percentile(trips, [50, 99, 100])])


def round_trips():
    messages = payloads(55_000)
    runs = [[measure(contender, messages) for contender in CONTENDERS.values()] for _ in range(3)]
    figures = np.median(runs, axis=0)
    rows = [
        [
            name,
            *(f"{figure:.0f}" for figure in row),
            f"{figures[2, 0] / row[0]:.1f}×",
            f"{row[1] / figures[3, 1]:.2f}×, {row[2] / figures[3, 2]:.2f}×",
        ]
        for name, row in zip(CONTENDERS, figures, strict=True)
    ]
    header = [
        "Service",
        "CPU µs a message",
        "Round trip µs: median",
        "99th",
        "Worst",
        "CPU lead over aiomqtt with River",
    ]
    print_table("Through Mosquitto", [*header, "Median and 99th over the echo's"], rows)


def seconds_of(command):
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def start_and_size():
    config, rows = SOURCE + PIECEWISE + OTHERS, []
    for option in ("--help", "--version"):
        command = [sys.executable, "-m", "streamest_adapters", option]
        times = [seconds_of(command) for _ in range(5)]
        rows.append([f"`streamest {option}`", f"{np.median(times):.2f} s"])
    with bench() as stand, tempfile.TemporaryDirectory() as cache:
        for when in ("cold compile cache", "warm compile cache", "after a kill with a full journal"):
            start = time.perf_counter()
            with stand.service(config, env=os.environ | {"NUMBA_CACHE_DIR": cache}) as process:
                rows.append([f"Online with three estimators, {when}", f"{time.perf_counter() - start:.1f} s"])
                if when.startswith("warm"):
                    flood(stand.wire, payloads(49_000))
                    time.sleep(0.5)
                    size = megabytes_of(process)
            stand.wire.await_state("offline")
    print_table(
        "Start and size", ["What", "Figure"], [*rows, ["Memory, with three estimators", f"{size:.0f} MB"]]
    )


def speed():
    round_trips()
    start_and_size()


if __name__ == "__main__":
    speed()
