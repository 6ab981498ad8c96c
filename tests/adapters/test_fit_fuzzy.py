"""`streamest fit fuzzy` and `streamest fit line`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from streamest.core.errors import UserError
from streamest_adapters.cli.fit_fuzzy import fuzzy
from streamest_adapters.cli.fit_line import line

EXAMPLES = Path(__file__).parents[2] / "examples" / "fuzzy"
LONG = "dose,rate\n1,1\n2,4\n1,2\n2,2\n1,4\n2,8\n"

app = typer.Typer()
app.command()(fuzzy)
app.command()(line)


@pytest.fixture
def run(tmp_path):
    def run(command, table, options=""):
        if isinstance(table, str):
            (path := tmp_path / "data.csv").write_text(table, encoding="utf-8")
        result = CliRunner().invoke(
            app,
            [command, str(path if isinstance(table, str) else table), *options.split()],
            catch_exceptions=False,
        )
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def fit(run):
    def fit(command, table, options=""):
        return json.loads(run(command, table, f"{options} --json").stdout, parse_constant=pytest.fail)

    return fit


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (LONG, ""),
        ("y,x\n1,1\n4,2\n2,1\n2,2\n4,1\n8,2\n", ""),
        ("dose,rep 1,rep 2,rep 3,rep 4\n1,1,2,4,\n2,,8,4,2\n", ""),
        ("dose;rate_a;rate_b;rate_c\n1;1,0;2,0;4,0\n2;8,0;4,0;2,0\n", ""),
        ("Row,dose,rate\n1,1,1\n2,1,2\n3,1,4\n4,2,2\n5,2,4\n6,2,8\n", ""),
        ("time,rep1,rep2,rep3\n1,1,2,4\n2,2,4,8\n", ""),
        ("id,low,dose,mid,high\n7,1,1,2,4\n8,2,2,4,8\n", "--x Dose --y low --y mid --y high"),
        ("batch,dose,rate\nA,1,1\nA,1,2\nB,1,99\nA,1,4\nA,2,2\nA,2,4\nA,2,8\n", "--where batch=a"),
    ],
)
def test_every_form_of_table_gives_the_same_fit(fit, table, options):
    result = fit("fuzzy", table, f"--model gain*x {options}")
    assert result["parameters"]["gain"]["triangle"] == pytest.approx([1, 2, 4])
    assert (result["measurements"], result["levels"]) == (6, 2)
    assert fit("line", table, f"--anchor 0 0 {options}")["slope"] == pytest.approx(2.25)


def test_duncans_example_reads_well(run):
    printed = run("fuzzy", EXAMPLES / "duncan.csv", "--model reaction").stdout
    for text in (
        "0.191818, 0.226088, 0.277035",
        "0.158513, 0.264669",
        "0.150124, 0.270511",
        "not confidence",
    ):
        assert text in printed


def test_the_nitrite_example_by_both_methods(run, fit):
    table, model = EXAMPLES / "nitrite.csv", "--model inhibition"
    assert fit("fuzzy", table, model)["objective"] == pytest.approx(5126.315)
    paper = f"{model} --method paper --runs 12 --bound vmax=5e4:1e5 --bound km=50:210 --bound inhibition=0:1"
    assert sum(fit("fuzzy", table, paper)["clusters"]["sizes"]) == 12
    assert "three clusters" in run("fuzzy", table, paper).stdout


def test_enzyme_rates_agree_with_bates_and_watts(fit, real_data):
    result = fit("fuzzy", real_data / "puromycin.csv", "--model michaelis_menten --where state=treated")
    estimates = [figures["least_squares"] for figures in result["parameters"].values()]
    assert estimates == pytest.approx([212.7, 0.0641], rel=1e-3)


def test_bounds_starts_and_a_fixed_cut(run, fit):
    options = "--model gain*x --bound gain=:3 --start gain=1 --alpha 0"
    assert fit("fuzzy", LONG, options)["parameters"]["gain"]["interval"] == pytest.approx([1, 3])
    assert "held by its bound at 3" in run("fuzzy", LONG, options).stderr


def test_several_inputs(fit):
    rows = "".join(f"{u},{v},{2 * u + 3 * v}\n" for u, v in np.ndindex(3, 3))
    result = fit("fuzzy", "u,v,w\n" + rows, "--x v --x u --model a*x1+b*x2")
    assert [figures["least_squares"] for figures in result["parameters"].values()] == pytest.approx([3, 2])


def test_an_unbounded_interval_is_null(fit):
    assert fit("fuzzy", LONG, "--model a*b*x")["parameters"]["a"]["wald"] == [None, None]


def test_what_is_left_out_or_pooled_is_said(run):
    notes = run("line", "dose,rate,batch\n1,1,A\n,5,A\n2,3,B\n3,oops,B\n3,4,B\n").stderr
    for text in ("1 unreadable cell", "without an input are left out: 1, the first at line 3", "'batch'"):
        assert text in notes


def test_a_line_through_fuzzy_numbers(run, fit):
    table = "x1,x2,x3,y1,y2,y3\n1,2,3,3,4,5\n3,4,5,6,8,9\n5,6,8,9,11,14\n"
    options = "--x x1 --x x2 --x x3 --corners --anchor 1 2 --method minsadbesd"
    result = fit("line", table, options)
    assert [result["slope"], result["objective"]] == pytest.approx([1.822852876009, 0.489157932066])
    assert "0.17714712 + 1.8228529 *" in run("line", table, options).stdout
    assert "other slopes" in run("line", "x,y\n1,1\n2,3\n", "--anchor 0 0 --method minsadbesd").stderr


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("heat,dose,rate\n1,1,1\n2,2,2\n", "", "give the input as --x and the response as --y"),
        ("dose,rep1,rep2\nlow,1,2\nhigh,3,4\n", "", "give the input as --x"),
        ("dose\n1\n2\n", "", "give the input as --x"),
        (LONG, "--y rates", "no column 'rates'"),
        (LONG, "--x dose --y Dose", "only once"),
        ("x,y,z\n1,,a\n,2,a\n", "", "no row has numbers"),
        ("x,y,z\n1,1,a\n2,2,b\n", "--where z=c", "It holds 'a', 'b'"),
        (LONG, "--where z", "NAME=VALUE"),
        (LONG, "--model a*eval(x)", "cannot hold"),
        (LONG, "--model logistic", "3 to 10,000 distinct x"),
        (LONG, "--bound slope=1", "NAME=LOW:HIGH"),
        (LONG, "--bound slope=a:b", "with numbers"),
        (LONG, "--bound gain=0:1", "the parameters are intercept, slope"),
        (LONG, "--start slope=1", "for each of intercept, slope"),
        (LONG, "--confidence 95", "between 0 and 1"),
        (LONG, "--method paper", "finite ones"),
    ],
)
def test_mistakes_are_named(run, table, options, message):
    with pytest.raises(UserError, match=message):
        run("fuzzy", table, options)


def test_the_commands_import_nothing_heavy():
    script = "import sys, streamest_adapters.cli.fit_fuzzy, streamest_adapters.cli.fit_line\n"
    script += "print({'numpy', 'polars'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_where_keeps_apart_labels_that_differ_in_letter_case(run, fit):
    table = "gene,x,y\nAa,0,0\nAa,1,1\naa,0,0\naa,1,3\n"
    slopes = [fit("line", table, f"--where gene={gene}")["slope"] for gene in ("Aa", "aa")]
    assert slopes == pytest.approx([1, 3])
    assert "having 'aa' in 'gene', and not 'Aa': 2" in run("line", table, "--where gene=Aa").stderr
