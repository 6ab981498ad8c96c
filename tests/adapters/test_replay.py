import csv
import math
import re
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamest import PiecewiseRegressor
from streamest_adapters.cli import main
from streamest_adapters.store import load_estimator
from tests.support.bags import Bag
from tests.support.engines import ONE_SOURCE, line, tags

PIECEWISE = '[estimators.e]\nkind = "piecewise"\ninputs = ["x"]\ntarget = "y"\n'
X = np.random.default_rng(0).uniform(0, 3, 400)
Y = np.sin(X) + np.random.default_rng(1).normal(0, 0.05, 400)


@pytest.fixture
def replay(tmp_path, monkeypatch, capsys):
    """Gives the `--out` rows and what was printed, or the exit status and the message."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["streamest", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, "".join(capsys.readouterr())

    def run(config, columns, *options):
        """A list for `config` is the options of `init`, which then writes it. `columns` can be a file."""
        data = "in.csv" if isinstance(columns, dict) else str(columns)
        if isinstance(columns, dict):
            rows = zip(*columns.values(), strict=True)
            (tmp_path / data).write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]))
        if isinstance(config, list):
            assert not command("init", data, "--out", "rig.toml", *config)[0]
        else:
            (tmp_path / "rig.toml").write_text(config)
        status, printed = command("replay", "rig.toml", data, "--out", "out.csv", *options)
        if status:
            return status, printed
        return list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines())), printed

    return run


def numbers(rows, column="e.value"):
    return np.array([float(row[column] or "nan") for row in rows])


def figures(printed, label):
    (row,) = re.findall(rf"^\s*{label}\s+(.*)", printed, re.MULTILINE)
    return [float(cell.replace(",", "").rstrip("%")) for cell in row.split()]


def w_and_rmse(y, estimate):
    errors = y - np.nan_to_num(estimate, nan=y.mean())
    return abs(errors).sum() / abs(y - y.mean()).sum(), math.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("sources", [ONE_SOURCE, tags("x", "y")], ids=["in blocks", "row by row"])
def test_the_answers_are_the_estimators_and_the_scores_are_theirs(replay, sources, tmp_path):
    rows, printed = replay(sources + PIECEWISE, {"x": X, "y": Y})
    expected = PiecewiseRegressor().run(X, Y)
    np.testing.assert_array_equal(numbers(rows), expected.value)
    assert [(row["t"], row["e.quality"]) for row in rows] == [
        (str(t), q) for t, q in enumerate(expected.quality)
    ]
    held = ((expected.lower <= Y) & (expected.upper >= Y))[~np.isnan(expected.lower)]
    shares = 100 * held.mean(), 100 * np.mean(expected.quality == "good")
    assert figures(printed, "e") == pytest.approx([400, *w_and_rmse(Y, expected.value), *shares], rel=1e-3)
    assert figures(printed, "last measurement") == pytest.approx(
        w_and_rmse(Y, np.r_[np.nan, Y[:-1]]), rel=1e-3
    )
    assert not list(tmp_path.glob("*.db"))


def test_a_delayed_measurement_reaches_neither_the_model_nor_the_baseline_early(replay):
    rows, printed = replay(ONE_SOURCE + PIECEWISE, {"x": X, "y": Y}, "--delay", "y=8s")
    model, said = PiecewiseRegressor(), []
    for t, x in enumerate(X):
        if t >= 8:
            model.learn(X[t - 8], Y[t - 8], receipt=said[t - 8].receipt)
        said.append(model.step(x))
    np.testing.assert_array_equal(numbers(rows), np.array([answer.value for answer in said], float))
    assert figures(printed, "e")[:3] == pytest.approx([400, *w_and_rmse(Y, numbers(rows))], rel=1e-3)
    assert figures(printed, "last measurement") == pytest.approx(
        w_and_rmse(Y, np.r_[[np.nan] * 8, Y[:-8]]), rel=1e-3
    )


def test_wild_repeated_and_missing_rows_keep_their_place_and_are_counted(replay):
    t = [*range(30), 10**8, 30, 30, 31, 86400, 86401]
    x = [*(n % 7 for n in range(30)), 1, 2, 2, "Bad", 4, 5]
    rows, printed = replay(
        ONE_SOURCE + line("x"), {"t": t, "x": x, "y": [2 * v if v != "Bad" else "" for v in x]}
    )
    assert [row["t"] for row in rows] == list(map(str, t))
    np.testing.assert_allclose(numbers(rows)[30:], [np.nan, 4, np.nan, np.nan, 8, 10], atol=0.01)
    assert all(note in printed for note in ("1 clock_jump", "1 repeat", "1 unreadable cell"))


def test_blocks_and_single_rows_agree_where_an_input_has_gaps(replay):
    columns = {"x": ["" if n % 20 == 19 else x for n, x in enumerate(X)], "y": Y, "on": np.ones(400)}
    switched = ONE_SOURCE.replace('"y"', '"y", "on"') + PIECEWISE + 'learn_when = "on"'
    assert replay(ONE_SOURCE + PIECEWISE, columns) == replay(switched, columns)


def test_signals_that_share_a_path_are_not_read_from_one_column(replay):
    status, message = replay(tags("x", "y") + line("x"), {"v": [1, 2]})
    assert (status, "'x'" in message) == (2, True)


def test_a_measurement_after_the_last_input_is_still_scored(replay):
    _, printed = replay(tags("x", "y") + line("x"), {"x": [1, 2, 3, ""], "y": [2, 4, 6, 6]})
    assert figures(printed, "e")[0] == 4


def test_a_fleet_is_told_apart_by_a_column_whose_text_stays_text(replay):
    columns = {"t": np.arange(60) // 2, "unit": ["=a", "b"] * 30, "x": np.arange(60) % 7}
    columns["y"] = columns["x"] * np.array([1, 5] * 30)
    rows, _ = replay(ONE_SOURCE.replace('"s"', '"s/{key}"') + line("x"), columns, "--key", "unit")
    assert [row["key"] for row in rows[:2]] == ["'=a", "b"]
    np.testing.assert_allclose(numbers(rows)[20:], columns["y"][20:], atol=0.01)


def test_a_periodic_estimator_answers_on_its_rows_before_their_measurements(replay):
    x = np.arange(41) % 7
    rows, _ = replay(
        ONE_SOURCE + line("x", more='every = "10s"'), {"x": x, "y": 2 * x + 9 * (np.arange(41) == 40)}
    )
    assert [int(row["t"]) for row in rows if row["e.quality"]] == [0, 10, 20, 30, 40]
    assert (rows[40]["e.quality"], numbers(rows)[40]) == ("good", pytest.approx(2 * x[40], abs=0.01))


def test_a_fuzzy_estimator_refits_in_table_time(replay):
    x = np.arange(200) % 5
    rows, _ = replay(
        ONE_SOURCE + PIECEWISE.replace("piecewise", "fuzzy"), {"x": x, "y": 1 + 2 * x + Y[:200] / 100}
    )
    assert numbers(rows)[-1] == pytest.approx(9, abs=0.05)


def test_save_state_seeds_the_service_and_never_overwrites(replay, tmp_path):
    config = ONE_SOURCE + PIECEWISE
    replay(config, {"x": X, "y": Y}, "--save-state", "--delay", "y=2s")
    assert load_estimator(tmp_path / "rig.db", "e").estimate(1).value == pytest.approx(math.sin(1), abs=0.05)
    status, message = replay(config, {"x": X, "y": -Y}, "--save-state")
    assert (status, "rig.db exists" in message) == (2, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--delay", "yy=1s"], "the nearest is 'y'"),
        (["--delay", "8s"], "--delay y=8s"),
        (["--delay", "y=soon"], "not a duration"),
        (["--delay", "x=1s"], "makes the steps"),
        (["--time", "when"], "when"),
        (["--out", "in.csv"], "would overwrite"),
    ],
)
def test_a_mistake_exits_with_one_message(replay, options, cause):
    status, message = replay(ONE_SOURCE + line("x"), {"x": [1], "y": [2]}, *options)
    assert (status, cause in message, message.count("\n")) == (2, True, 1)


@pytest.mark.parametrize("sentinel", [1.7976931348623157e308, -1e101])
def test_a_number_too_large_for_a_model_costs_only_its_own_cell(replay, sentinel):
    y = np.where(np.arange(400) == 200, sentinel, Y)
    rows, printed = replay(ONE_SOURCE + PIECEWISE, {"x": X, "y": y})
    expected = PiecewiseRegressor().run(X, np.where(y == sentinel, np.nan, y))
    np.testing.assert_array_equal(numbers(rows), expected.value)
    assert "y: 1 unreadable cell" in printed


def test_the_time_keeps_its_unit_however_its_column_is_spelled(replay):
    config = ONE_SOURCE.replace('time = "t"', 'time = "clock"\ntime_unit = "ms"') + PIECEWISE
    in_seconds, _ = replay(ONE_SOURCE + PIECEWISE, {"x": X, "y": Y}, "--delay", "y=8s")
    for options in ([], ["--time", "Clock"], ["--time", "CLOCK"]):
        rows, _ = replay(
            config, {"Clock": 1000 * np.arange(400), "x": X, "y": Y}, "--delay", "y=8s", *options
        )
        np.testing.assert_array_equal(numbers(rows), numbers(in_seconds))


def test_a_column_is_not_taken_twice_for_its_letter_case(replay):
    rows, _ = replay((ONE_SOURCE + PIECEWISE).replace('"x"', '"T"'), {"T": X, "y": Y})
    np.testing.assert_array_equal(numbers(rows), PiecewiseRegressor().run(X, Y).value)
    status, message = replay((ONE_SOURCE + PIECEWISE).replace('"x"', '"Y"'), {"y": Y})
    assert (status, "could be the signal 'Y' or 'y'" in message) == (2, True)


EXACT = ["--kind", "tol", "--y-error", "0.001", "--target", "y"]


def long_form(rows, names=("time", "tag", "value")):
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def good_answers(rows, name="e"):
    return {
        at: float(row[f"{name}.value"]) for at, row in enumerate(rows) if row[f"{name}.quality"] == "good"
    }


@pytest.mark.parametrize("seed", range(3))
def test_every_lab_result_of_a_compressed_export_is_paired_under_inits_config(replay, seed):
    random = np.random.default_rng(seed)
    moving = np.repeat(random.random((40, 2)) < 0.5, 100, axis=0)
    held = np.round(np.cumsum(random.normal(size=(4000, 2)) * moving, axis=0) / 2)
    changed = np.diff(held, axis=0, prepend=np.nan) != 0
    rows = [(10 * t, "ab"[tag], held[t, tag]) for tag in (0, 1) for t in np.flatnonzero(changed[:, tag])]
    rows += [(10 * t + 3, "y", 2 * held[t, 0] - held[t, 1]) for t in range(20, 4000, 50)]
    rows, printed = replay([*EXACT, "--time-unit", "s"], long_form(rows))
    assert (figures(printed, "y")[0], "unpaired" in printed) == (80, False)
    answers = good_answers(rows, "y")
    assert answers == pytest.approx({at: held[int(rows[at]["t"]) // 10] @ [2, -1] for at in answers}, abs=0.1)
    assert len(answers) > 0.7 * changed.any(axis=1).sum()


@pytest.mark.parametrize(
    ("cell", "ends"), [("Bad Input", True), ("NaN", False), ("", False), ("#N/A", False)]
)
def test_a_word_for_a_fault_ends_the_held_reading_and_a_filler_does_not(replay, cell, ends):
    x, z = np.arange(30) % 7, [*(np.arange(19) % 5), 3, cell, "", 1, *[2] * 7]
    y = [*(2 * x[:20] + z[:20]), *[""] * 10]
    rows, _ = replay(ONE_SOURCE.replace('"y"', '"y", "z"') + line("x", "z"), {"x": x, "z": z, "y": y})
    assert [row["e.quality"] for row in rows[20:23]] == ["stale" if ends else "good"] * 2 + ["good"]


@pytest.mark.parametrize(
    "start", [datetime(2025, 3, 29, 21, tzinfo=UTC), datetime(2025, 10, 25, 21, tzinfo=UTC)]
)
@pytest.mark.parametrize("order", [lambda row: row[1], lambda row: 0], ids=["tag by tag", "in step"])
def test_lags_hold_through_both_changes_of_summer_time(replay, start, order):
    zone = ZoneInfo("Europe/Berlin")
    shown = [
        (start + timedelta(minutes=10 * n)).astimezone(zone).strftime("%d.%m.%Y %H:%M") for n in range(48)
    ]
    rows = [row for n in range(48) for row in [(shown[n], "x", X[n]), (shown[n], "y", 2 * X[n - 3])]]
    config = ONE_SOURCE + 'timezone = "Europe/Berlin"\n' + line("x@30min")
    rows, printed = replay(config, long_form(sorted(rows, key=order)))
    answers = good_answers(rows)
    assert answers == pytest.approx({n: 2 * X[n - 3] for n in answers}, abs=0.01)
    assert {*range(15, 48)} <= {*answers}
    assert "clock" not in printed


def test_devices_are_a_fleet_under_inits_config_and_refused_under_another(replay):
    readings = [(room, gain, t, X[t]) for room, gain in [("cellar", 2), ("attic", 5)] for t in range(30)]
    rows = [(t, tag, room, x * (gain if tag == "y" else 1)) for tag in "xy" for room, gain, t, x in readings]
    columns = long_form(rows, ("time", "field", "room", "value"))
    rows, _ = replay(EXACT, columns)
    last = {row["key"]: float(row["y.value"]) for row in rows[-2:]}
    assert last == pytest.approx({"cellar": 2 * X[29], "attic": 5 * X[29]}, abs=0.01)
    status, message = replay(ONE_SOURCE + line("x"), columns)
    assert (status, "'room'" in message) == (2, True)
    rows, _ = replay(ONE_SOURCE + 'where = { room = "attic" }\n' + line("x"), columns)
    assert [*good_answers(rows).values()][-1] == pytest.approx(5 * X[29], abs=0.01)


@pytest.mark.parametrize("way", [1, -1], ids=["oldest first", "newest first"])
def test_a_wide_table_can_hold_one_device_after_another(replay, way):
    units = [("p", 2), ("q", 5)]
    rows = [(1_800_000_000 + t, unit, X[t], gain * X[t]) for unit, gain in units for t in range(40)[::way]]
    rows, printed = replay(EXACT, long_form(rows, ("t", "who", "x", "y")))
    answers = good_answers(rows, "y")
    truth = {at: dict(units)[rows[at]["key"]] * X[int(rows[at]["t"]) % 100] for at in answers}
    assert answers == pytest.approx(truth, abs=0.01)
    assert (len(answers) > 50, figures(printed, "y")[0]) == (True, 80)


def test_keys_that_differ_only_in_letter_case_are_named(replay):
    config = ONE_SOURCE + 'key = "unit"\n' + line("x")
    assert (
        "'North', 'north'"
        in replay(config, {"t": [0, 1], "unit": ["north", "North"], "x": [1, 2], "y": [2, 4]})[1]
    )


def test_a_table_with_no_time_says_so(replay):
    assert "1 s apart" in replay(ONE_SOURCE + line("x"), {"x": [1, 2], "y": [2, 4]})[1]


def test_a_bags_topics_are_paired_by_their_stamps_however_late_they_were_recorded(replay, tmp_path):
    with Bag(tmp_path, "run.mcap") as bag:
        for n in range(100):
            bag.point("/odom", recorded=50 * n, stamp=5000 + 50 * n, x=X[n])
            if n % 4 == 0 and n >= 8:
                bag.point("/fix", recorded=50 * n, stamp=5000 + 50 * (n - 8), x=2 * X[n - 8])
    sources = (
        f'[sources.{n}]\ntopic = "{topic}"\nsignals = {{ {n} = "point.x" }}\n'
        for n, topic in [("x", "odom"), ("y", "fix")]
    )
    rows, printed = replay("".join(sources) + line("x"), bag.path)
    assert numbers(rows)[50:] == pytest.approx(2 * X[50:100], abs=0.01)
    assert figures(printed, "e")[0] == 23
