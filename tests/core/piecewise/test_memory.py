"""A model with a memory, as a user sees it: plants with dead times and lags, and few measurements."""

import pickle

import numpy as np
import pytest
from pydantic import ValidationError

from benchmarks.piecewise import late_answers
from benchmarks.timing import w
from streamest import PiecewiseRegressor
from streamest_sim.lagging import RESPONSES, lagging


def sparse(y, every):
    return np.where(np.arange(len(y)) % every == 0, y, np.nan)


@pytest.fixture(scope="module")
def taught():
    x, y, truth = lagging(4500)
    model = PiecewiseRegressor(memory=60, gradient=True, contributions=True)
    model.run(x[:4000], sparse(y, 20)[:4000])
    return pickle.dumps(model), x[4000:], y[4000:], truth[4000:]


@pytest.mark.parametrize(("inputs", "memory", "limit"), [(4, 60, 0.12), (4, 600, 0.16), (40, 60, 0.25)])
def test_a_hundred_late_results_are_enough(inputs, memory, limit):
    errors, shares = [], []
    for seed in range(3):
        x, y, truth = lagging(2400, inputs=inputs, seed=seed)
        result = late_answers(PiecewiseRegressor(memory=memory), x, sparse(y, 20), 30)
        errors.append(w(truth[2000:], result.value[2000:]))
        shares.append(np.mean(result.quality[2000:] == "good"))
    assert np.median(errors) < limit
    assert np.median(shares) > 0.8


def test_outliers_and_a_plant_with_no_lag_do_not_mislead_the_search():
    spoilt, prompt = [], []
    for seed in range(3):
        x, y, truth = lagging(2400, seed=seed)
        wild = sparse(y, 20) + 15 * (np.arange(2400) % 200 == 0)
        spoilt.append(w(truth[1700:], PiecewiseRegressor(memory=60).run(x, wild).value[1700:]))
        x = np.random.default_rng(seed).normal(size=(1500, 3))
        y = 2 * x[:, 0] + np.sin(x[:, 1])
        prompt.append(w(y[1000:], PiecewiseRegressor(memory=60).run(x, sparse(y, 10)).value[1000:]))
    assert np.median(spoilt) < 0.3
    assert np.median(prompt) < 0.06


def test_the_summary_gives_each_inputs_response(taught):
    *acting, idle = pickle.loads(taught[0]).refit()()["inputs"]
    for found, (gain, dead_time, time_constant) in zip(acting, RESPONSES, strict=True):
        assert found["gain"]["value"] == pytest.approx(gain, abs=0.15)
        assert found["gain"]["upper"] - found["gain"]["lower"] < 0.5
        delay = found["dead_time"]["value"] + found["time_constant"]["value"]
        assert delay == pytest.approx(dead_time + time_constant, rel=0.25)
        assert found["dead_time"]["value"] == pytest.approx(dead_time, rel=0.3, abs=2.5)
        assert found["importance"]["lower"] > idle["importance"]["upper"]


def test_the_gradient_is_the_gain_and_the_contributions_add_up(taught):
    model, x, y, truth = pickle.loads(taught[0]), *taught[1:]
    first = model.step(x[0], y[0])
    answer = [model.step(row) for row in x[1:20]][-1]
    np.testing.assert_allclose(first.gradient, [*(gain for gain, _, _ in RESPONSES), 0], atol=0.35)
    assert sum(answer.contributions) == pytest.approx(truth[19] - truth[0], abs=0.35)
    assert abs(answer.contributions[3]) < 0.15


