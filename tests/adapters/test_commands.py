import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from streamest.core.errors import UserError
from streamest_adapters import extras
from streamest_adapters.schemas import json_schema
from tests.support.services import LINE, STREAMEST, Peer, process, serving, until, write_config

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


def streamest(*arguments, **options):
    return subprocess.run([*STREAMEST, *map(str, arguments)], capture_output=True, text=True, **options)


def test_help_loads_nothing_heavy():
    code = "import sys, streamest_adapters.cli; print(*sorted(sys.modules))"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "numba", "polars", "pydantic", "asyncio", "bokeh"} & set(loaded)


def test_a_bad_config_exits_with_one_message(tmp_path):
    done = streamest("run", write_config(tmp_path, "mqtt://127.0.0.1", LINE.replace("target", "taget")))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "rig.toml: estimators.e: unknown key 'taget'; the nearest valid key is 'target'" in done.stderr


def test_a_config_saved_on_windows_is_read(tmp_path):
    (tmp_path / "rig.toml").write_bytes(LINE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "is valid" in streamest("check", tmp_path / "rig.toml").stdout


async def test_check_shows_what_each_source_sends(broker, tmp_path):
    async with Peer(broker.port) as peer:
        with process(
            "check", write_config(tmp_path, broker.url), "--listen", "1s", stdout=subprocess.PIPE
        ) as check:
            await until(
                lambda: (
                    peer.send("s", b"\x1b[2J")
                    and peer.send("s", {"t": 1, "x": 5})
                    and check.poll() is not None
                )
            )
            shown = check.stdout.read()
    assert all(words in shown for words in ("a second", "x = 5.0", "y = no reading", "unreadable; the last"))
    assert "\x1b" not in shown


async def test_play_publishes_a_table_in_the_configs_own_shapes(broker, tmp_path):
    shaped = LINE.replace('["x", "y"]', '{ x = { path = "at.0", scale = 2 }, y = "load" }')
    config, table = write_config(tmp_path, broker.url, shaped), tmp_path / "log.csv"
    table.write_text("t,x,y\n" + "".join(f"{t / 2},{t % 7},{2 * (t % 7)}\n" for t in range(20)) + "10,3,\n")
    async with Peer(broker.port) as peer, serving(config):
        with process("play", config, table, "--speed", "inf"):
            await until(lambda: len(peer.estimates) == 21)
    assert peer.estimates[-1]["value"] == pytest.approx(6, abs=0.01)
    assert peer.estimates[-1]["t"] - peer.estimates[0]["t"] == pytest.approx(10)


def test_the_demo_gives_good_estimates_that_fit_the_schema_and_leaves_nothing_behind(tmp_path):
    done = streamest("demo", "--seconds", 4, "--json", cwd=tmp_path, check=True)
    estimates = [json.loads(line) for line in done.stdout.splitlines()]
    assert {e["estimator"] for e in estimates if e["quality"] == "good"} == {"tracker", "piecewise", "tol"}
    validator = jsonschema.Draft202012Validator(json_schema("estimate"))
    assert all(map(validator.is_valid, estimates))
    assert not list(tmp_path.iterdir())


def test_the_demo_shows_a_live_view_a_page_and_a_summary():
    shown = streamest("demo", "--seconds", 1, check=True).stdout
    assert all(words in shown for words in ("http://127.0.0.1:", "truth", "RMS error when good"))


@pytest.mark.parametrize("name", ["config", "estimate", "status", "alarms"])
def test_the_published_schemas_are_current(name):
    assert json.loads((SCHEMAS / f"{name}.json").read_text()) == json_schema(name), "run `make schemas`"


def test_a_missing_extra_gets_one_line(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r'^[^\n]*pip install "\.\[plot\]"$'):
        extras.require("plot")
