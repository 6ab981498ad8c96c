"""What goes into the engine, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic_core import to_json

from streamest.engine.stamps import SECOND
from streamest.estimate import Estimate


class Message(NamedTuple):
    """A payload from the broker. Times are epoch nanoseconds."""

    topic: str
    payload: bytes
    arrival: int
    retained: bool = False
    backlog: bool = False  # it waited at the broker during an outage


class Adoption(NamedTuple):
    """The result of a refit that estimates depend on. It is journaled, so recovery need not refit."""

    estimator: str
    key: str
    summary: bytes  # JSON
    arrival: int


Event = Message | Adoption


class Measurement(NamedTuple):
    """A target that was paired with its inputs, for whoever keeps score."""

    estimator: str
    key: str
    time: int
    value: float


class Refit(NamedTuple):
    """Slow work on a copy of a model. Its result goes to `topic`, and if `adopt`, back as an `Adoption`."""

    estimator: str
    key: str
    topic: str
    job: Callable[[], dict[str, Any]]
    adopt: bool


@dataclass(slots=True)
class Answer:
    """An estimate on its way out."""

    estimator: str
    key: str
    topic: str
    t: Any  # the time as the triggering sample spelled it, or else epoch seconds
    time: int  # the time asked for
    seq: int
    estimate: Estimate
    made: int  # the engine's time
    valid_for: int
    send_by: int  # after this time, it answers a question that nobody is waiting on

    def encode(self, waited: int = 0) -> bytes:
        """Strict JSON. `waited` is how much of `valid_for` has been used up in queues."""
        kind: type = type(self.estimate)
        names, read = _published_fields(kind)
        valid_for = (self.valid_for - waited) / SECOND if self.valid_for > waited else 0.0
        values = (self.t, self.seq, *read(self.estimate), valid_for)
        return to_json(dict(zip(names, values, strict=True)), inf_nan_mode="null")


@cache
def _published_fields(answer: type) -> tuple[tuple[str, ...], Callable[[Estimate], Any]]:
    own = [field.name for field in fields(answer) if field.name != "receipt"]
    return ("t", "seq", *own, "valid_for"), attrgetter(*own)