def test_it_goes_by_time_when_samples_are_uneven():
    errors = []
    for seed in range(3):
        x, y, truth = lagging(5000, seed=seed)
        kept = np.random.default_rng(seed).random(5000) < np.where(np.arange(5000) // 500 % 2, 0.4, 1)
        times = 1.8e9 + 60 * np.flatnonzero(kept)
        result = PiecewiseRegressor(memory="1h").run(x[kept], sparse(y[kept], 15), times=times)
        errors.append(w(truth[kept][-700:], result.value[-700:]))
    assert np.median(errors) < 0.15


@pytest.mark.parametrize("resumed_at", [4300, 0], ids=["a gap", "a clock reset"])
def test_estimates_are_not_good_until_the_past_is_known_again(taught, resumed_at):
    model, x, _, truth = pickle.loads(taught[0]), *taught[1:]
    answers = [model.step(row, time=resumed_at + now) for now, row in enumerate(x[300:])]
    assert "good" not in {answer.quality for answer in answers[:15]}
    assert any("gap" in answer.reason for answer in answers[:15])
    assert w(truth[370:], np.array([answer.value for answer in answers[70:]])) < 0.3
    assert not any("gap" in (answer.reason or "") for answer in answers[60:])


def test_samples_that_are_screened_out_leave_a_gap_even_with_no_times(taught):
    counted, timed, x = pickle.loads(taught[0]), pickle.loads(taught[0]), taught[1].copy()
    x[100:130, 0] = -9999
    result = counted.run(x)
    np.testing.assert_allclose(result.value, timed.run(x, times=4001 + np.arange(len(x))).value)
    assert "good" not in result.quality[100:140].tolist()


def test_a_late_measurement_is_placed_by_its_time_its_receipt_or_its_inputs():
    x, y, _ = lagging(900)
    values = []
    for given in ({"time"}, {"receipt"}, set()):
        model, made = PiecewiseRegressor(memory=60), []
        for now, row in enumerate(x):
            made.append(model.step(row, time=now))
            if now >= 45 and now % 20 == 0:
                clues = {"time": now - 45, "receipt": made[now - 45].receipt}
                model.learn(x[now - 45], y[now - 45], **{name: clues[name] for name in given})
        values.append(made[-1].value)
    assert values[0] == values[1] == values[2]


def test_a_measurement_from_far_back_does_not_throw_the_history(taught):
    plain, disturbed, x, truth = pickle.loads(taught[0]), pickle.loads(taught[0]), taught[1], taught[3]
    disturbed.learn(x[200], truth[200], time=-1e6)
    assert w(truth, disturbed.run(x).value) < 0.05 + w(truth, plain.run(x).value)


def test_relearning_keeps_the_responses_and_the_history(taught):
    model, x, _, truth = pickle.loads(taught[0]), *taught[1:]
    relearned = PiecewiseRegressor(memory=60)
    assert not relearned.restore_state(model.export_state() | {"version": "earlier"})
    before, after = model.run(x[:40]), relearned.run(x[:40])
    assert np.abs(after.value - truth[:40]).mean() < 0.1 + np.abs(before.value - truth[:40]).mean()
    assert after.quality[0] == before.quality[0] or np.mean(after.quality == "good") > 0.5


def test_a_copy_taken_at_any_stage_of_the_slow_work_carries_on_the_same():
    x, y, _ = lagging(420)
    model, y = PiecewiseRegressor(memory=60, window=50), sparse(y, 3)
    copies = {}
    for now in range(300):
        if now % 37 == 0:
            copies[now] = pickle.dumps(model)
        model.step(x[now], y[now])
    expected = model.run(x[300:], y[300:]).upper
    for now, copy in copies.items():
        np.testing.assert_array_equal(pickle.loads(copy).run(x[now:], y[now:]).upper[-120:], expected)


def test_exact_measurements_of_every_sample_and_a_jump_leave_it_accurate():
    x, _, truth = lagging(1800)
    y = truth + 3 * (np.arange(1800) >= 1100)
    result = late_answers(PiecewiseRegressor(memory=60), x, y, 30)
    assert w(y[800:1100], result.value[800:1100]) < 0.15
    assert w(y[1400:], result.value[1400:]) < 0.15


def test_the_papers_method_takes_no_memory():
    with pytest.raises(ValidationError, match="memory applies only"):
        PiecewiseRegressor(method="nadaraya_watson", memory=5)


def test_the_heat_exchanger_needs_no_lags(real_data):
    flow, outlet = np.loadtxt(real_data / "heat_exchanger.csv", delimiter=",", skiprows=1)[:2500].T
    result = late_answers(PiecewiseRegressor(memory=45), flow, sparse(outlet, 10), 10)
    assert w(outlet[500:], result.value[500:]) < 0.25
    assert np.mean(result.quality[500:] == "good") > 0.8
