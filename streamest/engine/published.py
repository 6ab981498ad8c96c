"""The published messages as pydantic models: for their readers, and for their JSON Schemas."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from streamest.core.estimate import Quality

# Why a controller's end has no estimate to give.
NONE_YET, EXPIRED = "no estimate has arrived", "the last estimate has expired"


class _Documented(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class EstimateMessage(_Documented):
    """An estimate. Each method adds fields of its own."""

    model_config = ConfigDict(extra="allow")

    t: Any
    """The triggering sample's time as it was spelled, or else epoch seconds."""
    seq: int
    """Counts this topic's estimates, to show gaps. It may repeat after a crash."""
    value: float | None
    lower: float | None
    """With `upper`, bounds on the target's measurement."""
    upper: float | None
    quality: Quality
    reason: str | None
    """Why the quality is not good."""
    valid_for: float
    """Seconds until an input goes stale, counted from `sent`."""
    sent: float | None = None
    """By the service's clock, in epoch seconds."""


class SourceStatus(_Documented):
    received: int
    rejected: int
    age: float | None
    """Seconds since its last message."""
    reasons: dict[str, int]
    """What was left out or out of order, by cause."""
    examples: dict[str, str]
    """The latest case of each cause."""


class EstimatorStatus(_Documented):
    keys: int
    learned: int
    qualities: dict[str, int]
    """Its estimates, by quality."""
    reasons: dict[str, int]
    examples: dict[str, str]


class Status(_Documented):
    """The service's retained status. Counts carry on across restarts. The last will has no counts."""

    state: Literal["starting", "online", "offline"]
    started: float
    """When this process began, in epoch seconds."""
    connection: str
    """Names this process's connection, so that it knows its own messages."""
    received: int | None = None
    rejected: int | None = None
    shed: dict[str, int] = {}
    """What overload has cost since `started`, by cause."""
    storage: str | None = None
    """Either "ok", or why messages are not being stored or acknowledged."""
    fleet: str | None = None
    """Either "ok", or why units are being kept out."""
    broker: dict[str, str] = {}
    """What the broker has lost, refused or lacks since `started`: the latest case of each cause."""
    set_aside: list[str] = []
    """Estimators with a saved model that no longer fits their settings."""
    sources: dict[str, SourceStatus] = {}
    estimators: dict[str, EstimatorStatus] = {}

    @property
    def health(self) -> str:
        """Either "online", or what is wrong."""
        troubles = (("storage", self.storage), ("the fleet", self.fleet))
        return next((f"{what} is {how}" for what, how in troubles if how not in ("ok", None)), self.state)
