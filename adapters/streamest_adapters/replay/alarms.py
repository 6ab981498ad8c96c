"""What a monitor found in a replay, in words."""

from datetime import UTC, datetime

from streamest.core.durations import SECOND, in_words
from streamest.core.estimate import INCONSISTENT
from streamest.engine.time.stamps import is_epoch
from streamest_adapters.replay.scores import Scoreboard

HEADINGS = ("Began", "Lasted", "Suspects", "Why")
_NAMED = 5


def in_short(scoreboard: Scoreboard, name: str) -> str:
    counts = scoreboard.qualities(name)
    if not (judged := counts.sum()):
        return "no sample was judged; all went into the reference"
    return f"{judged:,} samples judged, {counts[INCONSISTENT] / judged:.1%} of them in alarm"


def alarm_rows(scoreboard: Scoreboard, name: str) -> list[tuple[str, ...]]:
    """Under `HEADINGS`."""
    return [
        (
            _when(alarm.began),
            "to the end"
            if alarm.cleared is None
            else in_words(round((alarm.cleared - alarm.began) * SECOND)),
            f"{key}: " * bool(key) + ", ".join(alarm.signals[:_NAMED]) + ", …" * bool(alarm.signals[_NAMED:]),
            alarm.reason,
        )
        for key, alarm in scoreboard.alarms(name)
    ]


def _when(seconds: float) -> str:
    dated = is_epoch(round(seconds * SECOND))
    return f"{datetime.fromtimestamp(seconds, UTC):%F %T} UTC" if dated else f"{seconds:.10g} s"
