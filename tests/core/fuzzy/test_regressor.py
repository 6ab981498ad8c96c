import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from streamest import FuzzyRegressor, fit_fuzzy
from streamest.fuzzy.formula import Formula
from streamest.fuzzy.replicates import gather

LEVELS = np.array([0.5, 1, 2, 4, 6, 8, 12, 16])
SIZE, NOISE = 2000, 0.2
LATER = np.arange(SIZE) >= SIZE // 2


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rate(x, top=10):
    return top * x / (3 + x)


def measured(truth, random):
    return truth + random.normal(0, NOISE, len(truth))


def wrong_but_good(answers, truth):
    return int(((answers.quality == "good") & (np.abs(answers.value - truth) > 3 * NOISE)).sum())


def refitted(model):
    model.adopt(json.loads(json.dumps(model.refit()(), allow_nan=False)))


def deferred(*arguments, **settings):
    model = FuzzyRegressor(*arguments, **settings)
    model.defer_refits()
    return model


@pytest.mark.parametrize("coverage", [0.8, 0.95])
@pytest.mark.parametrize("noise", ["normal", "heavy", "skewed", "proportional", "spikes", "quantised"])
def test_bounds_hold_their_share_of_measurements(noise, coverage, random):
    x = random.choice(LEVELS, SIZE)
    truth = rate(x)
    y = {
        "normal": measured(truth, random),
        "heavy": truth + NOISE * random.standard_t(3, SIZE),
        "skewed": truth + NOISE * (random.exponential(size=SIZE) - np.log(2)),
        "proportional": truth * random.normal(1, 0.03, SIZE),
        "spikes": measured(truth, random) + 1e6 * (random.random(SIZE) < 0.005),
        "quantised": np.round(2 * truth + random.normal(0, 0.1, SIZE)) / 2,
    }[noise]
    answers = FuzzyRegressor("michaelis_menten", coverage=coverage).run(x, y)
    good = answers.quality == "good"
    assert good.mean() > 0.9
    assert ((answers.lower <= y) & (y <= answers.upper))[good].mean() > coverage - 0.02
    assert np.median(answers.upper[good] - answers.lower[good]) < 8 * NOISE
    assert wrong_but_good(answers, truth) == 0


@pytest.mark.parametrize(
    ("text", "theta"),
    [
        ("line", (2, -0.5)),
        ("reaction", (0.2, 0.5)),
        ("inhibition", (20, 3, 0.1)),
        ("exponential", (10, -0.2)),
        ("logistic", (10, 1, 8)),
        ("a*sin(w*x) + c", (3, 0.5, 1)),
    ],
)
def test_each_model_is_learned_from_a_continuous_input(text, theta, random):
    x = random.uniform(0.5, 16, 600)
    truth = Formula(text)(x, *theta)
    noise = 0.02 * np.ptp(truth)
    answers = FuzzyRegressor(text).run(x, truth + random.normal(0, noise, 600))
    assert (answers.quality[300:] == "good").mean() > 0.95
    assert np.abs(answers.value - truth)[300:].max() < noise


def test_units_do_not_matter(random):
    x = random.uniform(0.5, 16, 500)
    y = measured(rate(x), random)
    plain, scaled = (FuzzyRegressor("michaelis_menten").run(x * a, y * b) for a, b in [(1, 1), (1e-9, 1e12)])
    np.testing.assert_allclose(scaled.value / 1e12, plain.value, atol=0.1 * NOISE)
    assert (scaled.quality == plain.quality).all()


def test_the_published_fit_is_the_one_off_fit(random):
    x = np.tile(LEVELS, 5)
    y = measured(rate(x), random)
    model = deferred("michaelis_menten", alpha=0.25)
    model.run(x, y)
    refitted(model)
    fit, answer = fit_fuzzy("michaelis_menten", x, y), model.estimate(4)
    assert model.summary["objective"] == pytest.approx(fit.objective, rel=1e-3)
    np.testing.assert_allclose(list(model.summary["parameters"].values()), fit.parameters, rtol=0.01)
    assert [answer.band_lower, answer.band_upper] == pytest.approx(fit.band(4, 0.25).ends, rel=0.01)
    assert answer.quality == "good"


def test_slope_within_a_level_is_not_scatter(random):
    x = random.uniform(0, 10, 500)
    model = FuzzyRegressor()
    model.run(x, 100 * x + random.uniform(-0.1, 0.1, 500))
    answer = model.estimate(5)
    assert answer.band_upper - answer.band_lower == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize("stray", [[], [1e6]])
def test_no_input_outside_the_levels_or_in_a_void_is_good(stray, random):
    x = np.r_[stray, random.permutation(np.r_[random.uniform(1, 3, 300), random.uniform(7, 9, 300)])]
    model = FuzzyRegressor()
    model.run(x, measured(2 * x, random))
    assert [model.estimate(at).quality for at in (2, 8)] == ["good"] * 2
    for at, word in [(0.99, "outside"), (9.01, "outside"), (1e6, "outside"), (3.5, "void"), (5, "void")]:
        answer = model.estimate(at)
        assert (answer.quality, answer.band_lower) == ("extrapolating", None)
        assert word in answer.reason


