import math

import numpy as np
import pytest

from streamest.core.errors import UserError
from streamest_sim.plant import plant


def test_the_truth_is_the_papers_formula_and_the_noise_is_bounded():
    x, y, truth = plant(500, noise=0.04)
    for (a, b, c, d, e, f), value in zip(x, truth, strict=True):
        assert value == pytest.approx(6 * math.sin(a) + 2 * b + c / 6 + 4 * math.cos(d) + e - 8 * f)
    assert 0.039 < np.abs(y / truth - 1).max() <= 0.04
    assert 0 <= x.min() < x.max() <= 3


def test_crowding_brings_samples_closer():
    def typical_gap(crowding):
        draws = (plant(400, crowding=crowding, seed=seed).x for seed in range(9))
        return np.median([np.sort(np.linalg.norm(x[:, None] - x, axis=2))[:, 1] for x in draws])

    even, uneven, severe = map(typical_gap, ("even", "uneven", "severe"))
    assert even > 2 * uneven > 3 * severe


def test_no_sample_falls_in_a_void():
    x = plant(1000, voids=[([1.5] * 6, 1.8)]).x
    assert len(x) == 1000
    assert np.linalg.norm(x - 1.5, axis=1).min() > 1.8


def test_a_seed_fixes_the_samples():
    assert (plant(20, seed=1).y == plant(20, seed=1).y).all()
    assert (plant(20, seed=1).y != plant(20, seed=2).y).all()


def test_impossible_requests_are_refused():
    with pytest.raises(UserError, match="no room"):
        plant(10, voids=[([1.5] * 6, 10)])
    with pytest.raises(UserError, match="even, uneven, severe"):
        plant(10, crowding="dense")
