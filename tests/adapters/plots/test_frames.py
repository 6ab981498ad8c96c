"""What the live page shows, given the messages heard and the time."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from streamest.engine.config import parse_config
from streamest_adapters.plots.live.board import MOST_FOLLOWED, Board
from streamest_adapters.plots.live.frames import Frames

RIG = """
max_keys = 30
sources.s = { topic = "in", time = "t", signals = ["x", "y"] }
sources.lab = { topic = "lab", time = "t", signals = ["z"] }
estimators.e = { kind = "tracker", inputs = ["x"], target = "y", publish = "out" }
"""
FLEET = RIG.replace('"in"', '"in/{key}"').replace('"out"', '"out/{key}"')
LATE = RIG.replace('target = "y"', 'target = "z"')


class Scene:
    """A board that is caught up, with a service that is online, unless a test says otherwise."""

    def __init__(self, config=RIG):
        self.board = Board(parse_config(config, "rig"))
        self.frames = Frames(self.board)
        self.wait_until(1000)

    def wait_until(self, now):
        self.now = self.board.caught_up = now
        self.status()

    def send(self, topic, body, retain=False):
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.board.take(SimpleNamespace(topic=topic, payload=payload, retain=retain), self.now)

    def status(self, state="online", **fields):
        self.send("streamest/rig/status", {"state": state, "started": 0, "connection": "a"} | fields)

    def answer(self, topic="out", value=5, retain=False, **fields):
        estimate = {"t": 0, "seq": 1, "value": value, "lower": value - 1, "upper": value + 1}
        self.send(topic, estimate | {"quality": "good", "reason": None, "valid_for": 60} | fields, retain)

    def frame(self, unit="", drawn=()):
        return self.frames.frame(self.now, unit, 60, drawn)

    def card(self, unit="", drawn=()):
        return self.frame(unit, drawn)["cards"][0]

    def ages(self, chart="time"):
        """The measurements, by how many seconds ago they are drawn."""
        layers = self.card()["layers"][chart]
        ages = (layers["view"]["x"][1] - layers["measured"]["x"]) / 1000
        return dict(zip(ages.round(2).tolist(), layers["measured"]["y"].tolist(), strict=True))


def expired(scene):
    scene.wait_until(1061)


def offline(scene):
    scene.status("offline")


def restarted(scene):
    scene.status("starting")
    scene.status("online")


def silent(scene):
    scene.now = scene.board.caught_up = 1006


def no_broker(scene):
    scene.board.caught_up = None


def behind(scene):
    scene.now = 1002


@pytest.mark.parametrize("mishap", [expired, offline, restarted, silent, no_broker, behind])
def test_an_estimate_that_no_longer_stands_never_looks_good(mishap):
    scene = Scene(FLEET)
    scene.send("in/a", {"t": 0, "x": 2})
    scene.answer("out/a")
    card = scene.card()
    assert (card["quality"], card["value"], card["bounds"]) == ("good", "5", "4 to 6")
    assert card["layers"]["model"]["position"]["x"] == [2]

    mishap(scene)
    assert scene.frame()["units"] == [["a", "stale"]]
    card = scene.card()
    assert (card["quality"], card["value"], card["bounds"]) == ("stale", "–", "")
    assert card["reason"] and not card["layers"]["model"]["position"]["x"]

    scene.wait_until(scene.now + 5)
    card = scene.card()
    layers = card["layers"]["time"]
    assert card["quality"] == "stale"
    assert (layers["strip"]["right"] < layers["view"]["x"][1] - 4000).all()


def test_what_is_read_from_a_backlog_is_not_taken_for_new():
    scene = Scene()
    scene.now += 4
    scene.answer(valid_for=3)
    scene.wait_until(scene.now)
    assert scene.card()["reason"] == "the last estimate expired 1.0 s ago"


def test_a_retained_estimate_is_ignored():
    scene = Scene()
    scene.answer(retain=True)
    assert scene.card()["quality"] == "stale"


@pytest.mark.parametrize(
    "junk", [b"", b"\xff", b"[]", b"7", b'{"curve": 3}', b'{"curve": {"x": [[1]], "y": []}}']
)
def test_junk_on_any_topic_changes_nothing(junk):
    scene = Scene()
    scene.answer()
    for topic in ("in", "out", "out/model", "streamest/rig/status"):
        scene.send(topic, junk)
    assert scene.card()["quality"] == "good"
    assert scene.card()["layers"]["model"]["line"]["xs"] == []


def test_the_position_is_that_of_the_sample_answered():
    scene = Scene(RIG.replace('["x"]', '["x@2s"]'))
    for t in range(10):
        scene.send("in", {"t": t, "x": 10 * t})
    scene.answer(t=7, value=3)
    position = scene.card()["layers"]["model"]["position"]
    assert (position["x"], position["y"]) == ([50], [3])


@pytest.mark.parametrize("speed", [1, 600])
def test_a_late_measurement_goes_back_to_its_own_sample(speed):
    scene = Scene(LATE)
    for second in range(10):
        scene.wait_until(1000 + second)
        scene.send("in", {"t": second * speed, "x": 1})
        scene.answer(t=second * speed, value=second)
    scene.send("lab", {"t": 4 * speed, "z": 4.5})
    assert scene.ages() == {5: 4.5}
    assert scene.ages("residual") == {5: 0.5}


def test_a_residual_waits_for_the_estimate_of_its_sample():
    scene = Scene()
    scene.answer(value=100)
    scene.wait_until(1001)
    scene.send("in", {"t": 1, "x": 1, "y": 5.25})
    assert scene.ages("residual") == {}
    scene.wait_until(1002)
    scene.answer(t=1)
    assert scene.ages("residual") == {1: 0.25}


def test_the_samples_of_one_message_are_spread_over_their_times():
    scene = Scene()
    scene.send("in", [{"t": t, "x": 1, "y": t} for t in range(3)])
    assert scene.ages() == {2: 0, 1: 1, 0: 2}


def test_jitter_on_the_way_does_not_move_a_sample():
    scene = Scene()
    for t, delay in enumerate([0, 0.3, 0]):
        scene.wait_until(1000 + t + delay)
        scene.send("in", {"t": t, "x": 1, "y": t})
    assert list(scene.ages()) == pytest.approx([2, 1, 0], abs=0.03)


def test_a_reason_outlasts_its_estimates():
    scene = Scene()
    for quality, reason in [("ambiguous", "two fit"), ("ambiguous", "three fit"), ("good", None)]:
        scene.answer(quality=quality, reason=reason)
    assert [episode[1:] for episode in scene.card()["episodes"]] == [["ambiguous", "×2", "three fit"]]


def test_a_model_is_sent_only_when_it_is_new():
    scene = Scene()
    scene.send("out/model", {"curve": {"x": [[1], [2]], "y": [3, 4]}})
    mark = scene.card()["mark"]
    assert "line" not in scene.card(drawn=[mark])["layers"]["model"]
    scene.send("out/model", {"curve": {"x": [[1], [2]], "y": [3, 5]}})
    assert np.array_equal(scene.card(drawn=[mark])["layers"]["model"]["line"]["ys"], [[3, 5]])


def test_sources_show_their_rate_age_and_rejects():
    scene = Scene()
    source = {"rejected": 2, "age": 0.004, "reasons": {"unreadable": 2}, "examples": {"unreadable": "no"}}
    for second in range(4):
        scene.wait_until(1000 + second)
        scene.status(sources={"s": source | {"received": 5000 + 250 * second}})
    assert scene.frame()["sources"][0] == ["250/s", "4 ms", "5,750", "2", "2 unreadable: no"]
    scene.status(sources={"s": source | {"received": 5750, "age": 30}})
    assert scene.frame()["sources"][0][:2] == ["0.0/s", "30.0 s"]


def test_a_fleet_keeps_every_units_estimate_and_few_pasts():
    scene = Scene(FLEET.replace('target = "y"', 'target = "z"'))
    assert scene.card()["quality"] == "stale"
    for unit in range(40):
        scene.answer(f"out/r{unit}", value=unit)
    assert [key for key, _ in scene.frame()["units"]] == [f"r{unit}" for unit in range(30)]
    assert [scene.card(f"r{unit}")["value"] for unit in range(30)] == [str(unit) for unit in range(30)]
    assert len(scene.board.pasts) == MOST_FOLLOWED + 1
    scene.send("lab", {"t": 0, "z": 7})  # shared by all units
    assert scene.card("r29")["layers"]["time"]["measured"]["y"].tolist() == [7]


def test_a_kilohertz_stream_fills_neither_memory_nor_frames():
    scene = Scene()

    def stream(seconds):
        for second in seconds:
            scene.wait_until(1000 + second)
            for t in (second + np.arange(1000) / 1000).tolist():
                scene.now = 1000 + t
                scene.send("in", b'{"t": %f, "x": 1, "y": %f}' % (t, t))
                scene.answer(t=round(t, 6), value=t)
        assert len(scene.card()["layers"]["time"]["measured"]["y"]) <= 601
        return len(pickle.dumps((scene.board.pasts, scene.board.units)))

    full = stream(range(11))
    assert stream(range(11, 16)) < full + 1000
