import json

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from streamest.core.errors import UserError
from streamest.engine.config import parse_config
from streamest_adapters.cli.init import init
from streamest_adapters.starter.geometry import period_of
from streamest_adapters.tables import open_table
from streamest_sim import curves
from streamest_sim.lagging import lagging
from tests.support.bags import Bag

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
        if text is not None:
            (tmp_path / name).write_text(text, encoding="utf-8")
        result = CliRunner().invoke(app, [name, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        config = parse_config((tmp_path / "rig.toml").read_text(encoding="utf-8"))
        (estimator,) = config.estimators.values()
        run.config, run.said = config, result.output
        return config.sources.get("samples"), estimator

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


ROW = np.arange(50)
A, B = NOISE[:2, :50]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("X", ROW),
        ("packet", (ROW + 240) % 256),
        ("header.seq", 3 * ROW),
        ("run", ROW // 20),
        ("received timestamp", 1.7e9 + ROW),
        ("uptime_ms", 100 * ROW + 7),
        ("Validity", ROW % 2),
        ("b.Quality", np.where(ROW % 9, 192, 24)),
    ],
)
def test_counters_stamps_and_qualities_are_neither_inputs_nor_targets(run, name, cells):
    columns = {"time_s": ROW, "a": A, "b": B, name: cells}
    assert plan(run(csv(**columns))[1]) == ("piecewise", ["a"], "b")
    assert repr(name) in run.said
    assert run(csv(**columns), "--input", name, "--force")[1].inputs == (name,)


@pytest.mark.parametrize(
    ("name", "cells"),
    [("I", NOISE[2, :50]), ("N", ROW * 37 % 11), ("quality", ROW * 37 % 7), ("pump_status", ROW // 9 % 2)],
)
def test_readings_with_such_names_are_used(run, name, cells):
    assert run(csv(a=A, **{name: cells}, y=B))[1].inputs == ("a", name)
    assert "1 s apart" in run.said


def test_a_quality_column_is_obeyed(run):
    source, _ = run(
        csv(a=A, a_status=np.where(ROW % 9, "Good", "Bad"), b=B, quality=np.where(ROW % 7, 192, 0))
    )
    (whole, both), (own, (signal,)) = source.qualities
    assert (signal, own.accepts("Good"), own.accepts("Bad")) == ("a", True, False)
    assert ("b" in both, whole.accepts("192"), whole.accepts("0")) == (True, True, False)


def test_a_doubtful_unit_is_asked_for(run):
    text = csv(timestamp=20_000_000 + 5000 * ROW, a=A, b=B)
    with pytest.raises(UserError, match=r"5000 s apart.*--time-unit"):
        run(text)
    assert run(text, "--time-unit", "us")[0].time_unit == "us"


def test_a_repeated_name_matters_only_if_it_is_used(run):
    text = "u,a,u,b\n1,2,3,4\n2,1,4,7\n"
    assert plan(run(text)[1]) == ("piecewise", ["a"], "b")
    with pytest.raises(UserError, match="could be any of the columns"):
        run(text, "--input", "u", "--force")


def test_devices_become_a_fleet(run):
    text = csv(t=ROW // 2, room=["attic", "cellar"] * 25, a=A, b=B)
    assert run(text)[0].key == "room"
    assert run(text, "--key", "no", "--force")[0].key is None
    with pytest.raises(UserError, match="takes both"):
        run(csv(t=ROW // 4, site=["p", "p", "q", "q"] * 12 + ["p"] * 2, room=["a", "c"] * 25, a=A, b=B))


def test_very_many_tags_must_be_chosen_from(run):
    text = "time,tag,value\n" + "".join(f"{t},tag{n},{t * n}\n" for t in range(3) for n in range(2000))
    with pytest.raises(UserError, match=r"2,000 tags.*--target"):
        run(text)
    assert [*run(text, "--target", "tag7", "--input", "tag9")[0].signals] == ["tag7", "tag9"]


WALK = NOISE[0].cumsum()
TICK = np.arange(2000)


@pytest.mark.parametrize(
    ("kept", "values", "on_change"),
    [
        (np.diff(WALK // 3, prepend=0) != 0, WALK, True),
        (TICK % 700 == 0, WALK, True),
        (TICK % 400 < 300, np.cumsum(NOISE[0] * (TICK % 400 < 300)), True),
        (TICK % 400 < 300, WALK, False),
        (TICK % 30 == 0, WALK, False),
    ],
    ids=["deadband", "set point", "rests", "outages", "slow"],
)
def test_an_input_that_is_written_on_change_is_told_from_one_that_fails(run, kept, values, on_change):
    run(csv(t=TICK, steady=NOISE[1], x=pl.Series(np.where(kept, values, np.nan)).fill_nan(None), y=NOISE[2]))
    held = [signal for source in run.config.sources.values() if source.on_change for signal in source.signals]
    assert held == ["x"] * on_change


@pytest.mark.parametrize(
    ("name", "values", "period"),
    [
        ("y", np.degrees(PHASE) % 360, 360),
        ("y", (PHASE + np.pi) % (2 * np.pi) - np.pi, 2 * np.pi),
        ("heading (deg)", 5 * NOISE[1] % 360, 360),
        ("heading", 90 + NOISE[1], 360),
        ("y", 180 + 179 * np.sin(PHASE), None),
        ("y", 350.0 * (np.sin(PHASE) > 0), None),
        ("y", np.argsort(NOISE[1]) % 360, None),
        ("yaw_rate", 20 * NOISE[1], None),
    ],
)
def test_an_angle_that_wraps_gets_its_period(name, values, period):
    assert period_of(name, values) == period


def test_a_place_on_the_globe_explains_a_height(run):
    place = {"GPS lon": 14 + np.cos(PHASE) / 99, "GPS lat": 45 + np.sin(PHASE) / 99}
    _, estimator = run(csv(**place, alt_m=PHASE, speed=NOISE[0]))
    assert plan(estimator) == ("tracker", ["GPS lat", "GPS lon"], "alt_m")
    assert estimator.geographic


def test_the_period_reaches_the_method(run):
    _, estimator = run(csv(x=np.cos(PHASE), y=np.degrees(PHASE) % 360), "--kind", "tracker")
    assert estimator.target_period == 360


def test_each_topic_of_a_log_is_a_source(run, tmp_path):
    with Bag(tmp_path, "rig.bag") as bag:
        for n in range(20):
            bag.point("/pose", recorded=10 * n, stamp=5000 + 10 * n, x=A[n], y=B[n])
            if n % 5 == 0:
                bag.number("/depth", recorded=10 * n, value=n)
    assert plan(run(None, name="rig.bag")[1]) == ("piecewise", ["pose.point.x"], "pose.point.y")
    assert "depth (4)" in run.said
    run(None, "--force", "--target", "depth.data", "--input", "pose.point.x", name="rig.bag")
    assert {name: source.time for name, source in run.config.sources.items()} == {
        "pose": "header.stamp",
        "depth": None,
    }


@pytest.mark.parametrize("late", [True, False])
def test_a_memory_is_written_only_if_it_helps(run, late):
    x, y, _ = lagging(2000)
    y = y if late else x[:, 0] + 0.3 * NOISE[0]
    lab = [value if row % 20 == 0 else None for row, value in enumerate(y.tolist())]
    _, estimator = run(csv(t=60.0 * np.arange(2000), a=x[:, 0], b=x[:, 1], c=x[:, 2], y=lab))
    assert bool(estimator.settings.memory) == late
    assert ("'a': gain" if late else "Found no delay") in run.said
