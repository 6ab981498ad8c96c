"""The layers that the charts are drawn from."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from streamest import fit_tol
from streamest.core.estimate import GOOD, INCONSISTENT, Quality
from streamest.core.registry import METHODS, build, settings_class
from streamest.engine.config import Config
from streamest.engine.published import EstimateMessage
from streamest_adapters.plots.bands import band_layers
from streamest_adapters.plots.buckets import Buckets
from streamest_adapters.plots.intervals import interval_layers
from streamest_adapters.plots.models import Present, view_of
from streamest_adapters.plots.reports.tolerable_set import IntervalTable, section
from streamest_adapters.plots.style import COLOURS
from streamest_adapters.plots.timeline import residual_layers, timeline_layers

GREEN = COLOURS[Quality.GOOD]


def answered(times, values, codes=GOOD, valid_for=1.0, width=1.0, count=200):
    buckets, times, values = Buckets(width, count), np.array(times, float), np.array(values, float)
    codes = np.broadcast_to(codes, len(times))
    buckets.add_estimates(times, times + valid_for, values, values - 1, values + 1, codes)
    return buckets


@given(st.lists(st.lists(st.tuples(st.floats(-50, 50), st.floats(-9, 9)), max_size=20), max_size=5))
def test_buckets_keep_the_extremes_of_the_newest_slices_in_any_order(blocks):
    buckets, slices = Buckets(width=2, count=8), {}
    for block in blocks:
        buckets.add_measurements(*np.reshape(block, (-1, 2)).T)
        for time, y in block:
            slices.setdefault(np.floor(time / 2), []).append(y)
    kept = [slices[number] for number in sorted(slices) if number > max(slices) - 8]
    found = buckets.since(-1000)
    assert found["y_low"].tolist() == [min(each) for each in kept]
    assert all(y in each for y, each in zip(found["y"], kept, strict=True))
    assert found["y_high"].tolist() == [max(each) for each in kept]


def test_one_bad_estimate_among_many_shows():
    values, codes = np.zeros(100_000), np.full(100_000, GOOD)
    values[50_500], codes[50_500] = 9, INCONSISTENT
    layers = timeline_layers(answered(np.arange(100_000) / 1000, values, codes), 0, 100)
    red = COLOURS[Quality.INCONSISTENT]
    assert layers["line"]["colour"] == [GREEN, red, GREEN]
    assert [ys.max() for ys in layers["line"]["ys"]] == [0, 9, 0]
    strip, at = layers["strip"], layers["strip"]["colour"].index(red)
    assert (strip["left"][at], strip["right"][at]) == (50, 51)
    assert strip["top"][at] - strip["bottom"][at] > 0.15 * strip["top"].max()


def test_nothing_is_drawn_while_no_estimate_stands():
    layers = timeline_layers(answered([0, 1, 2, 10, 11], [5] * 5, valid_for=1.5), 0, 20)
    stood = [(0, 3.5), (10, 12.5)]
    assert list(zip(layers["strip"]["left"], layers["strip"]["right"], strict=True)) == stood
    for layer in ("line", "band"):
        assert [(xs.min(), xs.max()) for xs in layers[layer]["xs"]] == stood


def test_a_wild_residual_is_drawn_at_the_edge():
    buckets = answered(range(100), np.zeros(100))
    buckets.add_measurements(np.arange(100.0), np.r_[np.full(99, 0.5), 1e6])
    layers = residual_layers(buckets, 0, 100)
    assert 1 < layers["measured"]["y"].max() < layers["view"]["y"][1] < 10


def test_intervals_have_a_scale_each_and_open_ends():
    layers = interval_layers(["a", "b"], [1500, 2], [[[1000, 3000], [None, 4]], None, [[1500, 2000], [2, 3]]])
    bars = layers["bars"]
    assert bars["left"][:2] == [0, 0.25] and bars["right"] == [1, 0.5, 1, 0.5]
    assert bars["left"][2] < 0
    assert layers["labels"]["span"] == ["1000 to 3000", "-∞ to 4"]


def test_a_band_breaks_where_the_model_is_not_finite():
    line = np.array([1, 2, np.nan, 4, 5])
    layers = band_layers(np.arange(5.0), line, [np.c_[line - 1, [2, 3, 4, 5, np.inf]]])
    assert [xs.tolist() for xs in layers["line"]["xs"]] == [[0, 1], [3]]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weak", [False, True])
def test_a_section_holds_just_the_points_where_tol_is_not_negative(seed, weak):
    random, m = np.random.default_rng(seed), 2 + seed % 2
    x = random.normal(size=(30, m))
    middle, radius = np.c_[x, x @ random.normal(0, 0.2, m)], np.r_[np.full(m, 0.3), 1]
    lower, upper = middle - radius, middle + radius
    fit = fit_tol(lower[:, :-1], upper[:, :-1], lower[:, -1], upper[:, -1], weak=weak)
    polygons = section(IntervalTable(lower, upper, np.full(30, weak)), fit.coef, (0, 1), fit.hull[:2])

    def holds(polygon, point):
        edges, towards = np.roll(polygon, -1, axis=0) - polygon, point - polygon
        return (edges[:, 0] * towards[:, 1] >= edges[:, 1] * towards[:, 0]).all()

    points = random.uniform(*fit.hull[:2].T, (300, 2))
    inside = [any(holds(polygon, point) for polygon in polygons) for point in points]
    assert inside == [fit.functional(np.r_[point, fit.coef[2:]]) >= 0 for point in points]
    assert any(inside) and not all(inside)


EXAMPLES = [
    example | {"kind": kind}
    for kind in METHODS.names()
    for example in settings_class(kind).model_json_schema()["examples"]
    if settings_class(kind).has_target
]


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
@pytest.mark.parametrize("samples", [1, 300])
def test_each_method_has_a_view_that_reads_its_model(example, samples):
    signals = dict.fromkeys(settings_class(example["kind"])(**example).signals(), 0.5)
    source = {"topic": "s", "signals": ["x", "y", *signals]}
    wiring = example | {"inputs": ["x"], "target": "y"}
    wiring = Config(sources={"s": source}, estimators={"e": wiring}).estimators["e"]
    model, view = build(wiring.settings), view_of(wiring)
    for x in 1 + np.arange(samples) % 10:
        model.step(x, 2 * x + 0.01 * np.sin(samples * x), signals)
    summary = json.loads(to_json(model.refit()(), inf_nan_mode="null"))

    answer = {"value": 6, "lower": 5, "upper": 7, "quality": "good", "reason": None}
    present = Present(EstimateMessage(t=0, seq=1, valid_for=1, **answer), [3.0])
    layers = view.layers(summary) | view.present(summary, present)
    json.dumps(layers, allow_nan=False, default=np.ndarray.tolist)
    assert view.caption(summary)
    assert {renderer.data_source.name for renderer in view.draw({}).renderers} == layers.keys()
    if samples > 1:
        assert any(len(column) for columns in view.layers(summary).values() for column in columns.values())
