"""What is kept from every method, and what must still reach it. Most of this needs no model."""

import numpy as np
import pytest

from streamest import BranchTracker, FuzzyRegressor, PiecewiseRegressor, TolRegressor
from streamest.core.screening import Screen
from tests.support.engines import ONE_SOURCE, Driver, line

SIZE = 1000
COUNT = np.arange(SIZE)
CODES = [-999, -9999, 32767, -32768, 65535, 6553.5, 850, 3.4028235e38, 1234.5, -1e9]
PLACES = {"run": slice(500, 900), "now and then": slice(100, None, 17), "first": [0], "early": [1, 4, 5, 9]}
PLACES["first run"] = slice(0, 300)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def screen_of(values, role):
    """The screen after these readings, and the rows that it kept back."""
    values, steady = np.asarray(values, float), np.ones(len(values))
    x, y = (values, steady) if role == "input" else (steady, values)
    screen = Screen.new(1)
    refused = [row for row, finding in screen.findings(x[:, None], y) if finding.input or finding.target]
    return screen.ordinary(x[:, None], y), refused


either_role = pytest.mark.parametrize("role", ["input", "target"])


@either_role
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("code", CODES)
def test_a_code_is_never_ordinary_wherever_it_comes(code, place, role, random):
    values = 50 + 30 * np.sin(COUNT / 15) + random.normal(0, 0.1, SIZE)
    values[PLACES[place]] = code
    ordinary, refused = screen_of(values, role)
    assert ordinary.tolist() == (values != code).tolist()
    # One that comes before the signal has shown its range may be let through, and is expelled later.
    assert set(np.flatnonzero(values == code)) >= set(refused)
    if place in ("run", "now and then"):
        assert refused == np.flatnonzero(values == code).tolist()


@either_role
def test_a_known_code_is_refused_even_close_to_the_range_or_beside_few_levels(role, random):
    assert screen_of([*random.uniform(0, 600, 50), 850, 850, 850, 999], role)[1] == [50, 51, 52, 53]
    assert screen_of([-9999, 0, 1, 0, 65535, 1], role)[1] == [0, 4]


def test_glitches_in_an_input_never_add_up_to_a_new_range(random):
    values = random.uniform(0, 5, SIZE)
    values[100::20] += random.uniform(500, 1000, 45)
    assert screen_of(values, "input")[1] == list(range(100, SIZE, 20))


