"""The source that would read a Sparkplug device, from its birth."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from streamest.engine.codecs.codec import UNREADABLE, Unreadable
from streamest.engine.codecs.sparkplug.metrics import members, reading
from streamest.engine.codecs.sparkplug.wire import NAMESPACE, SESSION, STRING, Address, parse
from streamest.engine.topics import KEY
from streamest_adapters.starter.found import Sample
from streamest_adapters.starter.payloads.formats import sample_of
from streamest_adapters.starter.payloads.series import Reading

_HOUSEKEEPING = ("Node Control/", "Device Control/", "Properties/", "Node Info/", "Device Info/", SESSION)
_LAST_NUMERIC = STRING - 1  # of the data types


def from_birth(payload: bytes, topic: str = f"{NAMESPACE}/GROUP/+/NODE/DEVICE") -> Sample | None:
    names = []
    with suppress(Unreadable):
        names = [
            name
            for outer in parse(payload).metrics
            if outer.name and isinstance(outer.name, str) and not outer.name.startswith(_HOUSEKEEPING)
            for name, metric in members(outer.name, outer)
            if 0 < metric.datatype <= _LAST_NUMERIC and reading(metric, metric.datatype) != UNREADABLE
        ]
    readings = [Reading(name, name) for name in dict.fromkeys(names)]
    return sample_of(readings, {"format": "sparkplug"}, topic=topic) if readings else None


def from_births(births: dict[Address, bytes], chosen: Sequence[str]) -> Sample | None:
    """The device with the chosen metrics, or else the most. Those like it on its node make a fleet."""
    found = {
        at: own for at, birth in births.items() if (own := from_birth(birth, at._replace(kind="+").topic))
    }
    if not found:
        return None
    best = max(found, key=lambda at: (len(found[at].paths.keys() & chosen), len(found[at].paths)))
    alike = [at for at in found if at[:3] == best[:3] and found[at].paths == found[best].paths]
    return replace(found[best], topic=best._replace(kind="+", device=KEY).topic) if alike[1:] else found[best]
