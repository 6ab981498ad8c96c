"""Scoring measurements against the estimates that stood at their times, for `replay` and the status alike."""

import math
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.estimate import GOOD

# `last` is the latest measurement that was known when the estimate was made: the baseline.
SCORED = np.dtype(
    [
        ("time", "<i8"),
        ("y", "<f8"),
        ("value", "<f8"),
        ("lower", "<f8"),
        ("upper", "<f8"),
        ("quality", "i1"),
        ("last", "<f8"),
    ]
)
NO_SUMS = np.zeros(11)


class Score(NamedTuple):
    """A missing estimate counts as the measurements' mean. NaN is a figure with nothing to go on."""

    measurements: int
    w: float  # Σ|y − ŷ| / Σ|y − ȳ|
    rmse: float
    coverage: float  # of the measurements whose estimate had bounds
    good: float
    last_w: float  # of repeating the last measurement
    last_rmse: float
    bias: float  # the mean of y − ŷ, where there was an estimate

    @property
    def skill(self) -> float:
        """The share of the baseline's error that is saved: 1 is perfect, and 0 is no better."""
        return 1 - self.rmse / self.last_rmse if self.last_rmse else math.nan


def sums_of(rows: Records, mean: float) -> Floats:
    """Of some `SCORED` rows. Sums can be added, and `score_of` takes their total."""
    y, valued = rows["y"], ~np.isnan(rows["value"])
    ours, last = (y - np.where(np.isnan(rows[field]), mean, rows[field]) for field in ("value", "last"))
    held, bounded = (rows["lower"] <= y) & (y <= rows["upper"]), ~np.isnan(rows["lower"] + rows["upper"])
    errors = (abs(y - mean), abs(ours), ours**2, abs(last), last**2, ours * valued)
    counts = (valued, held, bounded, rows["quality"] == GOOD)
    return np.array([len(rows), *(term.sum() for term in (*errors, *counts))], np.float64)


def score_of(sums: Floats) -> Score:
    count, spread, miss, square, last_miss, last_square, signed, valued, held, bounded, good = sums.tolist()
    rows, spread = count or math.nan, spread or math.nan
    return Score(
        measurements=int(count),
        w=miss / spread,
        rmse=math.sqrt(square / rows),
        coverage=held / (bounded or math.nan),
        good=good / rows,
        last_w=last_miss / spread,
        last_rmse=math.sqrt(last_square / rows),
        bias=signed / (valued or math.nan),
    )
