"""Interval variables in a table: pairs of lower and upper columns, or values with their errors."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats, Ints
from streamest.core.errors import UserError
from streamest.tol.settings import ErrorBound, parse_error
from streamest_adapters.tables.bookkeeping import is_bookkeeping
from streamest_adapters.tables.names import is_time_name
from streamest_adapters.tables.table import Table

_ENDS = (("lo", "hi"), ("low", "high"), ("lower", "upper"), ("min", "max"))
_ERRORS = ("eps", "err", "error")
_SUFFIX = re.compile(rf"_({'|'.join([*sum(_ENDS, ()), *_ERRORS])})$", re.IGNORECASE)


class Variable(NamedTuple):
    """From the column `lower` to the column `upper`, which may be the same, give or take `error`."""

    name: str
    lower: str
    upper: str
    error: ErrorBound = ErrorBound()

    @property
    def columns(self) -> list[str]:
        return [self.lower, self.upper, *filter(None, [self.error.signal])]


@dataclass(frozen=True, slots=True)
class Intervals:
    """`lower` and `upper` have a column for each name, the output's last, and a row for each of `lines`."""

    names: list[str]
    lower: Floats
    upper: Floats
    weak: Bools
    lines: Ints
    notes: list[str]


def read_intervals(table: Table, x: list[str], y: str | None, weak: str | None) -> Intervals:
    """Read the variables that these texts name. What is not named is told from the columns' names."""
    inputs, flags = [_variable(table, text) for text in x], [weak] if weak else []
    output = _variable(table, y) if y else _usual_output(table, inputs)
    times = []
    if not inputs:
        taken = {table.find(column) for column in (*output.columns, *flags)}
        others = [each for each in _numeric_variables(table) if taken.isdisjoint(each.columns)]
        first = next(table.chunks([each.lower for each in others])).numbers if others else {}
        times = [each for each in others if is_bookkeeping(each.name, first[each.lower])]
        if times == others:  # then a column that counts is the input
            times = [each for each in times if is_time_name(each.name)]
        inputs = [each for each in others if each not in times]
    variables = [*inputs, output]
    rows = table.read([*(column for each in variables for column in each.columns), *flags])
    complete = ~np.isnan(list(rows.numbers.values())).any(axis=0)
    if not complete.any():
        raise UserError(f"{table.path}: no row has a number in each of {', '.join(rows.numbers)}")
    notes, lines = table.notes(), rows.lines[complete]
    notes += [f"{each.name!r} is taken for a time or a counter; --x makes it an input" for each in times]
    if not complete.all():
        count, first = (~complete).sum(), rows.lines[~complete][0]
        notes.append(f"rows left out for an empty cell: {count:,}, from line {first}")
    numbers = {name: column[complete] for name, column in rows.numbers.items()}
    lower, upper = np.stack([_ends(each, numbers, lines) for each in variables], axis=-1)
    weak_rows = numbers[weak] != 0 if weak else np.zeros(len(lines), bool)
    return Intervals([each.name for each in variables], lower, upper, weak_rows, lines, notes)


def _variable(table: Table, text: str) -> Variable:
    """What NAME, LOWER:UPPER or VALUE+-ERROR means."""
    if column := table.find(text):
        errors = (table.find(f"{text}_{suffix}") for suffix in _ERRORS)
        return Variable(column, column, column, ErrorBound(signal=next(filter(None, errors), None)))
    for low, high in _ENDS:
        if (lower := table.find(f"{text}_{low}")) and (upper := table.find(f"{text}_{high}")):
            return Variable(text, lower, upper)
    value, sign, error = text.replace("+-", "±").partition("±")
    if sign:
        bound = ErrorBound(signal=error) if table.find(error) else parse_error(error)
        return Variable(value.strip(), value, value, bound)
    lower, _, upper = text.partition(":")
    return Variable(text, lower, upper or lower)


def _numeric_variables(table: Table) -> list[Variable]:
    """Each variable that the columns' names suggest and that holds numbers."""
    found: dict[str, Variable] = {}
    for name in table.names:
        whole = _variable(table, _SUFFIX.sub("", name))
        variable = whole if name in whole.columns else _variable(table, name)
        found[variable.name] = variable
    numbers = next(table.chunks([each.lower for each in found.values()])).numbers
    return [each for each in found.values() if not np.isnan(numbers[each.lower]).all()]


def _usual_output(table: Table, inputs: list[Variable]) -> Variable:
    taken = {table.find(column) for each in inputs for column in each.columns}
    for variable in reversed(_numeric_variables(table)):
        if len(set(variable.columns)) > 1 and taken.isdisjoint(variable.columns):
            return variable
    raise UserError(
        f"{table.path}: no columns are named like NAME_lo and NAME_hi, or NAME and NAME_error. "
        "Give the output as --y LOWER:UPPER or --y VALUE+-ERROR."
    )


def _ends(variable: Variable, numbers: dict[str, Floats], lines: Ints) -> Floats:
    def refuse(faulty: Bools, column: str, fault: str) -> None:
        if faulty.any():
            row, others = faulty.argmax(), faulty.sum() - 1
            more = f" ({others:,} more lines have the same fault)" if others else ""
            raise UserError(
                f"line {lines[row]}, column {column.strip()}: {numbers[column][row]:g} {fault}{more}"
            )

    lower, upper, (absolute, share, signal) = numbers[variable.lower], numbers[variable.upper], variable.error
    above = lower > upper
    refuse(above, variable.lower, f"is above its upper end, {upper[above.argmax()]:g} in {variable.upper}")
    if signal:
        refuse(numbers[signal] < 0, signal, "is negative, so it is no error bound")
    radius = (absolute + (numbers[signal] if signal else 0) + share * np.abs(lower)) / (1 - share)
    return np.array([lower - radius, upper + radius])
