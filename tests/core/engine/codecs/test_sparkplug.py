"""A host's side of Sparkplug B. The wire format itself is tested against Eclipse Tahu, with the service."""

import zlib

import numpy as np
import pytest

from streamest.engine.codecs.sparkplug import host
from streamest.engine.codecs.sparkplug.edge import rebirth_request
from streamest.engine.codecs.sparkplug.wire import Payload
from tests.support.engines import START, Driver, line

NCMD = "spBv1.0/g/NCMD/n"
BAD = {"properties": {"keys": ["engUnit", "Quality"], "values": [{}, {"type": 3, "int_value": 0}]}}


def config(device="/d", more="", estimator=""):
    source = (
        f'[sources.s]\ntopic = "spBv1.0/g/+/n{device}"\nformat = "sparkplug"\nsignals = ["x", "z", "y"]\n'
    )
    return source + more + line("x", "z", more=estimator)


class Edge:
    """A node that reports y = 2x - z by exception and by alias, a message a second."""

    def __init__(self, driver):
        self.driver, self.seq, self.session, self.aliases = driver, 0, 0, {"x": 1, "z": 2, "y": 3}

    def send(self, kind, metrics=(), device="d", lost=False):
        driver = self.driver
        driver.now += 1
        message = Payload(timestamp=(START + driver.now) * 1000, metrics=metrics)
        if kind != "NDEATH":
            message.seq, self.seq = self.seq, (self.seq + 1) % 256
        self.last = f"spBv1.0/g/{kind}/n" + f"/{device}" * kind.startswith("D"), message.SerializeToString()
        return [] if lost else driver.send(*self.last)

    def metric(self, name, value, **more):
        number = {"int_value": value % 2**32} if name == "z" else {"double_value": value}
        return {"alias": self.aliases[name]} | number | more

    def birth(self, devices=("d",), lost=False, **values):
        self.seq, values = 0, {"x": 1, "z": -1, "y": 3} | values
        answers = self.send("NBIRTH", [{"name": "bdSeq", "long_value": self.session}], lost=lost)
        metrics = [
            self.metric(n, v) | {"name": n, "datatype": 2 if n == "z" else 10} for n, v in values.items()
        ]
        for device in devices:
            answers += self.send("DBIRTH", [*metrics, {"name": "Other", "alias": 9}], device, lost)
        return answers

    def data(self, device="d", lost=False, **values):
        return self.send("DDATA", [self.metric(*item) for item in values.items()], device, lost)

    def die(self, session=None):
        return self.send("NDEATH", [{"name": "bdSeq", "long_value": session or self.session}])

    def teach(self, device="d"):
        for step in range(20):
            x, z = step % 7, step % 3 - 2
            self.data(device, x=x, z=z, y=2 * x - z)
        self.data(device, x=3, z=-1)
        return self

    @property
    def asked(self):
        return self.driver.engine.codecs["s"].requests.pop(NCMD, None) is not None


def taught(**keys):
    edge = Edge(Driver(config(**keys)))
    edge.birth()
    return edge.teach()


def said(answers):
    return [round(a["value"], 2) if a["quality"] == "good" else a["quality"] for a in answers]


def test_a_value_stands_and_any_change_renews_the_estimate():
    edge = taught()
    edge.driver.now += 86_400
    assert said(edge.data(x=4) + edge.data(z=-2)) == [9, 10]
    assert (edge.asked, edge.driver.reasons("s")) == (False, {})


def test_only_a_target_that_is_sent_as_data_is_learned():
    edge = taught()
    edge.data(x=5)
    assert said(edge.birth(y=1000)) == ["stale", 3]
    assert edge.driver.learned == 20


def test_a_death_ends_the_values_unless_it_is_an_earlier_session_s():
    edge = taught()
    assert said(edge.die(session=7) + edge.data(x=4)) == [9]
    assert said(edge.die()) == ["stale"]
    edge.aliases = {"x": 2, "z": 3, "y": 1}
    assert said(edge.birth() + edge.data(x=4) + edge.send("DDEATH")) == [3, 9, "stale"]


@pytest.mark.parametrize("fault", [{"is_null": True}, BAD, {"string_value": "n/a"}], ids=str)
def test_a_null_or_bad_metric_ends_its_value(fault):
    edge = taught()
    answers = edge.send("DDATA", [{"alias": 2, "int_value": 0} | fault]) + edge.data(x=4) + edge.data(z=0)
    assert said(answers) == ["stale", "stale", 8]


def test_a_historical_metric_teaches_and_is_never_the_present():
    edge = taught()
    edge.die()
    edge.driver.now += 100
    edge.birth()
    old = {"is_historical": True, "timestamp": (START + 50) * 1000}
    assert edge.send("DDATA", [edge.metric(n, v, **old) for n, v in {"x": 6, "z": 0, "y": 12}.items()]) == []
    assert (said(edge.data(x=4)), edge.driver.learned) == ([9], 21)


