"""Keeps fault codes and wild readings, in the inputs and the target, away from every method."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from streamest.core.arrays import Bools, Floats
from streamest.core.envelope import CLOSED, Envelope, Verdict

_CHUNK = 512  # rows that are passed at once if all are ordinary


class Screened(NamedTuple):
    """How many samples were kept from the model, by what was wrong with them."""

    inputs: int = 0
    targets: int = 0


class Finding(NamedTuple):
    """What is amiss with a sample, or with those before it."""

    input: Verdict
    place: int  # of that input
    target: Verdict
    doubt: float | None  # as the screen had it before this sample
    expelled: bool  # whether a value that was let through has turned out to be wild


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass
class Screen:
    inputs: list[Envelope]
    target: Envelope
    doubt: float | None = None
    """The last measurement, if it was wild and contradicted the model. It may be the start of a change."""
    screened: Screened = Screened()  # noqa: RUF009

    def __post_init__(self) -> None:
        self._set_gates()

    @classmethod
    def new(cls, inputs: int) -> Self:
        return cls([Envelope() for _ in range(inputs)], Envelope())

    @classmethod
    def of_samples(cls, x: Floats, y: Floats) -> Self:
        """The screen that these samples would have left, for a state that holds none."""
        screen = cls.new(x.shape[1])
        for _ in screen.findings(x, y):
            pass
        return replace(screen, screened=Screened())

    @classmethod
    def from_json(cls, stored: Any, inputs: int) -> "Screen":
        screen = _JSON.validate_python(stored)
        if len(screen.inputs) != inputs:
            raise ValueError(f"the stored screen is for {len(screen.inputs)} inputs, not {inputs}")
        return screen

    def to_json(self) -> Any:
        return _JSON.dump_python(self, mode="json")

    def judge(self, x: list[float], y: float) -> Finding | None:
        """Take in a sample, whose y may be NaN. None if there is nothing amiss."""
        return None if self.passes(x, y) else self._judge(x, y)

    def foresee(self, x: list[float]) -> Finding | None:
        """What `judge` would find of an unmeasured sample. Changes nothing."""
        if self.passes(x, math.nan):
            return None
        return replace(self, inputs=list(map(copy, self.inputs)))._judge(x, math.nan)

    def findings(self, x: Floats, y: Floats) -> Iterator[tuple[int, Finding]]:
        """`judge` each row. Whoever takes a finding may raise a doubt before the next row is judged."""
        for start in range(0, len(y), _CHUNK):
            rows, targets = x[start : start + _CHUNK], y[start : start + _CHUNK]
            if not self._passes_all(rows, targets):
                for row, sample in enumerate(zip(rows.tolist(), targets.tolist(), strict=True), start):
                    if finding := self.judge(*sample):
                        yield row, finding

    def raise_doubt(self, y: float) -> None:
        self.doubt = y
        self._set_gates()

    def ordinary(self, x: Floats, y: Floats) -> Bools:
        """Which of these samples have no fault code and no far reading."""
        kept = np.ones(len(y), bool)
        for envelope, values in zip([*self.inputs, self.target], [*x.T, y], strict=True):
            low, high, _ = envelope.gate()
            outside = np.unique(values[(values < low) | (values > high)]).tolist()
            kept &= ~np.isin(values, [value for value in outside if envelope.refuses(value)])
        return kept

    def passes(self, x: list[float], y: float) -> bool:
        """Whether the sample is ordinary and changes nothing. This is all that most samples cost."""
        place, gates = 0, self._gates
        for value in x:
            low, high, levels = gates[place]
            if not (low <= value <= high or value in levels):
                return False
            place += 1
        low, high, levels = gates[place]
        return low <= y <= high or y != y or y in levels

    def _passes_all(self, x: Floats, y: Floats) -> bool:
        """A quick test by the ends of each column, which only settled signals can pass."""
        lows = [*x.min(axis=0).tolist(), np.fmin.reduce(y)]
        highs = [*x.max(axis=0).tolist(), np.fmax.reduce(y)]
        ends = zip(lows, highs, self._gates, strict=True)
        return not any(least < low or largest > high for least, largest, (low, high, _) in ends)

    def _judge(self, x: list[float], y: float) -> Finding | None:
        doubt, measured = self.doubt, not math.isnan(y)
        # An input that is far for a moment counts as a pulse only if the target goes with it.
        pulses = measured and self.target.refuses(y)
        target = self.target.judge(y, pulses=True) if measured else Verdict.ORDINARY
        verdicts = [envelope.judge(value, pulses) for envelope, value in zip(self.inputs, x, strict=True)]
        place = verdicts.index(max(verdicts))
        expelled = [envelope.review() for envelope in self.inputs] + [measured and self.target.review()]
        if measured and not target:
            self.doubt = None
        self.screened = Screened(
            self.screened.inputs + bool(verdicts[place]), self.screened.targets + bool(target)
        )
        self._set_gates()
        if verdicts[place] or target or doubt is not None or any(expelled):
            return Finding(verdicts[place], place, target, doubt, any(expelled))
        return None

    def _set_gates(self) -> None:
        """Plain tuples, which unpack faster. A doubt closes them, since it bears on every answer."""
        gates = (
            envelope.gate() if self.doubt is None else CLOSED for envelope in (*self.inputs, self.target)
        )
        self._gates = [(low, high, levels) for low, high, levels in gates]


_JSON = TypeAdapter(Screen)
