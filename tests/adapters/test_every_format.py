"""Each format goes through the rig, `play` and the page as plain JSON does."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from streamest.engine.config import parse_config
from streamest.engine.engine import Engine
from streamest.engine.messages import Message
from streamest_adapters.playback import play_table
from streamest_adapters.plots.live.board import Board
from streamest_adapters.replay.columns import Columns
from streamest_adapters.tables import TableOptions, open_table
from streamest_sim import Rig, faults
from tests.support.engines import line

NAMES = 'signals = ["x", "z", "y"]\n'
SOURCES = {
    "chosen": 'topic = "s"\ntime = "t"\nkey = "unit"\nwhere = { kind = 1 }\n'
    'signals = { x = "v[id=a.x].v", z = "v[id=a.z].v", y = "v[id=a.y].v" }\n',
    "tags": 'topic = "s/{key}/{tag}"\nvalue = "v"\ntime = "t"\n' + NAMES,
    "line": 'topic = "s"\nformat = "line"\nkey = "unit"\n' + NAMES,
    "senml": 'topic = "s"\nformat = "senml"\nkey = "bn"\n' + NAMES,
    "sparkplug": 'topic = "spBv1.0/g/+/n/{key}"\nformat = "sparkplug"\n' + NAMES,
}
TWO_DEVICES = "".join(
    f'[sources.{name}]\ntopic = "spBv1.0/g/+/n/{name}"\nformat = "sparkplug"\nsignals = {signals}\n'
    for name, signals in [("s", ["x", "y"]), ("other", ["z"])]
)


def config_of(name):
    return parse_config(
        (f"[sources.s]\n{SOURCES[name]}" if name in SOURCES else TWO_DEVICES) + line("x", "z")
    )


class Plant:
    def __init__(self):
        self.random = np.random.default_rng(0)

    def step(self, dt, command=None):
        x, z = self.random.uniform(0, 9, 2).tolist()
        self.y = 2 * x - z
        return {"x": x, "z": z, "y": self.y}


@pytest.mark.parametrize("name", [*SOURCES, "two devices"])
def test_the_rig_estimates_rightly_across_a_restart(name):
    rig = Rig(config_of(name), plant := Plant(), period="1s")
    rig.run("100s")
    rig.stop()
    rig.run("5s")
    rig.restart()
    rig.run("5s")
    assert rig.latest("e").value == pytest.approx(plant.y, abs=0.01)
    assert not rig.counts("s")


def test_the_rig_s_bad_quality_is_sparkplug_s_own():
    rig = Rig(config_of("sparkplug"), Plant(), period="1s")
    rig.run("50s")
    rig.inject("z", faults.bad_quality())
    rig.run("2s")
    assert (rig.latest("e").quality, rig.counts("s")) == ("stale", {"bad_quality": 2})


@pytest.mark.parametrize("name", SOURCES)
async def test_a_table_of_two_units_is_played_and_shown(tmp_path, name):
    config, plant, table = config_of(name), Plant(), tmp_path / "log.csv"
    rows = [(t // 2, "uv"[t % 2], 1, *plant.step(1).values()) for t in range(80)]
    table.write_text("t,name,kind,x,z,y\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    engine, board, answers = Engine(config), Board(config), []

    async def deliver(topic, payload):
        board.take(SimpleNamespace(topic=topic, payload=payload, retain=False), time.monotonic())
        answers.extend(engine.apply(Message(topic, payload, time.time_ns())))

    columns = Columns(config, open_table(table, TableOptions()), "t", "name", delays={})
    await play_table(SimpleNamespace(deliver=deliver), config, columns, speed=float("inf"))
    answers += engine.finish()
    for _, unit, _, x, z, y in rows[-2:]:
        assert board.inputs("e", unit) == [x, z]
        assert [a.estimate.value for a in answers if a.key == unit][-1] == pytest.approx(y, abs=0.01)
