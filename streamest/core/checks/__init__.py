"""The checks that every estimator passes, whether it ships here or in another package."""

from collections.abc import Callable, Iterator

from streamest.core.checks import answers, guards, storing, watching
from streamest.core.checks.case import Case
from streamest.core.estimator import Estimator

CHECKS: list[Callable[[Case], None]] = [*answers.CHECKS, *storing.CHECKS, *guards.CHECKS]


def check_estimator(estimator: Estimator | type[Estimator]) -> None:
    """Raise AssertionError, naming the check and the settings, unless the method keeps the contract.

    A class is checked with each of its settings' `examples`, or else with its defaults. An instance is
    checked with its own settings, and is left as it is.
    """
    for case in cases(estimator):
        for check in checks_of(case):
            try:
                check(case)
            except Exception as error:
                where = f"{check.__name__} failed for {case.settings!r} with {case.inputs} inputs"
                raise AssertionError(f"{where}: {error}") from error


def checks_of(case: Case) -> list[Callable[[Case], None]]:
    return CHECKS if case.settings.has_target else watching.CHECKS


def cases(estimator: Estimator | type[Estimator]) -> Iterator[Case]:
    """Each of the settings, with one input and with two, where they serve so many."""
    if isinstance(estimator, Estimator):
        method, variants = type(estimator), [estimator.settings]
    else:
        examples = estimator.settings_class.model_json_schema().get("examples", [{}])
        method, variants = estimator, [estimator.settings_class(**example) for example in examples]
    for settings in variants:
        refusals = []
        for inputs in (1, 2):
            try:
                settings.check_inputs(inputs)
            except ValueError as error:
                refusals.append(error)
            else:
                yield Case(method, settings, inputs)
        if len(refusals) == 2:
            raise ValueError(f"the checks need settings that take one input or two: {refusals[0]}")
