"""`streamest state`, on a stopped service, and on a live one that is then killed."""

import time
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest
from typer.testing import CliRunner

from streamest import TolRegressor
from streamest.core.errors import UserError
from streamest_adapters.cli import app
from streamest_adapters.config_file import load_config
from streamest_adapters.mqtt.embedded import free_port
from streamest_adapters.replay.recording import RecordingReplay
from streamest_adapters.replay.scores import Scoreboard
from streamest_adapters.service import commands
from streamest_adapters.store import Store, load_estimator, save_estimator
from streamest_adapters.store.backups import days_kept, engine_in, keep_day
from tests.adapters.service.test_operating import get
from tests.support.engines import models
from tests.support.services import LINE, Peer, process, serving, until, write_config

FLEET = LINE.replace('"s"', '"s/{key}"').replace("out/e", "out/{key}")
KEYS = ("forget", "at", "sample", "reset", "import", "python", "rollback", "reseed", "drop", "alarm")


def streamest(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def slope(engine, key):
    answer = engine.model("e", key).estimate(3)
    return round(answer.value / 3, 2) if answer.quality == "good" else answer.quality


async def teach(peer, key, times, spoilt=()):
    learned = peer.status["estimators"]["e"]["learned"] + len(times) * len(key)
    for each in key:
        for t in times:
            peer.send(f"s/{each}", {"t": t, "x": t % 7, "y": 2 * (t % 7) + (t in spoilt)})
    await until(lambda: peer.status["estimators"]["e"]["learned"] == learned)


def give_each(config, folder):
    def state(verb, *arguments):
        streamest("state", verb, config, *arguments)

    state("forget", "e", "--key", "forget", "--from", 20)
    state("forget", "e", "--key", "at", "--at", "1970-01-01T00:00:22.3Z")
    state("forget", "e", "--key", "sample", "--sample", 22)
    state("reset", "e", "--key", "reset")
    state("export", "e", folder / "one.db", "--key", "at")
    state("import", "e", folder / "one.db", "--key", "import")
    state("import", "e", folder / "one.db", "--key", "new")
    model = TolRegressor(y_error=0.001)
    model.run([*range(7)] * 2, [5 * x for x in range(7)] * 2)
    save_estimator(model, folder / "python.db")
    state("import", "e", folder / "python.db", "--key", "python")
    state("rollback", folder / "backup.db", "--key", "rollback")
    (folder / "h.csv").write_text(
        "t,key,x,y\n" + "".join(f"{t},reseed,{t % 7},{3 * (t % 7)}\n" for t in range(20))
    )
    streamest("replay", config, folder / "h.csv", "--save-state", "--only", "e")
    state("drop", "drop")
    state("acknowledge", "--key", "alarm")


@pytest.mark.parametrize("live", [True, False])
async def test_each_control_outlasts_a_kill(live, broker, tmp_path):
    config, heard = write_config(tmp_path, broker.url, FLEET), {}
    port = free_port()
    async with Peer(broker.port) as peer:
        peer.follow("streamest/rig/status/alarms/#", heard)
        peer.follow("streamest/rig/status/residuals/e", heard)
        with process("run", config, "--metrics", port):
            await peer.sees("online")
            await teach(peer, KEYS, range(20))
            streamest("state", "backup", config, tmp_path / "backup.db")
            await teach(peer, KEYS, range(20, 30), spoilt=[22])
            await until(lambda: len(heard) == len(KEYS) + 1)
            assert heard["alarm"]["unacknowledged"] and heard["e"].keys() == {
                "key",
                "t",
                "measured",
                "residual",
            }
            assert peer.status["estimators"]["e"]["accuracy"]["worst"]
            shown = (
                'streamest_alarms{estimator="e",state="active"} 10.0',
                "streamest_rmse{",
                "streamest_worst_rmse{",
            )
            await until(lambda: all(line in get(port, "/metrics")[1] for line in shown))
            if live:
                give_each(config, tmp_path)
        if not live:
            give_each(config, tmp_path)
        await peer.sees("offline")
        async with serving(config) as service:
            await until(lambda: heard["drop"] is None and not heard["alarm"]["unacknowledged"])
            await until(lambda: not heard["reset"]["active"])  # brokers keep no order across topics
            assert heard["alarm"]["active"] and heard["at"]["unacknowledged"]
    engine = service.runtime.engine
    expected = dict.fromkeys(["forget", "at", "sample", "import", "new", "rollback"], 2)
    expected |= {"reset": "warming", "python": 5, "reseed": 3, "alarm": "inconsistent"}
    assert {key: slope(engine, key) for key in engine.keys} == expected
    assert len(load_estimator(tmp_path / "one.db").kept().y) == 29


async def test_a_recording_replays_the_controls(broker, tmp_path):
    config, recording = write_config(tmp_path, broker.url, FLEET), tmp_path / "run.jsonl"
    async with Peer(broker.port) as peer:
        with process("run", config, "--record", recording) as service:
            await peer.sees("online")
            await teach(peer, KEYS, range(20))
            streamest("state", "backup", config, tmp_path / "backup.db")
            await teach(peer, KEYS, range(20, 30), spoilt=[22])
            give_each(config, tmp_path)
            service.terminate()
            service.wait()
    with closing(Scoreboard()) as scoreboard:
        replay = RecordingReplay(load_config(config), recording, scoreboard)
        list(replay.run())
    assert models(replay.engine) == models(engine_in(tmp_path / "rig.db"))


@pytest.fixture
def seeded(tmp_path):
    config = write_config(tmp_path, "mqtt://127.0.0.1:1")
    (tmp_path / "h.csv").write_text("t,x,y\n" + "".join(f"{t},{t % 7},{2 * (t % 7)}\n" for t in range(20)))
    streamest("replay", config, tmp_path / "h.csv", "--save-state")
    return config


def test_the_latest_days_are_kept_and_can_be_rolled_back_to(seeded, tmp_path):
    with closing(Store(tmp_path / "rig.db")) as store:
        for day in (1, 2, 5):
            keep_day(store, date(2027, 1, day), most=2)
    streamest("state", "reset", seeded, "e")
    with pytest.raises(UserError, match="2027-01-02, 2027-01-05"):
        streamest("state", "rollback", seeded, "2027-01-01")
    streamest("state", "rollback", seeded, "2027-01-03")
    assert slope(engine_in(tmp_path / "rig.db"), "") == 2


async def test_the_service_keeps_a_copy_when_a_day_ends(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "_DAY_POLL_SECONDS", 0.01)
    today = datetime.fromtimestamp(time.time(), UTC).date()
    monkeypatch.setattr(commands, "_day", lambda _: today)
    async with Peer(broker.port) as peer, serving(write_config(tmp_path, broker.url)):
        await peer.teach()
        await peer.ask(20)
        assert not days_kept(tmp_path / "rig.db")
        monkeypatch.setattr(commands, "_day", lambda _: today + timedelta(1))
        kept = await until(lambda: days_kept(tmp_path / "rig.db"))
    assert slope(engine_in(kept[today]), "") == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["reset", "f"], "no estimator 'f'"),
        (["reset", "e", "--key", "a"], "has no keys"),
        (["forget", "e"], "give one of"),
        (["forget", "e", "--at", 99], "the nearest is at 19.0"),
        (["forget", "e", "--from", 9, "--to", 3], "no sample of that time"),
        (["forget", "e", "--at", "2027-01-01T10:00"], "with its zone"),
        (["forget", "e", "--sample", 99], "such a number"),
        (["import", "e", "wide.db"], "2 inputs, not 1"),
        (["import", "e", "rig.db"], "has no estimator"),
        (["backup", "rig.db"], "would overwrite"),
        (["export", "e", "wide.db"], "would overwrite"),
        (["rollback", "yesterday"], "neither a day"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(arguments, words, seeded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide = TolRegressor(y_error=0.001)
    wide.step([1, 2], 3)
    save_estimator(wide, "wide.db")
    before = models(engine_in(tmp_path / "rig.db"))
    with pytest.raises(UserError, match=words):
        streamest("state", arguments[0], seeded, *arguments[1:])
    assert models(engine_in(tmp_path / "rig.db")) == before
