"""Fault codes, and other measurements far outside the target's range."""

import numpy as np
import pytest

from streamest import PiecewiseRegressor


def plant(samples):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (samples, 3))
    truth = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]
    return x, truth + random.normal(0, 0.01, samples), truth


def worst_good(result, truth):
    return np.abs(result.value - truth)[result.quality == "good"].max()


@pytest.mark.parametrize("code", [-9999, 1e9, 3.4e38])
@pytest.mark.parametrize("length", [2, 5, 400])
def test_a_fault_code_leaves_a_trained_model_as_it_was(code, length):
    x, y, truth = plant(2000)
    y[1000 : 1000 + length] = code
    result = PiecewiseRegressor().run(x, y)
    assert np.abs(result.value - truth)[1000:].max() < 0.05
    assert np.mean(result.quality[1010 + length :] == "good") > 0.95


@pytest.mark.parametrize("code", [-9999, 1e9, 3.4e38])
@pytest.mark.parametrize("length", [2, 5, 400])
def test_a_fault_code_at_the_start_is_forgotten(code, length):
    x, y, truth = plant(1500)
    y[:length] = code
    result = PiecewiseRegressor().run(x, y)
    assert np.abs(result.value - truth)[length + 300 :].mean() < 0.01
    assert worst_good(result._make(column[length + 2 :] for column in result), truth[length + 2 :]) < 0.5


def test_a_spell_in_other_units_is_left_behind_with_late_measurements_too():
    x, y, truth = plant(2500)
    y[800:1200] += 1e6
    model, answers = PiecewiseRegressor(), []
    for now, row in enumerate(x):
        answers.append(model.step(row))
        if now >= 8:
            model.learn(x[now - 8], y[now - 8], receipt=answers[now - 8].receipt)
    assert np.abs([answer.value for answer in answers[1600:]] - truth[1600:]).mean() < 0.01
    assert np.median([answer.upper - answer.lower for answer in answers[1600:]]) < 0.06


def test_short_pulses_far_above_a_quiet_level_are_still_learned():
    x, _, _ = plant(4000)
    truth = 500 * np.maximum(x[:, 0] - 0.8, 0)
    result = PiecewiseRegressor().run(x, truth + np.random.default_rng(1).normal(0, 0.01, 4000))
    assert np.abs(result.value - truth)[3000:].mean() < 1
