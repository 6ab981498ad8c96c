"""Models written as arithmetic, such as `a*x/(b+x)`."""

import ast
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from streamest.core.arithmetic import FUNCTIONS, Instruction, evaluate, parse, postfix
from streamest.core.errors import UserError

MOST_PARAMETERS = 8  # a box of parameters has 2ᵖ corners

# Each model's formula, and its parameters that cannot be negative.
BUILT_IN = {
    "line": ("intercept + slope*x", ()),
    # k1·(exp(−k2·x) − exp(−k1·x)) / (k1 − k2), in a form that is exact at k1 = k2 and cannot overflow.
    "reaction": ("k1*x*exp(-min(k1, k2)*x)*exprel(-abs(k1 - k2)*x)", ("k1", "k2")),
    "michaelis_menten": ("vmax*x/(km + x)", ("km",)),
    "inhibition": ("vmax*x/(km + x + inhibition*x*x)", ("km", "inhibition")),
    "exponential": ("scale*exp(rate*x)", ()),
    "logistic": ("top/(1 + exp(-rate*(x - middle)))", ()),
}


class Formula:
    """A built-in model or a formula, called as `formula(x, *parameters)`.

    Every name other than the `inputs` and `pi` is a parameter, in order of first appearance.
    With several inputs, `x` has a row for each.

    >>> formula = Formula("a*x/(b + x)")
    >>> formula.names, float(formula(2.0, 10.0, 3.0))
    (('a', 'b'), 4.0)
    """

    def __init__(self, model: str, inputs: Sequence[str] = ("x",)) -> None:
        self.text, positive = BUILT_IN.get(model, (model.strip(), ()))
        self.inputs = tuple(inputs)
        self.program = tuple(postfix(_parse(self.text), _name))
        used = dict.fromkeys(name for kind, name in self.program if kind == "name")
        self.names = tuple(name for name in used if name not in self.inputs)
        if unused := [name for name in self.inputs if name not in used]:
            raise UserError(f"the model {self.text!r} does not use {unused[0]}. {_built_ins(self.text)}")
        if not 1 <= len(self.names) <= MOST_PARAMETERS:
            raise UserError(f"a model has 1 to {MOST_PARAMETERS} parameters, but this has {len(self.names)}")
        self.bounds = {name: (0.0 if name in positive else -np.inf, np.inf) for name in self.names}

    def __call__(self, x: Any, *parameters: Any) -> Any:
        values = dict(zip(self.names, parameters, strict=True))
        values |= zip(self.inputs, x if len(self.inputs) > 1 else [x], strict=True)
        return evaluate(self.program, values.__getitem__)

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"


def _parse(text: str) -> ast.expr:
    try:
        return parse(text)
    except SyntaxError:
        raise UserError(f"{text!r} is not a formula such as a*x/(b+x). {_built_ins(text)}") from None


def _name(node: ast.expr) -> Iterator[Instruction]:
    if not isinstance(node, ast.Name) or node.id in FUNCTIONS:
        raise UserError(
            f"a formula cannot hold {ast.unparse(node)!r}. "
            f"It has numbers, names, + - * / ^ and calls of {', '.join(FUNCTIONS)}"
        )
    yield "name", node.id


def _built_ins(text: str) -> str:
    if nearest := get_close_matches(text.lower(), BUILT_IN, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The built-in models are {', '.join(BUILT_IN)}"
