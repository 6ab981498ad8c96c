"""Drawing a monitor's score."""

from bokeh.plotting import figure

from streamest_adapters.plots.style import MUTED

TOP_SCORE = 5.0  # a wild reading scores millions, and would flatten all else
SCORE_LABEL = f"score, up to {TOP_SCORE:g}"


def with_limit(plot: figure) -> figure:
    plot.hspan(y=[1], color=MUTED, line_dash="dashed")
    return plot
