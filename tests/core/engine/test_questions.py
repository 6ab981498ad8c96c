import json

import pytest

from streamest.engine.questions import Questions
from tests.support.engines import ONE_SOURCE, Driver, line, models


@pytest.fixture
def driver():
    driver = Driver(
        ONE_SOURCE.replace('"s"', '"in/{key}"') + line("x", more='questions = true\npublish = "out/{key}"')
    )
    driver.teach("in/a")
    return driver


def test_a_question_is_answered_point_by_point_and_changes_nothing(driver):
    before = models(driver.engine)
    topic, reply = Questions(driver.engine).reply("out/a/ask", b'{"id": "p", "points": [1, 2.5, 20]}')
    reply = json.loads(reply)
    assert (topic, reply["id"], reply["quality"]) == ("out/a/reply", "p", ["good", "good", "extrapolating"])
    assert reply["value"] == pytest.approx([2, 5, 40], abs=0.02)
    assert models(driver.engine) == before
    assert Questions(driver.engine).reply("in/a", b"{}") is None


def test_a_model_that_its_measurements_contradict_gives_no_good_reply():
    driver = Driver(ONE_SOURCE + line("x", more='questions = true\npublish = "out"\nlearn_when = "x < 7"'))
    driver.teach()
    driver.send("s", {"t": 20, "x": 7, "y": 99}, at=20)
    _, reply = Questions(driver.engine).reply("out/ask", b'{"points": [1, 20]}')
    assert json.loads(reply)["quality"] == ["inconsistent", "extrapolating"]


@pytest.mark.parametrize(
    ("key", "payload", "cause"),
    [
        ("a", b"?", "a question is"),
        ("a", b'{"points": [NaN]}', "finite"),
        ("a", b'{"points": [1e200]}', "finite"),
        ("a", json.dumps({"points": [1] * 1001}).encode(), "1000 points"),
        ("a", b" " * 300_000, "bytes"),
        ("a", b'{"points": [[1, 2]]}', "each point is [x]"),
        ("b", b'{"points": [1]}', "no such unit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_question_that_cannot_be_answered_gets_its_cause(driver, key, payload, cause):
    _, reply = Questions(driver.engine).reply(f"out/{key}/ask", payload)
    assert cause in json.loads(reply)["error"]
    assert driver.engine.keys == ["a"]
