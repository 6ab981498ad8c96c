"""One set of checks, over every example of every method that a config can name."""

import json
import math
import pickle
from dataclasses import asdict

import numpy as np
import pytest

from streamest import Quality
from streamest.core.registry import METHODS, build, settings_class

EXAMPLES = [
    method(**example)
    for method in map(settings_class, METHODS.names())
    for example in method.model_json_schema()["examples"]
]


def accepts(settings, inputs):
    try:
        settings.check_inputs(inputs)
    except ValueError:
        return False
    return True


pytestmark = pytest.mark.parametrize(
    ("settings", "inputs"),
    [
        pytest.param(settings, inputs, id=f"{settings.kind}-{number}-{inputs}")
        for number, settings in enumerate(EXAMPLES)
        for inputs in (1, 2)
        if accepts(settings, inputs)
    ],
)


def samples(inputs, size=400):
    """A noisy line in inputs that go round a loop, with some measurements missing."""
    random = np.random.default_rng(0)
    angle = np.arange(size) * 2 * np.pi / 80
    x = 2 + np.c_[np.cos(angle), np.sin(angle)][:, :inputs]
    y = 1 + x.sum(axis=1) + random.uniform(-0.05, 0.05, size)
    y[random.random(size) < 0.1] = np.nan
    return x, y


def taught(settings, inputs, size=300):
    x, y = samples(inputs, size + 100)
    model = build(settings)
    model.run(x[:size], y[:size])
    return model, x[size:], y[size:]


def frozen(model):
    state = model.export_state()
    return {name: (v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for name, v in state.items()}


def answers(model, x, y):
    return [repr(model.step(row, target)) for row, target in zip(x, y, strict=True)]


def test_nothing_learned_gives_no_value(settings, inputs):
    model = build(settings)
    for answer in (model.estimate([1.0] * inputs), model.step([1.0] * inputs, 2.0)):
        assert (answer.value, answer.lower, answer.upper, answer.quality) == (None, None, None, "warming")


def test_it_learns_and_says_why_when_it_is_not_good(settings, inputs):
    model, good = build(settings), 0
    for row, target in zip(*samples(inputs), strict=True):
        answer = model.step(row, target)
        assert type(answer) is model.answer
        assert isinstance(answer.quality, Quality)
        assert (answer.reason is None) == (answer.quality == "good")
        assert (answer.value is None) == (answer.quality in ("warming", "lost"))
        json.dumps(asdict(answer) | {"receipt": None}, allow_nan=False)
        if answer.quality == "good":
            good += 1
            assert answer.lower <= answer.value <= answer.upper
            assert abs(answer.value - 1 - row.sum()) < 0.5
    assert good > 150


def test_estimate_changes_nothing_and_foretells_step(settings, inputs):
    model, x, y = taught(settings, inputs)
    for row, target in zip(x[:30], y[:30], strict=True):
        before = frozen(model)
        model.estimate(row + 5)
        foretold = model.estimate(row)
        assert frozen(model) == before
        answer = model.step(row, target)
        assert repr(answer) == repr(foretold)


def test_run_equals_step(settings, inputs):
    x, y = samples(inputs)
    stepped, ran = build(settings), build(settings)
    steps = [stepped.step(row, target) for row, target in zip(x, y, strict=True)]
    runs = [ran.run(x[:150], y[:150]), ran.run(x[150:], y[150:])]
    for field in ("value", "lower", "upper"):
        expected = np.array([getattr(answer, field) for answer in steps], dtype=float)
        np.testing.assert_array_equal(np.concatenate([getattr(run, field) for run in runs]), expected)
    assert [quality for run in runs for quality in run.quality] == [answer.quality for answer in steps]


def test_a_refused_sample_changes_nothing(settings, inputs):
    model, x, _ = taught(settings, inputs)
    before, good = frozen(model), x[0].tolist()
    refused = [([math.nan] * inputs, 1), ([math.inf] * inputs, 1), ([1e200] * inputs, 1), (good, math.inf)]
    for row, target in [*refused, ([*good, 1.0], 1)]:
        with pytest.raises(ValueError, match=r"finite|values"):
            model.step(row, target)
        with pytest.raises(ValueError, match=r"finite|values"):
            model.learn(row, target)
    for row, target in refused:
        with pytest.raises(ValueError, match="row 1"):
            model.run([good, row], [1, target])
    assert frozen(model) == before


def test_exported_state_restores_exactly(settings, inputs):
    for size in (1, 20, 300):
        model, x, y = taught(settings, inputs, size)
        state = model.export_state()
        expected = answers(model, x, y)  # first, to show that the export is a copy
        stored = {
            name: value if isinstance(value, np.ndarray) else json.loads(json.dumps(value, allow_nan=False))
            for name, value in state.items()
        }
        assert not any(value.dtype.hasobject for value in stored.values() if isinstance(value, np.ndarray))
        restored = build(settings)
        restored.restore_state(stored)
        assert answers(restored, x, y) == expected


def test_late_measurements_are_learned_with_their_receipts(settings, inputs):
    model, made = build(settings), []
    x, y = samples(inputs)
    for now, row in enumerate(x):
        made.append(model.step(row))
        if now >= 3:
            model.learn(x[now - 3], y[now - 3], receipt=made[now - 3].receipt)
    assert len({len(answer.receipt) for answer in made}) == 1
    errors = [abs(answer.value - 1 - row.sum()) for answer, row in zip(made[300:], x[300:], strict=True)]
    assert np.median(errors) < 0.1


def test_memory_is_bounded(settings, inputs):
    model = build(settings.model_copy(update={"window": 200}))
    x, y = samples(inputs, 6000)
    sizes = []
    for part in np.split(np.arange(6000), 3):
        model.run(x[part], y[part])
        sizes.append(len(pickle.dumps(model.export_state())))
    assert sizes[2] <= 1.1 * sizes[1]


def test_a_refit_works_on_a_copy_and_gives_strict_json(settings, inputs):
    model, x, y = taught(settings, inputs)
    before = frozen(model)
    job = model.refit()
    assert frozen(model) == before
    expected = json.dumps(pickle.loads(pickle.dumps(job))(), allow_nan=False)
    model.run(x, y + 1)
    assert json.dumps(job(), allow_nan=False) == expected
