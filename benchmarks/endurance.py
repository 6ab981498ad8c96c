"""Kills, a soak and an overload, through Mosquitto. Too long for `make bench`: half an hour."""

import json
import random
import sys
import time

import numpy as np

from benchmarks.service import NAMES, OTHERS, PIECEWISE, SOURCE, flood, payloads
from benchmarks.timing import print_table
from benchmarks.wire import bench, megabytes_of, sleep_until
from streamest import PiecewiseRegressor


def confirm(wire):
    while wire.unconfirmed:
        wire.read()


def kills(count=200, each=600):
    """Each kill falls at a random moment of a start, of a backlog, or of a live stream."""
    chance, messages, recoveries = random.Random(0), payloads(count * each + 1), []
    with bench() as stand:
        with stand.service(SOURCE + PIECEWISE):
            pass
        for first in range(0, count * each, each):
            start, moment = time.perf_counter(), first + chance.randrange(each)
            early = chance.random() < 0.25
            with stand.service(SOURCE + PIECEWISE, online=not early):
                if early:
                    time.sleep(chance.uniform(0, max(recoveries, default=2)))
                else:
                    recoveries.append(time.perf_counter() - start)
                    for message in messages[first:moment]:
                        stand.wire.send([message], qos=1)
                        time.sleep(chance.uniform(0, 0.0003))
            stand.wire.send(messages[first if early else moment : first + each], qos=1)
            confirm(stand.wire)
            time.sleep(0.05)
            stand.wire.send([b""], qos=1, topic="nobody")  # its reply comes after the last will
            confirm(stand.wire)
        with stand.service(SOURCE + PIECEWISE):
            learned = stand.wire.status["estimators"]["e"]["learned"]
            stand.wire.send(messages[-1:])
            answer = json.loads(stand.wire.estimate())
    samples = [json.loads(message) for message in messages]
    model = PiecewiseRegressor()
    expected = model.run(
        [[sample[name] for name in NAMES] for sample in samples], [sample["y"] for sample in samples]
    )
    gap = max(abs(answer[field] - getattr(expected, field)[-1]) for field in ("value", "lower", "upper"))
    row = [
        count,
        f"{count * each:,}",
        f"{learned:,}",
        float(gap),
        f"{np.median(recoveries):.1f}",
        f"{max(recoveries):.1f}",
    ]
    print_table(
        "Kills",
        ["Kills", "Sent", "Learned", "Gap to an uninterrupted model", "Online again: median s", "Worst"],
        [row],
    )


def soak(count=5_000_000, part=50_000):
    rows = []
    with bench() as stand, stand.service(SOURCE + PIECEWISE + OTHERS) as process:
        for sent in range(part, count + 1, part):
            flood(stand.wire, payloads(part, sent - part))
            if sent in (count // 10, count // 2, count):
                while stand.wire.status["received"] < sent:
                    stand.wire.read()
                learned = min(estimator["learned"] for estimator in stand.wire.status["estimators"].values())
                stored = sum(file.stat().st_size for file in stand.folder.glob("bench.db*")) / 1e6
                rows.append([f"{sent:,}", f"{learned:,}", f"{megabytes_of(process):.0f}", f"{stored:.0f}"])
    print_table(
        "Soak, with three estimators", ["Sent", "Learned by each", "Memory, MB", "State files, MB"], rows
    )


def overload(seconds=40):
    """At twice the rate that it answers, with a keep-alive of 2 s. Stamps are the times of sending."""
    config = 'keepalive = "2s"\n' + SOURCE.replace('"1h"', '"500ms"') + PIECEWISE
    template, rows = payloads(1)[0].replace(b'"t": 0', b'"t": %.6f'), []
    with bench() as stand, stand.service(config) as process:
        wire, start = stand.wire, time.perf_counter()
        flood(wire, [template % (time.time() - 1 + n / 1e5) for n in range(20_000)])
        burst, oldest = round(2 * 20_000 / (time.perf_counter() - start) / 100), 0.0
        start = time.perf_counter()
        for tick in range(1, 100 * seconds + 1):
            now = time.time()
            wire.send([template % (now + n / 1e6) for n in range(burst)], qos=1)
            while wire.unconfirmed:
                if (payload := wire.read()) and (answer := json.loads(payload))["value"] is not None:
                    oldest = max(oldest, time.time() - answer["t"])
            sleep_until(start + tick / 100)
            if tick % (25 * seconds) == 0:
                status = wire.status
                counts = (20_000 + tick * burst, status["received"], status["shed"].get("expired", 0))
                rows.append(
                    [
                        tick // 100,
                        *(f"{n:,}" for n in counts),
                        f"{megabytes_of(process):.0f}",
                        oldest,
                        int(status["connection"].split(".")[1]) - 1,
                    ]
                )
    header = [
        "Seconds",
        "Sent",
        "Learned",
        "Answers shed",
        "Memory, MB",
        "Oldest answer sent, s",
        "Reconnections",
    ]
    print_table("Overload, with a `max_age` of 0.5 s", header, rows)


if __name__ == "__main__":
    for trial in (kills, soak, overload):
        if trial.__name__ in sys.argv[1:] or not sys.argv[1:]:
            trial()
