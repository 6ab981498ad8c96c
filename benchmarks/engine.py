"""What the engine adds to an estimator: messages, arrays, tables, fleets, lags and snapshots."""

import json
import tempfile
import time
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import cost_each, cost_of_each, cpu_seconds, print_table
from streamest.core.registry import build
from streamest.engine.config import parse_config
from streamest.engine.engine import Engine
from streamest.engine.messages import Message
from streamest.engine.warmup import warm_up
from streamest_adapters.replay.columns import Columns
from streamest_adapters.replay.scores import Scoreboard
from streamest_adapters.replay.table import TableReplay
from streamest_adapters.store import Store, recover
from streamest_adapters.store.recovery import term_notes
from streamest_adapters.store.snapshots import Snapshots
from streamest_adapters.tables import ResultWriter, open_table
from streamest_sim.curves import circle
from streamest_sim.plant import plant

NOW = 1_800_000_000 * 10**9
KINDS = ("tracker", "piecewise", "tol")


def case(kind, samples, topic="in", source="", inputs=None):
    """A config and its table."""
    x, y, _ = circle(samples, noise=0.01, laps=samples / 297) if kind == "tracker" else plant(samples)
    columns = dict(zip("abcdef", x.reshape(samples, -1).T, strict=False))
    text = f'[sources.s]\ntopic = "{topic}"\ntime = "t"\nsignals = {[*columns, "y"]}\n{source}\n'
    text += f'[estimators.e]\nkind = "{kind}"\ninputs = {inputs or [*columns]}\ntarget = "y"\n'
    config = parse_config(text + "y_error = 8" * (kind == "tol"))
    warm_up(config)
    return config, pl.DataFrame({"t": np.arange(samples)} | columns | {"y": y})


def own_run(config, table):
    x, y = table.drop("t", "y").to_numpy(), table["y"].to_numpy()
    return 1e6 * cpu_seconds(lambda: build(config.estimators["e"].settings).run(x, y), 1) / len(y)


def serving(engine):
    return lambda message: [answer.encode() for answer in engine.apply(message)]


def messages(documents, topics=("in",)):
    return [
        (Message(topics[n % len(topics)], json.dumps(d).encode(), NOW + n),) for n, d in enumerate(documents)
    ]


def replayed(config, path):
    with closing(Scoreboard()) as scoreboard, ResultWriter(path.with_name("out.csv")) as writer:
        for columns, _ in TableReplay(Columns(config, open_table(path), None, "key", {}), scoreboard).run():
            writer.write(columns)
        scoreboard.score("e")


def interface_costs(kind, folder):
    """For each of several rounds, since a shared machine changes speed: `run`, replay, arrays, messages."""
    config, table = case(kind, 100_000, source='answer = "last"')
    table.write_csv(folder / "in.csv", float_precision=6)
    samples = table.select(pl.all().round(6)).to_dicts()
    arrays = messages(samples[first : first + 500] for first in range(0, len(samples), 500))
    singles = messages(samples[:20_000])
    for _ in range(5):
        yield (
            own_run(config, table),
            1e6 * cpu_seconds(lambda: replayed(config, folder / "in.csv"), 1) / len(table),
            cost_each(serving(Engine(config)), arrays, 1) / 500,
            cost_each(serving(Engine(config)), singles, 1),
        )


def interfaces(folder):
    rows = []
    for kind in KINDS:
        rounds = np.array([*interface_costs(kind, folder)])
        costs, ratios = np.median(rounds, axis=0), np.median(rounds / rounds[:, :1], axis=0)
        rows.append([kind, costs[0], *(f"{costs[way]:.3g} ({ratios[way]:.1f}×)" for way in (1, 2, 3))])
    header = [
        "Estimator",
        "Its own `run`",
        "`replay --out`",
        'Arrays of 500, `answer = "last"`',
        "A message each",
    ]
    print_table("The engine, in CPU µs a sample", header, rows)


def alignment():
    config, table = case("piecewise", 40_000)
    samples, lags = table.to_dicts(), [f"{name}@{lag}s" for name in "abc" for lag in (1, 60)]
    late = config.model_copy(
        update={"sources": {"s": config.sources["s"].model_copy(update={"max_delay": 10**13})}}
    )
    apart = [
        part
        for now, then in zip(samples[100:], samples, strict=False)
        for part in (now | {"y": None}, {"t": then["t"], "y": then["y"]})
    ]
    rows = [
        ["Six inputs and the target in one message", cost_each(serving(Engine(config)), messages(samples))],
        [
            "Six lagged inputs",
            cost_each(serving(Engine(case("piecewise", 10, inputs=lags)[0])), messages(samples)),
        ],
        [
            "The target in its own message, 100 samples late",
            2 * cost_each(serving(Engine(late)), messages(apart)),
        ],
    ]
    print_table("Lags and late targets, piecewise", ["Work", "CPU µs a sample"], rows)


def fleets(folder):
    rows, each = [], 150
    for kind in KINDS:
        config, table = case(kind, each, topic="in/{key}")
        samples, topics = table.to_dicts(), [f"in/{key}" for key in range(1000)]
        # Both teach 1,000 models the same samples: in turn, as one key would see them, or all at once.
        in_turn = [message for topic in topics for message in messages(samples, [topic])]
        at_once = messages((sample for sample in samples for _ in topics), topics)
        engine = Engine(config)
        ways = (serving(Engine(config)), in_turn), (serving(engine), at_once)
        turns = [slice(first, first + 5000) for first in range(0, len(in_turn), 5000)]
        one, many = np.mean([[cost_each(serve, sent[turn], 1) for serve, sent in ways] for turn in turns], 0)
        copies = cost_of_each(engine.export_key, [(key,) for key in engine.keys])
        with closing(Store(path := folder / f"{kind}.db")) as store:
            store.write([], chain(Snapshots(engine, 0).all_at_once(), term_notes(config)))
        start = time.process_time()
        with closing(Store(path)) as store:
            recover(config, store)
        recovered = time.process_time() - start
        rows.append(
            [
                kind,
                one,
                f"{many:.3g} ({many / one:.2f}×)",
                path.stat().st_size / 1e6,
                copies.mean(),
                recovered,
            ]
        )
    header = [
        "Estimator",
        "One key at a time, µs",
        "1,000 keys, µs",
        "kB a key",
        "Snapshot copy, µs a key",
        "Recovery, s",
    ]
    print_table(f"Fleets, with {each} samples a key", header, rows)


def speed():
    with tempfile.TemporaryDirectory() as folder:
        interfaces(Path(folder))
        alignment()
        fleets(Path(folder))


if __name__ == "__main__":
    speed()
