"""The paper's method, against its formula and its findings."""

import numpy as np
import pytest
from pydantic import ValidationError

from benchmarks.timing import w
from streamest import PiecewiseRegressor
from streamest.core.errors import UserError

KERNELS = {
    "rectangular": lambda v: 0.5 * (np.abs(v) < 1),
    "triangular": lambda v: np.maximum(1 - np.abs(v), 0),
    "parabolic": lambda v: 0.75 * np.maximum(1 - v**2, 0),
}


def taught(x, y, **settings):
    model = PiecewiseRegressor(method="nadaraya_watson", **settings)
    model.run(x, y)
    return model, model.refit()()["sub_areas"]


def wave(samples=800):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (samples, 2))
    return x, np.sin(8 * x[:, 0]) + random.normal(0, 0.1, samples)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("partition", "sub_areas"), [("grid", 1), ("grid", 6), ("clusters", 3)])
def test_each_estimate_is_the_formula_over_its_own_sub_area(kernel, partition, sub_areas):
    x, y = wave()
    model, areas = taught(x, y, kernel=kernel, partition=partition, sub_areas=sub_areas)
    homes = np.array([model.estimate(row).sub_area for row in x])
    assert [area["samples"] for area in areas] == np.bincount(homes).tolist()
    assert len(areas) == sub_areas
    for query in np.random.default_rng(1).uniform(0, 1, (30, 2)):
        answer = model.estimate(query)
        own = homes == answer.sub_area
        weights = KERNELS[kernel]((query - x[own]) / areas[answer.sub_area]["bandwidths"]).prod(axis=1)
        assert (answer.quality == "good") == weights.any()
        if weights.any():
            assert answer.value == pytest.approx(np.average(y[own], weights=weights), abs=1e-12)


def test_a_grid_has_equal_boxes():
    _, areas = taught(*wave(), partition="grid", sub_areas=[1, 4])
    edges = [[area["lower"][1], area["upper"][1]] for area in areas]
    np.testing.assert_allclose(edges, [[0, 0.25], [0.25, 0.5], [0.5, 0.75], [0.75, 1]], atol=0.02)


def test_clusters_find_the_operating_points():
    random = np.random.default_rng(0)
    x = random.normal(random.choice([0, 5, 20], (600, 1)), 0.3, (600, 2))
    _, areas = taught(x, x[:, 0], sub_areas=3)
    middles = sorted((area["lower"][0] + area["upper"][0]) / 2 for area in areas)
    np.testing.assert_allclose(middles, [0, 5, 20], atol=0.5)


def test_tuning_widens_an_idle_inputs_bandwidth():
    _, [area] = taught(*wave(), sub_areas=1)
    assert area["bandwidths"][1] > 4 * area["bandwidths"][0]
    assert area["error"] == pytest.approx(0.1, rel=0.25)


def test_sub_areas_pay_where_one_bandwidth_cannot_suit_both_a_crowd_and_a_fringe():
    random = np.random.default_rng(0)
    x = np.where(random.random(3000) < 0.8, random.uniform(0, 1, 3000), random.uniform(5, 25, 3000))
    truth = np.where(x < 2, np.sin(40 * x), 0.02 * x)
    y = truth + random.normal(0, 0.2, 3000)
    whole, split = (taught(x[:2000], y[:2000], sub_areas=count)[0].run(x[2000:]).value for count in (1, 3))
    assert w(truth[2000:], split) < 0.7 * w(truth[2000:], whole)


def test_where_the_formula_is_zero_over_zero_the_nearest_sample_answers():
    x = np.random.default_rng(0).permutation(np.r_[np.linspace(0, 1, 200), np.linspace(9, 10, 200)])
    model, _ = taught(x, 100 + x, sub_areas=1)
    void, beyond = model.estimate(4), model.estimate(50)
    assert (void.quality, void.value) == ("extrapolating", 101)
    assert (beyond.reason, beyond.value) == ("input 1 is outside the range learned", 110)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sub_areas": 3}, "sub_areas applies only"),
        ({"kernel": "triangular"}, "kernel applies only"),
        ({"method": "nadaraya_watson", "sub_areas": [2, 2]}, "needs partition"),
        ({"method": "nadaraya_watson", "sub_areas": 1000}, "at most 256"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        PiecewiseRegressor(**settings)


def test_the_number_of_inputs_must_fit():
    with pytest.raises(UserError, match="lists 2 inputs"):
        PiecewiseRegressor(method="nadaraya_watson", partition="grid", sub_areas=[2, 2]).step([1, 2, 3])
    with pytest.raises(UserError, match="at most 200 inputs"):
        PiecewiseRegressor().step(np.zeros(201))
