"""A log of nested messages: their numbers by path, and the stamp that each is placed at."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import polars as pl

from streamest.core.arrays import Ints
from streamest.core.durations import SECOND, in_words
from streamest.engine.time.stamps import LAST_TIME
from streamest_adapters.tables.blocks import Topic
from streamest_adapters.tables.logs.log import TIME, Log
from streamest_adapters.tables.records import path_to

LONGEST_ARRAY = 64  # a longer one is an image, a scan or a map
SURVEYED = 200  # messages of a topic, whose fields become its columns
OTHER_CLOCK = 60 * SECOND  # stamps that are further than this from another topic's are by another clock

_STAMP_PATHS = ("header.stamp", "stamp", "timestamp")
_STAMP_PARTS = (("sec", "nanosec"), ("sec", "nsec"), ("seconds", "nanos"))


class Channel(NamedTuple):
    messages: int
    read: Callable[[], Iterator[tuple[int, object]]]
    """Each message, after the time at which it was recorded."""


class _Read(NamedTuple):
    recorded: Ints
    stamps: Ints  # 0 where a message has none
    columns: dict[str, pl.Series]


class MessageLog(Log):
    def __init__(self, channels: Mapping[str, Channel]) -> None:
        self._channels = channels
        self._channel_of: dict[str, str] = {}
        topics = {}
        for name, channel in channels.items():
            for topic, found in _survey(name, channel).items():
                topics[topic], self._channel_of[topic] = found, name
        super().__init__(topics)

    def read(self, wanted: Mapping[str, Sequence[str]]) -> list[pl.DataFrame]:
        topics = {topic: self._read(topic, paths) for topic, paths in wanted.items()}
        leader = max(topics, key=lambda topic: np.count_nonzero(topics[topic].stamps))
        return [
            pl.DataFrame({TIME: self._times(topic, read, leader, topics[leader]), **read.columns})
            for topic, read in topics.items()
        ]

    def _read(self, topic: str, paths: Sequence[str]) -> _Read:
        channel, stamp = self._channel_of[topic], self.topics[topic].time
        ways = {path[:at] for path in paths for at, letter in enumerate(f"{path}.") if letter == "."}
        recorded, stamps, values = array("q"), array("q"), array("d")
        for time, whole in self._channels[channel].read():
            for name, message in _parts(channel, whole):
                if name == topic:
                    numbers = dict(_numbers(message, "", ways))
                    values.extend([numbers.get(path, np.nan) for path in paths])
                    recorded.append(time)
                    stamps.append((stamp and _stamp(message, stamp)) or 0)
        columns = np.array(values).reshape(-1, len(paths)).T
        named = {f"{topic}.{path}": pl.Series(column) for path, column in zip(paths, columns, strict=True)}
        return _Read(np.array(recorded), np.array(stamps), named)

    def _times(self, topic: str, read: _Read, leader: str, leading: _Read) -> Ints:
        """Its own stamps if they are by the leading topic's clock, or else that clock at each recording."""
        known = np.flatnonzero(leading.stamps)
        if not len(known):
            return read.recorded
        known = known[np.argsort(leading.recorded[known], kind="stable")]
        ahead = leading.stamps[known] - leading.recorded[known]
        drift = np.interp(
            read.recorded - leading.recorded[0],
            leading.recorded[known] - leading.recorded[0],
            ahead - ahead[0],
        )
        placed = np.asarray(read.recorded + ahead[0] + drift.astype(np.int64))
        stamped = read.stamps != 0
        apart = int(np.median(np.abs(read.stamps - placed)[stamped])) if stamped.any() else 0
        if apart <= OTHER_CLOCK:
            return np.where(stamped, read.stamps, placed)
        note = f"{topic} is placed as it was recorded: its stamps are {in_words(apart)} from {leader}'s"
        if note not in self.notes:
            self.notes.append(note)
        return placed


def _survey(name: str, channel: Channel) -> dict[str, Topic]:
    """The topics in a channel. Any message of a transform tree can bring a new frame, so all are read."""
    paths: dict[str, dict[str, None]] = {}
    counts: dict[str, int] = {}
    stamps: dict[str, str | None] = {}
    messages = channel.read()
    first = list(islice(messages, 1))
    is_tree = any("transforms" in _fields(message) for _, message in first)
    for stretch in (first, messages if is_tree else islice(messages, SURVEYED - 1)):
        for _, whole in stretch:
            for topic, message in _parts(name, whole):
                if topic not in paths:
                    stamps[topic] = next(
                        (path for path in _STAMP_PATHS if _stamp(message, path) is not None), None
                    )
                paths.setdefault(topic, {}).update(dict.fromkeys(path for path, _ in _numbers(message, "")))
                counts[topic] = counts.get(topic, 0) + 1
    return {
        topic: Topic(
            [path for path in found if not path.startswith(f"{stamps[topic]}.")],
            counts[topic] if is_tree else channel.messages,
            stamps[topic],
        )
        for topic, found in paths.items()
    }


def _parts(channel: str, message: object) -> Iterator[tuple[str, object]]:
    """Each pair of frames in a transform tree is a topic of its own, `tf/PARENT/CHILD`."""
    transforms = _fields(message).get("transforms")
    if not _is_list(transforms):
        yield channel, message
        return
    for transform in transforms:
        fields = _fields(transform)
        parent = fields.get("parent_frame_id") or _fields(fields.get("header")).get("frame_id", "")
        yield f"{channel}/{parent.strip('/')}/{fields.get('child_frame_id', '').strip('/')}", transform


def _numbers(value: Any, path: str, ways: set[str] | None = None) -> Iterator[tuple[str, float]]:
    """Each number by its path, looking only along `ways` if they are given."""
    if isinstance(value, int | float | np.number | np.bool_):
        yield path or "value", float(value)
        return
    for key, child in _children(value):
        if (way := path_to(key, path)) in (ways or (way,)):
            yield from _numbers(child, way, ways)


def _children(value: Any) -> Iterator[tuple[str | int, object]]:
    """Elements go by their names where a message gives some, as their order can change."""
    if _is_list(value):
        if len(value) <= LONGEST_ARRAY:
            for index, item in enumerate(value):
                name = _fields(item).get("name")
                yield (name if name and isinstance(name, str) else index), item
        return
    fields = _fields(value)
    names = fields.get("name", fields.get("joint_names"))
    for key, child in fields.items():
        parallel = _is_list(names) and _is_list(child) and len(child) == len(names)
        yield key, dict(zip(names, child, strict=True)) if parallel and names else child


def _fields(message: Any) -> Mapping[str, Any]:
    """Of JSON, protobuf or ROS."""
    if isinstance(message, dict):
        return message
    if hasattr(message, "DESCRIPTOR"):
        present = (
            field.name
            for field in message.DESCRIPTOR.fields
            if not field.has_presence or message.HasField(field.name)
        )
        return {name: getattr(message, name) for name in present}
    return getattr(message, "__dict__", {})


def _is_list(value: Any) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes)


def _stamp(message: object, path: str) -> int | None:
    for step in path.split("."):
        message = _fields(message).get(step)
    fields = _fields(message)
    for seconds, rest in _STAMP_PARTS:
        if isinstance(fields.get(seconds), int) and isinstance(fields.get(rest), int):
            time: int = fields[seconds] * SECOND + fields[rest]
            return time if abs(time) < LAST_TIME // 2 else 0
    return None
