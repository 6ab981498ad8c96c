import numpy as np
import pytest

from streamest.core.errors import UserError
from streamest_sim.drifting import drifting


def change(drift):
    """The inputs, and how far the plant has moved from the one that does not drift."""
    samples = drifting(3000, drift=drift)
    return samples.x, samples.truth - drifting(3000, drift="none").truth


def test_the_steps_come_half_way():
    later = np.arange(3000) >= 1500
    np.testing.assert_allclose(change("offset")[1], 2.0 * later, atol=1e-12)
    x, moved = change("slope")
    np.testing.assert_allclose(moved, -1.5 * later * x[:, 1], atol=1e-12)


def test_a_cleaning_undoes_the_fouling():
    x, moved = change("fouling")
    assert moved[1499] == pytest.approx(-1.5 - 0.6 * x[1499, 1], abs=0.01)
    assert moved[1500] == pytest.approx(0)


def test_the_disturbance_wanders_slowly():
    moved = change("wander")[1]
    assert np.diff(moved).std() < moved.std() / 4


@pytest.mark.parametrize("inertia", [0, 5, 20])
def test_the_inputs_and_the_noise_are_as_asked(inertia):
    x, y, truth = drifting(20_000, inertia=inertia, noise=0.1)
    assert x.std() == pytest.approx(1, abs=0.05)
    assert np.mean(x[1:] * x[:-1]) / x.var() == pytest.approx(np.exp(-1 / max(inertia, 1e-9)), abs=0.02)
    assert (y - truth).std() == pytest.approx(0.1, rel=0.03)


def test_an_unknown_drift_is_refused():
    with pytest.raises(UserError, match="fouling"):
        drifting(10, drift="rust")
