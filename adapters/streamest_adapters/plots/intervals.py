"""Nested intervals around each coefficient. Each row has its own scale, as each has its own unit."""

import math
from collections.abc import Sequence

from bokeh.models import Range1d
from bokeh.plotting import figure

from streamest_adapters.plots.style import ACCENT, FONT, INK, MUTED, Layers, new_figure, number, sources, span

Box = Sequence[Sequence[float | None]]  # a (low, high) row for each coefficient, with None for no limit

MOST_ROWS = 12
_LOOKS = ((0.18, 0.2), (0.4, 0.2), (0.85, 0.1))  # the opacity and height of each box, outermost first
_OPEN = 0.08  # how far an unbounded end sticks out


def interval_layers(names: Sequence[str], points: Sequence[float], boxes: Sequence[Box | None]) -> Layers:
    """A row's label gives the first of the boxes that there is."""
    bars, marks, labels = [], [], []
    for row, (name, point) in enumerate(zip(names[:MOST_ROWS], points, strict=False)):
        nested = [(box[row], look) for box, look in zip(boxes, _LOOKS, strict=False) if box is not None]
        finite = [point, *(end for ends, _ in nested for end in ends if _is_limit(end) and end is not None)]
        low, width = min(finite), max(finite) - min(finite)

        def place(at: float | None, otherwise: float, low: float = low, width: float = width) -> float:
            return otherwise if at is None or not _is_limit(at) else (at - low) / width if width else 0.5

        for (lower, upper), (opacity, height) in nested:
            bars.append((-row, place(lower, -_OPEN), place(upper, 1 + _OPEN), opacity, height))
        marks.append((-row, place(point, 0.5)))
        labels.append((-row, f"{name} = {number(point, width)}", span(*nested[0][0]) if nested else ""))
    return {
        "bars": _columns(("y", "left", "right", "opacity", "height"), bars),
        "marks": _columns(("y", "x"), marks),
        "labels": _columns(("y", "point", "span"), labels),
    }


def draw_intervals(layers: Layers, rows: int) -> figure:
    data, rows = sources(layers), max(3, min(rows, MOST_ROWS))
    ranges = {"x_range": Range1d(-_OPEN, 1 + _OPEN), "y_range": Range1d(0.6 - rows, 0.7)}
    plot = new_figure(height=max(260, 44 * rows), **ranges)
    plot.axis.visible = plot.grid.visible = False
    plot.toolbar.tools = []
    plot.hbar(
        "y", "height", "right", "left", source=data["bars"], color=ACCENT, alpha="opacity", line_width=0
    )
    plot.scatter("x", "y", source=data["marks"], marker="diamond", size=14, color=INK, line_color="white")
    words = {"source": data["labels"], "y_offset": -3 - 26 / rows, "text_font": {"value": FONT}}
    plot.text(0, "y", "point", text_color=INK, text_font_size="13px", **words)
    plot.text(1, "y", "span", text_color=MUTED, text_font_size="12px", text_align="right", **words)
    return plot


def _is_limit(end: float | None) -> bool:
    return end is not None and math.isfinite(end)


def _columns(names: Sequence[str], rows: Sequence[Sequence[object]]) -> dict[str, list[object]]:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
