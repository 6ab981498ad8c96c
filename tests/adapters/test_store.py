import shutil
import sqlite3
from contextlib import closing

import pytest

from streamest import PiecewiseRegressor
from streamest.core.errors import UserError
from streamest.engine.config import parse_config
from streamest.engine.messages import Message
from streamest.engine.state.packing import pack_event
from streamest.engine.state.snapshot import export_parts
from streamest_adapters.store import Store, load_estimator, recover, save_estimator
from streamest_adapters.store.recovery import stored_form
from tests.support.engines import ONE_SOURCE, Driver, line

CONFIG = ONE_SOURCE + line("x")


@pytest.fixture
def crashed(tmp_path):
    """A state file as a kill leaves it: a snapshot of 20 samples, and one more in the journal."""
    driver = Driver(CONFIG)
    driver.teach()
    (tmp_path / "live").mkdir()
    with closing(Store(tmp_path / "live" / "rig.db")) as store:
        store.replace(stored_form(driver.engine.config), export_parts(driver.engine))
        store.append(pack_event(Message("s", b'{"t": 20, "x": 1, "y": 2.0005}', driver.engine.now)))
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    return tmp_path / "crashed" / "rig.db"


def opened(path, config=CONFIG):
    with closing(Store(path)) as store:
        return recover(parse_config(config), store.take_contents())


def test_the_journal_is_read_under_the_config_of_its_day(crashed):
    engine, set_aside = opened(crashed, CONFIG.replace('"s"', '"moved"'))
    assert (engine.tallies["estimator", "e"].learned, set_aside) == (21, [])


def overwrite(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "is damaged"),
        (lambda path: path.write_text("t,x,y\n" * 100), "is damaged"),
        (lambda path: overwrite(path, b"2.0005", b"9.0005"), "does not match its checksum"),
        (lambda path: overwrite(path, b'"received"', b'"deceived"'), "does not match its checksum"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "from a newer streamest"),
        (lambda path: execute(path, "PRAGMA application_id = 7"), "is not a streamest state file"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_untouched(crashed, spoil, cause):
    Store(crashed).close()
    spoil(crashed)
    before = crashed.read_bytes()
    with pytest.raises(UserError, match=cause):
        Store(crashed)
    assert (crashed.read_bytes(), [path.name for path in crashed.parent.iterdir()]) == (before, ["rig.db"])


def test_a_refused_file_keeps_its_log_too(crashed, monkeypatch):
    files = [crashed, crashed.with_name("rig.db-wal")]
    before = [path.read_bytes() for path in files]
    monkeypatch.setattr("streamest_adapters.store.database.FORMAT_VERSION", 0)
    with pytest.raises(UserError, match="newer"):
        Store(crashed)
    assert [path.read_bytes() for path in files] == before


def test_a_second_service_on_the_file_is_refused(crashed):
    with closing(Store(crashed)), pytest.raises(UserError, match="in use by another"):
        Store(crashed)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UserError, match="cannot be used"):
        Store(tmp_path / "nowhere" / "rig.db")


def test_a_write_that_finds_the_disk_full_leaves_the_last_state_whole(crashed):
    with closing(Store(crashed)) as store:
        store._database.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError, match="full"):
            store.replace("x" * 10**6, [])
    assert opened(crashed)[0].tallies["estimator", "e"].learned == 21


def test_one_estimator_is_saved_and_loaded(tmp_path, crashed):
    model = PiecewiseRegressor(coverage=0.8)
    for _ in range(2):
        model.run(range(100), [n * n % 13 for n in range(100)])
        save_estimator(model, tmp_path / "model.db")
    loaded = load_estimator(tmp_path / "model.db")
    assert [repr(loaded.step(x, x)) for x in range(9)] == [repr(model.step(x, x)) for x in range(9)]
    with pytest.raises(UserError, match="a service's state"):
        save_estimator(model, crashed)
