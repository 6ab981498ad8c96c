"""Times as the table reader gives them."""

from datetime import UTC, datetime

from streamest.core.durations import SECOND


def nanoseconds(*moment):
    return int(datetime(*moment, tzinfo=UTC).timestamp()) * SECOND
