import json
import math

import numpy as np
import pytest

from streamest.core.durations import SECOND
from streamest.engine.config import Source, parse_config
from streamest_sim import Reading, Rig, faults
from streamest_sim.simulation import START, Simulation

SOURCES = {"pair": Source(topic="pair", time="t", signals=["a", "b"])}


class Counter:
    n = -1

    def step(self, dt, command):
        self.n += 1
        return {"a": self.n, "b": self.n}


def new(plant=None, seed=0):
    return Simulation(plant or Counter(), SOURCES, SECOND, seed)


def play(simulation, steps):
    """Columns of the messages: arrival and stamp in seconds from the start, a and b."""
    rows = []
    for _ in range(steps):
        simulation.step(None)
        for message in simulation.due():
            fields = {"a": np.nan, "b": np.nan} | json.loads(message.payload)
            rows.append([message.arrival // SECOND, fields["t"], fields["a"], fields["b"]])
    return (np.array(rows) - [START / SECOND, START / SECOND, 0, 0]).T


def faulty(*given, steps=2000, on="a", seed=0):
    simulation = new(seed=seed)
    simulation.inject(on, given)
    return play(simulation, steps)


def test_noise_has_its_deviation_and_spares_the_other_signal():
    _, t, a, b = faulty(faults.noise(0.5))
    assert np.std(a - t) == pytest.approx(0.5, rel=0.05)
    assert (b == t).all()


def test_faults_compose_in_order():
    _, t, a, _ = faulty(faults.bias(3), faults.drift(6, per="1min"), faults.of_value(lambda v, _: 2 * v))
    assert a == pytest.approx(2 * (t + 3 + t / 10))


def test_drift_starts_when_it_is_injected_and_ends_when_it_has_lasted():
    simulation = new()
    play(simulation, 100)
    simulation.inject("a", [faults.drift(1, per=1)], lasting=3 * SECOND)
    _, t, a, _ = play(simulation, 5)
    assert a - t == pytest.approx([0, 1, 2, 0, 0])


def test_spikes_go_both_ways():
    _, t, a, _ = faulty(faults.spikes(7, share=0.1))
    assert set(a - t) == {-7, 0, 7}
    assert np.mean(a != t) == pytest.approx(0.1, abs=0.02)


def test_each_stuck_signal_keeps_its_own_value():
    simulation = new()
    play(simulation, 5)
    simulation.inject("b", [faults.bias(1)])
    simulation.inject("pair", [faults.stuck()])
    _, _, a, b = play(simulation, 5)
    assert (set(a), set(b)) == ({5}, {6})
    assert set(faulty(faults.stuck(at=-1), steps=5)[2]) == {-1}


def test_dropouts_take_a_signal_out_of_its_message_and_a_source_off_the_air():
    _, t, a, b = faulty(faults.dropouts(0.2))
    assert np.isnan(a).mean() == pytest.approx(0.2, abs=0.03)
    assert (b == t).all()
    _, t, a, b = faulty(faults.dropouts(0.2), on="pair")
    assert len(t) == pytest.approx(1600, abs=60)
    assert (a == b).all()


def test_a_dropout_lasts():
    gaps = np.diff(faulty(faults.dropouts(0.02, lasting="10s"), on="pair")[1]) - 1
    assert set(gaps % 10) == {0}
    assert gaps.max() >= 10


def test_a_delay_keeps_the_stamp():
    arrival, t, a, _ = faulty(faults.delay("3s"), steps=10)
    assert (arrival - t).tolist() == [3] * 7
    assert (a == t).all()


def test_reordering_loses_nothing():
    arrival, t, _, _ = faulty(faults.reordering(0.1, by="3s"))
    assert (np.diff(arrival) >= 0).all()
    assert np.mean(np.diff(t) < 0) == pytest.approx(0.1, abs=0.03)
    assert sorted(t)[:1990] == list(range(1990))


def test_a_repeat_is_the_same_message():
    _, t, a, _ = faulty(faults.noise(1), faults.repeats(0.25, after="2s"))
    assert len(t) == pytest.approx(2500, abs=60)
    assert len(set(zip(t, a, strict=True))) == 2000


def test_a_clock_restarts_or_moves():
    assert (faulty(faults.clock_reset(), steps=3)[1] + START / SECOND).tolist() == [0, 1, 2]
    assert faulty(faults.clock_reset(by=-60), steps=3)[1].tolist() == [-60, -59, -58]


def test_a_seed_fixes_the_faults_and_a_later_fault_leaves_them_as_they_were():
    alone = faulty(faults.noise(1), steps=20)[2]
    assert (faulty(faults.noise(1), faults.repeats(0), steps=20)[2] == alone).all()
    assert (faulty(faults.noise(1), steps=20, seed=1)[2] != alone).all()


def test_repairing_one_signal_leaves_the_rest_of_its_source_broken():
    simulation = new()
    simulation.inject("pair", [faults.bias(1)])
    simulation.repair("a")
    _, t, a, b = play(simulation, 3)
    assert (set(a - t), set(b - t)) == ({0}, {1})


def test_a_late_reading_travels_alone_with_its_sample_time():
    class Lab(Counter):
        def step(self, dt, command):
            return super().step(dt, command) | {"b": Reading(9 if self.n == 0 else None, 8, delay=2)}

    np.testing.assert_equal(
        play(new(Lab()), 3).T, [[0, 0, 0, np.nan], [1, 1, 1, np.nan], [2, 0, np.nan, 9], [2, 2, 2, np.nan]]
    )


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: faults.dropouts(5), "from 0 to 1"),
        (lambda: faults.delay("soon"), "not a duration"),
        (lambda: new().inject("pairs", [faults.bias(1)]), "nearest is 'pair'"),
        (lambda: new().inject("a", [0.5]), "not a fault"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake()


def test_an_outage_delivers_all_that_it_stored_at_once_or_between_live_messages():
    arrival, t, _, _ = faulty(faults.outage("10s"), steps=30)
    assert (arrival == np.maximum(t, 10)).all() and len(t) == 30
    arrival, t, _, _ = faulty(faults.outage("10s", trickle="20s"), steps=40)
    assert (arrival == np.where(t < 10, 10 + 2 * t, t)).all() and len(t) == 40


@pytest.mark.parametrize("rate", [0, 0.5, 2])
def test_a_clock_can_run_at_any_rate_or_stop(rate):
    arrival, t, _, _ = faulty(faults.clock_rate(rate), steps=20)
    assert (t == rate * arrival).all()


@pytest.mark.parametrize(
    "fault",
    [
        faults.fault_code(),
        faults.unreadable(),
        faults.bad_quality(),
        faults.stuck(),
        faults.clock_rate(0),
        faults.delay("10s"),
    ],
)
def test_a_failed_input_is_stale(fault):
    class Wave(Counter):
        def step(self, dt, command):
            self.n += 1
            return {"a": math.sin(self.n / 9), "b": 2 * math.sin(self.n / 9)}

    source = '[sources.s]\ntopic = "s"\ntime = "t"\nsignals = { a = { quality = "q" }, b = "b" }\n'
    estimator = '[estimators.e]\nkind = "tol"\ny_error = 0.2\ninputs = ["a"]\ntarget = "b"'
    rig = Rig(parse_config(source + estimator), Wave(), period="1s")
    rig.inject("a", faults.noise(0.01))
    assert rig.run("200s")["e"].share("good") > 0.5
    rig.inject("a", fault)
    rig.run("15s")
    assert rig.run("100s")["e"].share("stale") == 1
