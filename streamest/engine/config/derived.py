"""`[derived]`: signals worked out from others, and the expressions that `learn_when` takes."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from streamest.core.arithmetic import FUNCTIONS, Instruction, parse, postfix
from streamest.core.durations import to_duration
from streamest.core.errors import UserError

_MOST_INSTRUCTIONS = 1000  # with the derived signals that it names written out
FILTER_LENGTHS = 7  # time constants, after which a reading has under a thousandth of its weight


def _truth(test: Callable[..., Any]) -> Callable[..., Any]:
    """1 or 0, or NaN if any argument is, so that what is unknown is never false."""
    return lambda *values: np.where(np.isnan(sum(values)), np.nan, test(*values))


_TESTS = {
    type(operator): _truth(test)
    for operator, test in [
        (ast.Lt(), np.less),
        (ast.LtE(), np.less_equal),
        (ast.Gt(), np.greater),
        (ast.GtE(), np.greater_equal),
        (ast.Eq(), np.equal),
        (ast.NotEq(), np.not_equal),
        (ast.And(), np.logical_and),
        (ast.Or(), np.logical_or),
        (ast.Not(), np.logical_not),
    ]
}
_CALLS: dict[str, tuple[Callable[..., Any], int]] = {
    "log10": (np.log10, 1),
    "tan": (np.tan, 1),
    "asin": (np.arcsin, 1),
    "acos": (np.arccos, 1),
    "sign": (np.sign, 1),
    "floor": (np.floor, 1),
    "atan2": (np.arctan2, 2),
    "hypot": (np.hypot, 2),
    "mod": (np.mod, 2),
    "clip": (np.clip, 3),
    "where": (lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)), 3),
}
_WINDOWS = ("mean", "filter", "rate")
_BARE_DURATION = re.compile(r"""("[^"]*"|'[^']*')|(?<![\w.])((?:\d+(?:\.\d+)?(?:ms|min|s|m|h|d))+)\b""")


@dataclass(frozen=True)
class Expression:
    """A program whose names are signals that are sent, or `Window`s on their past."""

    text: str
    program: tuple[Instruction, ...]

    @classmethod
    def of_signal(cls, name: str) -> "Expression":
        return cls(name, (("name", name),))

    @cached_property
    def is_signal(self) -> bool:
        return len(self.program) == 1 and isinstance(self.program[0][1], str)

    @cached_property
    def reach(self) -> dict[str, int]:
        """Each signal that it reads, in order of appearance, and how far back."""
        reach: dict[str, int] = {}
        for name in (operand for kind, operand in self.program if kind == "name"):
            for signal in [name] if isinstance(name, str) else name.of.reach:
                reach[signal] = max(reach.get(signal, 0), 0 if isinstance(name, str) else name.reach)
        return reach


class Window(NamedTuple):
    function: str
    of: Expression
    length: int  # for a rate, 0 means between the last two readings

    @property
    def reach(self) -> int:
        return max(1, self.length * (FILTER_LENGTHS if self.function == "filter" else 1))


class Definitions:
    """Reads expressions. `resolve` gives the signal that a name means, or raises UserError."""

    def __init__(self, derived: Mapping[str, str], resolve: Callable[[str], str]) -> None:
        self._derived, self._resolve = derived, resolve
        self._open: list[str] = []  # the derived signals that are being written out
        self._known: dict[str, Expression] = {}

    def of_name(self, name: str) -> Expression:
        if name not in self._derived:
            return Expression.of_signal(self._resolve(name))
        if name in self._open:
            raise UserError(f"derived.{name} is worked out from itself ({' → '.join([*self._open, name])})")
        if name not in self._known:
            self._open.append(name)
            self._known[name] = self.of_text(self._derived[name])
            self._open.pop()
        return self._known[name]

    def of_name_or_text(self, text: str) -> Expression:
        """A signal's name may look like an expression."""
        with suppress(UserError):
            return Expression.of_signal(self._resolve(text))
        return self.of_text(text)

    def of_text(self, text: str) -> Expression:
        try:
            return self._of_node(parse(_BARE_DURATION.sub(lambda found: found[1] or f'"{found[2]}"', text)))
        except SyntaxError:
            raise UserError(f"{text!r} is not an expression such as a / b, a > 5 or mean(a, 10min)") from None

    def _of_node(self, node: ast.expr) -> Expression:
        program = tuple(islice(postfix(node, self._beyond_arithmetic), _MOST_INSTRUCTIONS + 1))
        if len(program) > _MOST_INSTRUCTIONS:
            raise UserError(
                f"an expression has at most {_MOST_INSTRUCTIONS} terms, with its names written out"
            )
        # What the names stand for is part of its meaning, and so of what a saved model is checked against.
        named = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} & self._known.keys()
        text = ast.unparse(node) + "".join(f"; {name} = {self._derived[name]}" for name in self._used(named))
        if not (expression := Expression(text, program)).reach:
            raise UserError(f"{ast.unparse(node)!r} names no signal")
        return expression

    def _used(self, names: set[str]) -> list[str]:
        inner = (re.findall(r"; (\w+) = ", self._known[name].text) for name in names)
        return sorted(names.union(*inner))

    def _beyond_arithmetic(self, node: ast.expr) -> Iterator[Instruction]:
        match node:
            case ast.Name() | ast.Attribute():
                yield from self.of_name(ast.unparse(node)).program
            case ast.Constant(str() as name):
                yield from self.of_name(name).program
            case ast.Compare(left, operators, rights) if all(type(each) in _TESTS for each in operators):
                for place, (operator, sides) in enumerate(
                    zip(operators, pairwise([left, *rights]), strict=True)
                ):
                    yield from self._call(_TESTS[type(operator)], *sides)
                    if place:
                        yield "call", (_TESTS[ast.And], 2)
            case ast.BoolOp(operator, [first, *others]):
                yield from postfix(first, self._beyond_arithmetic)
                for other in others:
                    yield from postfix(other, self._beyond_arithmetic)
                    yield "call", (_TESTS[type(operator)], 2)
            case ast.UnaryOp(ast.Not(), operand):
                yield from self._call(_TESTS[ast.Not], operand)
            case ast.Call(ast.Name(name), arguments, []) if name in _CALLS and _CALLS[name][1] == len(
                arguments
            ):
                yield from self._call(_CALLS[name][0], *arguments)
            case ast.Call(ast.Name("rate"), [inner], []):
                yield "name", self._window("rate", inner, 0)
            case ast.Call(ast.Name(name), [inner, ast.Constant(length)], []) if name in _WINDOWS:
                yield "name", self._window(name, inner, to_duration(length))
            case _:
                raise UserError(
                    f"an expression cannot hold {ast.unparse(node)!r}. It has numbers, signals, + - * / ^, "
                    f"comparisons, and, or, not, {', '.join([*FUNCTIONS, *_CALLS])}, "
                    "and mean, filter and rate with a duration"
                )

    def _call(self, function: Callable[..., Any], *arguments: ast.expr) -> Iterator[Instruction]:
        for argument in arguments:
            yield from postfix(argument, self._beyond_arithmetic)
        yield "call", (function, len(arguments))

    def _window(self, function: str, node: ast.expr, length: int) -> Window:
        inner = self._of_node(node)
        if any(inner.reach.values()):
            raise UserError(f"{function} cannot be taken of {ast.unparse(node)!r}, which itself looks back")
        return Window(function, inner, length)
