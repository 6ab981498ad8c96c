"""JSON as gateways send it, line protocol and SenML: what each reads, refuses, and writes."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamest.engine.codecs.codec import MOST_SAMPLES
from streamest.engine.codecs.line import MEASUREMENT, field_value, points, write_point
from streamest.engine.codecs.paths import choosing
from streamest.engine.config import Source
from streamest.engine.messages import Message
from streamest.engine.sensors.intake import Intake
from streamest.engine.topics import key_among
from streamest_sim.faults import Packet
from streamest_sim.sender import Sender
from tests.support.engines import START, Driver, line

SECRET = "hunter2"
SOURCES = {
    "chosen": {"time": "t", "signals": {"a": "values[id=PLC.a].v", "b": "values[id=PLC.b].v"}},
    "chosen twice": {"signals": {n: f"[kind=ai][tags.name={n}].fields.v" for n in "ab"}, "time": "t"},
    "elements": {
        "samples": "values",
        "time": "t",
        "quality": "q",
        "signals": {n: f"[id={n}].v" for n in "ab"},
    },
    "labelled": {"time": "t", "key": "meta.unit", "where": {"type": ["data", 7]}, "signals": ["a", "b"]},
    "tag level": {
        "topic": "plant/{key}/{tag}",
        "value": "v",
        "time": "t",
        "signals": {"a": "FT 1", "b": "x/y"},
    },
    "bare tags": {"topic": "plant/{tag}/state", "signals": ["a", "b"]},
    "line": {"format": "line", "key": "site", "where": {MEASUREMENT: "pump 1"}, "signals": ["a", "b"]},
    "line by tag": {
        "format": "line",
        "quality": "q",
        "signals": {n: f"[sensor={n}].the value" for n in "ab"},
    },
    "senml": {"format": "senml", "key": "bn", "signals": {"a": "flow", "b": "level"}},
    "sparkplug": {"format": "sparkplug", "topic": "spBv1.0/g/+/n/{key}", "signals": {"a": "In/A", "b": "B"}},
    "sparkplug node": {"format": "sparkplug", "topic": "spBv1.0/g/NDATA/n", "signals": ["a", "b"]},
}


def intake_of(**keys):
    return Intake(Source(**{"topic": "s"} | keys), max_payload=1 << 20)


def read(intake, payload, topic="s"):
    """Each sample's key, seconds from the start, and finite readings."""
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    samples = intake.read(Message(topic, data, START * 10**9))
    for sample in samples:
        intake.convert(sample)
    return [
        (s.key, s.time / 10**9 - START, [v if math.isfinite(v) else None for v in s.values]) for s in samples
    ]


@pytest.mark.parametrize("name", SOURCES)
@given(st.lists(st.floats(-1e100, 1e100), min_size=2, max_size=2))
def test_what_is_written_is_read(name, values):
    intake, found = intake_of(**SOURCES[name]), {}
    sender = Sender(intake.source, "r 2,=")
    for topic, payload in sender.messages(Packet(dict(zip("ab", values, strict=True)), START * 10**9)):
        topic_key = key_among(topic, intake.source.topics)
        for key, time, row in read(intake, payload, topic):
            assert (key or topic_key, time) == ("r 2,=" * intake.source.keyed, 0)
            found |= {slot: value for slot, value in enumerate(row) if value is not None}
    assert found == dict(enumerate(values))
    assert not intake.tally.reasons


@pytest.mark.parametrize("name", SOURCES)
def test_no_damaged_payload_raises_or_is_quoted(name):
    random, source = np.random.default_rng(0), intake_of(**SOURCES[name]).source
    codec, sender = (intake := Intake(source, 1000)).codec, Sender(source, "r2")
    pieces = [
        SECRET.encode(),
        b"\\",
        b'"',
        b"\n",
        b"[",
        b"{}",
        b"[]",
        b"null",
        b",",
        b"=",
        b" ",
        b"\xff",
        b"9" * 30,
    ]
    for step in range(1500):
        for topic, payload in sender.messages(Packet({"a": 1.5, "b": step}, (START + step) * 10**9)):
            for _ in range(random.integers(3)):
                at, cut = random.integers(len(payload) + 1), random.integers(4)
                piece = pieces[random.integers(len(pieces))] if random.random() < 0.6 else random.bytes(cut)
                payload = payload[:at] + piece + payload[at + cut :]
            for sample in intake.read(Message(topic, payload, START * 10**9)):
                assert len(sample.values) == 2
                assert abs(sample.time) < 2**63
                assert all(
                    type(v) is float and (abs(v) <= 1e100 or not math.isfinite(v)) for v in sample.values
                )
            words = " ".join(intake.tally.examples.values())
            assert SECRET not in words
            assert "raised" not in words
    json.dumps(codec.export_state())


