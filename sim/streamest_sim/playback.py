"""A generator's samples as a plant that a rig can step."""

from collections.abc import Sequence

import numpy as np

from streamest.core.errors import UserError
from streamest_sim.readings import Reading
from streamest_sim.samples import Samples


class Playback:
    """Gives one sample a step, and starts again after the last. The inputs are `x`, or `u1`, `u2` and so on.

    >>> Playback(Samples(np.array([1.0]), np.array([2.1]), np.array([2.0]))).step(0.1)
    {'x': 1.0, 'y': Reading(value=2.1, truth=2.0, delay=0.0)}
    """

    def __init__(self, samples: Samples, inputs: Sequence[str] = (), target: str = "y") -> None:
        self._rows = np.reshape(samples.x, (len(samples.x), -1))
        width = self._rows.shape[1]
        self._inputs = inputs or (["x"] if width == 1 else [f"u{n + 1}" for n in range(width)])
        if len(self._inputs) != width:
            raise UserError(f"the samples have {width} inputs, but {len(self._inputs)} are named")
        self._samples, self._target, self._steps = samples, target, 0

    def step(self, dt: float, command: object = None) -> dict[str, Reading | float]:
        row = self._steps % len(self._rows)
        self._steps += 1
        measured = Reading(float(self._samples.y[row]), float(self._samples.truth[row]))
        return {**dict(zip(self._inputs, self._rows[row].tolist(), strict=True)), self._target: measured}
