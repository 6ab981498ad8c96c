"""What a generator gives."""

from typing import NamedTuple

from streamest.core.arrays import Floats


class Samples(NamedTuple):
    """Samples in time order: the inputs, the noisy measurement, and the truth behind it."""

    x: Floats
    y: Floats
    truth: Floats
