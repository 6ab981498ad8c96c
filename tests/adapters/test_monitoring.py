"""A monitor in `replay`, its report and the page."""

import csv
import subprocess

import numpy as np

from benchmarks.monitor import plant
from streamest_adapters.plots.live.server import _render_page
from tests.adapters.plots.test_frames import Scene
from tests.support.services import STREAMEST

CONFIG = """
sources.s = { topic = "in", time = "t", signals = ["a", "b", "c", "d", "e", "f"] }
estimators.m = { kind = "monitor", inputs = ["a", "b", "c", "d", "e", "f"], reference = 400, publish = "out" }
"""


def test_replay_names_the_fault_in_its_output_its_table_and_its_report(tmp_path):
    x = plant(np.random.default_rng(0), 600, 6)
    x[500:, 2] += 30
    x[550:, 0] = np.nan
    rows = (",".join(map(str, [t, *row])).replace("nan", "") for t, row in enumerate(x.tolist()))
    (tmp_path / "x.csv").write_text("\n".join(["t,a,b,c,d,e,f", *rows]))
    (tmp_path / "m.toml").write_text(CONFIG)
    command = [*STREAMEST, "replay", "m.toml", "x.csv", "--out", "out.csv", "--report", "m.html"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "200 samples judged" in done.stdout and "to the end: a; a: " in done.stdout
    out = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert {row["m.alarm"] for row in out[:400]} == {""} and {row["m.alarm"] for row in out[500:]} == {"true"}
    assert (out[-1]["m.suspects"][0], out[-1]["m.missing"]) == ("c", "a")
    assert "Suspects" in (tmp_path / "m.html").read_text()


def test_the_page_shows_the_score_the_alarm_and_the_suspects():
    scene = Scene(CONFIG)
    scene.send("in", {"t": 0} | dict.fromkeys("abcdef", 9.0))
    verdict = {"score": 1e9, "alarm": True, "suspects": ["c"], "expected": [2.5], "missing": ["a"]}
    scene.answer(value=1e9, lower=None, upper=None, quality="inconsistent", **verdict)
    card = scene.card()
    assert (card["value"], card["bounds"]) == ("1e+09", "ALARM · suspects: c · no reading: a")
    assert card["layers"]["model"]["labels"] == {"y": [0], "point": ["c = 9"], "span": ["expected 2.5"]}
    page = _render_page(scene.board.config, scene.frames, "")
    assert all(f"0/{chart}/{layer}" in page for chart, layers in card["layers"].items() for layer in layers)
