import math

import numpy as np
import pytest

from streamest import TolRegressor
from streamest.core.errors import UserError
from streamest.engine.config import parse_config
from streamest_sim import Reading, Rig, faults

CONFIG = """
[sources.fast]
topic = "fast"
time = "t"
signals = ["x"]
max_age = "3s"

[sources.lab]
topic = "lab"
time = "t"
signals = ["y"]

[estimators.line]
kind = "tol"
inputs = ["x"]
target = "y"
y_error = 0.1
"""
CHAINED = """
[sources.estimates]
topic = "streamest/streamest/line"
time = "t"
signals = { guess = "value" }

[estimators.second]
kind = "tol"
inputs = ["guess"]
target = "y"
y_error = 0.3
window = 20
"""


class Line:
    def __init__(self):
        self.steps, self.commands = 0, []

    def step(self, dt, command):
        self.steps += 1
        self.commands.append(command)
        x = math.sin(self.steps)
        return {"x": x, "y": Reading(1 + 2 * x + 0.09 * math.cos(7 * self.steps), 1 + 2 * x), "aside": dt}


def new(text=CONFIG, controller=None, **keys):
    return Rig(parse_config(text), Line(), controller, period="1s", **keys)


def test_a_run_equals_the_estimator_stepped_by_hand():
    run = new().run("50s")
    steps = np.arange(1, 51)
    x = np.sin(steps)
    y = 1 + 2 * x + 0.09 * np.cos(7 * steps)
    expected, trace = TolRegressor(y_error=0.1).run(x, y), run["line"]
    for field in ("value", "lower", "upper"):
        np.testing.assert_allclose(getattr(trace, field), getattr(expected, field), atol=1e-9)
    assert trace.quality.tolist() == expected.quality.tolist()
    assert (run.t.tolist(), run.seconds) == (list(range(50)), 50)
    assert run.truth["x"] == pytest.approx(x)

    errors, answered = expected.value - (1 + 2 * x), ~np.isnan(expected.value)
    assert trace.rmse == pytest.approx(np.sqrt(np.mean(errors[answered] ** 2)))
    assert trace.baseline_rmse == pytest.approx(np.sqrt(np.mean((np.roll(y, 1) - 1 - 2 * x)[answered] ** 2)))
    assert trace.worst_good_error == pytest.approx(np.abs(errors[expected.quality == "good"]).max())
    assert trace.coverage == 1
    assert trace.share("warming") == np.mean(~answered)


def test_figures_with_nothing_to_go_on_pass_no_comparison():
    trace = new().run("1s")["line"]
    assert np.isnan([trace.rmse, trace.baseline_rmse, trace.coverage, trace.worst_good_error]).all()


def test_the_controller_sees_each_step_and_drives_the_next():
    def controller(readings, estimates):
        return estimates["line"].seq, readings["x"], readings["aside"]

    rig = new(controller=controller)
    rig.run("3s")
    assert rig.plant.commands == [None, (1, math.sin(1), 1), (2, math.sin(2), 1)]
    assert rig.latest("line").compatibility == "strong"


def test_silence_is_stale_until_it_ends():
    rig = new()
    assert rig.latest("line").reason == "no estimate has arrived"
    rig.run("30s")
    rig.silence("x", lasting="10s")
    rig.silence("y")
    assert rig.run("11s")["line"].quality.tolist() == ["good"] * 2 + ["stale"] * 8 + ["good"]
    rig.silence("fast")
    rig.run("1h", until=lambda: rig.latest("line").quality == "stale")
    assert rig.t == 44
    rig.run("1s")
    assert rig.latest("line").reason == "x: silent for over 3 s"


def test_a_dead_service_expires_and_its_backlog_is_learned_but_not_answered():
    rig, unbroken = new(), new()
    rig.run("30s")
    rig.stop()
    assert rig.run("20s")["line"].quality.tolist() == ["good"] * 2 + ["stale"] * 18
    expired = rig.latest("line")
    assert (expired.reason, expired.value, expired.seq) == ("the last estimate has expired", None, 30)

    before = rig.engine
    rig.restart()
    assert rig.engine is not before
    assert rig.latest("line").quality == "stale"
    unbroken.run("50s")
    assert rig.run("20s")["line"].value.tolist() == unbroken.run("20s")["line"].value.tolist()
    assert rig.model("line") == unbroken.model("line")
    assert rig.model("line")["samples"] == 70


