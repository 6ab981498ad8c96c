"""Arithmetic that users write as text: a fuzzy model's formula, or a derived signal.

The text is parsed and never executed. It becomes a postfix program over a fixed table of operations, so the
worst that it can do is give NaN.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from streamest.core.arrays import Floats
from streamest.core.errors import UserError

LONGEST = 400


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
FUNCTIONS = {name: 1 for name in UNARY if name != "-"} | {"min": 2, "max": 2}

# An instruction is ("number", value), ("name", name), ("unary", key) or ("binary", key).
# A grammar that goes beyond arithmetic adds ("call", (function, arguments)), and names of its own kind.
Instruction = tuple[str, Any]
Grammar = Callable[[ast.expr], Iterable[Instruction]]


def parse(text: str) -> ast.expr:
    """Raises SyntaxError."""
    if len(text) > LONGEST:
        raise UserError(f"a formula has at most {LONGEST} characters, but this has {len(text)}")
    try:
        return ast.parse(text.strip().replace("^", "**"), mode="eval").body
    except ValueError as error:
        raise SyntaxError(error) from None


def postfix(node: ast.expr, otherwise: Grammar) -> Iterator[Instruction]:
    """`otherwise` is for names, and for whatever else is not arithmetic."""
    match node:
        case ast.Constant(int() | float() as number) if type(number) is not bool and number < 1e300:
            yield "number", float(number)
        case ast.Name("pi"):
            yield "number", np.pi
        case ast.UnaryOp(ast.UAdd(), operand):
            yield from postfix(operand, otherwise)
        case ast.UnaryOp(ast.USub(), operand):
            yield from postfix(operand, otherwise)
            yield "unary", "-"
        case ast.BinOp(left, operator, right) if type(operator).__name__ in BINARY:
            yield from postfix(left, otherwise)
            yield from postfix(right, otherwise)
            yield "binary", type(operator).__name__
        case ast.Call(ast.Name(name), arguments, []) if FUNCTIONS.get(name) == len(arguments):
            for argument in arguments:
                yield from postfix(argument, otherwise)
            yield "unary" if name in UNARY else "binary", name
        case _:
            yield from otherwise(node)


def evaluate(program: Iterable[Instruction], value_of: Callable[[Any], Any]) -> Any:
    """On numbers or arrays."""
    stack: list[Any] = []
    with np.errstate(all="ignore"):
        for kind, operand in program:
            if kind == "unary":
                stack.append(UNARY[operand](stack.pop()))
            elif kind == "binary":
                stack.append(BINARY[operand](stack.pop(-2), stack.pop()))
            elif kind == "call":
                function, arguments = operand
                stack[-arguments:] = [function(*stack[-arguments:])]
            else:
                stack.append(value_of(operand) if kind == "name" else operand)
    return stack.pop()
