"""What a tracker stores, and how it goes on from the durable layer alone."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.timing import w
from streamest import BranchTracker
from streamest_adapters.store import load_estimator

ANGLE = np.arange(900) * 0.06
X, Y = np.cos(ANGLE), np.sin(ANGLE)
METHODS = ["filter", "sequential", "gated"]


def onward(tracker, first):
    """The error and the share of good answers. The paper's estimators need the last measurement."""
    result = tracker.run(X[first:], None if tracker.settings.method == "filter" else Y[first:])
    return w(Y[first:], result.value), np.mean(result.quality == "good")


@pytest.mark.parametrize("window", [300, 20_000])
@pytest.mark.parametrize("method", METHODS)
def test_another_version_relearns_and_goes_on_as_well(method, window):
    tracker, successor = (BranchTracker(window, method=method) for _ in range(2))
    tracker.run(X[:600], Y[:600] + np.random.default_rng(0).normal(0, 0.01, 600))
    assert not successor.restore_state(tracker.export_state() | {"version": "another"})
    (error, good), (later_error, later_good) = onward(tracker, 600), onward(successor, 600)
    assert later_error < 1.2 * error + 0.003
    assert later_good > good - 0.05


@pytest.mark.parametrize("method", METHODS)
def test_the_durable_layer_holds_the_points_in_order_with_their_times(method):
    tracker = BranchTracker(300, method=method)
    tracker.run(X[:400], Y[:400], times=np.arange(400.0))
    state = tracker.export_state()
    np.testing.assert_array_equal(state["durable.times"], np.arange(100, 400))
    np.testing.assert_allclose(np.c_[state["durable.x"], state["durable.y"]], np.c_[X, Y][100:400])
    assert state["durable.measurements"] == 400


@pytest.mark.parametrize(
    ("name", "taught"),
    [("filter", 400), ("filter-wrapped", 400), ("gated-wrapped", 400), ("sequential", 250)],
)
def test_a_file_of_format_1_goes_on_with_no_new_teaching(name, taught, tmp_path):
    """Release 0.1.0 wrote these, after learning so many of X and Y."""
    tracker = load_estimator(shutil.copy(Path(__file__).with_name("format1") / f"{name}.db", tmp_path))
    error, good = onward(tracker, taught)
    assert error < 0.03
    assert good > 0.95


def test_a_file_of_format_1_that_had_hardly_begun_keeps_its_points(tmp_path):
    tracker = load_estimator(shutil.copy(Path(__file__).with_name("format1") / "filter-young.db", tmp_path))
    np.testing.assert_allclose(tracker.export_state()["durable.y"], Y[:3])
