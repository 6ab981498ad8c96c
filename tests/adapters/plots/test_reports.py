"""`--report`, of `replay` and the `fit` commands."""

import re
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from streamest.core.errors import UserError
from streamest.core.estimate import Quality
from streamest_adapters import extras
from streamest_adapters.cli.fit_fuzzy import fuzzy
from streamest_adapters.cli.fit_line import line
from streamest_adapters.cli.fit_tol import tol
from streamest_adapters.cli.replay import replay
from streamest_adapters.plots.reports.digest import Digest
from streamest_adapters.replay.scores import SCORED

MARKUP = "</script><img/src=x/onerror=alert(1)>$$x$$"
CONFIG = f"""
sources.s = {{ topic = "in", time = "t", signals = ["x", '{MARKUP}'] }}
estimators.e = {{ kind = "tol", inputs = ["x"], target = '{MARKUP}', y_error = 0.5, window = 50 }}
"""
REPLICATES = f"x,{MARKUP}\n" + "".join(f"{x},{2 * x + miss}\n" for x in range(1, 6) for miss in (-1, 0, 1))

app = typer.Typer()
for command in (replay, tol, fuzzy, line):
    app.command()(command)


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def report(command, table, to="report.html", config=CONFIG):
        Path("rig.toml").write_text(config)
        Path("data.csv").write_text(table)
        result = CliRunner().invoke(
            app, [*command.split(), "data.csv", "--report", to], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return tmp_path / to

    return report


def record(rows, start=0):
    return f"t,x,{MARKUP}\n" + "".join(
        f"{start + t},{t % 7},{2 * (t % 7) + 0.3 * (-1) ** t}\n" for t in range(rows)
    )


def captions(path):
    return re.findall(r"<figcaption><b>(.*?)\.</b>", path.read_text())


@pytest.mark.parametrize(
    ("command", "table", "shown"),
    [
        ("replay rig.toml", record(300, 1_700_000_000), ["The last measurement", "Residuals.", "100.0%"]),
        (f"tol --x x --y {MARKUP}+-2", REPLICATES, ["max Tol is 1", "Interval boxes.", "Tolerable set."]),
        (
            "fuzzy --method paper --runs 9 --generations 5 --bound intercept=-3:3 --bound slope=0:4",
            REPLICATES,
            ["Fuzzy bands.", "Pareto fronts.", "Clusters."],
        ),
        ("line", REPLICATES, ["Slope\t2\n", "5 fuzzy observations"]),
    ],
    ids=["replay", "tol", "fuzzy", "line"],
)
def test_a_report_draws_from_its_one_file_and_shows_names_as_text(page, report, command, table, shown):
    page.goto(report(command, table).as_uri())
    page.locator("canvas").first.wait_for()
    text = page.inner_text("body")
    assert [words for words in [MARKUP, *shown] if words not in text] == []
    assert page.locator("img").count() == 0
    for chart in page.locator("[data-root-id]").all():
        chart.locator("canvas").first.wait_for()


@pytest.mark.parametrize(
    ("command", "table", "last"),
    [
        ("replay rig.toml", record(1), "Coefficients"),
        ("replay rig.toml", f"t,x,{MARKUP}\n0,1,\n1,2,\n", "Coefficients"),
        ("replay rig.toml", record(40, 1000) + record(40).partition("\n")[2], "Coefficients"),
        (f"tol --x x --y {MARKUP}+-0.1", REPLICATES, "Margins"),  # empty
        (f"tol --x x --y {MARKUP}+-1", REPLICATES, "Tolerable set"),  # one point
        ("tol --x x --y y+-1", "x,y\n2,5\n", "Tolerable set"),  # unbounded
        ("tol --x x+-1 --y y+-1 --weak", "x,y\n0,5\n0.5,2\n", "Tolerable set"),
        ("tol --x x --y y+-1 --no-intercept", "x,y\n2,5\n", "Margins"),
        ("tol --x a --x b --y y+-1", "a,b,y\n0,0,1\n1,0,2\n0,1,3\n1,1,4\n", "Tolerable set"),
        ("fuzzy", REPLICATES, "Residuals"),
        ("fuzzy --x a --x b --y y --model p*x1+q*x2", "a,b,y\n1,0,2\n1,0,3\n0,1,3\n1,1,6\n", "Residuals"),
        ("line --corners --x a --x b --y c --y d", "a,b,c,d\n0,1,5,6\n1,2,3,5\n2,4,0,1\n", "Residuals"),
    ],
    ids=lambda value: value[:30],
)
def test_odd_data_still_gets_a_report(report, command, table, last):
    assert captions(report(command, table))[-1] == last


def test_a_fleet_is_reported_together(report):
    table = f"t,key,x,{MARKUP}\n" + "".join(f"{t},r{t % 2},{t % 7},{t % 7}\n" for t in range(60))
    path = report("replay rig.toml", table, config=CONFIG.replace('"in"', '"in/{key}"'))
    assert "60 measurements of 2 units" in path.read_text()
    assert captions(path)[-1] == "Coefficients of r0"


@pytest.mark.parametrize("command", ["replay rig.toml", f"tol --x x --y {MARKUP}+-1"], ids=["replay", "tol"])
def test_a_report_does_not_grow_with_its_rows(report, command):
    few, many = (report(command, record(rows)).stat().st_size for rows in (3000, 30_000))
    assert many < 1.05 * few < 2_000_000


@pytest.mark.parametrize("reset", [False, True])
def test_a_digest_agrees_with_its_rows(reset):
    random, rows = np.random.default_rng(0), np.zeros(5000, SCORED)
    rows["time"] = 10**9 * (np.arange(5000) % (2500 if reset else 5000))
    rows["y"], rows["quality"] = random.normal(size=5000), random.integers(0, 3, 5000)
    rows["value"] = rows["y"] - (misses := random.standard_t(2, 5000))
    rows["lower"], rows["upper"] = rows["value"] - 1, rows["value"] + 1
    digest = Digest(lambda: iter(np.array_split(rows, 7)), len(rows))

    assert digest.timed != reset and digest.length == 5000
    assert digest.mean_rmse == pytest.approx(rows["y"].std())
    assert digest.by_stretch["held"].sum() == (abs(misses) <= 1).sum()
    assert np.nanmax(digest.residuals.since(0)["y_high"]) == pytest.approx(misses.max())
    for code in range(len(Quality)):
        own = misses[rows["quality"] == code]
        assert digest.by_quality[["rows", "square", "held"]][code].tolist() == pytest.approx(
            [len(own), own @ own, (abs(own) <= 1).sum()]
        )
        assert np.array_equal(
            digest.histogram[code], np.histogram(own.clip(*digest.edges[[0, -1]]), digest.edges)[0]
        )


@pytest.mark.parametrize("command", ["replay rig.toml", "tol", "fuzzy", "line"])
def test_a_report_that_cannot_be_made_is_refused_before_the_work(report, command, monkeypatch):
    for to, cause in (("data.csv", "would overwrite"), ("no/report.html", "folder"), (".", "name a file")):
        with pytest.raises(UserError, match=cause):
            report(command, "not a table", to)
    monkeypatch.setattr(extras, "installed", lambda _: False)
    with pytest.raises(UserError, match="plot extra"):
        report(command, "not a table")
