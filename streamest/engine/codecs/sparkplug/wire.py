"""Sparkplug's topics, and as much of its protobuf schema as is used. Other fields are skipped."""

import zlib
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from streamest.engine.codecs.codec import MOST_SAMPLES, Unreadable

NAMESPACE = "spBv1.0"
REBIRTH, SESSION, QUALITY = "Node Control/Rebirth", "bdSeq", "Quality"
GOOD, BAD, STALE = 192, 0, 500
SEQUENCE_LENGTH = 256
MILLISECOND = 10**6
# Data types.
INT8, INT16, INT32, INT64, DOUBLE, BOOLEAN, STRING = 1, 2, 3, 4, 10, 11, 12

_COMPRESSED = "SPBV1.0_COMPRESSED"
_LARGEST_INFLATED = 2 << 20

# Each field's number and type. A list is a repeated field, and the fields *_value are one of a kind.
_SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Payload": {
        "timestamp": (1, "uint64"),
        "metrics": (2, ["Metric"]),
        "seq": (3, "uint64"),
        "uuid": (4, "string"),
        "body": (5, "bytes"),
    },
    "Metric": {
        "name": (1, "string"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "string"),
        "template_value": (18, "Template"),
    },
    "PropertySet": {"keys": (1, ["string"]), "values": (2, ["PropertyValue"])},
    "PropertyValue": {"type": (1, "uint32"), "int_value": (3, "uint32"), "long_value": (4, "uint64")},
    "Template": {"metrics": (2, ["Metric"]), "is_definition": (5, "bool")},
}


class Address(NamedTuple):
    """A topic's levels. A node's own messages have no device."""

    group: str
    kind: str
    node: str
    device: str = ""

    @classmethod
    def of(cls, topic: str) -> "Address | None":
        namespace, *levels = topic.split("/")
        return cls(*levels) if namespace == NAMESPACE and len(levels) in (3, 4) and all(levels) else None

    @property
    def topic(self) -> str:
        return "/".join([NAMESPACE, *filter(None, self)])

    @property
    def commands(self) -> str:
        """The topic of its node's commands."""
        return Address(self.group, "NCMD", self.node).topic


def _payload_class() -> Any:
    types = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", syntax="proto2")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number, label=types.LABEL_OPTIONAL)
            if isinstance(kind, list):
                field.label, (kind,) = types.LABEL_REPEATED, kind
            if kind in _SCHEMA:
                field.type, field.type_name = types.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = types.Type.Value(f"TYPE_{kind.upper()}")
            if name.endswith("_value"):
                field.oneof_index = 0
        if "int_value" in fields:
            message.oneof_decl.add(name="value")
    pool = (
        descriptor_pool.DescriptorPool()
    )  # of our own, so that an application's copy of the schema can load
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def parse(payload: bytes) -> Any:
    """Raises Unreadable."""
    try:
        message = Payload.FromString(payload)
        if message.uuid == _COMPRESSED:
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # DEFLATE or GZIP, by its header
            inflated = inflater.decompress(message.body, _LARGEST_INFLATED)
            if not inflater.eof:
                raise Unreadable(f"a compressed payload is cut short, or over {_LARGEST_INFLATED:,} bytes")
            message = Payload.FromString(inflated)
    except (DecodeError, zlib.error):
        raise Unreadable("the payload is not Sparkplug B") from None
    if len(message.metrics) > MOST_SAMPLES:
        raise Unreadable(f"a payload has over {MOST_SAMPLES:,} metrics", "too_large")
    return message
