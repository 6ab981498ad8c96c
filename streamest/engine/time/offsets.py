"""How far two senders' clocks are apart, as far as the arrivals of their samples settle it.

Their least delays differ by the clocks' offset plus the difference in latency, and one-way times cannot part
the two. But counts from two starts have no other link, no sample arrives before it is taken, and no link is
slow by exactly a time zone.
"""

from streamest.core.durations import SECOND
from streamest.engine.time.clock import Clock
from streamest.engine.time.delay import JITTER, WIDEST_ZONE
from streamest.engine.time.stamps import is_epoch

_ZONE_STEP = 900 * SECOND
_ZONE_TOLERANCE = 10 * SECOND
LONGEST_SCAN = SECOND


def offset(own: Clock, other: Clock, may_be_late: bool = False) -> int | None:
    """What to add to a time by `own` for the same moment by `other`, or None if arrivals leave that open.

    `may_be_late` is for a measurement, which can take any time to come.
    """
    if own is other or own.latest is None or other.latest is None:
        return 0
    apart = own.delay.least - other.delay.least
    if -JITTER <= apart <= JITTER and not (own.zoneless or other.zoneless):  # as nearly always
        return 0
    epoch, other_epoch = is_epoch(own.latest), is_epoch(other.latest)
    zones = 0
    if epoch and other_epoch and not (may_be_late and own.zoneless and other.zoneless):
        zones = zone_error(own) - zone_error(other)
    if not (own.delay.real and other.delay.real):
        return 0 if own.zoneless == other.zoneless else zones

    tolerance = max(JITTER, scan_span(own.interval, other.interval) * 2)
    if abs(apart - zones) <= tolerance:
        return zones
    if not (epoch and other_epoch):
        shared = epoch == other_epoch and (
            "synchronized" in (own.kind, other.kind) or (may_be_late and apart < 0)
        )
        return 0 if shared else apart

    # An input that is slow, or behind, is only held for longer. With the first input, the same is unknowable.
    ahead, other_ahead = _ahead(own), _ahead(other)
    if may_be_late and other_ahead:  # of ours, which may be the clock that is wrong
        ahead = min(ahead, other_ahead)
    known = zones + (other_ahead - ahead if abs(other_ahead - ahead) > tolerance else 0)
    return None if apart - known > other.silence and own.kind != "synchronized" else known


def offset_to_ours(clock: Clock) -> int:
    """What to add to one of its stamps for that moment by our clock."""
    if clock.latest is None:
        return 0
    if not is_epoch(clock.latest):
        return clock.heard - clock.latest
    return zone_error(clock) - (ahead if (ahead := _ahead(clock)) > JITTER else 0)


def scan_span(interval: int, other_interval: int) -> int:
    """Readings of two signals belong to one scan if they are at most this far apart."""
    return min(interval or other_interval, other_interval or interval, 4 * LONGEST_SCAN) // 4


def zone_error(clock: Clock) -> int:
    """The whole of the least delay, if that is the offset of a zone which the stamps do not state."""
    least = clock.delay.least
    if not (clock.zoneless and clock.delay.real) or clock.kind == "synchronized" or abs(least) > WIDEST_ZONE:
        return 0
    nearest = round(least / _ZONE_STEP) * _ZONE_STEP
    return nearest if abs(least - nearest) <= _ZONE_TOLERANCE else 0


def _ahead(clock: Clock) -> int:
    known = clock.delay.real and clock.kind != "synchronized"
    return max(0, zone_error(clock) - clock.delay.least) if known else 0
