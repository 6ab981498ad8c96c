"""Leaning on the obvious, flagging what really is worse, and explaining a model with no memory."""

import numpy as np
import pytest
import scipy.signal

from benchmarks.piecewise import late_answers
from benchmarks.timing import w
from streamest import PiecewiseRegressor
from streamest_sim.drifting import drifting


@pytest.mark.parametrize("wander", [0.0, 0.4])
def test_useless_inputs_do_about_as_well_as_the_best_mean_and_it_says_so(wander):
    ratios, noted = [], []
    for seed in range(7):
        random = np.random.default_rng(seed)
        x, y = (
            random.normal(size=(200, 8)),
            random.normal(size=200) + wander * random.normal(size=200).cumsum(),
        )
        model = PiecewiseRegressor()
        answers = [model.step(row, target) for row, target in zip(x, y, strict=True)][30:]
        means = y.cumsum() / np.arange(1, 201), scipy.signal.lfilter([0.3], [1, -0.7], y)
        best = min(w(y[30:], mean[29:-1]) for mean in means)
        ratios.append(w(y[30:], np.array([answer.value for answer in answers])) / best)
        noted.append(np.mean([answer.note is not None for answer in answers]))
        assert model.refit()()["note"] == model.estimate(x[0]).note
    assert np.median(ratios) < 1.06
    assert np.median(noted) > 0.4


def test_inputs_that_help_get_no_note():
    x, y, _ = drifting(300, drift="none", inertia=1)
    model = PiecewiseRegressor()
    model.run(x, y)
    assert model.estimate(x[0]).note is None


def test_new_ground_is_trusted_where_it_has_proved_harmless():
    """One input keeps climbing, and is measured so late that it is always a little past its range."""

    def share_good(seed):
        random, late = np.random.default_rng(seed), 60
        x = np.c_[np.arange(500.0), random.normal(size=500)]
        y = x[:, 1] + x[:, 0] / 100 + random.normal(0, 0.05, 500)
        model = PiecewiseRegressor()
        result = late_answers(model, x, y, late)
        assert model.estimate([5000, 0]).quality == "extrapolating"
        return np.mean(result.quality[350:] == "good")

    assert np.median([share_good(seed) for seed in range(3)]) > 0.8


def test_a_backlog_from_before_a_change_does_not_throw_the_estimate():
    x, y, truth = drifting(2000, drift="offset", inertia=3)
    model, held_back = PiecewiseRegressor(), np.arange(900, 960)
    live = np.setdiff1d(np.arange(1500), held_back)
    model.run(x[live], y[live], times=live)
    answers = []
    for now, then in enumerate(held_back, 1500):
        model.learn(x[then], y[then], time=then)
        answers.append(model.step(x[now], y[now], time=now).value)
    assert np.abs(answers - truth[1500:1560]).mean() < 0.15


def test_the_gains_intervals_hold_the_true_gains():
    held = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.normal(size=(150, 3)) * [1, 10, 1]
        model = PiecewiseRegressor()
        model.run(x, x @ [2, -0.1, 0] + random.normal(0, 0.5, 150))
        inputs = model.refit()()["inputs"]
        held += [
            each["gain"]["lower"] < gain < each["gain"]["upper"]
            for each, gain in zip(inputs, [2, -0.1, 0], strict=True)
        ]
        assert inputs[0]["gain"]["upper"] - inputs[0]["gain"]["lower"] < 0.4
        assert (
            inputs[0]["importance"]["value"]
            > inputs[1]["importance"]["value"]
            > inputs[2]["importance"]["value"]
        )
    assert np.mean(held) > 0.83


@pytest.mark.parametrize(("method", "tolerance"), [("adaptive", 0.02), ("nadaraya_watson", 0.5)])
def test_contributions_are_each_inputs_part_in_the_change_since_the_last_measurement(method, tolerance):
    x = np.random.default_rng(0).uniform(0, 3, (1500, 2))
    x[-1] = 1, 1
    model = PiecewiseRegressor(method=method, contributions=True)
    model.run(x, x[:, 0] * x[:, 1] + x[:, 0])
    assert model.estimate([2, 1.5]).contributions == pytest.approx([2.25, 0.75], abs=tolerance)


def test_relearning_is_at_the_delay_that_the_measurements_had():
    ratios, covered = [], []
    for seed in range(5):
        x, y, _ = drifting(1700, drift="wander", seed=seed)
        model, relearned = PiecewiseRegressor(), PiecewiseRegressor()
        late_answers(model, x[:1500], y[:1500], 24)
        state = model.export_state()
        assert state["durable.delay"] == pytest.approx(23, abs=0.1)
        relearned.restore_state(state | {"version": "earlier"})
        assert relearned.export_state()["durable.measurements"] == state["durable.measurements"]
        before, after = (late_answers(each, x[1476:], y[1476:], 24) for each in (model, relearned))
        ratios.append(w(y[1476:], after.value) / w(y[1476:], before.value))
        covered.append(np.mean((after.lower <= y[1476:]) & (y[1476:] <= after.upper)))
    assert np.median(ratios) < 1.15
    assert np.median(covered) > 0.8
