"""Checks of exported state, pickles and copies."""

import json
import pickle
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from streamest.core.checks.case import Case, fingerprint, refused, require, transcript, truth, wrong_but_good
from streamest.core.state import State


def a_restored_model_continues_exactly(case: Case) -> None:
    for size in (0, 1, 20, 300):
        model, x, y = case.taught(size)
        state = model.export_state()
        expected = transcript(model, x, y)  # first, to show that the export is a copy
        restored = case.new()
        require(restored.restore_state(_as_stored(state)), "the checkpoint was dropped")
        require(transcript(restored, x, y) == expected, f"the answers differ after {size} samples")


def pickles_and_copies_continue_exactly(case: Case) -> None:
    for size in (0, 300):
        model, x, y = case.taught(size)
        twins = [pickle.loads(pickle.dumps(model)), deepcopy(model)]
        expected = transcript(model, x, y)
        require(all(transcript(twin, x, y) == expected for twin in twins), "a copy answers otherwise")


def another_version_relearns_from_the_durable_layer(case: Case) -> None:
    model, x, y = case.taught()
    state, relearned = _as_stored(_of_another_version(model.export_state())), case.new()
    relearned.defer_refits()
    require(not relearned.restore_state(state), "a checkpoint of another version was used")
    count = relearned.export_state()["durable.measurements"]
    require(count == state["durable.measurements"], "relearning changed the count of measurements")
    times = state["durable.times"]
    require(len(times) and (np.diff(times) >= 0).all(), "the samples must have their times, oldest first")
    before, after = model.run(x), relearned.run(x)
    shares = [np.mean(found.quality == "good") for found in (before, after)]
    require(shares[1] >= shares[0] - 0.15, f"the share good fell from {shares[0]} to {shares[1]}")
    errors = [np.nanmean(np.abs(found.value - truth(x))) for found in (before, after)]
    require(errors[1] <= 1.5 * errors[0] + 0.01, f"the error rose from {errors[0]:.3g} to {errors[1]:.3g}")
    require(
        not wrong_but_good(relearned.run(x, y), x) > wrong_but_good(model.run(x, y), x),
        "a good value is wrong",
    )


def relearning_copes_with_missing_or_damaged_extras(case: Case) -> None:
    model, x, y = case.taught()
    state = _of_another_version(model.export_state())
    needed = ("settings", "inputs", "durable.x", "durable.y", "durable.times", "durable.measurements")
    bare = case.new()
    bare.restore_state({name: state[name] for name in needed})
    require("good" in bare.run(x, y).quality, "the samples alone give no good estimate")
    for name in (name for name in state if name.startswith("durable.")):
        for damaged in _damaged(state[name]):
            relearned = case.new()
            with suppress(ValueError):
                relearned.restore_state(state | {name: damaged})
            relearned.run(x[:20], y[:20])


def a_state_that_does_not_fit_is_refused(case: Case) -> None:
    model, _, _ = case.taught()
    state, before = model.export_state(), fingerprint(model)
    for name in (name for name in state if name.startswith(("durable.", "checkpoint."))):
        with refused(f"a state without {name}"):
            model.restore_state({other: value for other, value in state.items() if other != name})
        with refused(f"a state with another {name}"):
            model.restore_state(state | {name: np.full(7, 2**40)})
    for strange in ({}, state | {"inputs": case.inputs + 1}, state | {"settings": None}):
        with refused("a malformed state"):
            model.restore_state(strange)
    require(fingerprint(model) == before, "a refused state changed the model")


def a_state_of_a_larger_window_is_refused_or_cut(case: Case) -> None:
    if "window" in type(case.settings).model_fields:
        model, x, y = case.taught()
        smaller = case.method.from_settings(case.settings.model_copy(update={"window": 100}))
        with suppress(ValueError):
            smaller.restore_state(model.export_state())
        smaller.run(x, y)
        require(
            len(smaller.export_state()["durable.y"]) <= 100, "more samples are kept than the window holds"
        )


def _as_stored(state: State) -> State:
    """As a file would give it back: JSON values, and arrays that are mapped read-only."""
    return {
        name: np.frombuffer(value.tobytes(), value.dtype).reshape(value.shape)
        if isinstance(value, np.ndarray)
        else json.loads(json.dumps(value, allow_nan=False))
        for name, value in state.items()
    }


def _of_another_version(state: State) -> State:
    return {name: v for name, v in state.items() if not name.startswith("checkpoint.")} | {
        "version": "earlier"
    }


def _damaged(value: Any) -> list[Any]:
    if not isinstance(value, np.ndarray):
        return [None, "text", -1, 2**62, [1.0]]
    filled = [np.full(value.shape, number) for number in (np.nan, -1, 2**40)]
    return [None, np.zeros((3, 3, 3)), np.atleast_1d(value)[::2], *filled]


CHECKS = [
    a_restored_model_continues_exactly,
    pickles_and_copies_continue_exactly,
    another_version_relearns_from_the_durable_layer,
    relearning_copes_with_missing_or_damaged_extras,
    a_state_that_does_not_fit_is_refused,
    a_state_of_a_larger_window_is_refused_or_cut,
]
