"""What a plant is, and what it reports."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol


class Reading(NamedTuple):
    """What a sensor reads, beside the truth. With a `value` of None, nothing is measured in this step."""

    value: float | None
    truth: float
    delay: float = 0.0
    """Seconds until it is sent, as for a lab result. It keeps the time of this step."""


Signals = Mapping[str, Reading | float | None]


class Plant(Protocol):
    def step(self, dt: float, command: Any, /) -> Signals:
        """Move on by `dt` seconds, and give the signals by name. A plain number is a perfect reading.

        `command` is the controller's last result: None in the first step, and without a controller.
        """
