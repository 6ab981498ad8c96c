"""Checks of what the verbs answer."""

import json
import pickle
from dataclasses import asdict

import numpy as np

from streamest.core.checks.case import WRONG, Case, fingerprint, require, truth, wrong_but_good
from streamest.core.estimate import Estimates, Quality


def nothing_learned_gives_no_value(case: Case) -> None:
    model, x = case.new(), [1.0] * case.inputs
    for answer in (model.estimate(x), model.step(x, 2.0)):
        found = (answer.value, answer.lower, answer.upper, answer.quality)
        require(found == (None, None, None, "warming"), f"the first answer must be warming, not {answer}")


def it_learns_and_says_why_when_it_is_not_good(case: Case) -> None:
    model, (x, y) = case.new(), case.samples()
    steps = [model.step(*sample) for sample in zip(x, y, strict=True)]
    for answer in steps:
        require(type(answer) is model.answer, "an estimate must be of the class that `answer` names")
        require(isinstance(answer.quality, Quality), "a quality must be a Quality")
        require((answer.reason is None) == (answer.quality == "good"), "all but good estimates need a reason")
        valueless = answer.quality in ("warming", "lost")
        require((answer.value is None) == valueless, "just the warming and lost estimates have no value")
        json.dumps(asdict(answer) | {"receipt": None}, allow_nan=False)
    found = Estimates.of(steps)
    good = found.quality == "good"
    require(good.sum() > 150, f"only {good.sum()} of {len(good)} estimates of a noisy line are good")
    within = (found.lower <= found.value) & (found.value <= found.upper)
    require(within[good].all(), "a good value must lie within its bounds")
    require(not wrong_but_good(found, x), "a good value is wrong")


def estimate_changes_nothing_and_foretells_step(case: Case) -> None:
    model, x, y = case.taught()
    for row, target in zip(x[:30], y[:30], strict=True):
        before = fingerprint(model)
        model.estimate(row + 5)
        model.estimate(row + 500)
        foretold = model.estimate(row)
        require(fingerprint(model) == before, "`estimate` changed the state")
        require(repr(model.step(row, target)) == repr(foretold), "`estimate` and `step` differ")


def run_equals_step(case: Case) -> None:
    stepped, ran, (x, y) = case.new(), case.new(), case.samples()
    x[[200, 260], 0], y[[220, 240]] = (-9999, 500), (-9999, 500)
    steps = Estimates.of([stepped.step(*sample) for sample in zip(x, y, strict=True)])
    runs = ran.run(x[:150], y[:150]), ran.run(x[150:], y[150:])
    for name, expected, *parts in zip(Estimates._fields, steps, *runs, strict=True):
        np.testing.assert_array_equal(np.concatenate(parts), expected, f"`run` and `step` differ in {name}")


def late_measurements_are_learned_with_their_receipts(case: Case) -> None:
    model, (x, y), steps = case.new(), case.samples(), []
    for now, row in enumerate(x):
        steps.append(model.step(row))
        if now >= 3:
            model.learn(x[now - 3], y[now - 3], receipt=steps[now - 3].receipt)
    require(len({len(answer.receipt) for answer in steps}) == 1, "all receipts must be of one length")
    error = np.median(np.abs(Estimates.of(steps).value - truth(x))[300:])
    require(error < WRONG / 5, f"the median error is {error:.3g}")


def fault_codes_leave_no_trace(case: Case) -> None:
    """The first code is not a well-known one, so it is learned until the readings after it show it up."""
    model, (x, y) = case.new(), case.samples(600)
    y[:3], y[300:330], x[400:500:10, 0] = 54321, -9999, 32767
    found = model.run(x, y)
    require(
        not wrong_but_good(Estimates(*(field[100:] for field in found)), x[100:]), "a good value is wrong"
    )
    require(np.mean(found.quality[520:] == "good") > 0.5, "the model has not recovered")
    state = model.export_state()
    require(max(np.abs(state[f"durable.{name}"]).max(initial=0) for name in "xy") < 10, "a code was learned")


def memory_is_bounded(case: Case) -> None:
    window = {"window": 200} if "window" in type(case.settings).model_fields else {}
    model, (x, y), sizes = (
        case.method.from_settings(case.settings.model_copy(update=window)),
        case.samples(6000),
        [],
    )
    for rows in np.split(np.arange(6000), 3):
        model.run(x[rows], y[rows])
        sizes.append(len(pickle.dumps(model.export_state())))
    require(sizes[2] <= 1.1 * sizes[1], f"the state keeps growing: {sizes} bytes")


def a_refit_works_on_a_copy_and_gives_strict_json(case: Case) -> None:
    model, x, y = case.taught()
    before, job = fingerprint(model), model.refit()
    require(fingerprint(model) == before, "`refit` changed the state")
    require(job or not model.needs_refit, "a method that needs refits must offer one")
    if job:
        expected = json.dumps(pickle.loads(pickle.dumps(job))(), allow_nan=False)
        model.run(x, y + 1)
        require(json.dumps(job(), allow_nan=False) == expected, "the job shares data with the model")


CHECKS = [
    nothing_learned_gives_no_value,
    it_learns_and_says_why_when_it_is_not_good,
    estimate_changes_nothing_and_foretells_step,
    run_equals_step,
    late_measurements_are_learned_with_their_receipts,
    fault_codes_leave_no_trace,
    memory_is_bounded,
    a_refit_works_on_a_copy_and_gives_strict_json,
]
