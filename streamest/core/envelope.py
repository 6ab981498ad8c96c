"""The range of one signal's ordinary readings, and what to make of a reading far outside it.

A plant that really goes far gives readings that differ out there, and agree on where that is. A failed sensor
gives one value over and over, and a glitch gives values that agree with nothing.
"""

import math
from collections.abc import Container
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

Values = tuple[float, ...]

# What loggers and converters send for "no reading": rows of nines, and the ends of their number formats.
_NINES = (999.9, 9999, 9999.9, 99999, 99999.9, 999999, 9999999)
_INTEGER_ENDS = (2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1)
_SIZES = (*_NINES, *(end / scale for end in _INTEGER_ENDS for scale in (1, 10, 100)))
_CODES = frozenset({-999, *_SIZES, *(-size for size in _SIZES)})
_FLOAT_ENDS = (1e37, 1e39)  # between these lie float32's largest number, and SCPI's infinity
# These are also likely set points, so they count only for a signal of many levels. The last three are the
# ends of a Pt100's scale, and a 1-Wire thermometer that is unplugged.
_MEASUREMENT_CODES = frozenset({999, -99, -99.9, 850, -200, -127})
_REACHED = 0.1  # a code is an ordinary value for a signal that has come within this share of it

# The more different values a signal has shown, the more its range says. With few, only its size does.
_FEW, _SEVERAL, _MANY = 3, 8, 20
_SIZES_IF_FEW, _SIZES_IF_SEVERAL, _RANGES_IF_MANY = 1000.0, 20.0, 4.0  # the gap that is far
_MOST_EXPELLED = 2  # of the first values

_WITNESSES = 3  # far readings that bear one another out
_AGREEMENT = 2.0  # the factor within which their gaps lie
_LONG_RUN = 8  # so many different far readings in a row need not agree
_HIGHEST_PULSE = 1000.0  # in ranges; beyond it, far readings bear one another out only in a row
_MARGIN = 0.05  # the share of the range that a reading can be outside it and still need no judging


class Verdict(IntEnum):
    """False for an ordinary reading, and larger the surer the fault."""

    ORDINARY, WILD, FAULT_CODE = range(3)


class Gate(NamedTuple):
    """The readings that are ordinary and change nothing: those from `low` to `high`, and the `levels`."""

    low: float
    high: float
    levels: Container[float]


CLOSED = Gate(math.inf, -math.inf, ())


@dataclass(slots=True)
class Envelope:
    levels: Values = ()
    """The different ordinary values, ascending. Once `settled`, only the least and the largest."""
    settled: bool = False
    suspects: Values = ()
    """The latest different far readings."""
    run: Values = ()
    """Those that came since the last ordinary reading."""
    repeats: int = 0
    """How many times in a row the last of those came."""

    def __post_init__(self) -> None:
        if list(self.levels) != sorted(self.levels) or (self.settled and len(self.levels) != 2):
            raise ValueError(f"an envelope cannot have the levels {self.levels}")

    def gate(self) -> Gate:
        return CLOSED if self.run else self._usual()

    def refuses(self, value: float) -> bool:
        """Whether the value is a fault code or far, whatever else has come."""
        return not self._is_usual(value) and (self._is_code(value) or self._is_far(value))

    def judge(self, value: float, pulses: bool) -> Verdict:
        """Take in a reading. With `pulses`, far ones can bear one another out though others came between."""
        if not self._is_usual(value):
            if self._is_code(value):
                return Verdict.FAULT_CODE
            ordinary = self._borne_out(value, pulses) if self._is_far(value) else (value,)
            if not ordinary:
                return Verdict.WILD
            levels = sorted({*self.levels, *ordinary})
            self.levels = (levels[0], levels[-1]) if self.settled else tuple(levels)
        if self.run:
            self.run, self.repeats = (), 0
        return Verdict.ORDINARY

    def review(self) -> bool:
        """Judge the largest of the first values by those that have come since. True if any was wild.

        A value nearer zero than the rest stays, as the level at which the plant idled.
        """
        if self.settled:
            return False
        by_size, wild = sorted(self.levels, key=abs), list[float]()
        for count in range(_MOST_EXPELLED, 0, -1):
            rest = Envelope(tuple(sorted(by_size[:-count])))
            if rest.levels and all(map(rest._is_far, by_size[-count:])):
                self.levels, wild = rest.levels, by_size[-count:]
                self.suspects = (*self.suspects, *wild)
                break
        if len(self.levels) >= _MANY + _MOST_EXPELLED:
            self.levels, self.settled = (self.levels[0], self.levels[-1]), True
        return bool(wild)

    def _usual(self) -> Gate:
        if not self.settled:
            return Gate(math.inf, -math.inf, frozenset(self.levels))
        margin = _MARGIN * self._range()
        return Gate(self.levels[0] - margin, self.levels[-1] + margin, ())

    def _is_usual(self, value: float) -> bool:
        low, high, levels = self._usual()
        return low <= value <= high or value in levels

    def _is_code(self, value: float) -> bool:
        known = value in _CODES or _FLOAT_ENDS[0] < abs(value) < _FLOAT_ENDS[1]
        known |= value in _MEASUREMENT_CODES and (self.settled or len(self.levels) >= _SEVERAL)
        return known and self._gap(value) > _REACHED * abs(value)

    def _is_far(self, value: float) -> bool:
        count = len(self.levels)
        if self.settled or count >= _MANY:
            return self._gap(value) > _RANGES_IF_MANY * self._range()
        sizes = _SIZES_IF_SEVERAL if count >= _SEVERAL else _SIZES_IF_FEW
        return count >= _FEW and self._gap(value) > sizes * max(map(abs, self.levels))

    def _borne_out(self, value: float, pulses: bool) -> Values:
        """Take in a far reading. Gives those that it shows to be the plant's own."""
        self.repeats = self.repeats + 1 if self.run[-1:] == (value,) else 1
        self.run, self.suspects = _latest(self.run, value), _latest(self.suspects, value)
        edge = min(max(value, self.levels[0]), self.levels[-1])
        witnesses = (
            self.suspects if pulses and self._gap(value) <= _HIGHEST_PULSE * self._range() else self.run
        )
        agreeing = [far for far in witnesses if 1 / _AGREEMENT <= (far - edge) / (value - edge) <= _AGREEMENT]
        if len(agreeing) >= _WITNESSES:
            return tuple(agreeing)
        # A stopped pump reads exactly zero, or some level between that and its working range.
        at_rest = self.repeats >= _WITNESSES and min(edge, 0) <= value <= max(edge, 0)
        return (value,) if at_rest or len(self.run) >= _LONG_RUN else ()

    def _gap(self, value: float) -> float:
        return max(self.levels[0] - value, value - self.levels[-1]) if self.levels else math.inf

    def _range(self) -> float:
        return self.levels[-1] - self.levels[0]


def _latest(values: Values, newest: float) -> Values:
    return (*(value for value in values if value != newest), newest)[-_LONG_RUN:]