def test_a_periodic_estimator_steps_on_the_virtual_clock():
    rig = new(CONFIG + 'every = "250ms"')
    rig.run("30s")
    assert (rig.latest("line").seq, rig.latest("line").quality) == (120, "good")
    rig.stop()
    rig.run("1min")
    rig.restart()
    assert rig.run("5s")["line"].share("good") == 1


def test_estimates_and_models_reach_the_sources_that_subscribe():
    models = '[sources.models]\ntopic = "streamest/streamest/line/model"\nsignals = { slope = "coef.1" }\n'
    rig = new(CONFIG + CHAINED + models)
    rig.run("30s")
    assert rig.run("30s")["second"].rmse < 0.1
    assert rig.engine.tallies["source", "models"].received == 12


def test_an_estimator_that_feeds_itself_without_end_is_refused():
    source = CHAINED.replace("streamest/streamest/line", "loop").replace('time = "t"', "feedback = true")
    rig = new(CONFIG + source.replace('"value"', '"seq"') + 'publish = "loop"')
    rig.send(guess=1)
    with pytest.raises(UserError, match="answers its own estimates"):
        rig.run("1s")


def test_refits_that_estimates_depend_on_are_adopted_and_recorded(tmp_path):
    rig = new(
        CONFIG.replace('"tol"', '"fuzzy"').replace("y_error = 0.1", 'model = "a + b*x"\nrefit_every = "20s"')
    )
    rig.run("1min")
    assert rig.run("30s")["line"].rmse < 0.05
    rig.save(tmp_path / "run.jsonl")
    assert (tmp_path / "run.jsonl").read_text().count('"summary"') == 5


def test_a_switch_freezes_learning():
    rig = new(CONFIG + 'learn_when = "teach"\n[sources.panel]\ntopic = "panel"\nsignals = { teach = "." }')
    rig.send(teach=True)
    rig.run("20s")
    rig.send(teach=False)
    rig.run("20s")
    assert rig.model("line")["samples"] == 20


def test_a_fleets_config_gets_one_unit():
    rig = new(CONFIG.replace('topic = "', 'topic = "{key}/'), key="r2")
    assert rig.model("line") is None
    rig.run("30s")
    assert (rig.latest("line").quality, [*rig.engine.keys]) == ("good", ["r2"])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (faults.repeats(0.3), "repeat"),
        (faults.reordering(0.3, by="2s"), "late"),
        (faults.clock_reset(by=-7200), "clock_reset"),
    ],
)
def test_the_engine_counts_faults_of_timing(fault, reason):
    rig = new()
    rig.run("30s")
    rig.inject("fast", fault)
    rig.run("30s")
    assert set(rig.counts("fast")) == {reason}


def test_only_a_failure_is_saved(tmp_path):
    rig, path = new(), tmp_path / "failed.jsonl"
    with rig.saving_failure(path):
        rig.run("5s")
    assert not path.exists()
    with pytest.raises(AssertionError) as caught, rig.saving_failure(path):
        assert rig.latest("line").quality == "lost"
    assert str(path) in caught.value.__notes__[0]
    assert len(path.read_text().splitlines()) == 1 + 2 * 5


@pytest.mark.parametrize(
    ("signals", "words"),
    [(1.5, "must give a dict"), ({"x": "high"}, "x must be a number"), ({"u": 1}, "config reads x, y")],
)
def test_a_plant_that_does_not_fit_is_named(signals, words):
    rig = new()
    rig.plant.step = lambda dt, command: signals
    with pytest.raises(UserError, match=words):
        rig.run("2s")


@pytest.mark.parametrize(
    "mistake", [lambda rig: rig.latest("z"), lambda rig: rig.send(z=1), lambda rig: rig.counts("z")]
)
def test_an_unknown_name_is_refused(mistake):
    with pytest.raises(UserError, match="'z'"):
        mistake(new())
