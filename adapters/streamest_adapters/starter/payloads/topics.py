"""The source that would read what was heard on some topics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from streamest.core.errors import UserError
from streamest.engine.codecs.sparkplug.wire import Address
from streamest.engine.topics import KEY, TAG
from streamest_adapters.starter.found import Sample, signal_name
from streamest_adapters.starter.payloads.formats import from_payloads
from streamest_adapters.starter.payloads.sparkplug import from_births

_TOPICS_NAMED = 5


def from_topics(
    heard: Mapping[str, list[bytes]], time: str | None, key: str | None, chosen: Sequence[str]
) -> Sample:
    """Topics with like payloads make one source. Of several, the busiest with the chosen signals wins."""
    births, groups, refusal = dict[Address, bytes](), dict[str, dict[str, Sample]](), None
    for topic, payloads in heard.items():
        if address := Address.of(topic):
            births |= {address: payloads[-1]} if address.kind.endswith("BIRTH") else {}
            continue
        try:
            sample = from_payloads(payloads, time, key)
        except UserError as error:  # a stated field need not be on every topic
            sample, refusal = None, error
        if sample and sample.paths and not {*topic} & {*"{}"}:
            sample = _without_own_name(sample, topic)
            kind = topic.count("/"), topic.partition("/")[0] * ("/" in topic), sorted(sample.paths.values())
            groups.setdefault(repr((kind, sample.time, sample.keys)), {})[topic] = sample
    found = [(_joined(group), sum(len(heard[topic]) for topic in group)) for group in groups.values()]
    if sample := from_births(births, chosen):
        found.append((sample, sum(len(heard[topic]) for topic in heard if Address.of(topic))))
    if not found:
        cause = "no Sparkplug birth" if any(map(Address.of, heard)) else "no readings in a known format"
        raise refusal or UserError(
            f"{cause} came, on {len(heard):,} topics; try a longer --listen, or another --topic"
        )
    found.sort(
        key=lambda one: (len(one[0].paths.keys() & chosen), len(one[0].paths) > 1, one[1]), reverse=True
    )
    (best, _), others = found[0], [str(sample.topic) for sample, _ in found[1 : 1 + _TOPICS_NAMED]]
    best = best.narrowed(chosen)
    return (
        replace(best, notes=[*best.notes, f"readings also came on {', '.join(others)}; choose by --topic"])
        if others
        else best
    )


def _without_own_name(sample: Sample, topic: str) -> Sample:
    """A tag that has a topic to itself need not be chosen by its name as well."""
    name, path = next(iter(sample.paths.items()))
    if len(sample.paths) == 1 and name in topic.split("/") and path.startswith("["):
        return replace(sample, paths={name: path.rpartition("].")[2]})
    return sample


def _joined(group: dict[str, Sample]) -> Sample:
    """Of the levels that differ, one may name a signal and one a unit. Any other keeps its first value."""
    sample, topics = next(iter(group.values())), [topic.split("/") for topic in group]
    levels = list(topics[0])
    varying = [at for at in range(len(levels)) if len({topic[at] for topic in topics}) > 1]
    if varying and len(sample.paths) == 1:
        ((name, path),), at = sample.paths.items(), varying.pop()
        levels[at], tags = TAG, dict.fromkeys(topic[at] for topic in topics if topic[at])
        keys = sample.keys | sample.signal_keys.get(name, {}) | ({"value": path} if path != "." else {})
        sample = replace(sample, paths={signal_name(tag): tag for tag in tags}, keys=keys, signal_keys={})
    if varying:
        levels[varying[-1]] = KEY
        sample = replace(sample, keys={name: value for name, value in sample.keys.items() if name != "key"})
    return replace(sample, topic="/".join(levels))
