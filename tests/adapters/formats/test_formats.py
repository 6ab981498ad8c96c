"""What each release stored opens whole. `1.jsonl.gz` and `1-estimator.db` hold the same rig as `1.db`."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from streamest.core.errors import UserError
from streamest.core.registry import METHODS
from streamest.engine.engine import Engine
from streamest.engine.state.packing import FORMAT_VERSION
from streamest.engine.state.snapshot import export_parts, restore_parts
from streamest_adapters.replay.recording import RecordingReplay
from streamest_adapters.replay.scores import Scoreboard
from streamest_adapters.store import Store, load_estimator, recover, save_estimator
from tests.adapters.formats.make import CONFIG, HERE, answers_after, feed


def assert_about_as_good(answers, expected):
    """The same steps are answered, about as often good, and about as near the plant's truth."""
    assert [answer[:2] for answer in answers] == [answer[:2] for answer in expected]
    for name, wiring in CONFIG.estimators.items():
        t = np.arange(220, 240)
        truth = {"y": 5 + 2 * np.cos(t / 8), "loop": np.sin(t / 8), "lab": np.cos(t / 8)}[wiring.target]
        (good, error), (was_good, was_error) = (
            (sum(a[2] == "good" for a in own), np.abs([a[3] for a in own] - truth).mean())
            for own in ([answer for answer in each if answer[0] == name] for each in (answers, expected))
        )
        assert good >= was_good - 3, name
        assert error <= 1.2 * was_error + 0.01, name


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_state_file_of_every_format_opens_whole_with_its_journal(version, tmp_path):
    with closing(Store(shutil.copy(HERE / f"{version}.db", tmp_path))) as store:
        engine, set_aside = recover(CONFIG, store), store.notes()["set_aside"]
    assert (set_aside, engine.keys, engine.learned("a")["tol"]) == ([], ["a"], 220)
    assert_about_as_good(answers_after(engine), json.loads((HERE / f"{version}.json").read_text()))


@pytest.mark.parametrize("flipped", [None, 0, 17, 30, 32 + 9, 5000, 30_000])
def test_the_log_that_a_crash_left_in_format_1_is_read_whole_or_refused(flipped, tmp_path):
    (tmp_path / "live").mkdir()
    with closing(sqlite3.connect(shutil.copy(HERE / "1.db", tmp_path / "live"))) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        for _ in range(10):
            with database:
                database.execute("INSERT INTO journal SELECT NULL, body, checksum FROM journal LIMIT 1")
        files = [shutil.copy(path, tmp_path) for path in sorted((tmp_path / "live").iterdir())]
    if flipped is None:
        with closing(Store(files[0])) as store:
            assert len(list(store.journal())) == 11
        return
    log = bytearray((tmp_path / "1.db-wal").read_bytes())
    log[flipped] ^= 1
    (tmp_path / "1.db-wal").write_bytes(log)
    with pytest.raises(UserError, match="is damaged"):
        Store(files[0])
    assert (tmp_path / "1.db-wal").read_bytes() == log


def test_after_every_algorithm_has_changed_the_models_relearn_and_go_on(monkeypatch):
    engine, upgraded = Engine(CONFIG), Engine(CONFIG)
    list(feed(engine, 0, 220))
    parts = export_parts(engine)
    for kind in METHODS.names():
        monkeypatch.setattr(METHODS.load(kind), "version", "next")
    # The next algorithm would not know these arrays.
    for part in parts:
        part.state.update({name: None for name in part.state if ".checkpoint." in name})
    assert restore_parts(upgraded, parts) == []
    assert_about_as_good(answers_after(upgraded), answers_after(engine))


def test_a_model_that_cannot_be_restored_is_set_aside_and_costs_no_other():
    engine, restored = Engine(CONFIG), Engine(CONFIG)
    list(feed(engine, 0, 60))
    parts = export_parts(engine)
    broken = next(part for part in parts if part[:2] == ("model", "tol"))
    broken.state["model.durable.y"] = broken.state["model.durable.y"][:-1]
    assert [part.name for part in restore_parts(restored, parts)] == ["tol"]
    assert restored.learned("a") == engine.learned("a") | {"tol": 0}


def test_a_recording_of_format_1_replays_from_its_starting_state(tmp_path):
    path = tmp_path / "day.jsonl"
    path.write_bytes(gzip.decompress((HERE / "1.jsonl.gz").read_bytes()))
    with closing(Scoreboard()) as scoreboard:
        list(RecordingReplay(CONFIG, path, scoreboard).run())
        for score in map(scoreboard.score, ("tracker", "tol", "fuzzy")):
            assert (score.measurements, score.rmse < 0.05, score.good > 0.8) == (40, True, True)


def test_an_estimator_saved_in_format_1_loads_and_saves_again(tmp_path):
    path = shutil.copy(HERE / "1-estimator.db", tmp_path)
    save_estimator(load_estimator(path), path)
    answer = load_estimator(path).estimate(2.5)
    assert (answer.quality, answer.value) == ("good", pytest.approx(6, abs=0.02))
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
