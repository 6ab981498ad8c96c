"""The default method, as a user sees it: accuracy, continuity, honesty and awkward inputs."""

import numpy as np
import pytest

from benchmarks.timing import w
from streamest import PiecewiseRegressor
from streamest_sim.plant import plant, true_output


def taught(x, y, **settings):
    model = PiecewiseRegressor(**settings)
    model.run(x, y)
    return model


def ridge(x):
    return 3 * np.exp(-6 * (x[:, 0] - x[:, 1]) ** 2) + 2 * (x[:, 0] > 2)


def on_a_ridge(samples=3000, inputs=2, **settings):
    random = np.random.default_rng(1)
    x = random.uniform(0, 3, (samples, inputs))
    return taught(x, ridge(x) + random.normal(0, 0.05, samples), **settings)


@pytest.mark.parametrize("crowding", ["even", "uneven", "severe"])
def test_the_six_input_plant_is_learned_far_below_its_noise(crowding):
    figures = []
    for seed in range(5):
        x, y, truth = plant(5000, crowding=crowding, seed=seed)
        result = taught(x[:4000], y[:4000]).run(x[4000:])
        covered = np.mean((result.lower <= y[4000:]) & (y[4000:] <= result.upper))
        figures.append((w(truth[4000:], result.value), np.mean(result.quality == "good"), covered))
    error, good, covered = np.median(figures, axis=0)
    assert error < 0.006
    assert good > 0.95
    assert abs(covered - 0.9) < 0.07


def test_the_estimate_has_no_jump_at_any_border():
    model = on_a_ridge()

    def largest_move(points):
        path = np.linspace([0.1, 2.6], [2.9, 0.3], points)
        return np.abs(np.diff(model.run(path).value)).max()

    crossed = {model.estimate(x).sub_area for x in np.linspace([0.1, 2.6], [2.9, 0.3], 100)}
    assert len(crossed) > 5
    # A jump would stay the same size however finely the path is walked.
    assert largest_move(40_000) < largest_move(4000) / 6


def test_idle_inputs_cost_little():
    queries = np.random.default_rng(2).uniform(0, 3, (1000, 8))
    error = w(ridge(queries), on_a_ridge(inputs=8).run(queries).value)
    assert error < 0.1


def test_curvature_is_found_among_forty_inputs():
    random = np.random.default_rng(3)
    x = random.uniform(-1, 1, (3500, 40))
    truth = 2 * x[:, 37] ** 2 + np.sin(2 * x[:, 21]) + x[:, 21] * x[:, 30] + x[:, 30]
    model = taught(x[:3000], truth[:3000] + random.normal(0, 0.05, 3000))
    result = model.run(x[3000:])
    assert w(truth[3000:], result.value) < 0.05
    assert np.mean(result.quality == "good") > 0.9


@pytest.mark.parametrize(("inputs", "limit"), [(3, 0.12), (10, 0.15), (40, 0.25)])
def test_three_dozen_lab_results_are_enough_for_a_plane(inputs, limit):
    errors = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        x = random.normal(size=(236, inputs))
        truth = 2 * x[:, -1] - x[:, 1]
        model = taught(x[:36], truth[:36] + random.normal(0, 0.2, 36))
        errors.append(w(truth[36:], model.run(x[36:]).value))
    assert np.mean(errors) < limit


def test_units_and_offsets_do_not_matter():
    x, y, _ = plant(1500, crowding="uneven")
    scale, offset = np.array([1e-9, 1e9, 3, 1, 1e3, 1e-3]), np.array([0, 1e12, -40, 1e5, 0, 7])
    plain, converted = (
        PiecewiseRegressor().run(x, y),
        PiecewiseRegressor().run(x * scale + offset, y * 1e-6 + 5),
    )
    np.testing.assert_allclose((converted.value - 5) * 1e6, plain.value, atol=1e-3)
    np.testing.assert_allclose((converted.upper - 5) * 1e6, plain.upper, atol=1e-3)
    assert (converted.quality == plain.quality).all()


def test_constant_and_collinear_inputs_do_no_harm_until_they_part():
    random = np.random.default_rng(4)
    u, v = random.uniform(0, 1, (2, 800))
    model = taught(np.c_[u, np.full(800, 0.1), 2 * u, v], u * u + v)
    answer = model.estimate([0.5, 0.1, 1, 0.5])
    assert (answer.quality, answer.value) == ("good", pytest.approx(0.75, abs=1e-3))
    assert "input 2" in model.estimate([0.5, 0.2, 1, 0.5]).reason
    assert model.estimate([0.5, 0.1, 1.1, 0.5]).quality == "extrapolating"


def test_an_input_that_starts_to_move_is_learned():
    random = np.random.default_rng(5)
    x = random.uniform(0, 1, (2400, 2))
    x[:2000, 1] = 0
    y = x[:, 0] + 3 * x[:, 1]
    result = PiecewiseRegressor().run(x, y)
    assert result.quality[2000] == "extrapolating"
    assert np.abs(result.value - y)[2200:].mean() < 0.01


