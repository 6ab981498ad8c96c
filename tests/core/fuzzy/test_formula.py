import numpy as np
import pytest

from streamest.core.arithmetic import BINARY, UNARY
from streamest.core.compiled import entry
from streamest.core.errors import UserError
from streamest.fuzzy.formula import BUILT_IN, Formula
from streamest.fuzzy.machine import assemble, evaluate

X = np.array([0.3, 1, 2.5])
CASES = {
    "line": lambda x, a, b: a + b * x,
    "reaction": lambda x, a, b: a / (a - b) * (np.exp(-b * x) - np.exp(-a * x)),
    "michaelis_menten": lambda x, a, b: a * x / (b + x),
    "inhibition": lambda x, a, b, c: a * x / (b + x + c * x**2),
    "exponential": lambda x, a, b: a * np.exp(b * x),
    "logistic": lambda x, a, b, c: a / (1 + np.exp(-b * (x - c))),
    " -a^2*x^-b + +2^3^0.5": lambda x, a, b: -(a**2) * x**-b + 2**3**0.5,
    "a - (x - b)/(x/c - 7)": lambda x, a, b, c: a - (x - b) / (x / c - 7),
    "sqrt(a*x) - log(x)*cos(pi*x)": lambda x, a: np.sqrt(a * x) - np.log(x) * np.cos(np.pi * x),
    "max(sin(x), tanh(a*x))/atan(x)": lambda x, a: np.maximum(np.sin(x), np.tanh(a * x)) / np.arctan(x),
    "min(a, log(x - 2))": lambda x, a: np.minimum(a, np.log(x - 2)),
}


@entry
def compiled(program, x):
    return evaluate(program, x)


@pytest.mark.parametrize("text", CASES)
def test_both_evaluators_agree_with_numpy(text):
    formula = Formula(text)
    theta = np.array([0.7, 1.3, 0.4])[: len(formula.names)]
    with np.errstate(all="ignore"):
        expected = CASES[text](X, *theta)
    np.testing.assert_allclose(formula(X, *theta), expected, rtol=1e-13)
    np.testing.assert_allclose([compiled(assemble(formula, theta), x) for x in X], expected, rtol=1e-13)


def test_the_cases_cover_every_model_and_operation():
    assert BUILT_IN.keys() <= CASES.keys()
    assert UNARY.keys() | BINARY.keys() <= {operand for text in CASES for _, operand in Formula(text).program}


def test_the_reaction_is_finite_at_equal_rates_and_far_out():
    reaction = Formula("reaction")
    np.testing.assert_allclose(reaction(X, 0.4, 0.4), 0.4 * X * np.exp(-0.4 * X))
    assert reaction(1000.0, 5.0, 0.001) == pytest.approx(5 / 4.999 / np.e)


@pytest.mark.parametrize(
    "text",
    [
        "print(a*x)",
        "x.real*a",
        "a*x[0]",
        "(lambda: x)()*a",
        "a if x else 1",
        "[a for a in x]",
        "(a := x)",
        "a*x + 'text'",
        "a*x + True",
        "a*x + 1j",
        "a*x + 1e999",
        "a % x",
        "a < x",
        "exp(a, x)",
        "exp(a*x, out=x)",
        "exp(*x)*a",
        "exp*x",
    ],
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(UserError, match="cannot hold"):
        Formula(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a formula"),
        ("y = a*x", "not a formula"),
        ("a*x\0", "not a formula"),
        ("a*t", "does not use x"),
        ("logisitc", "Did you mean 'logistic'"),
        ("Michaelis-Menten", "Did you mean 'michaelis_menten'"),
        ("2*x", "1 to 8 parameters"),
        ("a+b+c+d+e+f+g+h+i*x", "1 to 8 parameters"),
        ("a*x" + "+1" * 500, "at most 400 characters"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(UserError, match=message):
        Formula(text)


def test_extreme_arithmetic_is_only_a_number():
    assert Formula("a*x*9^9^9^9")(1.0, 1.0) == np.inf
    assert Formula("-" * 396 + "a*x")(2.0, 3.0) == 6
