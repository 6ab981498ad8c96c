"""How fast tables are read and results written, beside polars alone on the same clean file."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import cpu_seconds, print_table
from streamest_adapters.tables import ResultWriter, open_table

ROWS = 300_000
SIGNALS = ["x", "y", "z"]


def sample_files(folder):
    """Each form's name, its file, and how polars alone loads that file."""
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"t": np.arange(ROWS) / 4} | {n: random.normal(size=ROWS).round(6) for n in SIGNALS})
    dated = frame.with_columns(
        t=(1_700_000_000_000 + 1000 * pl.col("t")).cast(pl.Int64).cast(pl.Datetime("ms"))
    )
    long = frame.unpivot(index="t", variable_name="tag")
    forms = {
        "CSV": (frame, {}),
        "CSV, ISO times": (dated, {}),
        "CSV, times like 14.11.2023 22:13:20": (dated, {"datetime_format": "%d.%m.%Y %H:%M:%S%.3f"}),
        "CSV, decimal commas": (frame, {"separator": ";", "decimal_comma": True}),
        "CSV, every cell quoted": (frame, {"quote_style": "always"}),
        "Long form, three lines a row": (long.sort("t", maintain_order=True), {}),
        "Long form, tag by tag": (long, {}),
    }
    path = folder / "table.csv"
    for name, (table, style) in forms.items():
        table.write_csv(path, **style)
        settings = {key: style[key] for key in style.keys() & {"separator", "decimal_comma"}}
        yield name, path, lambda settings=settings: pl.read_csv(path, try_parse_dates=True, **settings)
    frame.write_parquet(parquet := folder / "table.parquet")
    yield "Parquet", parquet, lambda: pl.read_parquet(parquet)
    frame.write_ndjson(lines := folder / "table.jsonl")
    yield "JSON Lines", lines, lambda: pl.read_ndjson(lines)


def read(path):
    assert sum(len(chunk) for chunk in open_table(path).chunks(SIGNALS, time="t")) == ROWS


def write(path, columns):
    with ResultWriter(path) as writer:
        for first in range(0, ROWS, 30_000):
            writer.write({name: column[first : first + 30_000] for name, column in columns.items()})


def compare(name, ours, theirs):
    ours, theirs = (1e6 * cpu_seconds(call) / ROWS for call in (ours, theirs))
    return [name, ours, theirs, ours / theirs]


def speed():
    values = np.random.default_rng(0).normal(size=(3, ROWS))
    results = {"t": pl.Series(np.arange(ROWS) / 4).cast(pl.String), "quality": pl.Series(["good"] * ROWS)}
    results |= dict(zip(["value", "lower", "upper"], values, strict=True))
    with tempfile.TemporaryDirectory() as name:
        out = Path(name, "out.csv")
        rows = [
            compare(form, lambda p=path: read(p), alone) for form, path, alone in sample_files(Path(name))
        ]
        rows.append(
            compare(
                "Writing results", lambda: write(out, results), lambda: pl.DataFrame(results).write_csv(out)
            )
        )
    print_table("Tables: a time and three signals", ["Form", "CPU µs a row", "polars alone", "Ratio"], rows)


def main():
    speed()


if __name__ == "__main__":
    main()
