"""ROS 1 and 2 bags through rosbags, and other MCAP files through mcap."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from weakref import finalize

from mcap.reader import McapReader, make_reader
from mcap.records import Schema
from mcap_protobuf.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from streamest.core.errors import UserError
from streamest_adapters.tables.logs.log import reading
from streamest_adapters.tables.logs.messages import Channel, MessageLog

_Decoder = Callable[[bytes], object]


def open_bag(path: Path) -> MessageLog:
    is_mcap = path.suffix.lower() == ".mcap" and path.is_file()
    with reading("an MCAP file" if is_mcap else "a ROS bag"), ExitStack() as files:
        mcap = make_reader(files.enter_context(path.open("rb"))) if is_mcap else None
        if mcap and mcap.get_header().profile != "ros2":
            channels, undecoded = _mcap_channels(mcap)
        else:
            # Bags from before ROS 2 Iron do not hold their message definitions.
            bag = AnyReader([path], default_typestore=get_typestore(Stores.LATEST))
            channels, undecoded = _ros_channels(files.enter_context(bag))
        log = MessageLog(channels)
        finalize(log, files.pop_all().close)
    log.notes += [f"{topic} is left out, as the file does not say how to decode it" for topic in undecoded]
    return log


def _ros_channels(bag: Any) -> tuple[dict[str, Channel], list[str]]:
    def read(connections: list[Any]) -> Iterator[tuple[int, object]]:
        with reading("a ROS bag"):
            for connection, recorded, raw in bag.messages(connections):
                yield recorded, bag.deserialize(raw, connection.msgtype)

    channels, undecoded = {}, []
    for name, topic in bag.topics.items():
        if topic.msgtype in bag.typestore.types:
            channels[name.strip("/")] = Channel(topic.msgcount, partial(read, topic.connections))
        else:
            undecoded.append(name)
    return channels, undecoded


def _mcap_channels(file: McapReader) -> tuple[dict[str, Channel], list[str]]:
    def read(topic: str) -> Iterator[tuple[int, object]]:
        with reading("an MCAP file"):
            for _, channel, message in file.iter_messages([topic]):
                if decode := decoders[channel.id]:
                    yield message.log_time, decode(message.data)

    summary = file.get_summary()
    if not summary or not summary.statistics:
        raise UserError("this MCAP file has no index. `mcap recover` adds one.")
    decoders, counts = {}, dict[str, int]()
    for number, channel in summary.channels.items():
        decoders[number] = _decoder(channel.message_encoding, summary.schemas.get(channel.schema_id))
        if decoders[number]:
            messages = summary.statistics.channel_message_counts.get(number, 0)
            counts[channel.topic] = counts.get(channel.topic, 0) + messages
    channels = {topic.strip("/"): Channel(count, partial(read, topic)) for topic, count in counts.items()}
    return channels, [channel.topic for channel in summary.channels.values() if channel.topic not in counts]


def _decoder(encoding: str, schema: Schema | None) -> _Decoder | None:
    if encoding == "json":
        return json.loads
    if schema and schema.encoding in ("ros1msg", "ros2msg"):
        package, *_, name = schema.name.split("/")
        store, kind = get_typestore(Stores.EMPTY), f"{package}/msg/{name}"
        store.register(get_types_from_msg(schema.data.decode(), kind))
        return partial(store.deserialize_ros1 if encoding == "ros1" else store.deserialize_cdr, typename=kind)
    return DecoderFactory().decoder_for(encoding, schema)
