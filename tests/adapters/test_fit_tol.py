"""`streamest fit tol`."""

import json
import subprocess
import sys

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from streamest.core.errors import UserError
from streamest_adapters.cli.fit_tol import tol

app = typer.Typer()
app.command()(tol)

# The line through these can have any slope from 1 to 3.
VALUES = "time,unit,a,b,b_error\n5,[red],0,1,0.5\n6,[red],1,3,0.5\n"
ENDS = "a_lo,a_hi,b_min,b_max,rough\n1,2,2,3,1\n"


@pytest.fixture
def run(tmp_path):
    def run(table, options=""):
        if isinstance(table, str):
            (tmp_path / "data.csv").write_text(table, encoding="utf-8")
            table = tmp_path / "data.csv"
        result = CliRunner().invoke(app, [str(table), *options.split()], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def fit(run):
    return lambda table, options="": json.loads(
        run(table, f"{options} --json").stdout, parse_constant=pytest.fail
    )


@pytest.mark.parametrize("options", ["", "--y b", "--x a", "--y b+-b_error", "--x a:a --y B±0.5"])
def test_each_way_to_name_the_variables(fit, options):
    found = fit(VALUES, options)
    assert (len(found["names"]), found["tol"], found["verdict"]) == (2, pytest.approx(0.5), "interior")
    np.testing.assert_allclose(found["hull"], [[0.5, 1.5], [1, 3]])


def test_a_temperature_is_an_input_and_a_time_is_left_out_with_a_note(run, fit):
    table = VALUES.replace(",a,", ",T,")
    assert fit(table)["names"] == ["intercept", "T"]
    assert "'time' is taken for a time" in run(table).stderr


def test_a_percentage_covers_the_reading_and_the_truth(fit):
    assert fit("b\n9\n", "--y b+-10%")["hull"] == [[pytest.approx(8), pytest.approx(10)]]


def test_weak_rows_and_bounds(fit):
    assert fit(ENDS, "--x a --no-intercept")["widening"] == pytest.approx(1 / 3)
    for options in ("--x a --weak", "--weak-where rough"):
        np.testing.assert_allclose(fit(ENDS, f"{options} --no-intercept")["hull"], [[1, 3]])
    np.testing.assert_allclose(fit(ENDS, "--x a --no-intercept --weak --bound a=:2")["hull"], [[1, 2]])
    assert fit(ENDS, "--x a --weak")["hull"] == [[None, None]] * 2


def test_the_printed_fit(run):
    result = run(VALUES.replace(",a,", ",[bold],") + "7,,2,,1\n")
    assert "Max Tol is 0.5: the data are compatible, with room to spare." in result.stdout
    assert result.stdout.splitlines()[-1].split()[:5] == ["[bold]", "2", "1", "to", "3"]
    assert "rows left out for an empty cell: 1, from line 4" in result.stderr
    assert "would have to grow by 0.333333" in run(ENDS, "--x a --no-intercept").stdout


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (ENDS + "5,4,2,3,1\n", "", "line 3, column a_lo: 5 is above its upper end, 4 in a_hi"),
        (VALUES + "7,,2,5,-1\n", "", "line 4, column b_error: -1 is negative"),
        ("a,b\n1,2\n", "", "Give the output as --y"),
        (VALUES, "--x c", "no column 'c'"),
        (VALUES, "--x unit", "no row has a number"),
        (VALUES, "--y b+-200%", "under 100%"),
        (VALUES, "--bound c=0:1", "no coefficient 'c'"),
        (VALUES, "--bound a=1", "NAME=LOW:HIGH"),
        ("b,b_err\n1,2\n", "--no-intercept", "nothing to fit"),
    ],
)
def test_mistakes_are_named(run, table, options, message):
    with pytest.raises(UserError, match=message):
        run(table, options)


def test_real_measurements(fit, real_data):
    np.testing.assert_allclose(
        fit(real_data / "steam_generator.csv")["hull"], [[-56.5, 6.5], [10.625, 14.875]]
    )
    detector = fit(real_data / "photodetector_bounded_error.csv", "--x n --y ch1_mV+-eps_mV")
    assert (detector["verdict"], detector["widening"]) == ("empty", pytest.approx(4.9325e-4, rel=1e-4))
    with pytest.raises(UserError, match="line 5, column cap_lo"):
        fit(real_data / "mushroom.csv")


def test_importing_the_command_loads_nothing_heavy():
    check = "import sys, streamest_adapters.cli.fit_tol; print({'numba', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
