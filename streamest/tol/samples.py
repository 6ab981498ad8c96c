"""From readings and stated errors to the intervals that the kernels take."""

import math
from collections.abc import Mapping

import numpy as np

from streamest.core.arrays import Floats, Records
from streamest.core.samples import LARGEST
from streamest.tol.intervals import OUTPUT
from streamest.tol.settings import ErrorBound

# `absolute` is the part of the error that is not relative.
_CELL = np.dtype([("mid", np.float64), ("radius", np.float64), ("absolute", np.float64)])


class Sampler:
    """Lays each sample out as a row of cells: the intercept's 1 if there is one, the inputs, and the output.

    A relative error is a share of the reading or of the true value, whichever is larger, so that either
    reading of a data sheet is safe. A sample whose error has no reading, or a negative one, loses its y.
    """

    def __init__(self, errors: list[ErrorBound], intercept: bool) -> None:
        errors = [ErrorBound()] * intercept + errors
        self.m = len(errors) - 1
        self.inexact = np.flatnonzero([any(error) for error in errors[:OUTPUT]])
        self.output_share = errors[OUTPUT].share
        self._inputs = slice(int(intercept), OUTPUT)
        self._shares = np.array([error.share for error in errors])
        self._signals = {j: error.signal for j, error in enumerate(errors) if error.signal}
        self._varying = bool(self._signals or self._shares.any())
        self._blank = np.array([[(1.0, error.absolute, error.absolute) for error in errors]], _CELL)
        self._one = self._blank.copy()
        self._one_x, self._one_y = self._one["mid"][0, self._inputs], self._one["mid"][:, OUTPUT]

    def one(self, x: Floats, y: float, signals: Mapping[str, float]) -> Records:
        """A single sample, in memory that the next call uses again."""
        if self._varying:
            return self.many(x, y, signals, 1)
        self._one_x[...], self._one_y[0] = x, y
        return self._one

    def many(
        self, x: Floats, y: Floats | float, signals: Mapping[str, Floats | float], count: int
    ) -> Records:
        samples = self._blank.repeat(count, axis=0)
        mid, radius, absolute = samples["mid"], samples["radius"], samples["absolute"]
        mid[:, self._inputs], mid[:, OUTPUT] = x, y
        for column, name in self._signals.items():
            readings = np.asarray(signals.get(name, math.nan), np.float64)
            absolute[:, column] += np.where((readings >= 0) & (readings <= LARGEST), readings, math.nan)
        if self._varying:
            radius[:] = (absolute + self._shares * np.abs(mid)) / (1 - self._shares)
        if self._signals:
            mid[np.isnan(radius).any(axis=1), OUTPUT] = math.nan
        return samples

    def stored(self, x: Floats, y: Floats, errors: Floats | None) -> Records:
        """Samples from a durable layer. `errors` stand in for the readings of signals, if there are any."""
        samples = self.many(x, y, {}, len(y))
        if self._signals and errors is not None:
            errors = np.asarray(errors, np.float64)
            if errors.shape != (len(y), x.shape[1] + 1) or not (np.isfinite(errors) & (errors >= 0)).all():
                raise ValueError("the stored errors must be finite, not negative, and a row for each sample")
            samples["radius"][:, self._inputs.start :], samples["mid"][:, OUTPUT] = errors, y
        return samples

    def unread_input_errors(self, signals: Mapping[str, float]) -> list[str]:
        names = dict.fromkeys(name for column, name in self._signals.items() if column < self.m)
        return [name for name in names if not 0 <= signals.get(name, math.nan) <= LARGEST]
