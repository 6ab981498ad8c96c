"""What `TolRegressor` publishes: its estimates, their reasons in words, and the summary of a refit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamest.core.arrays import Ints
from streamest.core.estimate import Estimate
from streamest.core.estimator import Summary
from streamest.tol.blame import MOST_BLAMED
from streamest.tol.cover import coefficient_bounds
from streamest.tol.intervals import Intervals
from streamest.tol.solution import TolFit, around, json_box

Compatibility = Literal["strong", "weak", "none"]


@dataclass(slots=True)
class TolEstimate(Estimate):
    """An estimate, and how the window that it came from agrees with the stated errors."""

    tol: float | None = None
    """The maximum of Tol."""
    compatibility: Compatibility | None = None
    model_lower: float | None = None
    """With `model_upper`, bounds on the true output. `lower` and `upper` add the measurement's own error."""
    model_upper: float | None = None
    widening: float | None = None
    """While inconsistent, the growth of `y_error` that would end it."""
    at_fault: list[int] | None = None
    """The samples blamed for a contradiction, tolerated or not, numbered from 0 as they were learned."""


def blame_in_words(at_fault: list[int], outliers: int) -> str:
    """
    >>> blame_in_words([600, 431], 0)
    ', above all samples 600, 431'
    """
    excused = f" even with outliers = {outliers}" if outliers else ""
    noun = "sample" if len(at_fault) == 1 else "samples"
    named = f", above all {noun} {', '.join(map(str, at_fault[:MOST_BLAMED]))}" if at_fault else ""
    return excused + named


def summarise(window: Intervals, numbers: Ints, groups: list[Intervals], inexact: Ints) -> Summary:
    """The strong fit of a window of samples with these `numbers`, and its groups' bounds on the truth."""
    if not len(window.y):
        return dict.fromkeys(("verdict", "tol", "coef", "hull", "inner_box", "coef_bounds")) | {"samples": 0}
    summary = TolFit(window).summary()
    summary["critical_samples"] = [int(numbers[row]) for row in summary.pop("critical_rows")]
    boxes = np.array([box for group in groups for box in coefficient_bounds(group, inexact)])
    return summary | {
        "samples": len(window.y),
        "coef_bounds": json_box(around(boxes)) if len(boxes) else None,
    }
