"""What `TolRegressor` does when the data contradict the stated errors."""

import json

import numpy as np
import pytest

from streamest import TolRegressor
from tests.core.tol.test_regressor import plant


def steps(model, x, y):
    return [model.step(*sample) for sample in zip(x, y, strict=True)]


@pytest.mark.parametrize("x_error", [0, 0.02])
@pytest.mark.parametrize("size", [2, -20])
def test_an_outlier_is_named_for_just_as_long_as_it_is_in_the_window(x_error, size):
    x, y, _ = plant(300, x_error=x_error)
    y[150] += size
    found = steps(TolRegressor(0.3, x_error, 100), x, y)
    assert [i for i, each in enumerate(found) if each.quality == "inconsistent"] == list(range(151, 251))
    for each in found[151:251]:
        assert (each.at_fault, each.compatibility, each.lower, each.model_upper) == (
            [150],
            "none",
            None,
            None,
        )
        assert "sample 150:" in each.reason
        assert f"{each.widening:.3g}" in each.reason


@pytest.mark.parametrize("size", [-1e3, 1e99])
def test_a_wild_reading_raises_the_alarm_only_until_the_next_measurement(size):
    x, y, _ = plant(300)
    y[150] += size
    assert np.flatnonzero(TolRegressor(0.3).run(x, y).quality == "inconsistent").tolist() == [151]


def test_several_faults_are_named_worst_first_even_in_an_input():
    x, y, _ = plant(200, x_error=0.02)
    y[[50, 120]] += [2, -6]
    x[80, 0], x[30, 1], y[40] = 12, 500, -9999
    model = TolRegressor(0.3, 0.02)
    model.run(x, y)
    assert model.estimate([0, 0]).at_fault == [80, 120, 50]


@pytest.mark.parametrize("x_error", [0, 0.02])
def test_the_widening_is_just_what_ends_the_alarm(x_error):
    x, y, _ = plant(200, x_error=x_error)
    widening = steps(TolRegressor(0.1, x_error), x, y)[-1].widening
    qualities = [
        TolRegressor(0.1 + share * widening, x_error).run(x, y).quality[-1] for share in (0.999, 1.001)
    ]
    assert qualities == ["inconsistent", "good"]


@pytest.mark.parametrize("seed", range(6))
def test_as_many_outliers_as_allowed_leave_the_bounds_sound(seed):
    x, y, truth = plant(700, x_error=0.02, seed=seed)
    random = np.random.default_rng(seed)
    pair = np.array([0, random.integers(1, 60)])
    y[200 + pair] += random.choice([0.4, -1, 30, 1e50], 2)
    y[562 + pair] -= random.choice([0.4, 1, 30], 2)
    found = steps(TolRegressor(0.3, 0.02, 300, outliers=2), x, y)
    for each, true in zip(found[100:], truth[100:], strict=True):
        assert each.model_lower <= true <= each.model_upper
        assert abs(each.value - true) < 0.4
    assert np.mean([each.quality == "good" for each in found[100:]]) > 0.98


def test_a_tolerated_outlier_is_still_named_and_a_lasting_fault_is_not_tolerated():
    x, y, _ = plant(300)
    y[100] += 5
    y[200:] += 5
    found = steps(TolRegressor(0.3, outliers=1), x, y)
    assert (found[150].quality, found[150].at_fault) == ("good", [100])
    assert {each.quality for each in found[203:]} == {"inconsistent"}
    assert "even with outliers = 1" in found[-1].reason


def test_inputs_that_cycle_with_the_groups_still_reach_each_of_them():
    x = np.arange(100) % 2
    assert set(TolRegressor(0.1, outliers=1).run(x, 3 * x).quality[20:]) == {"good"}


def test_a_drifting_sensor_is_caught_before_it_is_off_by_its_stated_error():
    x, y, _ = plant(1500, x_error=0.02)
    drift = 0.003 * np.maximum(0, np.arange(1500) - 1000)
    alarm = (TolRegressor(0.3, 0.02).run(x, y + drift).quality == "inconsistent").argmax()
    assert 0 < drift[alarm] < 0.3


def test_blame_survives_a_restore_and_is_foretold():
    x, y, _ = plant(300, x_error=0.02)
    model, restored = TolRegressor(0.2, 0.02, 100), TolRegressor(0.2, 0.02, 100)
    steps(model, x[:170], y[:170])
    state = model.export_state()
    restored.restore_state(state | {"checkpoint.blame": json.loads(json.dumps(state["checkpoint.blame"]))})
    for sample in zip(x[170:], y[170:], strict=True):
        assert model.estimate(sample[0]) == model.step(*sample) == restored.step(*sample)


@pytest.mark.parametrize("outliers", [0, 1])
def test_dismissing_the_samples_at_fault_ends_the_alarm_and_keeps_the_numbers(outliers):
    x, y, truth = plant(400, x_error=0.02)
    y[250:254] += [3, -3, 4, -4]
    model = TolRegressor(0.3, 0.02, 200, outliers=outliers)
    model.run(x[:300], y[:300])
    alarm = model.estimate(x[300])
    assert (alarm.quality, sorted(alarm.at_fault)) == ("inconsistent", [250, 251, 252, 253])
    model.dismiss(alarm.at_fault)
    for found, true in zip(steps(model, x[300:], y[300:]), truth[300:], strict=True):
        assert found.model_lower <= true <= found.model_upper
    model.learn([0, 0], 4)
    assert model.estimate([0, 0]).at_fault == [400]
