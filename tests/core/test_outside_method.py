"""The manual's own method, installed as another package would install it."""

import csv
import os
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from streamest import check_estimator
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs" / "extending.md"
SOURCE = blocks(PAGE, "python")[0]


def test_it_is_found_by_its_entry_point_and_replayed(tmp_path):
    project, config = blocks(PAGE, "toml")[:2]
    ((group, offers),) = tomllib.loads(project)["project"]["entry-points"].items()
    metadata = tmp_path / "neighbours-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: neighbours\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\nneighbours = {offers['neighbours']}\n")
    (tmp_path / "neighbours.py").write_text(SOURCE)
    (tmp_path / "rig.toml").write_text(config)
    x = np.random.default_rng(0).uniform(0, 1, 200)
    y = np.where(np.arange(200) == 100, -9999, 2 * x)
    np.savetxt(tmp_path / "rig.csv", np.c_[x, y], delimiter=",", header="x,y", comments="")

    path = os.pathsep.join([str(tmp_path), *sys.path])
    command = [
        sys.executable,
        "-m",
        "streamest_adapters",
        "replay",
        "rig.toml",
        "rig.csv",
        "--out",
        "out.csv",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)

    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert {row["near.quality"] for row in rows[100:]} == {"good"}
    nearest = np.abs(x[:199] - x[199]).argsort()
    assert float(rows[199]["near.value"]) == pytest.approx(2 * x[nearest[nearest != 100][:3]].mean())
    assert [float(row["near.value"]) for row in rows[100:]] == pytest.approx(2 * x[100:], abs=0.2)


@pytest.mark.parametrize(
    ("sound", "faulty", "check"),
    [
        ("deque(maxlen=self.settings.window)", "deque()", "memory_is_bounded"),
        (
            "        learned = self._learned()",
            "        self._measurements += 1; learned = self._learned()",
            "changes_nothing",
        ),
        ("table[:, -2]", "table[:, -2] + 1", "it_learns"),
        ("super()._relearn(learned)", "pass", "a_restored_model|fault_codes"),
    ],
)
def test_the_checks_find_a_fault_in_it(sound, faulty, check):
    names = {"__name__": "neighbours"}
    exec(SOURCE.replace(sound, faulty), names)
    with pytest.raises(AssertionError, match=check):
        check_estimator(names["Neighbours"]())
