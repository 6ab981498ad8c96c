"""What goes into the engine, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from pydantic_core import SchemaSerializer, core_schema, to_json

from streamest.core.durations import SECOND
from streamest.core.estimate import Estimate, Quality
from streamest.engine.published import Alarms

_GRACE = SECOND // 100  # an estimate whose held input is just at its `max_age` is still sent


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


class Drop(NamedTuple):
    """An operator's command to forget a key."""

    key: str
    arrival: int


class Order(NamedTuple):
    """An operator's command about one estimator, for one key."""

    verb: Literal["acknowledge", "reset", "import", "forget", "dismiss"]
    estimator: str
    key: str
    body: bytes
    arrival: int


Event = Message | Adoption | Drop | Order


class Measurement(NamedTuple):
    """A target that was paired with its inputs, and the answer for its time, with NaN for none."""

    estimator: str
    key: str
    time: int
    value: float
    estimate: float
    lower: float
    upper: float
    quality: int  # its code
    last: float  # the measurement that was the latest when the answer was made


class Notice(NamedTuple):
    """The alarms of one estimator, for one key, as they stand after a change. None once the key is gone."""

    estimator: str
    key: str
    topic: str
    alarms: Alarms | None


class Refit(NamedTuple):
    """Slow work on a copy of a model. Its result goes to `topic`, and if `adopt`, back as an `Adoption`."""

    estimator: str
    key: str
    topic: str
    job: Callable[[], dict[str, Any]]
    adopt: bool

    def run(self) -> bytes:
        return to_json(self.job(), inf_nan_mode="null")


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
    age: int = 0  # how late its first input came, which has been taken off `valid_for`

    @property
    def is_stale(self) -> bool:
        return self.estimate.quality == "stale"

    def as_stale(self, reason: str) -> "Answer":
        return replace(
            self, estimate=type(self.estimate)(None, None, None, Quality.STALE, reason), valid_for=0
        )

    def expired(self, now: int, waited: int = 0) -> bool:
        """`waited` is how long its inputs queued before they reached us. `stale` never expires."""
        unseen = waited - self.age if waited > self.age else 0
        return now - self.made + unseen > self.valid_for + _GRACE and not self.is_stale

    def encode(self, now: int | None = None, waited: int = 0) -> bytes:
        """Strict JSON, with what is left of `valid_for`."""
        kind: type = type(self.estimate)
        blank, names, read = _published_fields(kind)
        sent = self.made if now is None else now
        left = self.valid_for - (sent - self.made) - (waited - self.age if waited > self.age else 0)
        message = blank.copy()
        message.update(zip(names, read(self.estimate)))  # noqa: B905
        message["quality"] = str(self.estimate.quality)  # an enum would double the cost of encoding
        message["t"], message["seq"], message["sent"] = self.t, self.seq, sent / SECOND
        message["valid_for"] = left / SECOND if left > 0 else 0.0
        return _to_json(message)


_to_json = SchemaSerializer(core_schema.any_schema(), {"ser_json_inf_nan": "null"}).to_json


@cache
def _published_fields(answer: type) -> tuple[dict[str, Any], list[str], Callable[[Estimate], Any]]:
    """A message with every key in its place, and the names and the reader of the estimate's own."""
    own = [field.name for field in fields(answer) if field.name != "receipt"]
    return dict.fromkeys(["t", "seq", *own, "valid_for", "sent"]), own, attrgetter(*own)