def test_as_many_levels_as_parameters_vouch_for_nothing_between(random):
    x = random.choice([0, 1, 10.0], 200)
    model = FuzzyRegressor("a + b*x + c*x^2")
    model.run(x, measured(x, random))
    assert [model.estimate(at).quality for at in (1, 0.5)] == ["good", "extrapolating"]


def test_a_pole_between_levels_is_not_good(random):
    x = random.choice([1, 2, 3, 4, 5, 6.0], 300)
    model = FuzzyRegressor("a/(x - 3.5)")
    model.run(x, measured(5 / (x - 3.5), random))
    assert [model.estimate(at).quality for at in (1.5, 3.49, 3.5)] == ["good", "extrapolating", "lost"]
    assert model.estimate(3.5).value is None


@pytest.mark.parametrize("continuous", [False, True])
def test_a_wrong_model_is_inconsistent_unless_its_miss_is_tolerated(continuous, random):
    x = random.uniform(0.5, 16, SIZE) if continuous else random.choice(LEVELS, SIZE)
    y = measured(rate(x), random)
    model = FuzzyRegressor("line")
    assert "good" not in model.run(x, y).quality[60:]
    assert "misses the replicates" in model.estimate(4).reason
    assert (FuzzyRegressor("line", tolerance=4).run(x, y).quality == "good").mean() > 0.95


