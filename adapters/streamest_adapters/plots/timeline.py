"""The measurement, the estimate and its bounds over time, above a strip of the qualities."""

import numpy as np
from bokeh.models import BasicTicker, DatetimeTickFormatter, Range1d
from bokeh.plotting import figure

from streamest.core.arrays import Bools, Floats, Ints
from streamest_adapters.plots.buckets import Buckets
from streamest_adapters.plots.style import (
    COLOUR_OF_CODE,
    INK,
    RULE,
    Columns,
    Layers,
    fit_view,
    new_figure,
    padded,
    sources,
)

_STRIP = 0.05  # of the height
_LEAST_SHARE = 0.25  # of the strip, so that one bad estimate among thousands shows


def timeline_layers(
    buckets: Buckets, start: float, end: float, origin: float = 0, scale: float = 1
) -> Layers:
    """A slice takes the colour of its worst quality. A time t is drawn at (t + origin) × scale."""
    slices = buckets.since(start)
    said = {name: column[~np.isnan(slices["answered"])] for name, column in slices.items()}
    times, counts = said["answered"], said["qualities"]
    following = np.r_[times[1:], end][: len(times)]
    until = np.minimum(np.maximum(said["until"], times + buckets.width), np.maximum(following, times))
    worst = counts.shape[1] - 1 - (counts[:, ::-1] > 0).argmax(axis=1)
    left, right = (times + origin) * scale, (until + origin) * scale
    low, high, lower, upper = (said[name] for name in ("value_low", "value_high", "lower", "upper"))

    line: Columns = {"xs": [], "ys": [], "colour": []}
    rising = np.diff(low + high, prepend=low[:1] + high[:1]) >= 0
    values = np.where(rising, [low, high], [high, low]).T
    for run in _runs(worst, until >= following, low):
        line["xs"].append(np.r_[left[run].repeat(2), right[run[-1]]])
        line["ys"].append(np.r_[values[run].ravel(), values[run[-1], 1]])
        line["colour"].append(COLOUR_OF_CODE[worst[run[0]]])
    band: Columns = {"xs": [], "ys": [], "colour": []}
    for run in _runs(worst, until >= following, upper - lower):
        xs, held = np.r_[left[run], right[run[-1]]], np.r_[run, run[-1]]
        band["xs"].append(np.r_[xs, xs[::-1]])
        band["ys"].append(np.r_[lower[held], upper[held][::-1]])
        band["colour"].append(COLOUR_OF_CODE[worst[run[0]]])

    measured = _measured(slices)
    measured["x"] = (measured["x"] + origin) * scale
    # The first bounds can be vast, and would flatten everything after them.
    reach = (upper - lower)[np.isfinite(upper - lower)]
    usual = upper - lower <= (3 * np.median(reach) if len(reach) else 0)
    return {
        "band": band,
        "line": line,
        "measured": measured,
        "strip": _strip(left, right, counts),
        "view": {
            "x": [(start + origin) * scale, (end + origin) * scale],
            "y": padded(
                np.r_[measured["low"], measured["high"], low, high, lower[usual], upper[usual]], below=0.13
            ),
        },
    }


def residual_layers(
    buckets: Buckets, start: float, end: float, origin: float = 0, scale: float = 1
) -> Layers:
    """At the scale of the usual bounds and residuals. A wilder residual is drawn at the edge."""
    layers, slices = timeline_layers(buckets, start, end, origin, scale), buckets.since(start)
    sizes = np.maximum(-slices["y_low"], slices["y_high"]), slices["upper"] - slices["lower"]
    typical = [
        np.quantile(size[size > 0], q) for size, q in zip(sizes, (0.95, 0.5), strict=True) if (size > 0).any()
    ]
    reach = 1.5 * max(typical, default=1)
    layers["measured"] |= {
        name: layers["measured"][name].clip(-reach, reach) for name in ("y", "low", "high")
    }
    layers["view"]["y"] = [-1.08 * reach, 1.08 * reach]
    del layers["strip"]
    return layers


def draw_timeline(layers: Layers, x_label: str, y_label: str, dated: bool, height: int = 290) -> figure:
    data = sources(layers)
    plot = new_time_figure(x_label, y_label, dated, height)
    plot.min_border_left, plot.min_border_right = 76, 24
    plot.segment("x", "low", "x", "high", source=data["measured"], color=INK, alpha="opacity")
    plot.patches("xs", "ys", source=data["band"], fill_color="colour", fill_alpha=0.22, line_color=None)
    plot.scatter("x", "y", source=data["measured"], size="size", fill_color=INK, alpha=0.55, line_color=None)
    plot.multi_line("xs", "ys", source=data["line"], color="colour", line_width=1.3, line_join="round")
    if "strip" in data:
        plot.extra_y_ranges = {"strip": Range1d(start=0, end=1, bounds=(0, 1), min_interval=1)}
        plot.hstrip(y0=[0], y1=[_STRIP], color=RULE, y_range_name="strip")
        plot.quad(source=data["strip"], color="colour", line_width=0.6, y_range_name="strip")
    else:
        plot.yaxis.ticker = BasicTicker(desired_num_ticks=3)
    fit_view(plot, data["view"])
    return plot


def new_time_figure(x_label: str, y_label: str, dated: bool, height: int = 290) -> figure:
    """If `dated`, x is in milliseconds since 1970."""
    plot = new_figure(x_label, y_label, height, x_axis_type="datetime" if dated else "linear")
    if dated:
        plot.xaxis.formatter = DatetimeTickFormatter(
            milliseconds="%T.%3N", seconds="%T", minsec="%T", minutes="%H:%M", hours="%H:%M", days="%F"
        )
    return plot


def _measured(slices: dict[str, Floats]) -> Columns:
    """A dot for each slice, on a bar across its range. The bar is faint, unless it holds a spike."""
    x, y, low, high = (slices[name][~np.isnan(slices["y"])] for name in ("measured", "y", "y_low", "y_high"))
    ranges = high - low
    spiky = ranges > (3 * np.median(ranges[ranges > 0]) if ranges.any() else 0)
    look = {"size": np.full(len(y), 6 if len(y) < 100 else 3), "opacity": np.where(spiky, 0.9, 0.15)}
    return {"x": x, "y": y, "low": low, "high": high} | look


def _runs(codes: Ints, joined: Bools, values: Floats) -> list[Ints]:
    """Stretches of slices that have one quality, a value each, and no lapse between them."""
    present = np.isfinite(values)
    breaks = (codes[1:] != codes[:-1]) | ~joined[:-1] | (present[1:] != present[:-1])
    runs = np.split(np.arange(len(codes)), np.flatnonzero(breaks) + 1)
    return [run for run in runs if len(run) and present[run[0]]]


def _strip(left: Floats, right: Floats, counts: Floats) -> Columns:
    """Each slice's qualities, stacked by their shares. Neighbours that look alike are drawn as one."""
    shares = np.where(counts > 0, np.maximum(counts / counts.sum(axis=1, keepdims=True), _LEAST_SHARE), 0)
    shares *= _STRIP / shares.sum(axis=1, keepdims=True)
    first = np.ones(len(left), bool)
    first[1:] = (shares[1:] != shares[:-1]).any(axis=1) | (right[:-1] < left[1:])
    left, right, shares = left[first], right[np.roll(first, -1)], shares[first]
    rows, codes = np.nonzero(shares)
    top = shares.cumsum(axis=1)[rows, codes]
    edges = {"left": left[rows], "right": right[rows], "bottom": top - shares[rows, codes], "top": top}
    return edges | {"colour": COLOUR_OF_CODE[codes].tolist()}
