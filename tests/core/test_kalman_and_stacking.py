import numpy as np
import scipy.optimize

from streamest.core.compiled import entry
from streamest.online.kalman import kalman_update
from streamest.online.stacking import restack, stack_layout


@entry
def filter_all(state, covariance, rows, targets, noises, gain):
    for i in range(len(rows)):
        kalman_update(state, covariance, rows[i], targets[i], noises[i], gain)


@entry
def stack_all(stack, rows, targets, kept):
    for i in range(len(rows)):
        restack(stack[0], rows[i], targets[i], 1.0, kept)


def test_with_no_wander_the_filter_is_weighted_ridge_regression():
    random = np.random.default_rng(0)
    x, y, noises = random.normal(size=(50, 4)), random.normal(size=50), random.uniform(0.1, 3, 50)
    state, covariance = np.zeros(4), np.eye(4)
    filter_all(state, covariance, x, y, noises, np.empty(4))
    expected = np.linalg.inv(x.T / noises @ x + np.eye(4))
    np.testing.assert_allclose(covariance, expected, atol=1e-12)
    np.testing.assert_allclose(state, expected @ (x.T / noises @ y), atol=1e-12)


def stacked(x, y, hurdle, kept=1.0):
    stack = np.zeros(1, stack_layout(x.shape[1]))
    stack["most"], stack["hurdle"] = 1.0, hurdle
    stack_all(stack, x, y, kept)
    return stack["weights"][0]


def test_with_no_hurdle_the_stack_is_bounded_least_squares_with_forgetting():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 4))
    y = x @ [0.5, -0.3, 1.4, 0.1] + random.normal(size=3000)
    roots = np.sqrt(0.999 ** np.arange(3000))[::-1]
    expected = scipy.optimize.lsq_linear(x * roots[:, None], y * roots, (0, 1)).x
    np.testing.assert_allclose(stacked(x, y, 0.0, 0.999), expected, atol=2e-3)


def test_a_hurdle_keeps_out_what_does_not_help():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 4))
    weights = stacked(x, 0.5 * x[:, 0] + random.normal(size=3000), 4.0)
    assert 0.3 < weights[0] < 0.55
    assert not weights[1:].any()
