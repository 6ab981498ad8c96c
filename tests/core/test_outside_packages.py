"""The manual's own method and codec, installed as other packages would install them."""

import csv
import os
import struct
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from streamest import check_estimator
from streamest.engine.codecs.codec import Layout
from streamest.engine.messages import Message
from streamest.engine.state.recording import event_line, start_line
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs" / "extending.md"
SOURCE = blocks(PAGE, "python")[0]


def install(folder, project, source):
    """The environment in which a package of one module is installed."""
    ((group, offers),) = tomllib.loads(project)["project"]["entry-points"].items()
    ((name, member),) = offers.items()
    metadata = folder / f"{name}-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {member}\n")
    (folder / f"{name}.py").write_text(source)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}


def test_a_codec_is_found_by_its_entry_point_and_serves_a_config(tmp_path):
    project, config = blocks(PAGE, "toml")[-2:]
    environment = install(tmp_path, project, blocks(PAGE, "python")[-1])
    (tmp_path / "rig.toml").write_text(config)
    payloads = [struct.pack(">3h", 100 * (t % 7), 9, -200 * (t % 7)) for t in range(40)] + [b"?"]
    events = [event_line(Message("plc/block", payload, t * 10**9)) for t, payload in enumerate(payloads)]
    (tmp_path / "day.jsonl").write_bytes(b"".join([start_line(), *events]))

    command = [
        sys.executable,
        "-m",
        "streamest_adapters",
        "replay",
        "rig.toml",
        "day.jsonl",
        "--out",
        "out.csv",
    ]
    done = subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True)

    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))[20:40]
    assert [float(row["gain.value"]) for row in rows] == pytest.approx(
        [-2 * (t % 7) for t in range(20, 40)], abs=0.03
    )
    assert "the block is too short" in done.stdout + done.stderr


def test_the_codec_writes_what_it_reads():
    exec(blocks(PAGE, "python")[-1], names := {})
    codec = names["Registers"](Layout({"x": "2", "y": "0"}))
    assert codec.decode("", codec.encode({"x": -3, "y": 4}, 0, {}), 0)[0].values == [-3, 4]


def test_a_method_is_found_by_its_entry_point_and_replayed(tmp_path):
    project, config = blocks(PAGE, "toml")[:2]
    environment = install(tmp_path, project, SOURCE)
    (tmp_path / "rig.toml").write_text(config)
    x = np.random.default_rng(0).uniform(0, 1, 200)
    y = np.where(np.arange(200) == 100, -9999, 2 * x)
    np.savetxt(tmp_path / "rig.csv", np.c_[x, y], delimiter=",", header="x,y", comments="")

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
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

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
def test_the_checks_find_a_fault_in_the_method(sound, faulty, check):
    names = {"__name__": "neighbours"}
    exec(SOURCE.replace(sound, faulty), names)
    with pytest.raises(AssertionError, match=check):
        check_estimator(names["Neighbours"]())