def test_a_sudden_change_is_flagged_at_once_and_then_learned(random):
    x = random.choice(LEVELS, SIZE)
    truth = rate(x, np.where(LATER, 20, 10))
    answers = FuzzyRegressor("michaelis_menten").run(x, measured(truth, random))
    assert (
        wrong_but_good(answers, truth) == 1
    )  # the answer given before its own measurement showed the change
    assert (answers.quality[SIZE // 2 + 60 :] == "good").mean() > 0.98


def test_a_change_at_one_level_is_noticed(random):
    x = random.choice(LEVELS, SIZE)
    truth = rate(x) + 2 * LATER * (x == 4)
    assert wrong_but_good(FuzzyRegressor("michaelis_menten").run(x, measured(truth, random)), truth) <= 5


def test_a_drift_of_twenty_deviations_is_followed(random):
    x = random.choice(LEVELS, SIZE)
    truth = rate(x, 10 + np.arange(SIZE) / 400)
    answers = FuzzyRegressor("michaelis_menten").run(x, measured(truth, random))
    assert np.mean(answers.quality == "good") > 0.7
    assert wrong_but_good(answers, truth) == 0


@pytest.mark.parametrize("top", [10 + np.arange(SIZE) / 50, 10 + 2 * np.sin(np.arange(SIZE) / 50)])
def test_a_drift_too_fast_to_follow_is_seldom_good_and_wrong(top, random):
    counts = []
    for x in random.uniform(0.5, 16, (3, SIZE)):
        truth = rate(x, top)
        counts.append(
            wrong_but_good(FuzzyRegressor("michaelis_menten").run(x, measured(truth, random)), truth)
        )
    assert np.median(counts) < 0.01 * SIZE


def test_drift_is_not_taken_for_noise(random):
    x = random.choice(LEVELS, 200)
    model = deferred(tolerance=1e-3)
    model.run(x, measured(x + np.arange(200) / 10, random))
    refitted(model)
    assert np.mean(model.summary["levels"]["allowed_lean"]) == pytest.approx(NOISE, rel=0.4)


def test_one_measurement_of_a_modest_step_is_enough_for_doubt(random):
    x = random.choice(LEVELS, 500)
    model = FuzzyRegressor("michaelis_menten")
    model.run(x, measured(rate(x), random))
    assert model.step(8, rate(8) + 6 * NOISE).quality == "good"
    assert model.estimate(16).quality == "inconsistent"


def test_a_burst_of_bad_measurements_passes(random):
    x = random.choice(LEVELS, 1100)
    y = measured(rate(x), random)
    y[1000:1002] += 50
    model = FuzzyRegressor("michaelis_menten")
    quality = model.run(x, y).quality
    assert [quality[1001], quality[-1]] == ["inconsistent", "good"]
    assert model.summary["samples"] > 700


def test_a_long_stay_at_one_level_keeps_the_last_fit(random):
    x = np.r_[np.tile(LEVELS, 20), np.full(500, 4.0)]
    model = FuzzyRegressor("michaelis_menten", window=100)
    model.run(x, measured(rate(x), random))
    assert model.refit()()["fitted"] is False
    assert model.estimate(4).value == pytest.approx(rate(4), abs=NOISE)
    assert "good" not in model.run(np.full(200, 4), np.full(200, 9)).quality[1:]


def test_deferred_refits_never_run_by_themselves(random):
    x = random.choice(LEVELS, 300)
    model = deferred("michaelis_menten")
    model.step(1.0)
    refitted(model)
    assert "10 samples, replicated at 2 or more levels" in model.estimate(1).reason
    model.run(x, measured(rate(x), random))
    for level in x[:20]:
        model.learn(level, rate(level))
        assert model.step(level, rate(level)).quality == "warming"
    refitted(model)
    assert model.estimate(4).quality == "good"


def test_a_fit_that_is_out_of_date_on_arrival_is_not_good(random):
    x = random.choice(LEVELS, 300)
    model = deferred("michaelis_menten")
    model.run(x, measured(rate(x), random))
    job = model.refit()
    model.run(x[:60], measured(rate(x[:60], 20), random))
    model.adopt(job())
    assert "changed" in model.estimate(4).reason
    refitted(model)
    answer = model.estimate(4)
    assert (answer.quality, answer.value) == ("good", pytest.approx(rate(4, 20), abs=NOISE))


def test_a_refit_waits_for_enough_that_is_new(random):
    x = random.choice(LEVELS, 500)
    model = deferred("michaelis_menten")
    model.run(x, measured(rate(x), random))
    refitted(model)
    model.run(x[:5], rate(x[:5]))
    assert model.refit()() == model.summary
    job = model.refit()
    model.run([20, 20], [rate(20)] * 2)
    model.adopt(job())
    refitted(model)
    assert model.estimate(20).quality == "good"


def test_a_fit_undefined_at_a_new_level_is_replaced(random):
    model = deferred("sqrt(x - a)")
    for x, shift in [(np.tile([5.0, 6, 7], 9), 4), (np.tile([1.0, 2, 3], 400), 0)]:
        model.run(x, np.sqrt(x - shift) + random.normal(0, 0.01, len(x)))
        refitted(model)
    assert model.estimate(2).value == pytest.approx(2**0.5, abs=0.01)


def test_a_refit_loads_neither_numba_nor_scipy(random):
    model = deferred()
    model.run(np.tile(LEVELS, 3), random.random(24))
    script = "import pickle, sys; fit = pickle.load(sys.stdin.buffer)()\n"
    script += "print(fit['fitted'], {'numba', 'scipy'} & sys.modules.keys())"
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(model.refit()), capture_output=True
    )
    assert done.stdout.split() == [b"True", b"set()"]


@pytest.mark.parametrize(
    "x", [[], [1], 2.0 ** np.arange(-1000, 300), np.linspace(0, 1, 1000), [0] * 99 + [1]]
)
def test_levels_are_few_ordered_and_replicated(x):
    level = gather(np.array(x, float), 16)
    counts = np.bincount(level[level >= 0])
    assert len(counts) <= 22
    assert (counts > 1).all()
    assert (np.diff(level[level >= 0]) >= 0).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "a*open(x)"}, "cannot hold"),
        ({"bounds": {"a": (0, 1)}}, "the parameters are intercept, slope"),
        ({"bounds": {"slope": (1, 0)}}, "low bound of slope"),
        ({"window": 5}, "window"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        FuzzyRegressor(**settings)


def test_two_inputs_and_a_foreign_fit_are_refused():
    with pytest.raises(ValueError, match="takes one input"):
        FuzzyRegressor().step([1, 2])
    other = FuzzyRegressor("logistic")
    other.step(1, 1)
    with pytest.raises(ValueError, match="this fit is of"):
        FuzzyRegressor().adopt(other.refit()())


@pytest.mark.parametrize(
    "damage",
    [
        {"first_sample": -(10**6)},
        {"samples": 10**30},
        {"levels": {}},
        {"parameters": {"intercept": [0, 1, 2]}},
        {"reach": float("nan")},
        {"fitted": False},
    ],
)
def test_a_damaged_fit_is_refused_and_changes_nothing(damage, random):
    x, model = random.choice(LEVELS, 100), FuzzyRegressor()
    model.run(x, measured(x, random))
    before = model.export_state()["checksum"]
    with pytest.raises(ValueError, match="fit"):
        model.adopt(model.summary | damage)
    assert model.export_state()["checksum"] == before


@pytest.mark.parametrize(("stay", "fit"), [(0, None), (0, {"laid out": "otherwise"}), (500, "as stored")])
def test_a_relearned_model_answers_at_once_though_refits_are_deferred(stay, fit, random):
    x = np.r_[np.tile(LEVELS, 30), np.full(stay, 4.0)]
    model, relearned = (
        FuzzyRegressor("michaelis_menten", window=100),
        deferred("michaelis_menten", window=100),
    )
    model.run(x, measured(rate(x), random))
    relearned.restore_state(
        model.export_state() | {"version": "old"} | ({} if stay else {"durable.fit": fit})
    )
    assert relearned.estimate(8).value == pytest.approx(rate(8), abs=NOISE)
    answers = relearned.run(x[:80], measured(rate(x[:80]), random))
    assert np.mean(answers.quality == "good") > 0.8


def test_enzyme_rates(real_data):
    rows = np.genfromtxt(real_data / "puromycin.csv", delimiter=",", skip_header=1)[:12]
    model = deferred("michaelis_menten")
    model.run(rows[:, 0], rows[:, 1])
    refitted(model)
    answer = model.estimate(0.22)
    assert answer.quality == "good"
    assert answer.lower < 152 < 159 < answer.upper
