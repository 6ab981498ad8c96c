import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamest import PiecewiseRegressor, TolRegressor
from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest.engine.config import parse_config
from streamest.engine.messages import Drop, Message
from streamest.engine.state.packing import FORMAT_VERSION, pack_event
from streamest_adapters.store import Store, database, load_estimator, recover, save_estimator, snapshots
from streamest_adapters.store.database import open_service_state
from streamest_adapters.store.records import Record, pack_parts
from streamest_adapters.store.snapshots import Copy, Snapshots
from tests.support.engines import ONE_SOURCE, line

CONFIG = ONE_SOURCE + line("x")
FLEET = (
    'max_keys = 4\n[sources.unit]\ntopic = "u/{key}"\ntime = "t"\nsignals = ["x", "y"]\nmax_age = "5s"\n'
    '[sources.site]\ntopic = "site"\ntime = "t"\nsignals = ["z"]\nmax_age = "1h"\n'
    '[estimators.e]\nkind = "tol"\ninputs = ["x", "z"]\ntarget = "y"\ny_error = 1\n'
    '[estimators.p]\nkind = "tol"\ninputs = ["x"]\ntarget = "y"\ny_error = 1\nevery = "2s"\n'
)
START = 1_800_000_000


@pytest.fixture(autouse=True, scope="module")
def _no_flushing():
    """These tests commit thousands of times, and cut no power."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "_DURABILITY", database._DURABILITY.replace("= FULL", "= OFF"))
        yield


class Stored:
    """An engine and its file, driven as the service drives them."""

    def __init__(self, path, config=CONFIG):
        self.store = open_service_state(path)
        try:
            self.engine = recover(parse_config(config), self.store)
        except BaseException:
            self.store.close()
            raise
        self.snapshots = Snapshots(self.engine, self.store.last_position())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()

    def commit(self, *events, begin=False):
        for event in events:
            self.engine.apply(event)
        entries, copies = self.snapshots.next_commit(b"".join(map(pack_event, events)), begin)
        self.store.write(entries, map(Copy.packed, copies))
        self.snapshots.confirm()
        return {copy.key for copy in copies if copy.shelf == "key"}

    def stop(self):
        self.store.write([], self.snapshots.all_at_once())

    def everything(self):
        engine = self.engine
        keys = {key: pack_parts(engine.export_key(key)) for key in ("", *engine.keys)}
        return keys, [part.state for part in engine.export_shared()]

    def learned(self):
        return self.engine.tallies["estimator", "e"].learned


def sample(t, topic="s", **readings):
    readings = readings or {"x": t % 7, "y": 2 * (t % 7) + 0.0005}
    return Message(topic, json.dumps({"t": START + t} | readings).encode(), (START + t) * SECOND)


@pytest.fixture
def crashed(tmp_path):
    """A state file as a kill leaves it: a snapshot of 20 samples, and 100 more in the journal."""
    (tmp_path / "live").mkdir()
    with Stored(tmp_path / "live" / "rig.db") as live:
        live.commit(*map(sample, range(20)), begin=True)
        for first in range(20, 120, 5):
            live.commit(*map(sample, range(first, first + 5)))
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    return tmp_path / "crashed" / "rig.db"


@settings(max_examples=20)
@given(st.integers())
def test_a_crash_at_any_point_of_a_rolling_snapshot_recovers_the_very_same_engine(tmp_path_factory, seed):
    chance, path, t = random.Random(seed), tmp_path_factory.mktemp("rolling") / "rig.db", 0

    def event():
        nonlocal t
        t, key = t + chance.choice([1, 1, 1, 7]), chance.choice("aaabbbcdefg")
        taught = {"y": chance.random()} if key in "abcde" else {}
        of_a_unit = sample(t, f"u/{key}", x=chance.random(), **taught)
        others = [sample(t, "site", z=chance.random()), Drop(key, (START + t) * SECOND)]
        return chance.choices([of_a_unit, *others], [20, 4, 1])[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshots, "_BATCH_SECONDS", 0)  # a key at a time
        patch.setattr(snapshots, "_REST", -1)
        before = None
        for _ in range(4):
            with Stored(path, FLEET) as live:
                assert before in (None, live.everything())
                for _ in range(chance.randrange(1, 15)):
                    begin = not live.snapshots.rolling and chance.random() < 0.3
                    live.commit(*(event() for _ in range(chance.randrange(1, 5))), begin=begin)
                before = live.everything()


def test_a_snapshot_writes_only_the_keys_that_have_changed(tmp_path):
    config = CONFIG.replace('"s"', '"u/{key}"\nmax_age = "1h"')
    with Stored(tmp_path / "rig.db", config) as live:
        assert live.commit(*(sample(0, f"u/{key}") for key in "abc")) == {*"abc"}
        live.commit(sample(1, "u/b"))
    with Stored(tmp_path / "rig.db", config) as live:
        assert live.commit(begin=True) == {"", "b"}
        assert (live.store.has_journal(), live.learned()) == (False, 4)


def test_the_journal_is_read_under_the_config_of_its_day(crashed):
    with Stored(crashed, CONFIG.replace('"s"', '"moved"')) as live:
        assert (live.learned(), live.store.notes()["set_aside"]) == (120, [])


def test_a_model_that_is_set_aside_comes_back_with_its_config(crashed):
    for _ in range(2):
        with Stored(crashed, CONFIG.replace("0.001", "0.5")) as live:
            assert (live.engine.learned(""), live.store.notes()["set_aside"]) == ({"e": 0}, ["e"])
    with Stored(crashed) as live:
        assert (live.engine.learned(""), live.store.notes()["set_aside"]) == ({"e": 120}, [])


def test_a_model_that_relearns_for_a_new_algorithm_is_stored_so(crashed, monkeypatch):
    monkeypatch.setattr(TolRegressor, "version", "next")
    with Stored(crashed) as live:
        (model,) = (part for part in live.store.parts("key", "") if part.kind == "model")
        assert (model.state["model.version"], live.learned()) == ("next", 120)


def test_any_flipped_bit_or_cut_is_refused_or_loses_nothing(crashed):
    files = {path: path.read_bytes() for path in crashed.parent.iterdir()}
    with Stored(crashed) as live:
        whole = live.everything()

    def spoilings(content):
        chance = random.Random(0)
        headers = [page + at for page in range(0, len(content), 4096) for at in (0, 3, 4, 8, 9, 11)]
        for at in {*range(100), *headers, *chance.sample(range(len(content)), 100)}:
            yield content[:at] + bytes([content[at] ^ 1 << chance.randrange(8)]) + content[at + 1 :]
        for length in (*range(0, len(content), 2048), len(content) - 1):
            yield content[:length]

    refusals = 0
    for spoilt, content in files.items():
        for damaged in spoilings(content):
            for path, sound in files.items():
                path.write_bytes(damaged if path == spoilt else sound)
            try:
                with Stored(crashed) as live:
                    assert live.everything() == whole
            except UserError:
                refusals += 1
                assert spoilt.read_bytes() == damaged
    assert refusals > 100


def test_a_crash_in_mid_commit_leaves_the_state_before_it(crashed, tmp_path):
    def records():
        yield from (Record("key", key, 99, bytes(1 << 20)) for key in ("", *"abcd"))  # more than is cached
        shutil.copytree(crashed.parent, tmp_path / "again")

    with closing(Store(crashed)) as store:
        store.write([], records())
    with pytest.raises(UserError, match="not closed cleanly"):
        load_estimator(tmp_path / "again" / "rig.db", "e")
    (tmp_path / "again" / "rig.db").rename(tmp_path / "moved.db")
    with pytest.raises(UserError, match=r"rig\.db-journal is part of a state file"):
        Store(tmp_path / "again" / "rig.db")
    with Stored((tmp_path / "moved.db").rename(tmp_path / "again" / "rig.db")) as live:
        assert live.learned() == 120


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("t,x,y\n" * 100), "is damaged"),
        (lambda path: execute(path, "UPDATE journal SET now = 0"), "does not match its checksum"),
        (lambda path: execute(path, "DELETE FROM journal WHERE position = 5"), "journal is missing"),
        (lambda path: execute(path, f"PRAGMA user_version = {FORMAT_VERSION + 1}"), "from a newer streamest"),
        (lambda path: execute(path, "PRAGMA application_id = 7"), "is not a streamest state file"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_with_the_cause(crashed, spoil, cause):
    crashed.with_name("rig.db-journal").unlink()
    spoil(crashed)
    before = crashed.read_bytes()
    with pytest.raises(UserError, match=cause):
        Stored(crashed)
    assert (crashed.read_bytes(), [path.name for path in crashed.parent.iterdir()]) == (before, ["rig.db"])


def test_a_second_service_on_the_file_is_refused(crashed):
    with closing(Store(crashed)):
        for reader in (Store, load_estimator):
            with pytest.raises(UserError, match="in use by another"):
                reader(crashed)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UserError, match="cannot be used"):
        Store(tmp_path / "nowhere" / "rig.db")


def test_a_write_that_finds_the_disk_full_leaves_the_last_state_whole(crashed):
    with closing(Store(crashed)) as store:
        store._database.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError, match="full"):
            store.write([], [Record("key", "", 99, bytes(10**6))])
    with Stored(crashed) as live:
        assert live.learned() == 120


def test_one_estimator_is_saved_and_loaded(tmp_path, crashed):
    model = PiecewiseRegressor(coverage=0.8)
    for _ in range(2):
        model.run(range(100), [n * n % 13 for n in range(100)])
        save_estimator(model, tmp_path / "model.db")
    loaded = load_estimator(tmp_path / "model.db")
    assert [repr(loaded.step(x, x)) for x in range(9)] == [repr(model.step(x, x)) for x in range(9)]
    with pytest.raises(UserError, match="a service's state"):
        save_estimator(model, crashed)
