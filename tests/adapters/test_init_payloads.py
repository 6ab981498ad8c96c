"""`init` recognises payloads, and the source that it writes reads them rightly."""

import json
import math
import subprocess

import pytest
from paho.mqtt import publish

from streamest.core.errors import UserError
from streamest.engine.codecs.sparkplug.edge import EdgeNode
from streamest.engine.config import parse_config
from streamest.engine.messages import Message
from streamest.engine.sensors.intake import Intake
from streamest.engine.topics import key_among
from streamest_adapters.starter.payloads.topics import from_topics
from streamest_adapters.starter.plan import make_plan
from streamest_adapters.starter.sample import read_sample
from streamest_adapters.starter.template import config_text
from streamest_adapters.tables import TableOptions
from tests.support.services import STREAMEST

T = 1_800_000_000


def encoded(payload):
    return payload if isinstance(payload, bytes) else json.dumps(payload).encode()


def source_of(sample):
    text = config_text("rig", sample, make_plan(sample, None, [], None), None, "mqtt://127.0.0.1")
    return parse_config(text).sources["samples"]


def readings(source, messages):
    """By key, seconds from T, and signal."""
    intake, found = Intake(source, 1 << 20), {}
    for topic, payload in messages:
        if (key := key_among(topic, source.topics)) is not None:
            for sample in intake.read(Message(topic, encoded(payload), T * 10**9)):
                intake.convert(sample)
                values = zip(source.signals, sample.values, strict=True)
                found |= {
                    (sample.key or key, sample.time // 10**9 - T, n): v for n, v in values if math.isfinite(v)
                }
    return found


def telegraf(name, fields, **tags):
    return {"fields": fields, "name": name, "tags": tags, "timestamp": T}


A_B = {("", 0, "a"): 1, ("", 0, "b"): 2}
TWO_UNITS = {("u", 0, "a"): 1, ("u", 0, "b"): 2, ("v", 0, "a"): 3, ("v", 0, "b"): 4}
FILES = {
    "names and values.json": (
        {"timestamp": T, "values": [{"id": "PLC.a[0]", "v": 1, "q": True}, {"id": "b", "v": 2, "q": False}]},
        {("", 0, "PLC.a[0]"): 1},
    ),
    "with their own times.json": (
        {
            "timestamp": T + 9,
            "values": [{"id": n, "v": v, "q": True, "t": T + t} for n, v, t in [("a", 1, 0), ("b", 2, 0)]],
        },
        A_B,
    ),
    "a bare list.json": ([{"name": "a", "value": 1}, {"name": "b", "value": 2}], A_B),
    "parallel arrays.json": (
        {"times": [T, T + 1], "a": [1, 3], "b": [2, None]},
        A_B | {("", 1, "a"): 3},
    ),
    "a device's batch.json": (
        {"device_id": "u", "rows": [{"ts": T, "a": 1, "b": 2}]},
        {("u", 0, "a"): 1, ("u", 0, "b"): 2},
    ),
    "two units.json": (
        [{"t": T, "place": "u", "a": 1, "b": 2}, {"t": T, "place": "v", "a": 3, "b": 4}],
        TWO_UNITS,
    ),
    "kinds.json": ([{"type": "data", "a": 1, "b": 2}, {"type": "setpoint", "a": 9}], A_B),
    "telegraf.json": (
        {"metrics": [telegraf("cpu", {"idle": v}, host="h", cpu=cpu) for cpu, v in [("c0", 1), ("c1", 2)]]},
        {("h", 0, "c0 idle"): 1, ("h", 0, "c1 idle"): 2},
    ),
    "hosts.lp": (b'm,host=u a=1,b=2i,s="x" %d\nm,host=v a=3,b=4i %d\n' % (T, T), TWO_UNITS),
    "measurements.txt": (b"a,site=n value=1 %d\nb,site=n value=2 %d\n" % (T, T), A_B),
    "pack.json": ([{"bn": "urn:dev:1:", "bt": T, "n": "a", "v": 1}, {"n": "b", "v": 2}], A_B),
}


@pytest.mark.parametrize("name", FILES)
def test_a_sample_payload_is_recognised(tmp_path, name):
    payload, right = FILES[name]
    (tmp_path / name).write_bytes(encoded(payload))
    source = source_of(read_sample(tmp_path / name, TableOptions(), None, None, []))
    assert readings(source, [("rig/sample", payload)]) == right


def births(*devices):
    node = EdgeNode("g", "n")
    return [
        message
        for name, a, b in devices
        for message in node.report(name, {"a": a, "b": b, "mode": "x"}, T * 10**9)
    ]


TAGS = [("u", "a", 1), ("u", "b", 2), ("v", "a", 3), ("v", "b", 4)]
HEARD = {
    "p/{tag}": ([("p/a", b"1"), ("p/b", b"2"), ("p/status", b"online")], A_B),
    "p/{key}/{tag}": ([(f"p/{u}/{n}", {"name": n, "value": v, "ts": T}) for u, n, v in TAGS], TWO_UNITS),
    "telegraf/{key}/opcua": (
        [(f"telegraf/{u}/opcua", f"opcua,host={u},id=ns\\=3 {n}={v} {T}".encode()) for u, n, v in TAGS],
        TWO_UNITS,
    ),
    "all": (
        [("all", {"device": u, "tag": n, "v": v, "t": T}) for u, n, v in TAGS] + [("other", b"1")],
        TWO_UNITS,
    ),
    "spBv1.0/g/+/n/d": (births(("d", 1.0, 2.0)), A_B),
    "spBv1.0/g/+/n/{key}": (births(("u", 1.0, 2.0), ("v", 3.0, 4.0)), TWO_UNITS),
}


@pytest.mark.parametrize("topic", HEARD)
def test_what_is_heard_is_recognised(topic):
    (messages, right), heard = HEARD[topic], {}
    for own, payload in messages:
        heard.setdefault(own, []).append(encoded(payload))
    source = source_of(from_topics(heard, None, None, []))
    assert (source.topic, readings(source, messages)) == (topic, right)


def test_a_birth_in_a_file_names_the_metrics(tmp_path):
    (tmp_path / "birth.bin").write_bytes(births(("d", 1.0, 2.0))[1][1])
    source = source_of(read_sample(tmp_path / "birth.bin", TableOptions(), None, None, []))
    assert (source.format, source.paths) == ("sparkplug", {"a": "a", "b": "b"})


def test_of_very_many_tags_the_chosen_are_kept(tmp_path):
    (tmp_path / "many.json").write_text(
        json.dumps({"values": [{"id": f"t{n}", "v": n} for n in range(5000)]})
    )
    sample = read_sample(tmp_path / "many.json", TableOptions(), None, None, ["t4999"])
    assert (len(sample.paths), sample.paths["t4999"]) == (1000, "values[id=t4999].v")


def test_data_with_no_birth_is_explained():
    with pytest.raises(UserError, match="no Sparkplug birth"):
        from_topics({"spBv1.0/g/DDATA/n/d": [b""]}, None, None, [])


def test_init_listens_to_a_broker(broker):
    publish.multiple([(f"p/{tag}", "1.5", 1, True) for tag in "ab"], "127.0.0.1", broker.port)
    command = [*STREAMEST, "init", broker.url, "--listen", "1s", "--target", "a", "--out", "-"]
    config = parse_config(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert (config.broker.url, config.subscriptions) == (broker.url, ["p/a", "p/b"])
    assert config.estimators["a"].inputs == ("b",)
