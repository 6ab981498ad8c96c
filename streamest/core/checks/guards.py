"""Checks that no call harms an estimator, or the interpreter."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from streamest.core.checks.case import Case, fingerprint, refused, require, transcript


def a_refused_sample_changes_nothing(case: Case) -> None:
    model, x, _ = case.taught()
    before, sound = fingerprint(model), x[0].tolist()
    rows = [[value] * case.inputs for value in (math.nan, math.inf, 1e200)]
    for row, target in [*((row, 1.0) for row in rows), (sound, math.inf), ([*sound, 1.0], 1.0)]:
        for verb in (model.step, model.learn):
            with refused(f"{verb.__name__}({row}, {target})"):
                verb(row, target)
        with refused(f"a run with the sample ({row}, {target})"):
            model.run([sound, row], [1, target])
    with refused("a time that is no number"):
        model.step(sound, 1.0, time="noon")  # type: ignore[arg-type]
    require(fingerprint(model) == before, "a refused sample changed the model")


def a_masked_value_is_not_measured(case: Case) -> None:
    (model, x, y), (twin, _, _) = case.taught(), case.taught()
    model.run(x, np.ma.array(y + 1, mask=True))
    model.step(x[0], np.ma.masked)  # type: ignore[arg-type]
    twin.run(x)
    twin.step(x[0])
    require(fingerprint(model) == fingerprint(twin), "a masked y was learned")
    with refused("a masked x"):
        model.step(np.ma.array(x[0], mask=True), 1.0)


def a_time_may_be_any_number(case: Case) -> None:
    (model, x, y), (twin, _, _) = case.taught(), case.taught()
    times: list[Any] = [1, np.float32(2), np.int64(3), None, 1e300, -1e300, 0.0]
    for row, time in enumerate(times):
        answers = (
            model.step(x[row], y[row], time=time),
            twin.step(x[row], y[row], time=np.float64(time).item()),
        )
        require(repr(answers[0]) == repr(answers[1]), f"the time {time!r} is not read as a float")


def a_foreign_receipt_is_refused_or_does_no_harm(case: Case) -> None:
    model, x, y = case.taught()
    own = model.estimate(x[0]).receipt
    receipts = [own[:-1], (*own, 1.0), (1.0,) * 1000]
    for odd in (math.nan, math.inf, -math.inf, 1e300, -1e18, 1e9, -1.0, 0.0):
        receipts += [(odd,) * len(own), *((*own[:at], odd, *own[at + 1 :]) for at in range(len(own)))]
    for receipt in receipts:
        with suppress(ValueError):
            model.learn(x[0], 1 + x[0].sum(), receipt=receipt)
    found = model.run(x, y)
    numbers = np.array([found.value, found.lower, found.upper])
    require(np.isfinite(numbers[:, found.quality == "good"]).all(), "a good estimate is not finite")
    case.new().restore_state(model.export_state() | {"version": "earlier"})


def a_foreign_summary_is_refused_or_does_no_harm(case: Case) -> None:
    model, x, y = case.taught()
    if model.needs_refit and (job := model.refit()):
        summary = job()
        for name in summary:
            odd: Any
            for odd in (None, -(10**9), 10**30, math.nan, [], {}):
                with suppress(ValueError):
                    model.adopt(summary | {name: odd})
                model.run(x[:3], y[:3])
        with refused("an empty summary"):
            model.adopt({})


def a_second_thread_gets_an_exception(case: Case) -> None:
    model, x, y = case.taught()
    state = model.export_state()
    calls: list[Callable[[], object]] = [
        lambda: model.step(x[0], y[0]),
        lambda: model.learn(x[0], 1 + x[0].sum() if case.settings.has_target else None),
        lambda: model.estimate(x[0]),
        lambda: model.run(x, y),
        lambda: model.restore_state(state),
        model.export_state,
        model.refit,
    ]
    with model._exclusive():
        for call in calls:
            with refused("a call while the estimator is in use", RuntimeError):
                call()
    errors: list[Exception] = []

    def call_all() -> None:
        for call in calls * 5:
            try:
                call()
            except Exception as error:
                errors.append(error)

    threads = [threading.Thread(target=call_all) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    require(all(type(error) is RuntimeError for error in errors), f"two threads raised {errors}")
    twin = case.new()
    twin.restore_state(model.export_state())
    require(transcript(model, x, y) == transcript(twin, x, y), "two threads left the model unsound")


CHECKS = [
    a_refused_sample_changes_nothing,
    a_masked_value_is_not_measured,
    a_time_may_be_any_number,
    a_foreign_receipt_is_refused_or_does_no_harm,
    a_foreign_summary_is_refused_or_does_no_harm,
    a_second_thread_gets_an_exception,
]
