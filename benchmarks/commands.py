"""Whole commands as a user runs them, at a usual size and at ten times that."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.service import NAMES, PIECEWISE, SOURCE
from benchmarks.timing import print_table
from streamest_sim.plant import plant


def plant_table(rows):
    x, y, _ = plant(rows)
    return pl.DataFrame({"t": np.arange(rows)} | dict(zip(NAMES, x.T, strict=True)) | {"y": y})


def line_table(rows):
    x = np.arange(rows) % 10 + 1.0
    return pl.DataFrame({"x": x, "y": 2 + 3 * x + np.random.default_rng(0).uniform(-0.5, 0.5, rows)})


COMMANDS = [
    ("replay c.toml in.csv --out out.csv", plant_table, 100_000),
    ("replay c.toml in.csv --report out.html", plant_table, 100_000),
    ("fit tol in.csv --y y+-1 --report out.html", line_table, 1000),
    ("fit fuzzy in.csv --report out.html", line_table, 100),
]


def cpu_seconds(command, folder):
    before = os.times()
    line = [sys.executable, "-m", "streamest_adapters", *command.split()]
    subprocess.run(line, cwd=folder, capture_output=True, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def speed():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.toml").write_text(SOURCE + PIECEWISE)
        for command, table, usual in COMMANDS:
            costs = []
            for size in (usual, usual, 10 * usual):  # the first run compiles
                table(size).write_csv(Path(folder, "in.csv"), float_precision=6)
                costs.append(cpu_seconds(command, folder))
            rows.append([f"`{command}`", f"{usual:,}", *costs[1:]])
    header = ["Command", "Rows", "CPU s", "With ten times the rows"]
    print_table("Commands, start-up included", header, rows)


if __name__ == "__main__":
    speed()
