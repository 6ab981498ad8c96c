"""Robot logs, each written here by its format's own library or from its specification."""

import json
import struct

import numpy as np
import pytest
from google.protobuf.type_pb2 import Field
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import Writer
from mcap_protobuf.writer import Writer as ProtobufWriter
from numpy.testing import assert_array_equal

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest_adapters.tables import open_table
from tests.support.bags import BAGS, RECORDED, Bag
from tests.support.tables import nanoseconds

NAN = np.nan
MS = SECOND // 1000


def read(path, *names):
    rows = open_table(path).read(names, time="time")
    return [rows.times / MS, *rows.numbers.values()]


@pytest.mark.parametrize("name", BAGS)
def test_topics_are_on_their_own_stamps(tmp_path, name):
    with Bag(tmp_path, name) as bag:
        bag.point("/fast", recorded=0, stamp=5000, x=1)
        bag.point("/fast", recorded=100, stamp=5100, x=2)
        bag.number("/plain", recorded=150, value=7)
        bag.point("/fast", recorded=200, stamp=5200, x=3)
        bag.point("/slow/fix", recorded=900, stamp=5100, x=9)
    assert_array_equal(
        read(bag.path, "fast.point.x", "slow/fix.point.x", "plain.data"),
        [[5000, 5100, 5150, 5200], [1, 2, NAN, 3], [NAN, 9, NAN, NAN], [NAN, NAN, 7, NAN]],
    )
    assert open_table(bag.path).read(["plain.data"], time="time").times.tolist() == [RECORDED + 150 * MS]


def test_a_topic_on_another_clock_or_with_no_stamp_set_is_placed_as_it_was_recorded(tmp_path):
    with Bag(tmp_path, "run.mcap") as bag:
        for at in (0, 100, 200):
            bag.point("/a", recorded=at, stamp=5000 + at, x=at)
        bag.point("/b", recorded=50, stamp=9_000_000, x=1)
        bag.point("/c", recorded=60, stamp=0, x=1)
    opened = open_table(bag.path)
    rows = opened.read(["a.point.x", "b.point.x", "c.point.x"], time="time")
    assert (rows.times // MS).tolist() == [5000, 5050, 5060, 5100, 5200]
    assert [note[:11] for note in opened.notes()] == ["b is placed"]


def test_frames_and_joints_go_by_name_and_not_by_position(tmp_path):
    with Bag(tmp_path, "run.db3") as bag:
        bag.transforms(1, {("odom", "base"): 1, ("map", "odom"): 50})
        bag.transforms(2, {("map", "odom"): 51})
        bag.transforms(3, {("odom", "base"): 3})
        bag.joints(1, {"hip": 1, "knee": 50})
        bag.joints(2, {"knee": 51, "hip": 2})
    assert_array_equal(read(bag.path, "tf/odom/base.transform.translation.x"), [[1, 3], [1, 3]])
    assert_array_equal(read(bag.path, "joint_states.position.knee"), [[1, 2], [50, 51]])


def test_mcap_with_json_and_ros_1_channels(tmp_path):
    with (path := tmp_path / "run.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        text, unknown = writer.register_channel("/cell", "json", 0), writer.register_channel("/x", "cbor", 0)
        ros = writer.register_channel(
            "/load", "ros1", writer.register_schema("std_msgs/Float64", "ros1msg", b"float64 data")
        )
        writer.add_message(text, MS, json.dumps({"volts": [3, 4], "scan": [0] * 999}).encode(), MS)
        writer.add_message(ros, 2 * MS, struct.pack("<d", 0.5), MS)
        writer.add_message(unknown, MS, b"\1", MS)
        writer.finish()
    assert open_table(path).names == ["cell.volts.0", "cell.volts.1", "load.data"]
    assert "/x is left out" in open_table(path).notes()[0]
    assert_array_equal(read(path, "cell.volts.1", "load.data"), [[1, 2], [4, NAN], [NAN, 0.5]])


def test_mcap_with_protobuf_keeps_its_zeros(tmp_path):
    with ProtobufWriter(str(path := tmp_path / "run.mcap")) as writer:
        for number in (0, 4):
            writer.write_message("/field", Field(number=number), log_time=(1 + number) * MS)
    assert_array_equal(read(path, "field.number"), [[1, 5], [0, 4]])


def ulog():
    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    def data(number, microseconds, *volts):
        return message("D", struct.pack("<HQ2f", number, microseconds, *volts))

    return b"".join(
        [
            b"ULog\x01\x12\x35\x01" + bytes(8),
            message("F", b"battery:uint64_t timestamp;float[2] cell;"),
            *(message("A", struct.pack("<BH", number, number) + b"battery") for number in (0, 1)),
            *(data(0, 20_000_000, 1, 2), data(1, 20_002_000, 8, 9), data(0, 20_005_000, 3, NAN)),
        ]
    )


def test_ulog_instances_are_apart_and_in_microseconds(tmp_path):
    (path := tmp_path / "flight.ulg").write_bytes(ulog())
    assert_array_equal(
        read(path, "battery.cell.1", "battery/1.cell.0"),
        [[20_000, 20_002, 20_005], [2, NAN, NAN], [NAN, 8, NAN]],
    )


def gpx(*tracks):
    body = "".join(f"<trk><trkseg>{points}</trkseg></trk>" for points in tracks)
    return f'<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1" xmlns:g="urn:g">{body}</gpx>'


UNTIMED = '<trkpt lat="1" lon="2"><ele>3</ele></trkpt>'
TIMED = (
    '<trkpt lat="45.381" lon="14.144"><ele>733.623</ele><time>2025-03-14T09:00:00+01:00</time>'
    "<extensions><g:more><g:hr>120</g:hr></g:more></extensions></trkpt>"
)


def test_gpx(table):
    opened = table(gpx(UNTIMED, TIMED), "walk.gpx")
    rows = opened.read(["latitude", "longitude", "elevation", "hr"], time="time")
    assert_array_equal(list(rows.numbers.values()), [[45.381], [14.144], [733.623], [120]])
    assert rows.times.tolist() == [nanoseconds(2025, 3, 14, 8)]
    assert opened.notes() == ["points that have no time are left out: 1"]
    assert table(gpx(UNTIMED), "walk.gpx").time_columns() == []


@pytest.fixture(scope="module")
def sound_logs(tmp_path_factory):
    logs = {"flight.ulg": ulog(), "walk.gpx": gpx(TIMED * 3).encode()}
    for name in ("run.bag", "run.db3", "run.mcap"):
        with Bag(tmp_path_factory.mktemp("bags"), name) as bag:
            bag.point("/a", recorded=0, stamp=5000, x=1)
        logs[name] = bag.path.read_bytes()
    return logs


@settings(max_examples=60, deadline=None)
@given(st.data())
def test_a_damaged_log_is_read_or_refused_by_name(table, sound_logs, data):
    name = data.draw(st.sampled_from(sorted(sound_logs)))
    whole = sound_logs[name]
    at = data.draw(st.integers(0, len(whole) - 1))
    rest = whole[at + 1 :] if data.draw(st.booleans()) else b""
    try:
        opened = table(whole[:at] + data.draw(st.binary(min_size=1, max_size=1)) + rest, name)
        assert len(opened.read(opened.names[-1:], time="time"))
    except UserError as error:
        assert name in str(error)
