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


Cause = Literal["inconsistent", "lost", "stale", "frozen", "frozen_target", "shift"]


class Alarm(_Documented):
    """Times are epoch seconds, by the service's clock."""

    cause: Cause
    began: float
    reason: str
    signals: list[str]
    """Those that it is about. A monitor's are its suspects, likeliest first."""
    cleared: float | None = None
    acknowledged: float | None = None


class Alarms(_Documented):
    """The retained alarms of one estimator, for one key."""

    estimator: str
    key: str
    active: bool
    """Whether any has not cleared."""
    unacknowledged: bool
    alarms: list[Alarm]
    """The latest of each cause, oldest first."""


class AlarmCounts(_Documented):
    active: int = 0
    unacknowledged: int = 0


class _Accuracy(_Documented):
    measurements: int
    """How many the figures are of: the latest 100 of each key."""
    rmse: float | None
    bias: float | None
    """The mean of measurement minus estimate."""
    coverage: float | None
    skill: float | None
    """1 − rmse / that of repeating the last measurement."""
    age: float
    """Seconds since the last measurement arrived."""


class UnitAccuracy(_Accuracy):
    key: str


class AccuracyStatus(_Accuracy):
    worst: list[UnitAccuracy]
    """The units of a fleet with the largest rmse."""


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
    accuracy: AccuracyStatus | None = None
    """Null until there has been a measurement."""
    alarms: AlarmCounts = AlarmCounts()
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