REAL = {
    "a stair after a level floor": lambda noise: 1 + 0.002 * noise + 0.17 * (COUNT // 400),
    "a clean stair": lambda noise: 0.17 * (COUNT // 400),
    "a start after idling at zero": lambda noise: np.where(COUNT < 500, 0, 1000 + noise),
    "a start and a stop": lambda noise: np.where(COUNT % 400 < 200, 20, 500 + noise),
    "a start from faint noise": lambda noise: np.where(COUNT < 500, 1e-6, 100) * noise,
    "a pump that stops": lambda noise: np.where(COUNT < 500, 100 + 0.1 * noise, 0),
    "a ramp": lambda noise: 0.01 * noise + 5 * np.maximum(COUNT - 500, 0),
    "a count through a code": lambda noise: COUNT + 9500,
    "clean pulses": lambda noise: 5000.0 * (COUNT % 50 == 49),
    "set points": lambda noise: np.repeat([0, 5, 10, 850, 999], 200),
    "a dilution series": lambda noise: np.repeat(10.0 ** np.arange(-5, 5), 100),
    "growth": lambda noise: 1.1**COUNT * 1e-50,
}


@either_role
@pytest.mark.parametrize("signal", REAL)
def test_what_a_plant_really_does_costs_a_few_samples_at_most(signal, role, random):
    ordinary, refused = screen_of(REAL[signal](random.normal(size=SIZE)), role)
    assert ordinary.all()
    assert len(refused) <= 10


def test_pulses_of_one_sample_in_the_target_are_learned(random):
    values = random.normal(0, 0.01, SIZE) + 5 * (COUNT % 50 == 49)
    assert screen_of(values, "target")[1] == [49, 99]


@either_role
def test_heavy_tails_lose_next_to_nothing(role, random):
    draws = [(random.standard_t(2, 5000), random.lognormal(0, 1.5, 5000)) for _ in range(10)]
    assert np.median([len(screen_of(values, role)[1]) for pair in draws for values in pair]) <= 2


def test_real_data_lose_next_to_nothing(real_data):
    refused = readings = 0
    for file in real_data.glob("*.csv"):
        for column in np.genfromtxt(file, delimiter=",", skip_header=1).T:
            values = column[np.isfinite(column)]
            refused, readings = refused + len(screen_of(values, "input")[1]), readings + len(values)
    assert refused < 1e-4 * readings


METHODS = [BranchTracker, PiecewiseRegressor, FuzzyRegressor, lambda: TolRegressor(0.2)]


def taught(make, random, size=600):
    model, x = make(), 2 + np.sin(np.arange(size + 100) / 15)
    y = 20 * x + random.uniform(-0.1, 0.1, len(x))
    model.input_names = ["flow"]
    model.run(x[:size], y[:size])
    return model, x[size:], y[size:]


@pytest.mark.parametrize("make", METHODS)
def test_a_bad_input_is_named_and_counted_and_leaves_the_model_alone(make, random):
    model, x, y = taught(make, random)
    before = model.estimate(x[0])
    code, wild = model.step(-9999, y[0]), model.step(500, y[0])
    assert (code.value, code.quality, code.reason) == (
        None,
        "lost",
        "flow reads -9999, which is a fault code",
    )
    assert wild.quality != "good"
    assert (repr(model.estimate(x[0])), model.screened) == (repr(before), (2, 0))


@pytest.mark.parametrize("make", METHODS)
def test_a_code_in_the_target_is_no_measurement(make, random):
    (model, x, _), (twin, _, _) = (taught(make, np.random.default_rng(1)) for _ in range(2))
    np.testing.assert_equal(model.run(x, np.full(100, -999)), twin.run(x))
    assert model.screened == (0, 100)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("make", METHODS)
def test_a_wild_target_casts_doubt_until_an_ordinary_one_comes(make, late, random):
    model, x, y = taught(make, random)
    (model.learn if late else model.step)(x[0], 5000.0)
    restored = make()
    restored.restore_state(model.export_state())
    found = restored.run(x[1:], np.where(np.arange(1, 100) < 10, np.nan, y[1:]))
    assert "good" not in found.quality[:10]
    assert "inconsistent" in found.quality[:10]
    assert np.mean(found.quality[10:] == "good") > 0.8
    assert restored.screened == (0, 1)


def test_tol_raises_no_alarm_for_a_far_target_that_its_model_allows(random):
    x = random.uniform(0, 1, (200, 1)) + random.uniform(0, 0.01, (200, 2))
    x[150] = 1, 0
    y = 100 * (x[:, 0] - x[:, 1]) + random.uniform(-0.1, 0.1, 200)
    assert "inconsistent" not in TolRegressor(0.1).run(x, y).quality


def test_a_lasting_contradiction_far_outside_the_range_keeps_tol_inconsistent(random):
    model, x, y = taught(lambda: TolRegressor(0.2), random)
    assert set(model.run(x, y + 1e4).quality[1:]) == {"inconsistent"}


def test_codes_that_were_learned_without_a_screen_are_dropped_on_relearning(random):
    model, _, _ = taught(FuzzyRegressor, random)
    state = model.export_state() | {"version": "earlier"}
    del state["durable.screen"]
    state["durable.y"][300:350] = -9999
    model.restore_state(state)
    assert len(model.export_state()["durable.y"]) == 550
    assert model.estimate(2).value == pytest.approx(40, abs=0.1)


def test_the_engine_counts_what_was_screened_and_names_the_signal(random):
    driver = Driver(ONE_SOURCE + line("x"))
    for t, x in enumerate(random.uniform(0, 1, 60).tolist()):
        driver.send("s", {"t": t, "x": x, "y": -9999 if t in (40, 45) else 2 * x}, t)
    (answer,) = driver.send("s", {"t": 60, "x": 32767}, 60)
    assert (answer["quality"], answer["reason"]) == ("lost", "x reads 32767, which is a fault code")
    assert driver.engine.tallies["estimator", "e"].reasons == {"screened": 3}
