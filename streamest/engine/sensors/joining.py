"""Joining the parts of a payload that belong to one unit and one time, as tags in a list do."""

from math import isnan
from operator import attrgetter

from streamest.engine.codecs.codec import WITHDRAWN, Sample


def join(parts: list[Sample]) -> tuple[list[Sample], set[int]]:
    """The samples in time order, and the slots with different readings at one stamp, which are withdrawn.

    Without stamps, a signal that comes again begins the next sample.

    >>> nan = float("nan")
    >>> parts = [Sample(t, t, values) for t, values in [(2, [5, nan]), (1, [3, nan]), (1, [nan, 4])]]
    >>> [sample.values for sample in join(parts)[0]]
    [[3, 4], [5, nan]]
    """
    samples: list[Sample] = []
    latest: dict[tuple[str | None, int], Sample] = {}
    clashes: set[int] = set()
    for part in parts:
        whole = latest.get((part.key, part.time))
        read = [(slot, value) for slot, value in enumerate(part.values) if not isnan(value)] if whole else []
        if not whole or (part.stamp is None and any(not isnan(whole.values[slot]) for slot, _ in read)):
            samples.append(part)
            latest[part.key, part.time] = part
            continue
        for slot, value in read:
            if isnan(whole.values[slot]):
                whole.values[slot] = value
            elif whole.values[slot] != value:
                whole.values[slot] = WITHDRAWN
                clashes.add(slot)
    return sorted(samples, key=attrgetter("time")), clashes
