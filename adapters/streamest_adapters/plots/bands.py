"""Observations as boxes, with a model's line and bands through them."""

from collections.abc import Sequence

import numpy as np
from bokeh.plotting import figure

from streamest.core.arrays import Floats
from streamest_adapters.plots.style import ACCENT, INK, Columns, Layers, new_figure, sources


def boxes(x: Floats, y: Floats, colour: str = INK, dots: Floats | None = None) -> Columns:
    """`x` and `y` have rows (low, high). The dots are at the boxes' centres, or else at rows (x, y)."""
    dots = np.c_[x.mean(axis=1), y.mean(axis=1)] if dots is None else dots
    edges = {"left": x[:, 0], "right": x[:, 1], "bottom": y[:, 0], "top": y[:, 1]}
    look = {"colour": [colour] * len(x), "opacity": np.full(len(x), 0.8 if len(x) < 200 else 0.3)}
    return edges | {"x": dots[:, 0], "y": dots[:, 1]} | look


def band_layers(x: Floats, line: Floats, bands: Sequence[Floats], **observations: Columns) -> Layers:
    """Each band has rows (lower, upper) at `x`. Where the model is not finite, nothing is drawn."""
    defined = np.isfinite(np.column_stack([line, *bands])).all(axis=1)
    runs = np.split(np.arange(len(x)), np.flatnonzero(np.diff(defined)) + 1)
    runs = [run for run in runs if defined[run].any()]
    return {
        "bands": {
            "xs": [np.r_[x[run], x[run][::-1]] for _ in bands for run in runs],
            "ys": [np.r_[band[run, 0], band[run, 1][::-1]] for band in bands for run in runs],
        },
        "line": {"xs": [x[run] for run in runs], "ys": [line[run] for run in runs]},
    } | observations


def draw_bands(layers: Layers, x_label: str, y_label: str, height: int = 290) -> figure:
    data, plot = sources(layers), new_figure(x_label, y_label, height)
    plot.patches("xs", "ys", source=data.pop("bands"), fill_color=ACCENT, fill_alpha=0.2, line_color=None)
    line = data.pop("line")
    for source in data.values():
        plot.quad(source=source, color="colour", fill_alpha=0.04, line_alpha="opacity")
        plot.scatter("x", "y", source=source, size=4, fill_color="colour", alpha="opacity", line_color=None)
    plot.multi_line("xs", "ys", source=line, color=ACCENT, line_width=2)
    return plot
