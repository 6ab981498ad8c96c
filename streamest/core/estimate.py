"""What an estimator answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamest.core.arrays import Floats


class Quality(StrEnum):
    """Whether to trust an estimate. The last three come without a value."""

    GOOD = "good"
    EXTRAPOLATING = "extrapolating"
    AMBIGUOUS = "ambiguous"
    INCONSISTENT = "inconsistent"
    WARMING = "warming"
    LOST = "lost"
    STALE = "stale"


# Arrays and files name a quality by its place here.
QUALITIES = np.array(list(Quality), dtype=object)
CODES = {quality: code for code, quality in enumerate(Quality)}
GOOD, EXTRAPOLATING, AMBIGUOUS, INCONSISTENT, WARMING, LOST, STALE = range(len(Quality))


@dataclass(slots=True)
class Estimate:
    """One answer. A method's subclass adds fields, which are published too and default to None.

    `lower` and `upper` bound the target's measurement. `reason` is None exactly when the quality is good.
    `receipt` is opaque: hand it to `learn` with a measurement that comes late, so that the measurement is
    compared with this answer and not with what the model would say by then.
    """

    value: float | None
    lower: float | None
    upper: float | None
    quality: Quality
    reason: str | None
    receipt: tuple[float, ...] = ()


class Estimates(NamedTuple):
    """The answers of `run`, one for each row, with NaN for none. `quality` holds `Quality` members."""

    value: Floats
    lower: Floats
    upper: Floats
    quality: NDArray[Any]

    @classmethod
    def of(cls, answers: Sequence[Estimate]) -> Self:
        numbers = np.array([(a.value, a.lower, a.upper) for a in answers], np.float64).reshape(-1, 3)
        value, lower, upper = numbers.T.copy()
        return cls(value, lower, upper, np.array([answer.quality for answer in answers], object))
