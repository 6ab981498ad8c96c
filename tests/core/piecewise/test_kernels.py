"""The compiled parts, each against plain NumPy."""

import copy
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamest import PiecewiseRegressor
from streamest.core.compiled import entry
from streamest.core.registry import build
from streamest.piecewise.model import new_scratch
from streamest.piecewise.neighbours import LANES, NEIGHBOUR, find_nearest
from streamest.piecewise.outliers import _fill_residuals
from streamest.piecewise.slices import Sliced
from streamest.piecewise.tree.growth import grow
from streamest.piecewise.tree.shrinkage import new_workspace, solve
from streamest.piecewise.tree.splitting import redundancy_of
from streamest_sim.plant import plant


@pytest.fixture(scope="module")
def grown():
    random = np.random.default_rng(0)
    x = random.uniform(0, 3, (1500, 3))
    y = np.sin(2 * x[:, 0] * x[:, 1]) + x[:, 2] + random.normal(0, 0.05, 1500)
    work = Sliced(
        lambda columns: grow(columns, np.ones(1500), np.arange(3), 1.0), {"columns": np.c_[x, y].T.copy()}
    )
    while (fit := work.advance()) is None:
        pass
    assert len(fit.tree.nodes) > 10
    return x, y, fit


def values_at(tree, rows):
    """The residuals of a target of 0, negated."""
    columns, residuals = np.vstack([rows.T, np.zeros(len(rows))]).copy(), np.empty(len(rows))
    _fill_residuals(tree, columns, 0, residuals, new_scratch(tree, len(rows)))
    return -residuals


def terms(tree, node, x):
    frame = tree.frames[node]
    z = (x - frame["centre"]) * frame["per_unit"]
    clipped = z.clip(frame["low"], frame["high"]).T
    curved = [[own**2, own**3, *(own * clipped[:a])] for a, own in enumerate(clipped)]
    return np.column_stack([np.ones(len(x)), z, *(term for group in curved for term in group)])


def shares(tree, node, x):
    if node == 0:
        return np.ones(len(x))
    number = tree.nodes["parent"][node]
    parent = tree.nodes[number]
    v = np.clip(0.5 + (x[:, parent["input"]] - parent["threshold"]) / (2 * parent["band"]), 0, 1)
    right = 3 * v**2 - 2 * v**3
    return shares(tree, number, x) * (1 - right if node == parent["left"] else right)


def test_the_tree_is_a_partition_of_unity_over_its_leaves(grown):
    tree = grown[2].tree
    x, leaves = np.random.default_rng(1).uniform(-1, 4, (300, 3)), np.flatnonzero(tree.nodes["left"] == 0)
    np.testing.assert_allclose(sum(shares(tree, leaf, x) for leaf in leaves), 1)
    expected = sum(
        shares(tree, leaf, x) * (terms(tree, leaf, x) @ tree.coefficients[leaf]) for leaf in leaves
    )
    np.testing.assert_allclose(values_at(tree, x), expected, atol=1e-9)


def test_each_node_is_a_ridge_fit_to_what_its_parent_leaves(grown):
    x, y, (tree, sums, penalties) = copy.deepcopy(grown)
    for node in range(1, len(tree.nodes)):
        solve(tree, node, sums[node], penalties[node], new_workspace(tree), 0.0)
        weight, parent = shares(tree, node, x), tree.nodes["parent"][node]
        inside = weight > 0
        design, weight = terms(tree, node, x[inside]), weight[inside]
        inherited = terms(tree, parent, x[inside]) @ tree.coefficients[parent]
        normal = design.T * weight @ design + np.diag(penalties[node])
        change = np.linalg.solve(normal, design.T * weight @ (y[inside] - inherited))
        np.testing.assert_allclose(design @ tree.coefficients[node], inherited + design @ change, atol=1e-6)


def test_the_sums_between_rebuilds_are_those_of_the_weighted_samples():
    x, y, _ = plant(1300, crowding="uneven")
    model = PiecewiseRegressor()
    model.run(x, y)
    sums, (tree, store, *_) = model.export_state()["checkpoint.sums"], model._method.model
    for node, record in enumerate(tree.nodes):
        seen, weights = x[: record["since"]], store.samples["weight"][: record["since"]]
        design = terms(tree, node, seen)
        expected = design.T * weights * shares(tree, node, seen) @ design
        np.testing.assert_allclose(sums[node, :-1, :-1], np.tril(expected), atol=1e-6)
    assert tree.nodes["since"][0] > 1100


@entry
def nearest_of(distances, minima, nearest):
    return find_nearest(distances, len(distances), minima, nearest)


@given(st.integers(0, 1000), st.sampled_from([3, 50, 10**9]))
def test_the_nearest_are_those_that_sorting_finds(count, distinct):
    distances = np.random.default_rng(count).integers(distinct, size=count).astype(float)
    nearest = np.zeros(17, NEIGHBOUR)
    slots = nearest["slot"][: nearest_of(distances, np.empty(LANES), nearest)]
    assert distances[slots].tolist() == sorted(distances)[:17]
    assert len(set(slots)) == len(slots)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_redundancy_is_that_of_an_autoregression(correlation):
    series = np.random.default_rng(0).normal(size=20_000)
    for now in range(1, len(series)):
        series[now] += correlation * series[now - 1]
    assert redundancy_of(series) == pytest.approx((1 + correlation) / (1 - correlation), rel=0.3)


@pytest.mark.parametrize("method", ["adaptive", "nadaraya_watson"])
def test_a_model_copied_in_mid_rebuild_carries_on_the_same(method):
    x, y, _ = plant(2500)
    model, now = PiecewiseRegressor(method=method, window=300), 700
    model.run(x[:now], y[:now])
    while not any(name.endswith("build.done") for name in model.export_state()):
        model.step(x[now], y[now])
        now += 1
    restored, unpickled = build(model.settings), pickle.loads(pickle.dumps(model))
    restored.restore_state(model.export_state())
    expected = model.run(x[now:], y[now:])
    for twin in (restored, unpickled):
        np.testing.assert_array_equal(twin.run(x[now:], y[now:]).upper, expected.upper)


def test_the_first_steps_load_all_the_code_that_later_ones_need():
    script = """
import gc, numba, streamest, streamest_sim.drifting
def loaded():
    kind = numba.core.dispatcher.Dispatcher
    return sum(len(each.signatures) for each in gc.get_objects() if issubclass(type(each), kind))
x, y, _ = streamest_sim.drifting.drifting(3000, drift="offset")
model = streamest.PiecewiseRegressor()
model.run(x[:48], x[:48].sum(axis=1))
before, y[::20] = loaded(), 50
streamest.PiecewiseRegressor().run(x, y)
assert loaded() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from([{}, {"method": "nadaraya_watson"}, {"memory": 10}]),
    st.sampled_from([2, 7, 100]),
)
def test_no_stream_of_allowed_numbers_gives_nan_or_a_warning(seed, method, window):
    random = np.random.default_rng(seed)
    awkward = random.choice([0, 1, 1, -1, 1e-300, 1e-30, 1e30, 1e100, -1e100], (150, 4))
    table = np.where(random.random((150, 4)) < random.random(4) ** 2, awkward, random.normal(size=(150, 4)))
    model = PiecewiseRegressor(window=window, **method)
    with np.errstate(all="raise", under="ignore"):
        result = model.run(table[:, :3], table[:, 3])
        json.dumps(model.refit()(), allow_nan=False)
    assert np.isfinite([result.lower, result.upper])[:, result.quality == "good"].all()