def test_the_order_of_a_list_does_not_matter_and_a_missing_tag_is_absent():
    intake = intake_of(**SOURCES["chosen"])
    a, b, other = {"id": "PLC.a", "v": 1}, {"id": "PLC.b", "v": "2"}, {"id": "PLC", "v": 9}
    for values, row in [([a, b], [1, 2]), ([other, b, 5, a], [1, 2]), ([b, other], [None, 2])]:
        assert read(intake, {"t": START, "values": values}) == [(None, 0, row)]
    assert read(intake, {"t": START, "values": [a, a | {"v": 3}]}) == []
    assert "several elements" in intake.tally.examples["unreadable"]


@given(st.text(min_size=1))
def test_any_name_can_be_chosen(name):
    intake = intake_of(signals={"a": f"values{choosing('id', name)}.v"})
    assert read(intake, {"values": [{"id": f"{name}.", "v": 1}, {"id": name, "v": 2}]}) == [(None, 0, [2])]


def test_elements_with_their_own_times_and_qualities_are_joined_in_time_order():
    rows = [("a", 1, 1, True), ("a", 0, 2, True), ("b", 0, 3, True), ("b", 1, 4, False)]
    values = [{"id": name, "t": START + t, "v": v, "q": q} for name, t, v, q in rows]
    assert read(intake_of(**SOURCES["elements"]), {"values": values}) == [
        (None, 0, [2, 3]),
        (None, 1, [1, None]),
    ]


def test_parallel_arrays_are_a_sample_for_each_time():
    intake = intake_of(time="t", key="unit", quality="ok", signals=["a", "b", "c"])
    payload = {"unit": 7, "t": [START, START + 1, START + 2], "a": [1, 2, 3], "b": [4, None, 6], "c": 9}
    assert read(intake, payload | {"ok": [True, True, False]})[:2] == [
        ("7", 0, [1, 4, None]),
        ("7", 1, [2, None, None]),
    ]
    assert read(intake, payload | {"ok": True})[2] == ("7", 2, [3, 6, 9])
    assert read(intake, payload | {"b": [4, 5]}) == []
    assert intake.tally.examples["unreadable"] == "'b' has 2 values for 3 times"


def test_a_filter_and_a_key_are_found_in_a_sample_or_outside_its_array():
    intake = intake_of(samples="rows", key="unit", where={"type": "data"}, signals=["a"])
    rows = [{"a": 1}, {"a": 2, "unit": "v"}, {"a": 3, "type": "test"}]
    assert read(intake, {"unit": "u", "type": "data", "rows": rows}) == [("u", 0, [1]), ("v", 0, [2])]
    assert read(intake, {"unit": "u", "rows": rows}) == read(intake, {"type": "data", "rows": rows[:1]}) == []
    assert intake.tally.reasons.keys() == {"filtered", "bad_key"}


def test_json_on_several_lines_is_an_array():
    payload = b'{"t":%d,"a":1}\n{"t":%d,"a":2}\n' % (START, START + 1)
    assert read(intake_of(time="t", signals=["a"]), payload) == [(None, 0, [1]), (None, 1, [2])]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (r"m a=1,b=-2i", [1, -2]),
        (r"m a=1.5e3,b=7u", [1500, 7]),
        (r"m a=t,b=FALSE", [1, 0]),
        (r'm a="2.5",b="ON"', [2.5, 1]),
        (r'm s="x,a=9 \" b=9\\",a=1', [1, None]),
        (r"m\ a=9,a=9,t\,b\==x\ b\=9 b=2", [None, 2]),
        (r"m x\ a=9,b=2", [None, 2]),
        ('m s="two\nlines a=9",a=1\r\n', [1, None]),
        ("# a=9\n\n  m a=1\nm b=2\n", [1, 2]),
        ("m a=1.2.3,b=nan", [None, None]),
    ],
)
def test_line_protocol_is_read_as_its_reference_says(text, row):
    assert read(intake_of(format="line", signals=["a", "b"]), text.encode()) == [(None, 0, row)]


@pytest.mark.parametrize("digits", [0, 3, 6, 9])
def test_a_line_s_stamp_has_any_precision(digits):
    payload = b"m a=1 %d" % ((START - 5) * 10**digits)
    assert read(intake_of(format="line", signals=["a"]), payload) == [(None, -5, [1])]


@given(st.text('ab ,="é#', min_size=1), st.text(st.characters(codec="utf-8", exclude_characters="\n")))
def test_any_name_and_text_survive_a_line(name, text):
    (point,) = points(write_point({MEASUREMENT: f"m{name}", name: name}, {name: text}, 5))
    assert point.labels() == {MEASUREMENT: f"m{name}", name: name}
    assert (field_value(point.fields[name]), point.stamp) == (text, 5)


