import pytest

from streamest.engine.config import Source
from streamest.engine.messages import Message
from streamest.engine.sensors.intake import Intake
from streamest.engine.topics import key_in
from streamest_sim.faults import Packet
from streamest_sim.sender import Sender
from streamest_sim.simulation import START

STAMP = START + 20_000_000


@pytest.mark.parametrize(
    "keys",
    [
        {"signals": ["a", "b"], "time": "t"},
        {"signals": {"a": "."}},
        {"signals": {"a": "0", "b": "1"}, "time": "2"},
        {"signals": {"a": "pose.at.0", "b": "pose.at.1"}, "time": "header.stamp", "time_unit": "ms"},
        {"signals": {"a": r"dotted\.key"}, "time": "t", "time_unit": "ns"},
        {"signals": {"a": {"scale": 0.1, "offset": -273.15}}, "time": "t", "id": "meta.id"},
        {"signals": ["a"], "time": "t", "samples": "body.rows", "quality": "q"},
        {"signals": {"a": "."}, "samples": "."},
        {"signals": ["a"], "quality": {"path": "status", "good": [192]}},
    ],
    ids=str,
)
def test_a_source_reads_what_its_sender_wrote(keys):
    source = Source(topic="site/+/{key}/#", **keys)
    sender, intake = Sender(source, "r2"), Intake(source, 1000)
    values = {name: 1.5 + place for place, name in enumerate(source.signals)}
    assert key_in(sender.topic, source.topic) == "r2"
    for stamp in (STAMP, STAMP + 1000):
        (sent,) = sender.messages(Packet(values, stamp))
        (sample,) = intake.read(Message(*sent, arrival=7))
        intake.convert(sample)
        assert sample.values == pytest.approx(list(values.values()))
        assert sample.time == (stamp if source.time else 7)
