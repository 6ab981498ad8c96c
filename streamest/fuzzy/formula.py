"""Models written as arithmetic, such as `a*x/(b+x)`.

The text is parsed and never executed. It becomes a postfix program over a fixed table of operations, so the
worst that a formula can do is give NaN.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError

MOST_PARAMETERS = 8  # a box of parameters has 2ᵖ corners
_LONGEST = 400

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


def _exprel(z: Floats) -> Floats:
    return np.where(z == 0, 1.0, np.expm1(z) / z)


UNARY: dict[str, Callable[..., Any]] = {
    "-": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "exprel": _exprel,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "atan": np.arctan,
}
BINARY: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
}
_ARGUMENTS = {name: 1 for name in UNARY if name != "-"} | {"min": 2, "max": 2}

# An instruction is ("number", value), ("name", name), ("unary", key) or ("binary", key).
Instruction = tuple[str, Any]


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
        self.program = tuple(_postfix(_parse(self.text)))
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
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for kind, operand in self.program:
                if kind == "unary":
                    stack.append(UNARY[operand](stack.pop()))
                elif kind == "binary":
                    stack.append(BINARY[operand](stack.pop(-2), stack.pop()))
                else:
                    stack.append(values[operand] if kind == "name" else operand)
        return stack.pop()

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"


def _parse(text: str) -> ast.expr:
    if len(text) > _LONGEST:
        raise UserError(f"a formula has at most {_LONGEST} characters, but this has {len(text)}")
    try:
        return ast.parse(text.replace("^", "**"), mode="eval").body
    except (SyntaxError, ValueError):
        raise UserError(f"{text!r} is not a formula such as a*x/(b+x). {_built_ins(text)}") from None


def _postfix(node: ast.expr) -> Iterator[Instruction]:
    match node:
        case ast.Constant(int() | float() as number) if type(number) is not bool and number < 1e300:
            yield "number", float(number)
        case ast.Name("pi"):
            yield "number", np.pi
        case ast.Name(name) if name not in _ARGUMENTS:
            yield "name", name
        case ast.UnaryOp(ast.UAdd(), operand):
            yield from _postfix(operand)
        case ast.UnaryOp(ast.USub(), operand):
            yield from _postfix(operand)
            yield "unary", "-"
        case ast.BinOp(left, operator, right) if type(operator).__name__ in BINARY:
            yield from _postfix(left)
            yield from _postfix(right)
            yield "binary", type(operator).__name__
        case ast.Call(ast.Name(name), arguments, []) if _ARGUMENTS.get(name) == len(arguments):
            for argument in arguments:
                yield from _postfix(argument)
            yield "unary" if name in UNARY else "binary", name
        case _:
            raise UserError(
                f"a formula cannot hold {ast.unparse(node)!r}. "
                f"It has numbers, names, + - * / ^ and calls of {', '.join(_ARGUMENTS)}"
            )


def _built_ins(text: str) -> str:
    if nearest := get_close_matches(text.lower(), BUILT_IN, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The built-in models are {', '.join(BUILT_IN)}"
