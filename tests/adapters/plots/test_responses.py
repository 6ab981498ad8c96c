import numpy as np
import pytest

from streamest.engine.config.wiring import wired_class
from streamest_adapters.plots.models import view_of


def about(value):
    return {"value": value, "lower": value - 1, "upper": value + 1}


def test_a_memory_shows_each_inputs_step_response():
    view = view_of(wired_class("piecewise")(inputs=["feed", "idle"], target="y", memory="1min"))
    feed = {"gain": about(-3), "importance": about(0.8), "dead_time": about(12), "time_constant": about(6)}
    summary = {"note": None, "inputs": [{"name": "feed"} | feed, {"name": "idle"} | dict.fromkeys(feed)]}
    (times,), (curve,) = view.layers(summary)["curves"].values()
    assert np.interp([11, 18], times, curve) == pytest.approx([0, -0.8 * (1 - 1 / np.e)], abs=0.01)
    assert "dead time 12 s (11 to 13)" in view.caption(summary)
    assert view.draw({}).renderers
    assert view.draw(summary).renderers
