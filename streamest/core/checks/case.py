"""A method under check, and the plant that it is shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.estimate import Estimates
from streamest.core.estimator import Estimator
from streamest.core.settings import Settings
from streamest.core.state import checksum

WRONG = 0.5  # ten times the noise, and a quarter of the target's range or less


class Case(NamedTuple):
    method: type[Estimator]
    settings: Settings
    inputs: int

    def new(self) -> Estimator:
        return self.method.from_settings(self.settings)

    def samples(self, size: int = 400) -> tuple[Floats, Floats]:
        """A noisy line in inputs that go round a loop, with some measurements missing."""
        random, angle = np.random.default_rng(0), np.arange(size) * 2 * np.pi / 80
        x = 2 + np.c_[np.cos(angle), np.sin(angle)][:, : self.inputs]
        if not self.settings.has_target:
            return x + random.normal(0, 0.05, x.shape), np.full(size, np.nan)
        y = truth(x) + random.uniform(-0.05, 0.05, size)
        return x, np.where(random.random(size) < 0.1, np.nan, y)

    def taught(self, size: int = 300) -> tuple[Estimator, Floats, Floats]:
        """A model that has stepped through so many samples, a second apart, and the hundred that follow."""
        model, (x, y) = self.new(), self.samples(size + 100)
        if self.settings.has_target:
            model.run(x[:size], y[:size], times=np.arange(-size, 0))
        else:
            for time, row in enumerate(x[:size], -size):
                model.learn(row, None, time=time)
                model.step(row, time=time)
        return model, x[size:], y[size:]


def truth(x: Floats) -> Floats:
    return np.asarray(1 + x.sum(axis=-1))


def fingerprint(model: Estimator) -> int:
    return checksum(model.export_state())


def transcript(model: Estimator, x: Floats, y: Floats) -> list[str]:
    return [repr(model.step(x[row], y[row], time=row)) for row in range(len(y))]


def wrong_but_good(answers: Estimates, x: Floats) -> int:
    return int(((answers.quality == "good") & ~(np.abs(answers.value - truth(x)) < WRONG)).sum())


def require(condition: object, rule: str) -> None:
    """An `assert` that Python's -O does not remove."""
    if not condition:
        raise AssertionError(rule)


@contextmanager
def refused(what: str, error: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except error:
        return
    raise AssertionError(f"{what} must raise {error.__name__}")
