"""Two services with one client id throw each other off without end. The younger gives way."""

import logging
import time

from streamest.core.errors import UserError

log = logging.getLogger("streamest")

# One sighting proves nothing: a broker restarted from an old save brings back an earlier process's status.
_SIGHTINGS, _WITHIN_SECONDS = 3, 15


class TwinWatch:
    def __init__(self, started: float, client_id: str) -> None:
        self._started, self._client_id = started, client_id
        self._sightings = self._connection = 0
        self._last_seen = time.monotonic()

    def see(self, twin_started: float, connection: int) -> None:
        """Another process's status has come on that connection of ours. Raises UserError to give way."""
        if connection == self._connection:
            return
        in_a_row = connection == self._connection + 1 and time.monotonic() - self._last_seen < _WITHIN_SECONDS
        self._sightings = 1 + self._sightings * in_a_row
        self._connection, self._last_seen = connection, time.monotonic()
        problem = (
            f"another service is using the client id {self._client_id}; "
            "stop it, or give one of the configs another name"
        )
        if self._sightings >= _SIGHTINGS and twin_started < self._started:
            raise UserError(problem)
        if self._sightings == _SIGHTINGS:
            log.error(problem)