def test_the_series_of_two_devices_are_not_merged():
    payload = b"cpu,host=a load=1 %d\ncpu,host=b load=2 %d" % (START, START)
    mixed, keyed = (intake_of(format="line", signals=["load"], key=key) for key in (None, "host"))
    assert (read(mixed, payload), mixed.tally.rejected) == ([(None, 0, [None])], 1)
    assert read(keyed, payload) == [("a", 0, [1]), ("b", 0, [2])]


def test_senml_s_base_fields_apply_until_they_are_replaced():
    pack = [
        {"bn": "urn:dev:ow:1:", "bt": START, "bv": 100, "n": "flow", "v": 1, "u": "l/s"},
        {"n": "level", "vb": True},
        {"n": "flow", "t": -2.5, "v": 2},
        {"bn": "urn:dev:ow:2:", "bv": 0, "bs": 10, "bt": 0, "n": "flow", "t": -1, "s": 3},
    ]
    assert read(intake_of(**SOURCES["senml"]), pack) == [
        ("urn:dev:ow:1", -2.5, [102, None]),
        ("urn:dev:ow:2", -1, [13, None]),
        ("urn:dev:ow:1", 0, [101, 1]),
    ]
    assert read(intake_of(format="senml", signals={"a": "urn:dev:ow:2:flow"}), pack) == [(None, -1, [13])]


@pytest.mark.parametrize(
    ("format", "payload", "cause"),
    [
        ("senml", b'[{"n":"a","v":1,"scale_":2}]', "unreadable"),
        ("senml", b'[{"bver":26,"n":"a","v":1}]', "unreadable"),
        ("senml", b'[{"n":"a","v":1,"t":1e30}]', "bad_time"),
        ("senml", b"[%s{}]" % (b"{}," * MOST_SAMPLES), "too_large"),
        ("line", b"m a=1\n" * (MOST_SAMPLES + 1), "too_large"),
        ("line", b"m a=1 9999999999999999999", "bad_time"),
        ("line", b'm a="' + b'\\"' * 400_000, "unreadable"),
        ("line", b"m" + b",t=1" * 200_000, "unreadable"),
        ("line", b'{"a": 1}', "unreadable"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_past_a_limit_a_payload_is_refused(format, payload, cause):
    intake = intake_of(format=format, signals=["a"])
    assert (read(intake, payload), intake.tally.reasons) == ([], {cause: 1})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"topic": "a/{key}", "key": "unit"}, "not both"),
        ({"value": "v"}, "needs a {tag}"),
        ({"topic": "a/{tag}", "signals": ["a+b"]}, "goes into a topic"),
        ({"format": "line", "time": "t"}, "time has no meaning"),
        ({"format": "senml", "quality": "q"}, "no quality"),
        ({"format": "sparkplug"}, "spBv1.0/GROUP"),
        ({"format": "sparkplug", "topic": "spBv1.0/g/+/n/+"}, "several devices"),
    ],
)
def test_a_source_that_cannot_work_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        intake_of(**{"signals": ["a"]} | keys)


def test_tags_on_their_own_topics_are_paired_though_their_bytes_are_equal():
    source = '[sources.s]\ntopic = "p/{tag}"\nvalue = "v"\ntime = "t"\nsignals = ["x", "z", "y"]\n'
    driver, random = Driver(source + line("x", "z")), np.random.default_rng(0)
    assert driver.engine.config.subscriptions == ["p/x", "p/y", "p/z"]
    for t, (x, z) in enumerate(random.integers(4, size=(60, 2)).tolist()):
        sent = [("x", x), ("z", z), ("y", 2 * x - z)]
        answers = [a for tag, v in sent for a in driver.send(f"p/{tag}", {"t": START + t, "v": v}, at=t)]
        assert t < 30 or [a["value"] for a in answers] == [pytest.approx(2 * x - z, abs=0.01)]
    assert driver.reasons("s") == {}


@pytest.mark.parametrize(("format", "payload"), [("line", b"m x=1"), ("senml", b'[{"n":"x","v":1}]')])
def test_a_retained_message_without_a_stamp_is_no_reading(format, payload):
    driver = Driver(f'[sources.s]\ntopic = "s"\nformat = "{format}"\nsignals = ["x", "y"]\n' + line("x"))
    assert (driver.send("s", payload, retained=True), driver.reasons("s")) == ([], {"retained": 1})


def test_a_line_s_quality_code_is_a_whole_number():
    intake = intake_of(format="line", signals=["a"], quality={"path": "q", "good": [192]})
    assert [read(intake, b"m a=1,q=%di" % code)[0][2] for code in (192, 0)] == [[1], [None]]
