"""The checks of an estimator that has no target."""

import json
import math
import pickle
from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from streamest.core.checks import answers, guards, storing
from streamest.core.checks.case import Case, fingerprint, refused, require
from streamest.core.estimate import Estimates


def it_passes_sound_samples_and_never_learns_a_fault(case: Case) -> None:
    require(case.new().step([1.0] * case.inputs).quality == "warming", "the first answer must be warming")
    model, x, _ = case.taught()
    require(np.mean(model.run(x).quality == "good") > 0.9, "sound samples must be good")
    for fault in (x + 5, x * 0 - 9999, x * 1e90):
        for answer in (model.step(row) for row in np.tile(fault, (5, 1))):
            require(answer.quality == "inconsistent" and answer.reason, f"a fault is answered {answer}")
            json.dumps(asdict(answer), allow_nan=False)


def run_equals_step(case: Case) -> None:
    (stepped, x, _), (ran, _, _) = case.taught(), case.taught()
    x[[20, 40, 60], 0] = -9999, 500, math.nan
    foretold = ran.along(x)
    steps = Estimates.of([stepped.step(row) for row in x])
    for name, expected, *found in zip(Estimates._fields, steps, ran.run(x), foretold, strict=True):
        for verb, own in zip(("run", "along"), found, strict=True):
            np.testing.assert_array_equal(own, expected, f"`{verb}` and `step` differ in {name}")


def fault_codes_stay_out_of_the_reference(case: Case) -> None:
    model, (x, _) = case.new(), case.samples()
    x[:2, 0], x[100:130, 0], x[200:300:10, 0] = 54321, -9999, math.nan
    for row in x:
        model.learn(row, None)
    require(np.abs(model.export_state()["durable.x"]).max() < 10, "a code was learned")


def memory_is_bounded(case: Case) -> None:
    model, (x, _), sizes = case.new(), case.samples(24_000), []
    for rows in np.split(x, 12):
        for row in rows:
            model.learn(row, None)
        sizes.append(len(pickle.dumps(model.export_state())))
    require(max(sizes[6:]) <= 1.3 * max(sizes[:6]), f"the state keeps growing: {sizes} bytes")


def another_version_relearns_from_the_durable_layer(case: Case) -> None:
    (model, x, _), relearned = case.taught(), case.new()
    state = model.export_state() | {"version": "earlier"}
    require(not relearned.restore_state(state), "a checkpoint of another version was used")
    require(np.mean(relearned.run(x).quality == "good") > 0.9, "sound samples must be good")
    require((relearned.run(x + 5).quality == "inconsistent").all(), "a fault is not found")


def a_refused_sample_changes_nothing(case: Case) -> None:
    model, x, _ = case.taught()
    before, sound = fingerprint(model), x[0].tolist()
    for row, target in [([math.inf] * case.inputs, None), ([*sound, 1.0], None), (sound, 1.0)]:
        for verb in (model.step, model.learn):
            with refused(f"{verb.__name__}({row}, {target})"):
                verb(row, target)
        with refused(f"a run with the sample ({row}, {target})"):
            model.run([sound, row], [math.nan, math.nan if target is None else target])
    require(fingerprint(model) == before, "a refused sample changed the model")


CHECKS: list[Callable[[Case], None]] = [
    it_passes_sound_samples_and_never_learns_a_fault,
    run_equals_step,
    fault_codes_stay_out_of_the_reference,
    memory_is_bounded,
    another_version_relearns_from_the_durable_layer,
    a_refused_sample_changes_nothing,
    answers.estimate_changes_nothing_and_foretells_step,
    answers.a_refit_works_on_a_copy_and_gives_strict_json,
    storing.a_restored_model_continues_exactly,
    storing.pickles_and_copies_continue_exactly,
    storing.relearning_copes_with_missing_or_damaged_extras,
    storing.a_state_that_does_not_fit_is_refused,
    guards.a_time_may_be_any_number,
    guards.a_second_thread_gets_an_exception,
]
