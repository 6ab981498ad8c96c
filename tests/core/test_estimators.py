"""The shipped checks, over every example of every method that a config can name."""

import pytest

from streamest.core.checks import cases, checks_of
from streamest.core.registry import METHODS

CASES = [
    pytest.param(check, case, id=f"{check.__name__}-{kind}-{number}")
    for kind in METHODS.names()
    for number, case in enumerate(cases(METHODS.load(kind)))
    for check in checks_of(case)
]


@pytest.mark.parametrize(("check", "case"), CASES)
def test_the_contract(check, case):
    check(case)
