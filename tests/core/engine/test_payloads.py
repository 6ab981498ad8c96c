import json
import math
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamest.engine.config import Config, Source
from streamest.engine.messages import Message
from streamest.engine.plan import Plan, SourcePlan
from streamest.engine.sensors.feed import Feed
from streamest.engine.sensors.intake import Intake
from streamest.engine.time.stamps import to_nanoseconds
from tests.support.engines import ONE_SOURCE, Driver, line, models


@pytest.mark.parametrize(
    "case", sorted(Path(__file__).with_name("devices").iterdir()), ids=lambda path: path.stem
)
def test_a_device_is_read_by_config_alone(case):
    written = tomllib.loads(case.read_text())
    source = Source(topic="device", **written["source"])
    first, *_ = source.signals
    config = Config(
        sources={"s": source},
        estimators={"e": {"kind": "tracker", "inputs": [first + "@1s"], "target": first}},
    )
    intake = Intake(source, max_payload=1000)
    feed = Feed(SourcePlan(config, "s", [Plan(config, "e")]), "", intake.tally)
    for message in written["messages"]:
        before, read = intake.tally.reasons.copy(), []
        for sample in intake.read(Message("device", message["payload"].encode(), 0)):
            intake.convert(sample)
            for _ in feed.take(sample, None, 0, "answered"):
                values = {
                    n: v for n, v in zip(source.signals, sample.values, strict=True) if math.isfinite(v)
                }
                read += [values | ({"time": sample.time} if sample.stamp else {})] if values else []
        assert read == message.get("samples", [])
        assert list(intake.tally.reasons - before) == ([message["counted"]] if "counted" in message else [])


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        *(
            (text, "unreadable")
            for text in (b"???", b"NaN", b"unavailable", b"", b"\xff\xfe", b"5", b"[" * 100_000)
        ),
        *(
            (b'{"t": 20, "x": %s, "y": 1}' % x, "unreadable")
            for x in (b"NaN", b'"N"', b"1e999", b"1e200", b"[1]", b'""')
        ),
        *(
            (b'{"t": %s, "x": 1, "y": 1}' % t, "bad_time")
            for t in (b'"soon"', b"true", b"1e30", b"NaN", b"null")
        ),
        (b'{"x": 1, "t": "%s!"}' % (b" " * 500_000), "bad_time"),
        (b" " * (2**20 + 1), "too_large"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_payload_is_counted_and_changes_no_model(payload, reason):
    driver = Driver(ONE_SOURCE + line("x"))
    driver.teach()
    before = models(driver.engine)
    assert {answer["quality"] for answer in driver.send("s", payload, at=20)} <= {"stale"}
    assert driver.reasons("s") == {reason: 1}
    assert driver.engine.tallies["source", "s"].rejected == 1
    assert models(driver.engine) == before


documents = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["t", "x", "y", "sec", "nanosec"]), inner)
    ),
    max_leaves=8,
)


@given(st.lists(documents, max_size=10))
def test_no_document_raises_or_breaks_an_estimator(payloads):
    driver = Driver(ONE_SOURCE + line("x"))
    for payload in payloads:
        for answer in driver.send("s", payload):
            json.dumps(answer, allow_nan=False)
    assert "error" not in driver.reasons("e")


@pytest.mark.parametrize(
    "stamp", [1641667732350000001, "2022-01-08T18:48:52.350000001Z", {"sec": 5, "nanosec": 1}, 0.1, "12"]
)
def test_a_time_is_echoed_as_it_was_spelled(stamp):
    (answer,) = Driver(ONE_SOURCE + line("x")).send("s", {"t": stamp, "x": 1})
    assert repr(answer["t"]) == repr(stamp)


@given(st.datetimes(datetime(2002, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))
def test_every_spelling_of_a_moment_agrees(moment):
    micro = int(moment.replace(microsecond=0).timestamp()) * 10**6 + moment.microsecond
    spellings = [
        moment.isoformat(),
        moment.replace(tzinfo=None).isoformat(" "),
        moment.timestamp(),
        micro,
        micro * 1000,
    ]
    assert {to_nanoseconds(spelling) for spelling in spellings} == {micro * 1000}


@pytest.mark.parametrize(
    "stamp", ["2024-03-13T20:05:07.25", "2024-03-13,20:05:07,25+00:00", "20240313T200507.250Z"]
)
def test_only_the_seconds_have_a_fraction(stamp):
    assert to_nanoseconds(stamp) == 1710360307_250_000_000
    assert to_nanoseconds("2024-03-13,20:05:07") == 1710360307 * 10**9
    with pytest.raises(ValueError, match="not a time"):
        to_nanoseconds("2024-03-13T20:05.5")


def test_a_sample_of_bad_quality_can_be_sent_again_as_good():
    driver = Driver(ONE_SOURCE + 'quality = "q"\n' + line("x"))
    for quality in ("bad", "good"):
        driver.send("s", [{"t": 1, "x": 1, "y": 2, "q": quality}])
    assert (driver.learned, driver.reasons("s")) == (1, {"bad_quality": 1})
