"""A formula's program run at one x, in compiled code. Being data, a new formula needs no compiling."""

import math

import numpy as np

from streamest.core.arithmetic import BINARY, UNARY
from streamest.core.arrays import Floats, Records
from streamest.core.compiled import kernel
from streamest.fuzzy.formula import Formula

_OPERATIONS = ("number", "x", *UNARY, *BINARY)
(NUMBER, INPUT, NEGATE, ABS, SQRT, EXP, EXPREL, LOG, SIN, COS, TANH, ATAN) = range(2 + len(UNARY))
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MIN, MAX = range(2 + len(UNARY), len(_OPERATIONS))

# Each instruction keeps its result. Its only or right operand is the result just before it.
_INSTRUCTION = np.dtype([("operation", np.int64), ("left", np.int64), ("result", np.float64)])


def assemble(formula: Formula, theta: Floats) -> Records:
    """The program of a formula in x, with its parameters set to `theta`."""
    values = dict(zip(formula.names, theta.tolist(), strict=True), x=0.0)
    program: list[tuple[int, int, float]] = []
    pending: list[int] = []
    for kind, operand in formula.program:
        if kind in ("unary", "binary"):
            pending.pop()
            program.append((_OPERATIONS.index(operand), pending.pop() if kind == "binary" else 0, 0.0))
        else:
            program.append(
                (INPUT if operand == "x" else NUMBER, 0, values[operand] if kind == "name" else operand)
            )
        pending.append(len(program) - 1)
    return np.array(program, _INSTRUCTION)


@kernel
def evaluate(program: Records, x: float) -> float:
    value = x
    for index in range(len(program)):
        instruction = program[index]
        if instruction.operation == NUMBER:
            value = instruction.result
        elif instruction.operation == INPUT:
            value = x
        elif instruction.operation < ADD:
            value = _unary(instruction.operation, value)
        else:
            value = _binary(instruction.operation, program[instruction.left].result, value)
        instruction.result = value
    return value


@kernel
def _unary(operation: int, z: float) -> float:
    if operation == NEGATE:
        return -z
    if operation == ABS:
        return abs(z)
    if operation == SQRT:
        return math.sqrt(z)
    if operation == EXP:
        return math.exp(z)
    if operation == EXPREL:
        return math.expm1(z) / z if z else 1.0
    if operation == LOG:
        return math.log(z)
    if operation == SIN:
        return math.sin(z)
    if operation == COS:
        return math.cos(z)
    return math.tanh(z) if operation == TANH else math.atan(z)


@kernel
def _binary(operation: int, left: float, right: float) -> float:
    if operation == ADD:
        return left + right
    if operation == SUBTRACT:
        return left - right
    if operation == MULTIPLY:
        return left * right
    if operation == DIVIDE:
        return left / right
    if operation == POWER:
        return math.pow(left, right)
    return float(np.minimum(left, right) if operation == MIN else np.maximum(left, right))
