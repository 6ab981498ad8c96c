"""While y is measured, in time or late."""

import copy

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.timing import w
from streamest import BranchTracker
from streamest_sim import curves


@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_bounds_cover_as_asked_and_the_estimate_beats_the_last_measurement(coverage):
    x, y, _ = curves.cassini_oval(4000, noise=0.02, laps=16)
    result = BranchTracker(coverage=coverage).run(x, y)
    assert np.mean((result.lower <= y) & (y <= result.upper)) == pytest.approx(coverage, abs=0.015)
    assert w(y[1000:], result.value[1000:]) < 0.5 * w(y[1000:], y[999:-1])


@pytest.mark.parametrize(("delay", "every"), [(1, 1), (20, 1), (7, 5)])
def test_late_measurements_teach_the_curve_and_calibrate_the_bounds(delay, every):
    x, y, _ = curves.figure_of_eight(3000, noise=0.02, laps=8)
    tracker, answers = BranchTracker(), []
    for now in range(len(x)):
        answers.append(tracker.step(x[now]))
        if now >= delay and now % every == 0:
            tracker.learn(x[now - delay], y[now - delay], receipt=answers[now - delay].receipt)
    value, lower, upper = np.array([(a.value, a.lower, a.upper) for a in answers], float).T
    good = np.array([answer.quality == "good" for answer in answers])
    assert w(y[1500:], value[1500:]) < 0.04
    assert np.mean(((lower <= y) & (y <= upper))[1500:]) > 0.85
    assert good[1500:].mean() > 0.95
    assert np.mean(good & (np.abs(value - y) > 0.75 * y.std())) < 0.01


def test_history_is_learned_without_moving_the_live_place():
    x, y, _ = curves.circle(900, laps=3)
    tracker = BranchTracker()
    tracker.run(x[:680], y[:680])
    tracker.run(x[680:700])
    for sample in zip(x[150:280], y[150:280], strict=True):
        tracker.learn(*sample)
    assert tracker.step(x[700]).value == pytest.approx(y[700], abs=0.05)


def test_the_refit_gives_the_curve_in_order():
    x, y, _ = curves.spiral(5000)
    tracker = BranchTracker()
    tracker.run(x, y)
    curve = tracker.refit()()["curve"]
    radius = np.hypot(np.ravel(curve["x"]), curve["y"])
    assert len(radius) == 2000
    assert (np.diff(radius) > -1e-3).all()
    assert (radius[0], radius[-1]) == pytest.approx((2, 2 + 6 * np.pi), abs=0.05)


def test_a_receipt_from_another_estimator_is_refused():
    with pytest.raises(ValueError, match="receipts have"):
        BranchTracker().learn(1.0, 2.0, receipt=(1.0, 2.0))


numbers = st.sampled_from([0.0, 1.0, -1.0, 1e-300, 1e100]) | st.floats(-3, 3)


CANCELLING = [  # these leave a hypothesis's covariance to rounding
    *[(-1.9841575488981902, 1.0), (1.0, None), (7.892872980680511e-256, -1.0), (1.0, -1.0)],
    *[(1.4744890917024804, 1e100), (0.3501966763120601, -7.105310279039084e-16), (1.0, None)],
    *[(1e100, 6.568960360669052e-08), (2.609711480327918e-225, 0.0)],
    *[(1.2418528752878648e-12, None), (-4.1266172098178006e-20, None), (-2.593892305450911, None)],
    *[(1e-300, None), (0.0, 0.7894453331842755), (-2.618035050091782, 1e100)],
]


@example(CANCELLING, 5)
@given(st.lists(st.tuples(numbers, numbers | st.none()), max_size=80), st.sampled_from([2, 5, 40]))
def test_any_samples_give_finite_ordered_answers(samples, window):
    tracker = BranchTracker(window=window, ahead=[0.5], invert="wanted")
    for x, y in 3 * samples:
        answer = tracker.step(x, y, {"wanted": 0.5})
        assert (answer.value is None) == (answer.quality in ("warming", "lost"))
        if answer.value is not None:
            assert -np.inf < answer.lower <= answer.value <= answer.upper < np.inf
        assert np.isfinite([n for n in (answer.slope, answer.inverse, *answer.ahead) if n is not None]).all()


def test_a_backlog_between_live_samples_becomes_a_piece_of_the_route():
    (x, y, _), tracker = curves.circle(1200, laps=4), BranchTracker()
    for now in [*range(600), *range(700, 1000)]:
        tracker.step(x[now], y[now], time=float(now))
        if 700 <= now < 800:
            tracker.learn(x[now - 100], y[now - 100], time=now - 100.0)
        if now == 750:
            tracker = copy.deepcopy(tracker)
    times = tracker.export_state()["durable.times"]
    assert sorted(times) == list(range(1000))
    assert np.count_nonzero(np.diff(times) != 1) == 3
    assert w(y[1000:], tracker.run(x[1000:]).value) < 0.01


def test_samples_that_leap_between_extremes_keep_every_hypothesis_on_the_route():
    random, extremes = np.random.default_rng(0), [0.0, 1.0, -1.0, 5e-324, 1e-160, -1e50, 1e99]
    for inputs in (1, 2, 3) * 30:
        samples = random.choice(random.choice(extremes, 4), (150, inputs + 1))
        result = BranchTracker().run(samples[:, :-1], samples[:, -1])
        good = result.quality == "good"
        assert (result.lower[good] <= result.upper[good]).all()