def test_a_result_with_an_earlier_stamp_is_paired_with_the_inputs_of_then():
    edge = taught()
    drawn = (START + edge.driver.now) * 1000 + 500
    edge.data(x=6)
    assert said(edge.send("DDATA", [edge.metric("y", 7, timestamp=drawn)]) + edge.data(x=2)) == [13, 5]
    assert edge.driver.learned == 21


def test_a_clock_that_is_set_back_is_followed():
    edge = taught()
    for x in range(12):
        answers = edge.send("DDATA", [edge.metric("x", x % 7, timestamp=(START - 3600 + x) * 1000)])
        assert said(answers) == [2 * (x % 7) + 1]
    assert answers[0]["t"] == (START - 3600 + 11) * 1000


def test_a_gap_ends_every_value_and_asks_for_a_rebirth_ever_more_seldom():
    edge = taught()
    assert said(edge.data("other", x=1) + edge.data(x=4) + edge.driver.send(*edge.last)) == [9]
    edge.data(z=-2, lost=True)
    assert said(edge.data("other", x=1)) == ["stale"]
    asked = [step for step in range(40) if (edge.asked, edge.data(x=2, z=0)) == (True, [])]
    assert asked == [0, 2, 6, 14, 30]
    assert said(edge.birth()) == [3]


def test_an_unknown_alias_asks_for_a_rebirth():
    edge = taught()
    assert (edge.send("DDATA", [{"alias": 9}]), edge.asked) == ([], False)
    assert (said(edge.send("DDATA", [{"alias": 5}])), edge.asked) == (["stale"], True)


def test_a_passive_source_asks_nothing_and_goes_on_as_values_come_again():
    edge = taught(more="passive = true\n")
    edge.data(z=-2, lost=True)
    edge.driver.engine.codecs["s"].greet(0)
    assert said(edge.data(x=4) + edge.data(z=0)) == ["stale", "stale", 8]
    assert not edge.asked


def test_a_node_that_does_not_answer_a_rebirth_is_taken_for_dead():
    edge = taught(estimator='every = "1s"')
    edge.driver.send(NCMD, rebirth_request(0))
    assert said(edge.driver.wait_until(edge.driver.now + 3))[-1] == "stale"


def test_aliases_and_values_survive_a_restart_but_not_a_change_of_metrics():
    edge = taught()
    edge.driver.restart()
    assert (said(edge.data(x=4)), edge.asked) == ([9], False)
    edge.driver.restart(config().replace('["x", "z", "y"]', '{ x = "x", z = "Other", y = "y" }'))
    assert (edge.data(x=5), edge.asked) == ([], True)


def test_a_node_s_death_is_that_of_all_its_devices():
    edge = Edge(Driver(config("/{key}")))
    edge.birth(devices="ab")
    edge.send("DBIRTH", [{"name": "Unrelated", "alias": 20}], "c")
    edge.teach("a").teach("b")
    assert [(a["topic"][-1], a["quality"]) for a in edge.die()] == [("a", "stale"), ("b", "stale")]
    assert edge.driver.engine.keys == ["a", "b"]


def test_a_retained_birth_is_not_believed():
    edge = Edge(Driver(config()))
    edge.birth(lost=True)
    edge.driver.send(*edge.last, retained=True)
    assert (edge.data(x=1), edge.asked) == ([], True)


def test_past_the_limits_nothing_is_kept(monkeypatch):
    monkeypatch.setattr(host, "MOST_SENDERS", 2)
    edge = Edge(Driver(config("/{key}")))
    edge.birth(devices="abc")
    assert (edge.driver.engine.keys, edge.driver.reasons("s")) == (["a", "b"], {"too_many_keys": 1})
    inflating = Payload(uuid="SPBV1.0_COMPRESSED", body=zlib.compress(bytes(10**7)))
    for payload in (inflating.SerializeToString(), b"\x12\x00" * 100_001):
        edge.driver.send("spBv1.0/g/DDATA/n/a", payload)
    assert edge.driver.reasons("s") == {"too_many_keys": 1, "unreadable": 1, "too_large": 1}


@pytest.mark.parametrize("seed", range(5))
def test_whatever_is_lost_no_good_answer_is_wrong(seed):
    random, edge = np.random.default_rng(seed), taught()
    now, good = {"x": 3, "z": -1}, 0
    for _ in range(600):
        event, lost = random.random(), random.random() < 0.03
        if event < 0.02:
            edge.driver.restart()
        elif event < 0.04:
            edge.die()
            edge.session += 1
        if 0.02 <= event < 0.07 or edge.asked:
            edge.aliases = dict(zip("xzy", random.permutation([1, 2, 3]).tolist(), strict=True))
            answers = edge.birth(lost=lost and edge.seq != 2, **now, y=999)  # else seq could not show it
        else:
            changed = {"x": int(random.integers(7))} if event < 0.8 else {"z": int(random.integers(-2, 1))}
            now |= changed
            answers = edge.data(lost=lost, **changed, y=2 * now["x"] - now["z"])
        assert set(said(answers)) <= {"stale", 2 * now["x"] - now["z"]}
        good += bool(answers) and answers[-1]["quality"] == "good"
    assert good > 400
