"""What an output is. One lasts for one connection, and times are epoch nanoseconds."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from streamest.engine.published import EstimateMessage


class Publication(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class Output(ABC):
    commands: str | None = None
    """A topic that it listens to."""
    will: Publication | None = None

    @abstractmethod
    def take(self, estimator: str, key: str, estimate: EstimateMessage, now: int) -> Iterable[Publication]:
        """An estimate has been published."""

    def begin(self, now: int) -> Iterable[Publication]:
        return ()

    def tick(self, now: int) -> Iterable[Publication]:
        return ()

    def obey(self, command: bytes, now: int) -> Iterable[Publication]:
        return ()
