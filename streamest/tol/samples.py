"""From readings and stated errors to the intervals that the kernels take."""

import math
from collections.abc import Mapping

import numpy as np

from streamest.arrays import Floats
from streamest.estimator import LARGEST
from streamest.tol.settings import ErrorBound


class Sampler:
    """Lays samples out as a table's rows, followed by the part of the output's error that is not relative.

    A relative error is a share of the reading or of the true value, whichever is larger, so that either
    reading of a data sheet is safe. A sample whose error has no reading, or a negative one, loses its y.
    """

    def __init__(self, errors: list[ErrorBound], intercept: bool) -> None:
        self._first = int(intercept)
        errors = [ErrorBound()] * self._first + errors
        self.m = len(errors) - 1
        self.inexact = np.flatnonzero([any(error) for error in errors[:-1]])
        self.output_share = errors[-1].share
        self._shares = np.array([error.share for error in errors])
        self._signals = [(self.m + 1 + j, error.signal) for j, error in enumerate(errors) if error.signal]
        self._varying = bool(self._signals or self._shares.any())
        radii = [error.absolute for error in errors]
        self._blank = np.array([[1.0] * (self.m + 1) + radii + radii[-1:]])
        self._one = self._blank.copy()

    def one(self, x: Floats, y: float, signals: Mapping[str, float]) -> Floats:
        """A single sample, in memory that the next call uses again."""
        if self._varying:
            return self.many(x, y, signals, 1)
        self._one[0, self._first : self.m], self._one[0, self.m] = x, y
        return self._one

    def unread_input_errors(self, signals: Mapping[str, float]) -> list[str]:
        names = dict.fromkeys(name for column, name in self._signals if column <= 2 * self.m)
        return [name for name in names if not 0 <= signals.get(name, math.nan) <= LARGEST]

    def many(self, x: Floats, y: Floats | float, signals: Mapping[str, Floats | float], count: int) -> Floats:
        samples, m = self._blank.repeat(count, axis=0), self.m
        samples[:, self._first : m], samples[:, m] = x, y
        for column, name in self._signals:
            readings = np.asarray(signals.get(name, math.nan), np.float64)
            samples[:, column] += np.where((readings >= 0) & (readings <= LARGEST), readings, math.nan)
        if self._varying:
            radii = samples[:, m + 1 : -1]
            samples[:, -1] = radii[:, -1]
            radii += self._shares * np.abs(samples[:, : m + 1])
            radii /= 1 - self._shares
        if self._signals:
            samples[np.isnan(radii).any(axis=1), m] = math.nan
        return samples
