"""The shipped checks, over every example of every method that a config can name."""

import pytest

from streamest.core.checks import CHECKS, cases
from streamest.core.registry import METHODS

CASES = [
    pytest.param(case, id=f"{kind}-{number}")
    for kind in METHODS.names()
    for number, case in enumerate(cases(METHODS.load(kind)))
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("check", CHECKS)
def test_the_contract(check, case):
    check(case)
