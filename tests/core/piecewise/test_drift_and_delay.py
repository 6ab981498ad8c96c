"""Plants that change, measurements that come late, and measurements that are wrong."""

import numpy as np
import pytest

from benchmarks.piecewise import late_answers, rivers_late
from benchmarks.timing import w
from streamest import PiecewiseRegressor
from streamest_sim.drifting import drifting
from streamest_sim.plant import plant


def covered(y, result):
    return np.mean(((result.lower <= y) & (y <= result.upper))[300:])


@pytest.mark.parametrize("delay", [1, 8, 24])
@pytest.mark.parametrize("drift", ["offset", "slope", "fouling", "wander"])
def test_it_beats_the_last_measurement_and_a_linear_learner(drift, delay):
    x, y, _ = drifting(2000, drift=drift, seed=1)
    result = late_answers(PiecewiseRegressor(), x, y, delay)
    peers = np.roll(y, delay), rivers_late("linear", x, y, delay)
    assert w(y[300:], result.value[300:]) < 0.85 * min(w(y[300:], peer[300:]) for peer in peers)
    assert abs(covered(y, result) - 0.9) < 0.03


@pytest.mark.parametrize("method", ["adaptive", "nadaraya_watson"])
def test_a_late_measurement_needs_no_receipt(method):
    x, y, _ = drifting(1500, drift="wander")
    y[np.random.default_rng(0).random(1500) < 0.3] = np.nan
    with_receipts = late_answers(PiecewiseRegressor(method=method), x, y, 24)
    without = late_answers(PiecewiseRegressor(method=method), x, y, 24, receipts=False)
    measured = ~np.isnan(y)
    hits = ((without.lower <= y) & (y <= without.upper))[300:][measured[300:]]
    assert abs(hits.mean() - 0.9) < 0.03
    assert w(with_receipts.value[500:], without.value[500:]) < 0.05


def test_late_measurements_of_repeated_inputs_are_still_covered():
    x, y, _ = drifting(3000, drift="wander")
    result = late_answers(PiecewiseRegressor(), x.round(), y, 24, receipts=False)
    assert abs(covered(y, result) - 0.9) < 0.03


def test_a_receipt_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="receipt"):
        PiecewiseRegressor().learn(1, 1, receipt=(1.0, 2.0))


@pytest.mark.parametrize(("change", "limit"), [("offset", 0.01), ("slope", 0.01), ("huge offset", 0.06)])
def test_a_change_is_followed_without_spoiling_the_map(change, limit):
    x, _, truth = plant(5000, noise=0)
    y = truth + (np.arange(5000) >= 3000) * {"offset": 5, "slope": 3 * x[:, 1], "huge offset": 100}[change]
    result = PiecewiseRegressor().run(x, y)
    assert w(y[3300:3600], result.value[3300:3600]) < limit
    assert w(y[4000:], result.value[4000:]) < limit / 2


def test_a_ramp_is_followed_into_ever_new_ranges():
    x = np.arange(6000.0)
    y = 0.01 * x + np.random.default_rng(0).normal(0, 0.1, 6000)
    result = PiecewiseRegressor(window=500).run(x, y)
    assert np.abs(result.value - 0.01 * x)[200:].mean() < 0.04
    assert np.mean(result.quality[200:] == "good") > 0.8


@pytest.mark.parametrize("at", [0, 2, 6, 20, 600])
@pytest.mark.parametrize("factor", [10, 1e6])
def test_one_wild_lab_value_does_no_lasting_harm(at, factor):
    after, errors, widths = slice(max(at + 1, 60), max(at + 1, 60) + 200), [], []
    for seed in range(5):
        x, y, truth = drifting(after.stop, drift="none", inertia=3, seed=seed)
        y, truth = 0.87 + y / 20, 0.87 + truth / 20
        wild = y.copy()
        wild[at] *= factor
        clean, spoilt = (PiecewiseRegressor().run(x, measured) for measured in (y, wild))
        errors.append(w(truth[after], spoilt.value[after]) / w(truth[after], clean.value[after]))
        widths.append(
            np.mean((spoilt.upper - spoilt.lower)[after]) / np.mean((clean.upper - clean.lower)[after])
        )
    assert np.median(errors) < 1.3
    assert np.median(widths) < 2