def test_a_constant_target_and_a_constant_input():
    x = np.random.default_rng(0).uniform(size=(100, 2))
    answer = taught(x, np.zeros(100)).estimate([0.5, 0.5])
    assert (answer.quality, answer.value) == ("good", 0)
    answer = taught(np.ones(100), x[:, 0]).estimate(1)
    assert (answer.quality, answer.value) == ("good", pytest.approx(0.5, abs=0.2))


def test_a_void_is_flagged_even_among_idle_inputs():
    random = np.random.default_rng(6)
    angle = random.uniform(0, 2 * np.pi, 3000)
    x = np.c_[np.cos(angle), np.sin(angle), random.uniform(size=(3000, 3))]
    model = taught(x, np.sin(2 * angle) + random.normal(0, 0.05, 3000))
    void = model.estimate([0, 0, 0.5, 0.5, 0.5])
    assert void.quality == "extrapolating"
    assert abs(void.value) < 1.8
    assert model.estimate([1, 0, 0.5, 0.5, 0.5]).quality == "good"


def test_a_void_is_flagged_along_an_input_that_seems_idle():
    angle = np.random.default_rng(6).uniform(0, 2 * np.pi, 1000)
    assert (
        taught(np.c_[np.cos(angle), np.sin(angle)], np.cos(angle)).estimate([0, 0]).quality == "extrapolating"
    )


def test_a_void_in_six_dimensions_is_flagged():
    centre = np.full(6, 1.5)
    x, y, _ = plant(4000, voids=[(centre, 1.7)])
    answer = taught(x, y).estimate(centre)
    assert answer.quality == "extrapolating"
    assert answer.value == pytest.approx(true_output(centre), abs=1)


@pytest.mark.parametrize("far", [3.6, -50, 1e6, 1e100])
def test_a_new_range_has_a_sane_value(far):
    x, y, _ = plant(1000)
    answer = taught(x, y, gradient=True).estimate([1, 1, 1, far, 1, 1])
    assert (answer.quality, answer.reason) == ("extrapolating", "input 4 is outside the range learned")
    assert y.min() - np.ptp(y) / 2 < answer.value < y.max() + np.ptp(y) / 2
    assert np.isfinite([answer.lower, answer.upper, *answer.gradient]).all()


def test_the_gradient_is_the_plants():
    x, y, _ = plant(4000)
    model = taught(x, y, gradient=True)
    for u in np.random.default_rng(7).uniform(0.5, 2.5, (10, 6)):
        expected = [6 * np.cos(u[0]), 2, 1 / 6, -4 * np.sin(u[3]), 1, -8]
        np.testing.assert_allclose(model.estimate(u).gradient, expected, atol=0.3)
    assert taught(x[:100], y[:100]).estimate(x[0]).gradient is None


def test_the_sub_areas_tile_the_range_and_hold_their_estimates():
    model = on_a_ridge()
    areas = {area["id"]: area for area in model.refit()()["sub_areas"]}
    assert sum(area["samples"] for area in areas.values()) == 3000
    volumes = [np.prod(np.subtract(area["upper"], area["lower"])) for area in areas.values()]
    assert sum(volumes) == pytest.approx(9, rel=0.01)
    assert np.quantile([area["error"] for area in areas.values()], 0.25) == pytest.approx(0.05, rel=0.3)
    for x in np.random.default_rng(8).uniform(0.1, 2.9, (100, 2)):
        area = areas[model.estimate(x).sub_area]
        assert np.all((area["lower"] <= x) & (x <= area["upper"]))


def test_a_long_stay_at_one_point_does_not_erase_the_others():
    random = np.random.default_rng(9)
    roaming, staying = random.uniform(0, 3, (900, 2)), random.normal([1, 2], 0.01, (20_000, 2))
    x, queries = np.concatenate([roaming, staying]), random.uniform(0, 3, (500, 2))
    y = np.sin(2 * x[:, 0]) * x[:, 1] + random.normal(0, 0.05, len(x))
    result = taught(x, y, window=1000).run(queries)
    assert w(np.sin(2 * queries[:, 0]) * queries[:, 1], result.value) < 0.04
    assert np.mean(result.quality == "good") > 0.9


def test_the_power_plant_beats_a_plane_fitted_to_all_of_it(real_data):
    table = np.loadtxt(real_data / "power_plant_ccpp.csv", delimiter=",", skiprows=1)[-3000:]
    x, y = table[:, :-1], table[:, -1]
    design = np.c_[np.ones(len(x)), x]
    plane = design @ np.linalg.lstsq(design, y)[0]
    assert w(y[300:], PiecewiseRegressor().run(x, y).value[300:]) < 0.9 * w(y[300:], plane[300:])
