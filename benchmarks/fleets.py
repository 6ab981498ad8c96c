"""Fleets whose windows are full: memory, snapshots and the time to come online, through Mosquitto."""

import json
import math
import sys
import time
from contextlib import closing
from itertools import count

import numpy as np

from benchmarks.service import PIECEWISE, SOURCE, payloads
from benchmarks.timing import print_table
from benchmarks.wire import bench, cpu_seconds_of, peak_megabytes_of, sleep_until
from streamest.engine.config import parse_config
from streamest.engine.messages import Message
from streamest_adapters.store import Store, recover
from streamest_adapters.store.snapshots import Snapshots

TRACKER = '[estimators.e]\nkind = "tracker"\ninputs = ["a"]\ntarget = "y"\npublish = "out"\n'


def loop(samples):
    angles = enumerate(np.arange(samples) * 0.0211)
    return [json.dumps({"t": t, "a": math.cos(a), "y": math.sin(a)}).encode() for t, a in angles]


FLEETS = {
    "piecewise": (1000, PIECEWISE.replace('refit_every = "1s"\n', ""), payloads),
    "tracker": (200, TRACKER, loop),
}


def fill(path, config, keys, messages):
    """Teach one unit, and copy it to the others."""
    with closing(Store(path)) as store:
        engine = recover(parse_config(config, "bench"), store)
        for payload in messages:
            engine.apply(Message("in/0", payload, time.time_ns()))
        for key in range(1, keys):
            engine.import_key(part._replace(key=str(key)) for part in engine.export_key("0"))
        store.write([], Snapshots(engine, store.last_position()).all_at_once())


def measure(kind):
    keys, estimator, make = FLEETS[kind]
    config = SOURCE.replace('"in"', '"in/{key}"') + estimator.replace('"out"', '"out/{key}/e"')
    journal = parse_config(config).max_journal
    taught = 2 * parse_config(config).estimators["e"].settings.window
    messages, numbers = make(taught + 3 * journal // keys), count()

    def send(wire, qos):
        step, key = divmod(next(numbers), keys)
        wire.send([messages[taught + step]], qos, f"in/{key}")

    def flood(wire, total):
        for _ in range(total // 100):
            for _ in range(100):
                send(wire, 1)
            for _ in range(100):
                wire.estimate()

    with bench() as stand, stand.service(config) as process:
        base = peak_megabytes_of(process)
    with bench() as stand:
        fill(stand.folder / "bench.db", config, keys, messages[:taught])
        state, start = (stand.folder / "bench.db").stat().st_size / 1e6, time.perf_counter()
        with stand.service(config) as process:
            clean = time.perf_counter() - start
            flood(stand.wire, journal - 1000)
            trips, start = [], time.perf_counter()
            for number in range(20_000):  # a snapshot of every key falls among these
                sleep_until(start + number / 1000)
                sent = time.perf_counter()
                send(stand.wire, 0)
                stand.wire.estimate()
                trips.append(time.perf_counter() - sent)
            flood(stand.wire, journal - 20_000)  # the journal is then as long as it gets
            time.sleep(0.5)
            serving = peak_megabytes_of(process)
        stand.wire.await_state("offline")
        start = time.perf_counter()
        with stand.service(config) as process:
            crashed, cpu = time.perf_counter() - start, cpu_seconds_of(process)
            recovering = peak_megabytes_of(process)
    return [
        f"{keys:,} × {kind}",
        f"{state:.0f}",
        f"{base:.0f}",
        *(f"{peak:.0f} ({(peak - base) / state:.2f}×)" for peak in (serving, recovering)),
        f"{clean:.1f}",
        f"{crashed:.1f} ({cpu:.1f})",
        ", ".join(f"{trip:.1f}" for trip in 1000 * np.percentile(trips, [50, 99, 100])),
    ]


if __name__ == "__main__":
    header = ["Fleet", "State, MB", "Base, MB", "Peak MB, serving", "Peak MB, recovering", "Online, s"]
    header += ["After a kill, s (CPU)", "Round trip ms: median, 99th, worst"]
    print_table("Fleets at full windows", header, [measure(kind) for kind in sys.argv[1:] or FLEETS])
