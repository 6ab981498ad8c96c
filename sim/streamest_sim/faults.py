"""Sensor faults. Each is a function from one message to the messages that are sent in its place.

They compose: `rig.inject("flow", noise(0.1), drift(1, per="1h"), dropouts(0.05))` applies them in that order.
A fault of value touches only the signals that it was injected on. One of timing takes their whole message.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from streamest.core.durations import SECOND, to_duration
from streamest.core.errors import UserError

Duration = str | float  # as in a config: "50ms", "2h", or seconds


class Packet(NamedTuple):
    """One source's readings on their way out. Times are nanoseconds."""

    values: dict[str, float]
    stamp: int
    delay: int = 0
    bad: frozenset[str] = frozenset()  # the signals whose quality field says so


@dataclass(slots=True)
class Site:
    """Where a fault was injected. All of a fault's state is here, so one fault can serve many sites."""

    signals: frozenset[str]
    random: Random
    elapsed: int = 0  # nanoseconds since it was injected
    memory: dict[str, float] = field(default_factory=dict)


Fault = Callable[[Packet, Site], Iterable[Packet]]


def of_value(change: Callable[[float, Site], float]) -> Fault:
    """A fault that changes each reading, such as `of_value(lambda value, site: round(value))`."""

    def fault(packet: Packet, site: Site) -> Iterable[Packet]:
        values = {name: change(v, site) if name in site.signals else v for name, v in packet.values.items()}
        yield packet._replace(values=values)

    return fault


def noise(deviation: float) -> Fault:
    """Gaussian noise."""
    return of_value(lambda value, site: site.random.gauss(value, deviation))


def bias(offset: float) -> Fault:
    return of_value(lambda value, _: value + offset)


def drift(amount: float, per: Duration) -> Fault:
    """A bias that starts at zero and grows steadily."""
    rate = amount / to_duration(per)
    return of_value(lambda value, site: value + rate * site.elapsed)


def spikes(size: float, share: float = 0.01) -> Fault:
    """That share of the readings is off by `size`, up or down."""
    strikes = _chance(share)
    return of_value(
        lambda value, site: value + size * site.random.choice((-1, 1)) if strikes(site) else value
    )


def stuck(at: float | None = None) -> Fault:
    """Readings keep coming, and are all `at`, or else the same as the first."""

    def fault(packet: Packet, site: Site) -> Iterable[Packet]:
        held = {
            name: site.memory.setdefault(name, value if at is None else at)
            for name, value in packet.values.items()
            if name in site.signals
        }
        yield packet._replace(values=packet.values | held)

    return fault


def fault_code(code: float = -9999, share: float = 1) -> Fault:
    """That share of the readings is a number that stands for a failure."""
    strikes = _chance(share)
    return of_value(lambda value, site: code if strikes(site) else value)


def unreadable(share: float = 1) -> Fault:
    """That share of the readings is no number."""
    return fault_code(math.nan, share)


def bad_quality(share: float = 1) -> Fault:
    """That share of the readings is marked bad in its source's or its own `quality` field."""
    strikes = _chance(share)
    return lambda packet, site: [packet._replace(bad=packet.bad | site.signals) if strikes(site) else packet]


def dropouts(share: float, lasting: Duration | None = None) -> Fault:
    """That share of the readings is lost. With `lasting`, each such loss starts a gap of that length."""
    strikes, gap = _chance(share), 0 if lasting is None else to_duration(lasting)

    def fault(packet: Packet, site: Site) -> Iterable[Packet]:
        if site.elapsed >= site.memory.get("back", -math.inf):
            if not strikes(site):
                return [packet]
            site.memory["back"] = site.elapsed + gap
        return [packet._replace(values={k: v for k, v in packet.values.items() if k not in site.signals})]

    return fault


def delay(by: Duration) -> Fault:
    """Every message comes so much later, with the stamp that it had."""
    return reordering(1, by)


def reordering(share: float, by: Duration) -> Fault:
    """That share of the messages is held up, so that those sent within `by` overtake it."""
    strikes, length = _chance(share), to_duration(by)
    return lambda packet, site: [packet._replace(delay=packet.delay + length) if strikes(site) else packet]


def outage(lasting: Duration, trickle: Duration | None = None) -> Fault:
    """The link is down, and then delivers what it has stored.

    It does so at once, or with `trickle`, over so long and between the live messages.
    """
    length, spread = to_duration(lasting), 0 if trickle is None else to_duration(trickle)

    def fault(packet: Packet, site: Site) -> Iterable[Packet]:
        held = length - site.elapsed + spread * site.elapsed // length if site.elapsed < length else 0
        yield packet._replace(delay=packet.delay + held)

    return fault


def repeats(share: float, after: Duration | None = None) -> Fault:
    """That share of the messages comes twice, as QoS 1 allows."""
    strikes, length = _chance(share), 0 if after is None else to_duration(after)

    def fault(packet: Packet, site: Site) -> Iterable[Packet]:
        yield packet
        if strikes(site):
            yield packet._replace(delay=packet.delay + length)

    return fault


def clock_reset(by: float | None = None) -> Fault:
    """The sender's clock starts again from zero, as after a reboot, or is moved `by` so many seconds."""
    return lambda packet, site: [
        packet._replace(stamp=site.elapsed if by is None else packet.stamp + round(by * SECOND))
    ]


def clock_rate(rate: float) -> Fault:
    """The sender's clock runs at this multiple of real time. At 0, its stamp stops."""
    return lambda packet, site: [packet._replace(stamp=packet.stamp - round((1 - rate) * site.elapsed))]


def _chance(share: float) -> Callable[[Site], bool]:
    if not 0 <= share <= 1:
        raise UserError(f"a share must be from 0 to 1, but it is {share}")
    return lambda site: site.random.random() < share
