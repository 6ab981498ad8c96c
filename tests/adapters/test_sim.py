import json
import math
import subprocess
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from examples.column import column
from examples.own_plant import pump
from examples.rover import rover
from streamest.core.errors import UserError
from streamest_adapters.cli import app
from streamest_adapters.config_file import load_config
from streamest_adapters.mqtt.connection import connect, guest
from streamest_adapters.simulated import LiveRig
from streamest_sim import Column, Rig, Rover, faults
from tests.support.services import STREAMEST, process


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def streamest(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def on_broker(broker_url, tmp_path):
    """Copies a config, with the test's own broker in it."""

    def copy(config):
        path = tmp_path / f"live-{config.name}"
        path.write_text(config.read_text().replace("mqtt://127.0.0.1:1883", broker_url))
        return path

    return copy


@contextmanager
def live(config, plant, **keys):
    with process("run", config) as service, LiveRig(config, plant, **keys) as rig:
        yield rig, service


@pytest.mark.parametrize(
    ("name", "header", "kind"),
    [
        ("circle", "t,x,y,truth", "tracker"),
        ("spiral", "t,x,y,truth", "tracker"),
        ("plant", "t,u1,u2,u3,u4,u5,u6,y,truth", "piecewise"),
    ],
)
def test_a_table_goes_through_init_and_replay_unedited(tmp_path, name, header, kind):
    streamest("sim", name, "--samples", 1500, "--out", "data.csv")
    assert (tmp_path / "data.csv").read_text().partition("\n")[0] == header
    assert f"{kind} estimates y" in streamest("init", "data.csv")
    streamest("replay", "data.toml", "data.csv", "--out", "out.csv")
    truth, value = pl.read_csv("data.csv")["truth"][-500:], pl.read_csv("out.csv")["y.value"][-500:]
    assert (value - truth).abs().median() < 0.05 * truth.std()


def test_noise_and_seed_reach_the_table():
    def errors(*options):
        streamest("sim", "circle", "--out", "circle.csv", *options)
        table = pl.read_csv("circle.csv")
        assert np.hypot(table["x"], table["truth"]).to_numpy() == pytest.approx([10] * 1000)
        return (table["y"] / table["truth"] - 1)[1:].to_numpy()

    assert not errors("--noise", 0).any()
    assert np.abs(errors("--noise", 0.2)).max() == pytest.approx(0.2, rel=0.02)
    assert errors("--seed", 3).tolist() == errors("--seed", 3).tolist() != errors().tolist()


def test_without_a_name_it_lists_the_plants():
    assert "figure_of_eight" in streamest("sim")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["circel", "--out", "a.csv"], "nearest is 'circle'"),
        (["circle", "--out", "a.csv", "--noise", "nan"], "--noise"),
        (["circle", "--out", "a.csv", "--speed", 2], "do not apply"),
        (["circle", "--out", "nowhere/a.csv"], "cannot write"),
        (["circle", "--broker", "BROKER", "--speed", 0], "above zero"),
        (["circle", "--broker", "localhost"], "is not a URL"),
        (["circle", "--broker", "BROKER", "--config", column.CONFIG], "the plant gives x, y"),
        (["circle", "--broker", "BROKER"], "cannot use the broker"),
    ],
)
def test_mistakes_are_named(broker, arguments, words):
    broker.kill()
    with pytest.raises(UserError, match=words):
        streamest("sim", *(broker.url if argument == "BROKER" else argument for argument in arguments))


async def test_it_publishes_the_rows_of_its_table_where_init_expects_them(on_broker, tmp_path):
    streamest("sim", "circle", "--samples", 200, "--out", "circle.csv")
    streamest("init", "circle.csv")
    config, heard = load_config(on_broker(tmp_path / "circle.toml")), []
    async with connect(config.broker, guest("test")) as transport:
        await transport.subscribe(config.subscriptions)
        with process("sim", "circle", "--samples", 200, "--speed", "inf", "--broker", config.broker.url):
            async for message in transport.messages():
                heard.append(json.loads(message.payload))
                if len(heard) == 200:
                    break
    sent = pl.DataFrame(heard, infer_schema_length=None)
    assert sent["x", "y"].equals(pl.read_csv("circle.csv")["x", "y"])
    assert np.diff(sent["t"]) == pytest.approx([0.02] * 199, abs=1e-5)


def test_it_publishes_to_the_topics_of_a_config(on_broker):
    command = ["sim", "column", "--config", on_broker(column.CONFIG), "--samples", "36", "--speed", "inf"]
    said = subprocess.run([*STREAMEST, *command], capture_output=True, text=True, check=True).stderr
    assert "lims/result" in said
    assert f"Sent {36 + 18 + 12 + 9 + 6 + 4 + 3} messages" in said


def test_replay_gives_the_estimates_of_a_saved_run_across_a_restart():
    rig = Rig(pump.CONFIG, pump.Pump(), period="1s")
    rig.inject("flow", faults.noise(0.1))
    rig.inject("gauge", faults.reordering(0.2, by="2s"), faults.repeats(0.2))
    rig.run("3min")
    rig.stop()
    rig.run("1min")
    rig.restart()
    last = rig.run("2min")["flow"]
    rig.save("run.jsonl")
    streamest("replay", pump.CONFIG, "run.jsonl", "--out", "out.csv")
    replayed = pl.read_csv("out.csv", infer_schema_length=None)[-120:]
    assert replayed["flow.value"].to_list() == last.value.tolist()
    assert replayed["flow.quality"].to_list() == last.quality.tolist()


def test_a_live_rig_says_what_it_lacks(on_broker):
    config = on_broker(pump.CONFIG)
    with pytest.raises(UserError, match="streamest run"):
        LiveRig(config, pump.Pump(), period="1s", patience=0.05)
    config.write_text(config.read_text() + 'every = "1s"')
    with pytest.raises(UserError, match="speed must be 1"):
        LiveRig(config, pump.Pump(), period="1s", speed=2)


def test_the_column_over_a_broker(on_broker):
    with live(on_broker(column.CONFIG), Column(), period="10s", speed=5000) as (rig, _):
        assert rig.run("2h")["thermocouples"].share("inconsistent") == 0
        rig.silence("t_top")
        assert column.seconds_until_named(rig, "t_top") < 86400
        rig.repair("t_top")
        rig.inject("t_tray", faults.drift(column.DRIFT, per="1h"))
        assert column.hours_until_alarm(rig) < 24


def test_the_pump_over_a_broker(on_broker):
    with live(on_broker(pump.CONFIG), pump.Pump(), period="1s", speed=math.inf) as (rig, _):
        pump.commission(rig)
        rig.run("1d", until=lambda: rig.controller.speed != 0.85)
        assert rig.controller.speed != 0.85
        rig.silence("head")
        assert rig.run("1d", until=lambda: "head" in (rig.latest("flow").reason or "")).seconds < 86400


def test_the_rover_over_a_broker_falls_back_when_the_service_is_killed(on_broker):
    with live(on_broker(rover.CONFIG), Rover(), period="20ms", speed=10) as (rig, service):
        rover.teach(rig)
        rig.run("10min", until=lambda: rig.controller.looking)
        assert rig.controller.looking
        service.kill()
        service.wait()
        rig.run("10min", until=lambda: rig.latest("terrain").reason == "the last estimate has expired")
        assert not rig.controller.looking
        assert rover.drive(rig, 1) < 0.05
