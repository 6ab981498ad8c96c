"""The solvers' state without the samples, which the durable layer holds."""

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.core.state import State, flatten, nest, part, unflatten
from streamest.online.buffer import buffer_of
from streamest.tol.intervals import Intervals
from streamest.tol.table import Table
from streamest.tol.united import Group, sample_number
from streamest.tol.window import Window

_NO_SAMPLES = Intervals(np.zeros((0, 0)), np.zeros((0, 0)))


def export_solvers(window: Window, groups: list[Group]) -> State:
    labels = window.labels._replace(rows=np.zeros((0, 0)))
    state = nest("window", flatten(window._replace(table=_emptied(window.table), labels=labels)))
    for number, group in enumerate(groups):
        shortlist = group.shortlist._replace(intervals=_NO_SAMPLES)
        emptied = group._replace(table=_emptied(group.table), shortlist=shortlist)
        state |= nest(f"group{number}", flatten(emptied))
    return state


def restore_window(fresh: Window, state: State, kept: Intervals, labels: Floats) -> Window:
    window = unflatten(fresh, part("window", state))
    _, end, ring = window.table.span[["first", "end", "ring"]].item()
    return window._replace(table=_filled(window.table, kept), labels=buffer_of(labels, end, ring))


def restore_group(fresh: Group, state: State, kept: Intervals) -> Group:
    """`kept` are all the window's samples, from which the group's are dealt again."""
    number, groups = fresh.status[["number", "groups"]].item()
    group = unflatten(fresh, part(f"group{number}", state))
    oldest = int(group.status["seen"][0]) - len(kept.y)

    def dealt(rows: Ints) -> Intervals:
        # A shortlist that names an evicted row is out of use.
        return kept.take(np.maximum(sample_number(rows, number, groups) - oldest, 0))

    table = _filled(group.table, dealt(np.arange(*group.table.span[["first", "end"]].item())))
    shortlist = group.shortlist._replace(intervals=dealt(group.shortlist.rows))
    return group._replace(table=table, shortlist=shortlist)


def _emptied(table: Table) -> Table:
    return table._replace(intervals=_NO_SAMPLES)


def _filled(table: Table, rows: Intervals) -> Table:
    end, ring = table.span[["end", "ring"]].item()
    rings = (np.ascontiguousarray(buffer_of(values.T, end, ring).rows.T) for values in rows)
    return table._replace(intervals=Intervals(*rings))
