import json

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from streamest.core.errors import UserError
from streamest.engine.config import parse_config
from streamest_adapters.cli.init import init
from streamest_adapters.tables import open_table
from streamest_sim import curves

PHASE = np.linspace(0, 8 * np.pi, 2000)
NOISE = np.random.default_rng(0).normal(size=(3, len(PHASE)))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(init)

    def run(text, *options, name="rig.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        result = CliRunner().invoke(app, [name, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        config = parse_config((tmp_path / "rig.toml").read_text(encoding="utf-8"))
        (estimator,) = config.estimators.values()
        return config.sources["samples"], estimator

    return run


def csv(**columns):
    return pl.DataFrame(columns).write_csv()


def plan(estimator):
    return estimator.kind, list(estimator.inputs), estimator.target


@pytest.mark.parametrize(
    ("truth", "order", "kind"),
    [
        (np.sin(PHASE), slice(None), "tracker"),
        (np.sin(PHASE), slice(500), "tracker"),
        (np.sin(PHASE), np.argsort(NOISE[1]), "piecewise"),
        (np.cos(PHASE) ** 2, slice(None), "piecewise"),
    ],
    ids=["loop", "one lap", "shuffled loop", "function"],
)
def test_the_tracker_is_for_branches_along_an_ordered_path(run, truth, order, kind):
    x, y = np.cos(PHASE)[order], (truth + 0.05 * NOISE[0])[order]
    source, estimator = run(csv(t=np.arange(len(x)), x=x, y=y, truth=truth[order]))
    assert plan(estimator) == (kind, ["x"], "y")
    assert source.time == "t"


@pytest.mark.parametrize("curve", [curves.ellipse, curves.spiral, curves.figure_of_eight])
def test_noisy_simulated_curves_get_the_tracker(run, curve):
    samples = curve(1000, noise=0.3, laps=5)
    assert plan(run(csv(t=np.arange(1000), **samples._asdict()))[1]) == ("tracker", ["x"], "y")


def test_branches_that_another_input_explains_are_not_a_loop(run):
    a, b = np.cos(PHASE), NOISE[1].cumsum() / 10
    assert plan(run(csv(a=a, b=b, c=a + b))[1]) == ("piecewise", ["a", "b"], "c")


def test_seal_friction(run, real_data):
    source, estimator = run((real_data / "pneumatic_friction.csv").read_text())
    assert plan(estimator) == ("tracker", ["position_mm"], "force_N")
    assert (source.time, source.time_unit) == ("t_ms", "ms")


def test_words_constants_empty_columns_and_counters_are_not_inputs(run):
    source, estimator = run("i,T,note,fixed,lab,flow\n1,21.5,ok,1,,3\n2,20.5,ok,1,,4\n3,22.5,odd,1,,Bad\n")
    assert plan(estimator) == ("piecewise", ["T"], "flow")
    assert source.time is None
    assert "note" not in source.signals


def test_options_choose(run):
    options = ["--target", "A", "--input", "c", "--input", "b", "--kind", "tol", "--y-error", "0.5"]
    source, estimator = run(
        "clock;a;b;c\n1;1,234;2;3\n2;2;1;5\n", *options, "--time", "clock", "--decimal", ","
    )
    assert plan(estimator) == ("tol", ["c", "b"], "a")
    assert (source.time, estimator.y_error) == ("clock", 0.5)


def test_long_form_leads_with_the_most_frequent_tag(run):
    lines = [
        f"{t},{tag},{t % 7}\n"
        for t in range(20)
        for tag, gap in [("a", 5), ("b", 1), ("y", 9)]
        if t % gap == 0
    ]
    assert plan(run("time,tag,value\n" + "".join(lines))[1]) == ("piecewise", ["b", "a"], "y")


def test_any_name_is_quoted_and_found_again(run, tmp_path):
    names = ['say "hi" \\', "FIC.101/PV #1", "T@inlet", "line\nbreak\x7f", "température °C 🌡"]
    source, estimator = run(pl.DataFrame(NOISE[0, :50].reshape(10, 5), names).write_csv())
    table = open_table(tmp_path / "rig.csv")
    assert [table.find(signal) for signal in (*estimator.inputs, estimator.target)] == names
    (sample,) = source.codec().decode("", json.dumps(dict.fromkeys(names, 1)).encode(), arrival=0)
    assert sample.values == [1] * 5


@pytest.mark.parametrize(
    ("payload", "seconds", "values"),
    [
        ({"Time": "1970-01-01T00:00:07", "ENERGY": {"Power": 4, "Voltage": "230"}, "Unit": "C"}, 7, [4, 230]),
        ({"src": "plug", "params": {"ts": 7, "switch:0": {"apower": 4, "output": True}}}, 7, [4, 1]),
        ({"header": {"stamp": {"sec": 7, "nanosec": 0}}, "position": [4, 5]}, 7, [4, 5]),
        ({"metrics": [{"timestamp": 7, "fields": {"a.b": 4, "c": 5}}]}, 7, [4, 5]),
        ([{"t": 7, "x": 4, "y": 5}], 7, [4, 5]),
        ([4, 5], 0, [4, 5]),
        (21.5, 0, [21.5]),
    ],
    ids=["Tasmota", "Shelly", "ROS", "Telegraf", "array of samples", "array of numbers", "bare number"],
)
def test_the_config_decodes_its_payload(run, payload, seconds, values):
    source, _ = run(json.dumps(payload, indent=2), name="rig.json")
    (sample,) = source.codec().decode("", json.dumps(payload).encode(), arrival=0)
    assert (sample.time, sample.values) == (seconds * 10**9, values)


def test_a_config_is_replaced_only_by_force(run):
    run("a,b\n1,2\n3,4\n")
    with pytest.raises(UserError, match="--force"):
        run("c,d\n1,2\n3,4\n")
    assert run("c,d\n1,2\n3,4\n", "--force")[1].target == "d"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,x\n1,2\n2,3\n", [], "an input and a target"),
        ("a,b\n1,2\n2,3\n", ["--target", "bb"], "nearest are 'b'"),
        ("a,b\n1,2\n2,3\n", ["--kind", "tol"], "--y-error"),
        ("a,b\n1,2\n2,3\n", ["--time", "when"], "no column 'when'"),
    ],
)
def test_mistakes(run, text, options, message):
    with pytest.raises(UserError, match=message):
        run(text, *options)


@pytest.mark.parametrize("names", ["t T y Y", "T t Y y"])
def test_the_usual_spelling_wins_over_another_letter_case(run, names):
    columns = {"t": np.arange(2000), "T": 20 + PHASE, "y": NOISE[0], "Y": NOISE[1]}
    source, estimator = run(csv(**{name: columns[name] for name in names.split()}))
    assert (source.time, sorted(estimator.inputs), estimator.target) == ("t", ["T", "Y"], "y")


def test_the_data_are_never_replaced(run):
    with pytest.raises(UserError, match="would overwrite"):
        run(csv(x=PHASE, y=NOISE[0]), "--out", "rig.csv", "--force")
