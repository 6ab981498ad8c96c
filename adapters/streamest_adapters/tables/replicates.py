"""Replicates from a table: in long form, with a row each, or in wide form, with a column each."""

import re
from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Bools, Floats
from streamest.core.errors import UserError
from streamest_adapters.tables.bookkeeping import is_bookkeeping
from streamest_adapters.tables.names import fold, listed
from streamest_adapters.tables.table import Table


class Measured(NamedTuple):
    inputs: list[str]
    responses: list[str]
    x: Floats  # a column for each input
    y: Floats  # a column for each response; NaN was not measured
    notes: list[str]


def read_replicates(table: Table, x: list[str], y: list[str], where: dict[str, str]) -> Measured:
    """By default the input is the column x, or the first of numbers, and the rest are its replicates."""
    stated = [table.find(name) or name for name in (*x, *y, *where)]
    if len(set(stated)) < len(stated):
        raise UserError("a column can be named only once by --x, --y and --where")
    others = [name for name in table.names if name not in stated]
    if not x or not y:
        x, y = _guess_columns(table, x, y, others)

    rows = table.read([*x, *y], texts=list(where))
    inputs, responses = (np.column_stack([rows.numbers[name] for name in names]) for names in (x, y))
    chosen, notes = ~np.isnan(responses).all(axis=1), table.notes()
    for column, text in where.items():
        chosen &= _matching(column, rows.texts[column], text, notes)
    complete = ~np.isnan(inputs).any(axis=1)
    if len(skipped := rows.lines[chosen & ~complete]):
        notes.append(f"rows without an input are left out: {len(skipped):,}, the first at line {skipped[0]}")
    if unused := [name for name in others if name not in (*x, *y)]:
        notes.append(f"rows are pooled whatever they hold in {listed(unused[:8])}; --where picks some")
    if not (chosen := chosen & complete).any():
        raise UserError(f"{table.path}: no row has numbers for both {listed(x)} and {listed(y)}")
    return Measured(x, y, inputs[chosen], responses[chosen], notes)


def _guess_columns(
    table: Table, x: list[str], y: list[str], others: list[str]
) -> tuple[list[str], list[str]]:
    readings = [name for name in others if others.count(name) == 1]
    first = next(table.chunks(readings, one_device=True)).numbers if readings else {}
    numeric = [name for name, values in first.items() if not np.isnan(values).all()]
    numeric.sort(key=lambda name: {"x": 0, "y": 2}.get(fold(name), 1))
    # A counter or a time is the input only where nothing else can be.
    for columns in ([name for name in numeric if not is_bookkeeping(name, first[name])], numeric):
        inputs, rest = (x, columns) if x else (columns[:1], columns[1:])
        responses = y or rest
        stems = {_stem(name) for name in responses}
        if inputs and (y or len(stems) == 1) and (x or _stem(inputs[0]) not in stems):
            return inputs, responses
    raise UserError(f"{table.path}: give the input as --x and the response as --y, of {listed(table.names)}")


def _stem(name: str) -> str:
    """Replicates' names differ only by a number, or by a last letter that stands alone."""
    return re.sub(r"\d+|[\W_][a-z]$", "", name.casefold())


def _matching(column: str, cells: list[str | None], text: str, notes: list[str]) -> Bools:
    """The cells that are this text, or if none is, those that differ only in spaces and letter case."""
    labels = list(dict.fromkeys(cell or "" for cell in cells))
    alike = [label for label in labels if fold(label) == fold(text)]
    wanted = {text} if text in labels else set(alike)
    if others := [label for label in alike if label not in wanted]:
        count = sum(cell in others for cell in cells)
        notes.append(f"rows left out for having {listed(others)} in {column!r}, and not {text!r}: {count:,}")
    if not wanted:
        raise UserError(f"no row has {text!r} in {column!r}. It holds {listed(labels[:8])}")
    return np.array([(cell or "") in wanted for cell in cells])
