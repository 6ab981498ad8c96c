"""One sender's clock: how fast it ticks, how old a sample is, and how long the sender may be silent."""

from collections import deque
from collections.abc import Collection

from streamest.core.arrays import Bools, Ints
from streamest.core.durations import SECOND
from streamest.core.state import State
from streamest.engine.time.delay import ClockKind, LeastDelay

INTERVALS = 9  # the recent intervals, whose median is the usual one
LEAST_SILENCE = SECOND
UNKNOWN_PACE_AGE = 60 * SECOND

_AGE_IN_INTERVALS = 5
_REGULAR = 1.5  # a sender is regular while its longest interval is within this factor of its shortest
_GAP = 2.5  # usual intervals: more than one sample is missing, whatever the jitter


def default_max_age(intervals: Collection[int]) -> int:
    """Five times the median interval. A single interval may be an outage, so it cannot prove a slow pace."""
    age = _AGE_IN_INTERVALS * median(intervals) if intervals else UNKNOWN_PACE_AGE
    return age if len(intervals) > 1 else min(age, UNKNOWN_PACE_AGE)


def median(intervals: Collection[int]) -> int:
    return sorted(intervals)[(len(intervals) - 1) // 2]


def is_regular(intervals: Collection[int]) -> bool:
    return not intervals or max(intervals) <= _REGULAR * min(intervals)


def may_be_gaps(intervals: Ints) -> Bools:
    """For each interval but the first: whether `missing_before` could find anything."""
    return intervals[1:] * _REGULAR >= _GAP * intervals[:-1]


class Clock:
    __slots__ = (
        "_intervals",
        "_max_age",
        "_pauses",
        "age",
        "delay",
        "heard",
        "interval",
        "is_coarse",
        "kind",
        "latest",
        "live",
        "silence",
        "stamped",
        "stood",
        "usual_age",
        "zoneless",
    )  # fmt: skip

    def __init__(self, stamped: bool, max_age: int | None, kind: ClockKind | None) -> None:
        self.stamped, self.kind, self._max_age = stamped, kind, max_age
        self.delay = LeastDelay(kind)
        self.delay.real = not stamped  # its clock is ours
        self.latest: int | None = None  # the newest stamp
        self.heard = 0  # when it would have arrived, had it waited nowhere
        self.age = 0  # how much later it did
        self.live = False  # whether `heard` is known, which for a backlog takes a real clock
        self.zoneless = False
        self.interval = 0  # the usual one between stamps, or 0 while there has been none
        self.usual_age = UNKNOWN_PACE_AGE  # the default `max_age`
        self.silence = max_age or UNKNOWN_PACE_AGE  # how long after `heard` the sender counts as silent
        self._intervals: deque[int] = deque(maxlen=INTERVALS)
        self._pauses: deque[int] = deque(maxlen=INTERVALS)  # between arrivals, which differ for batches
        self.stood = 0  # for how long messages have come with the newest stamp again
        # Whole seconds that repeat and then move on say nothing about the time within a second.
        self.is_coarse = False

    @property
    def arrived(self) -> int:
        """When the newest stamp last came."""
        return self.heard + self.age

    def has_stopped_at(self, time: int) -> bool:
        """Whether this stamp has stood for so long that it dates nothing."""
        return time == self.latest and self.delay.real and self.stood > max(LEAST_SILENCE, 2 * self.interval)

    def missing_before(self, time: int) -> int:
        """How many samples of a regular sender never came, if this is the next stamp."""
        if (
            self.latest is None
            or time - self.latest < _GAP * self.interval
            or len(self._intervals) < INTERVALS
        ):
            return 0
        return round((time - self.latest) / self.interval) - 1 if is_regular(self._intervals) else 0

    def advance(self, time: int, arrival: int, live: bool) -> None:
        """Take in a stamp that is not behind the newest."""
        latest, delay = self.latest, self.delay
        if time == latest:
            self.stood += max(1, arrival - self.arrived)
            age = delay.excess(time, arrival) if delay.real else arrival - self.heard
        else:
            self.is_coarse, self.stood = self.stood > 0 and not time % SECOND, 0
            if live and self.stamped:
                delay.observe(time, arrival)
            age = delay.excess(time, arrival) if delay.real else 0
            if latest is not None:
                self._note_pace(time - latest, arrival - self.heard - self.age)
        if age and self.is_coarse:
            age = max(0, age - SECOND)
        self.latest, self.heard, self.age, self.live = time, arrival - age, age, live or delay.real

    def rewind(self, step: int) -> None:
        """Our own clock was set back, by this negative step."""
        self.heard += step
        if self.stamped:
            self.delay.shift(step)

    def export_state(self) -> State:
        state = {name: getattr(self, name) for name in _STORED}
        paces = {"intervals": list(self._intervals), "pauses": list(self._pauses)}
        return state | paces | {"delay": self.delay.export_state()}

    def restore_state(self, state: State) -> None:
        for name in _STORED:
            setattr(self, name, state.get(name, getattr(self, name)))
        self._intervals.extend(state["intervals"])
        self._pauses.extend(state["pauses"])
        self.delay.restore_state(state.get("delay", {}))
        self.silence = self._max_age or self.silence

    def _note_pace(self, interval: int, pause: int) -> None:
        intervals = self._intervals
        intervals.append(interval)
        # A median is slow to find, and an interval this near it cannot move it far.
        if abs(interval - self.interval) > self.interval >> 5 or len(intervals) < INTERVALS:
            self.interval, self.usual_age = median(intervals), default_max_age(intervals)
        if not self._max_age:
            if pause > 0:
                self._pauses.append(pause)
            by_stamps = self.usual_age if self.usual_age > LEAST_SILENCE else LEAST_SILENCE
            if self.silence != by_stamps or _AGE_IN_INTERVALS * pause > by_stamps:
                self.silence = max(by_stamps, default_max_age(self._pauses) if self._pauses else 0)


_STORED = (
    "latest", "heard", "age", "live", "zoneless", "interval", "usual_age", "silence", "stood", "is_coarse"
)  # fmt: skip
