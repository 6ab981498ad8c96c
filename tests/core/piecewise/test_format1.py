"""Format 1 stored no delay, so its lift works one out."""

import numpy as np
import pytest

from streamest.engine.state.format1.piecewise import _delay
from streamest_sim.drifting import drifting


@pytest.mark.parametrize("lag", [1, 8, 24])
def test_the_delay_follows_from_how_far_the_inputs_usually_had_moved(lag):
    found = []
    for seed in range(5):
        x, usual_move = drifting(1000, seed=seed, inertia=100).x, 0.0
        for move in np.linalg.norm(x[lag:] - x[:-lag], axis=1):
            usual_move += (move - usual_move) / 32
        found.append(_delay(x, usual_move))
    assert np.median(found) == pytest.approx(lag - 1, rel=0.35)
