"""Nested intervals around each coefficient. Each row has its own scale, as each has its own unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.plotting import figure

from streamest_adapters.plots.style import (
    ACCENT,
    FONT,
    INK,
    MUTED,
    Layers,
    limits,
    new_figure,
    number,
    sources,
    span,
)

Box = Sequence[Sequence[float | None]]  # a (low, high) row for each coefficient, with None for no limit

MOST_ROWS = 12
_LOOKS = ((0.18, 0.2), (0.4, 0.2), (0.85, 0.1))  # the opacity and height of each box, outermost first
_OPEN = 0.08  # how far an unbounded end sticks out


def interval_layers(names: Sequence[str], points: Sequence[float], boxes: Sequence[Box | None]) -> Layers:
    """A row's label gives the first of the boxes that there is."""
    bars: list[tuple[float, ...]] = []
    marks, labels = [], []
    for row, (name, point) in enumerate(zip(names[:MOST_ROWS], points, strict=False)):
        nested = [(limits(*box[row]), look) for box, look in zip(boxes, _LOOKS, strict=False) if box]
        values = np.array([point, *(end for ends, _ in nested for end in ends)])
        low, width = values[np.isfinite(values)].min(), np.ptp(values[np.isfinite(values)])
        places = (values - low) / width if width else values - low + 0.5
        middle, *edges = places.clip(-_OPEN, 1 + _OPEN).tolist()
        bars += [(-row, *edges[2 * at : 2 * at + 2], *look) for at, (_, look) in enumerate(nested)]
        marks.append((-row, middle))
        labels.append((-row, f"{name} = {number(point, width)}", span(*nested[0][0]) if nested else ""))
    return {
        "bars": _columns(("y", "left", "right", "opacity", "height"), bars),
        "marks": _columns(("y", "x"), marks),
        "labels": _columns(("y", "point", "span"), labels),
    }


def draw_intervals(layers: Layers, rows: int) -> figure:
    data, rows = sources(layers), min(rows, MOST_ROWS)
    pitch = max(44, min(72, 290 // rows))  # pixels
    plot = new_figure(height=pitch * rows + 16, x_range=(-_OPEN, 1 + _OPEN), y_range=(0.65 - rows, 0.65))
    plot.axis.visible = plot.grid.visible = False
    plot.toolbar.tools = []
    plot.hbar(
        "y", "height", "right", "left", source=data["bars"], color=ACCENT, alpha="opacity", line_width=0
    )
    plot.scatter("x", "y", source=data["marks"], marker="diamond", size=14, color=INK, line_color="white")
    words: dict[str, Any] = {
        "source": data["labels"],
        "y_offset": -3 - pitch // 10,
        "text_font": {"value": FONT},
    }
    plot.text(0, "y", "point", text_color=INK, text_font_size="13px", **words)
    plot.text(1, "y", "span", text_color=MUTED, text_font_size="12px", text_align="right", **words)
    return plot


def _columns(names: Sequence[str], rows: Sequence[Sequence[object]]) -> dict[str, list[object]]:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
