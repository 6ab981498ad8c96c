"""What all charts share: colours, axes and how numbers read."""

import math
from typing import Any

import numpy as np
from bokeh.models import BasicTickFormatter, ColumnDataSource, DataRange1d, PlainText
from bokeh.plotting import figure

from streamest.core.arrays import Floats, Ints
from streamest.core.estimate import Quality

Columns = dict[str, Any]
Layers = dict[str, Columns]

FONT = "system-ui, sans-serif"
INK, MUTED, RULE, ACCENT, ALARM = "#1c2530", "#5f6b7a", "#e6e9ee", "#33608f", "#d1392b"
COLOURS = {
    Quality.GOOD: "#168553",
    Quality.EXTRAPOLATING: "#c27a00",
    Quality.AMBIGUOUS: "#8a4fc7",
    Quality.INCONSISTENT: ALARM,
    Quality.WARMING: "#2f7fd1",
    Quality.LOST: "#7d1638",
    Quality.STALE: "#737d8a",
}
COLOUR_OF_CODE = np.array([COLOURS[quality] for quality in Quality])
MOST_MARKS = 2000


def new_figure(x_label: str = "", y_label: str = "", height: int = 290, **options: Any) -> figure:
    """The labels are shown as they are: Bokeh would otherwise read `$$…$$` as TeX."""
    plot = figure(
        height=height,
        sizing_mode="stretch_width",
        tools="box_zoom,reset",
        toolbar_location="above",
        toolbar_inner=True,
        outline_line_color=None,
        **options,
    )
    plot.toolbar.update(logo=None, autohide=True)
    plot.grid.grid_line_color = RULE
    for axis, label in zip(plot.axis, (x_label, y_label), strict=True):
        axis.update(axis_line_color=RULE, major_tick_line_color=None, minor_tick_line_color=None)
        axis.update(major_label_text_color=MUTED, major_label_text_font=FONT, major_label_standoff=2)
        axis.update(axis_label_text_color=MUTED, axis_label_text_font=FONT)
        axis.update(axis_label_text_font_style="normal", axis_label_text_font_size="12px")
        axis.formatter = BasicTickFormatter(power_limit_low=-5, power_limit_high=8)
        axis.axis_label = PlainText(text=label) if label else None
    return plot


def sources(layers: Layers) -> dict[str, ColumnDataSource]:
    """Named after their layers, so that the live page can find and refill them."""
    return {name: ColumnDataSource(columns, name=name) for name, columns in layers.items()}


def fit_view(plot: figure, corners: ColumnDataSource, x_padding: float = 0) -> None:
    """Show the box around `corners`, wherever the other layers reach."""
    marks = plot.scatter("x", "y", source=corners, size=0, color=None)
    plot.x_range = DataRange1d(renderers=[marks], range_padding=x_padding)
    plot.y_range = DataRange1d(renderers=[marks], range_padding=0)


def padded(values: Floats, below: float = 0.06, above: float = 0.06) -> tuple[float, float]:
    """The range of the finite values, with room on either side."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    if high - low <= 1e-12 * abs(high):
        low, high = low - (0.01 * abs(low) or 1), high + (0.01 * abs(high) or 1)
    return low - below * (high - low), high + above * (high - low)


def evenly(count: int, most: int = MOST_MARKS) -> Ints:
    """Row numbers, spread evenly, that are few enough to draw."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def number(value: float | None, width: float = math.inf) -> str:
    """Four digits, or as many more as it takes to tell apart the ends of an interval of this width.

    >>> number(3.14159), number(101325.127, width=0.5), number(None)
    ('3.142', '101325.13', '–')
    """
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    finer = math.ceil(math.log10(min(abs(value) / width, 1e12))) + 2 if abs(value) > width > 0 else 0
    whole = len(f"{abs(value):.0f}") if abs(value) < 1e9 else 0
    return f"{value + 0.0:.{max(4, finer, whole)}g}"


def limits(lower: float | None, upper: float | None) -> tuple[float, float]:
    """In JSON, an end of None is no limit."""
    return -math.inf if lower is None else lower, math.inf if upper is None else upper


def span(lower: float | None, upper: float | None) -> str:
    """
    >>> span(1000.01, 1000.02), span(None, 2)
    ('1000.01 to 1000.02', '-∞ to 2')
    """
    low, high = limits(lower, upper)
    return f"{number(low, high - low)} to {number(high, high - low)}"
