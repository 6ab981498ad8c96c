"""What the benchmarks share: CPU timing, the error measure, real data and Markdown tables."""

import os
import time
from pathlib import Path

import numpy as np

REAL_DATA = Path(os.environ.get("STREAMEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def cpu_seconds(call, repeats=3):
    """The least CPU time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def cost_each(step, samples, stretches=5):
    """CPU microseconds a call of `step(*sample)`: the median over consecutive stretches."""
    size = len(samples) // stretches
    times = []
    for first in range(0, size * stretches, size):
        stretch, start = samples[first : first + size], time.process_time()
        for sample in stretch:
            step(*sample)
        times.append((time.process_time() - start) / size)
    return 1e6 * float(np.median(times))


def cost_of_each(step, samples):
    """CPU microseconds of every single call, for percentiles and the worst step."""
    times = []
    for sample in samples:
        start = time.thread_time_ns()
        step(*sample)
        times.append(time.thread_time_ns() - start)
    return np.array(times) / 1e3


def w(truth, estimate):
    """The papers' relative error, Σ|y − ŷ| / Σ|y − ȳ|. A missing estimate scores as the mean would."""
    estimate = np.where(np.isfinite(estimate), estimate, truth.mean())
    return np.abs(truth - estimate).sum() / np.abs(truth - truth.mean()).sum()


def real_columns(name, *columns):
    """Columns of a real data set, or None where the data sets are not beside this checkout."""
    path = REAL_DATA / f"{name}.csv"
    if not path.exists():
        print(f"Skipped {name}: the real data sets are not beside this checkout.\n")
        return None
    table = np.genfromtxt(path, delimiter=",", names=True)
    return [np.ascontiguousarray(table[column]) for column in columns]


def print_table(title, header, rows):
    print(f"### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    print(flush=True)
