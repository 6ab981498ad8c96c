"""Writes a state file of the current format, as a crash leaves it, with the answers that it then gives.

Run it once for each new format version: `python -m tests.adapters.formats.make`. Never write an old one anew.
"""

import json
import math
from contextlib import closing
from pathlib import Path

from streamest.engine.config import parse_config
from streamest.engine.messages import Message
from streamest.engine.state.packing import FORMAT_VERSION, pack_event
from streamest_adapters.store import Store, recover
from streamest_adapters.store.snapshots import Snapshots

HERE = Path(__file__).parent
CONFIG = parse_config((HERE / "rig.toml").read_text(), "rig")


def messages(first, last):
    for t in range(first, last):
        arrival = (1_800_000_000 + t) * 10**9
        x, noise = 2 + math.cos(t / 8), 0.01 * math.sin(t * t)
        sample = {"t": t, "x": x, "y": 1 + 2 * x + noise, "loop": math.sin(t / 8) + noise}
        yield Message("rig/a/sample", json.dumps(sample).encode(), arrival)
        if t > 20 and t % 3 == 0:
            yield Message(
                "rig/a/lab",
                json.dumps({"t": t - 20, "n": t, "lab": math.cos((t - 20) / 8)}).encode(),
                arrival,
            )


def answers_after(engine):
    """To some repeats, and then to new samples."""
    answers = [answer for message in messages(215, 240) for answer in engine.apply(message)]
    return [
        [a.estimator, a.seq, str(a.estimate.quality), a.estimate.value, a.estimate.upper] for a in answers
    ]


def feed(engine, first, last):
    for message in messages(first, last):
        engine.apply(message)
        yield message
        for adoption in engine.adoptions():
            engine.apply(adoption)
            yield adoption


if __name__ == "__main__":
    path = HERE / f"{FORMAT_VERSION}.db"
    path.touch(exist_ok=False)
    with closing(Store(path)) as store:
        engine = recover(CONFIG, store)
        snapshots = Snapshots(engine, store.last_position())
        list(feed(engine, 0, 200))
        store.write([], snapshots.all_at_once())
        entries, _ = snapshots.next_commit(b"".join(map(pack_event, feed(engine, 200, 220))))
        store.write(entries, [])
    path.with_suffix(".json").write_text("[\n" + ",\n".join(map(json.dumps, answers_after(engine))) + "\n]\n")
