"""No command's output replaces an input or what was learned, and a full disk leaves no stub."""

import resource
import subprocess

import pytest

from streamest import TolRegressor
from streamest_adapters.store import save_estimator
from tests.support.engines import ONE_SOURCE, line
from tests.support.services import STREAMEST

REPLAY = ["replay", "rig.toml", "log.csv"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "rig.toml").write_text(ONE_SOURCE + line("x"))
    (tmp_path / "log.csv").write_text("t,x,y\n" + "".join(f"{t},{t % 7},{2 * (t % 7)}\n" for t in range(300)))
    return tmp_path


def refused(folder, *arguments, largest_file=resource.RLIM_INFINITY):
    """Its exit status and message, having left the folder as it was."""

    def files():
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    before = files()
    done = subprocess.run(
        [*STREAMEST, *arguments], cwd=folder, capture_output=True, text=True, preexec_fn=limit
    )
    assert files() == before
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "command",
    [
        [*REPLAY, "--out"],
        [*REPLAY, "--report"],
        ["sim", "circle", "--out"],
        ["init", "log.csv", "--force", "--out"],
    ],
    ids=" ".join,
)
def test_an_output_does_not_replace_a_state_file(folder, command):
    save_estimator(TolRegressor(y_error=1), folder / "other.db")
    status, message = refused(folder, *command, "other.db")
    assert (status, "would overwrite a state file" in message) == (2, True)


def test_nor_its_side_file_nor_a_recording_nor_an_input_under_another_name(folder):
    save_estimator(TolRegressor(y_error=1), folder / "other.db")
    (folder / "day.jsonl").write_text('{"streamest_recording":1,"state":[]}\n')
    (folder / "link.html").hardlink_to(folder / "log.csv")
    for name in ("other.db-journal", "day.jsonl", "link.html"):
        assert "would overwrite" in refused(folder, *REPLAY, "--report", name)[1]


@pytest.mark.parametrize("options", [["--out", "old"], ["--report", "old"], ["--save-state"]], ids=" ".join)
def test_a_full_disk_leaves_things_as_they_were(folder, options):
    subprocess.run([*STREAMEST, *REPLAY], cwd=folder, check=True, capture_output=True)  # it may compile
    (folder / "old").write_text("an earlier result")
    status, message = refused(folder, *REPLAY, *options, largest_file=8192)
    assert (bool(status), "Error: " in message) == (True, True)


@pytest.mark.parametrize("room", [0, 8192])
def test_a_first_start_on_a_full_disk_leaves_no_stub_and_asks_for_another(folder, room):
    assert refused(folder, "run", "rig.toml", largest_file=room)[0] == 75


@pytest.mark.parametrize("left", ["rig.db", "rig.db-wal", "rig.db-journal"])
def test_seeding_discards_no_part_of_an_earlier_state(folder, left):
    (folder / left).write_text("what a crash left")
    assert left in refused(folder, *REPLAY, "--save-state")[1]