@pytest.mark.parametrize("wild", ["all alike", "of any size", "a slipped decimal point"])
def test_one_wild_value_in_twenty_does_little_harm(wild):
    errors, shares = [], []
    for seed in range(5):
        x, y, truth = plant(4000, crowding="uneven", seed=seed)
        random = np.random.default_rng(seed)
        spoilt = {
            "all alike": y + 3 * y.std(),
            "of any size": y + y.std() * random.uniform(1, 10, 4000) * random.choice([-1, 1], 4000),
            "a slipped decimal point": 10 * y,
        }[wild]
        result = PiecewiseRegressor().run(x, np.where(random.random(4000) < 0.05, spoilt, y))
        errors.append(w(truth[1500:], result.value[1500:]))
        shares.append(np.mean(result.quality == "good"))
    assert np.median(errors) < 0.01
    assert np.median(shares) > 0.85


@pytest.mark.parametrize("delay", [1, 8])
@pytest.mark.parametrize("step", [0.4, 1, 10])
def test_once_a_step_is_measured_no_wrong_value_is_good(step, delay):
    x, y, truth = drifting(2400, drift="none", seed=7, inertia=3)
    change = step * (np.arange(2400) >= 2000)
    result = late_answers(PiecewiseRegressor(), x, y + change, delay)
    unchanged = np.abs(late_answers(PiecewiseRegressor(), x, y, delay).value - truth)
    good, wrong = result.quality == "good", np.abs(result.value - truth - change) > unchanged + 0.2
    assert result.quality[2000 + delay] != "good"
    assert not (good & wrong)[2000 + delay :].any()
    assert good[2100:].mean() > 0.9


def test_doubt_from_one_wild_value_passes():
    x, y, truth = plant(1002)
    model = PiecewiseRegressor()
    model.run(x[:1000], y[:1000])
    model.step(x[1000], y[1000] + 50)
    answer = model.step(x[1001], truth[1001])
    assert answer.quality == "inconsistent"
    assert answer.reason == "the latest measurements are far from their estimates"
    assert model.estimate(x[0]).quality == "good"


def test_a_cliff_that_slow_inputs_cross_is_not_taken_for_a_step():
    x, y, truth = drifting(5000, drift="none", seed=2)
    cliff = 3 * (x[:, 1] > 1.5)
    model = PiecewiseRegressor()
    model.run(x[:4000], (y + cliff)[:4000])
    assert w((truth + cliff)[4000:], model.run(x[4000:]).value) < 0.04


def test_one_wild_input_does_no_lasting_harm():
    x, y, truth = plant(2500)
    spiked = x.copy()
    spiked[[5, 700], [0, 5]] = -9999, 1e30
    clean, spoilt = (PiecewiseRegressor().run(inputs, y) for inputs in (x, spiked))
    assert spoilt.quality[700] == "extrapolating"
    assert w(truth[701:], spoilt.value[701:]) < 1.3 * w(truth[701:], clean.value[701:])


def test_a_small_region_of_wild_values_is_believed_in_the_end():
    def at_its_middle(seed):
        random = np.random.default_rng(seed)
        x = random.uniform(0, 1, (4000, 2))
        model = PiecewiseRegressor()
        model.run(x, x[:, 0] + 20 * (np.hypot(*(x - 0.5).T) < 0.08) + random.normal(0, 0.02, 4000))
        return model.estimate([0.5, 0.5]).value

    assert np.median([at_its_middle(seed) for seed in range(5)]) == pytest.approx(20.5, abs=3)


@pytest.mark.parametrize("asked", ["in a stream", "one by one"])
def test_when_measurements_stop_the_last_one_is_not_repeated_with_narrow_bounds(asked):
    ratios, shares = [], []
    for seed in range(7):
        x, _, truth = drifting(3500, drift="wander", inertia=50, seed=seed)
        y = np.convolve(truth, np.full(20, 1 / 20))[:3500]  # so that the last measurement is the best guess
        model, later = PiecewiseRegressor(), y[3000:]
        model.run(x[:3000], y[:3000])
        answers = [(model.step if asked == "in a stream" else model.estimate)(row) for row in x[3000:]]
        value, lower, upper = np.array([(answer.value, answer.lower, answer.upper) for answer in answers]).T
        ratios.append(w(later, value) / w(later, np.full(500, y[2999])))
        shares.append(np.mean((lower <= later) & (later <= upper)))
    assert np.median(ratios) < 0.8
    # Estimates alone do not tell the model how long it has gone unmeasured.
    assert np.median(shares) > (0.75 if asked == "in a stream" else 0.55)


@pytest.mark.parametrize(("start", "end", "level"), [(0, 200, 0), (0, 200, 5), (1000, 4000, 0)])
def test_doubt_passes_after_the_target_has_been_constant(start, end, level):
    random = np.random.default_rng(2)
    x = random.uniform(-1, 1, (end + 1500, 2))
    y = 1 + x @ [1, -2] + random.normal(0, 0.1, len(x))
    y[start:end] = level
    assert np.mean(PiecewiseRegressor().run(x, y).quality[-300:] == "good") > 0.95
