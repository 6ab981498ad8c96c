"""The reports of `fit fuzzy` and `fit line`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from streamest.fuzzy.confidence import Confidence
from streamest.fuzzy.line import FuzzyLine
from streamest.fuzzy.paper import Compromises
from streamest.fuzzy.result import FuzzyFit
from streamest_adapters.plots.bands import band_layers, boxes, draw_bands
from streamest_adapters.plots.intervals import draw_intervals, interval_layers
from streamest_adapters.plots.reports.document import Picture, Section, Sheet, write_report
from streamest_adapters.plots.style import ACCENT, FONT, INK, MUTED, evenly, new_figure, number, padded, span

_CLUSTERS = {"low α": "#c27a00", "middle α": ACCENT, "high α": "#8a4fc7"}
_MOST_FRONTS = 100


def report_fuzzy(
    path: Path, data: Path, fit: FuzzyFit, crisp: Confidence, model: str, inputs: Sequence[str], response: str
) -> None:
    alpha, level = f"α = {fit.alpha:.3g}", f"{100 * crisp.level:g}%"
    headings = ["Parameter", "Peak", "Support", f"Cut at {alpha}", "Least squares", f"{level} Wald"]
    columns = fit.names, fit.parameters, fit.intervals, crisp.estimate, crisp.wald, crisp.jackknife
    rows = [
        [
            name,
            number(peak, right - left),
            span(left, right),
            span(*cut),
            number(best),
            span(*wald),
            span(*jack),
        ]
        for name, (left, peak, right), cut, best, wald, jack in zip(*columns, strict=True)
    ]
    caution = "Fuzzy intervals show the replicates' scatter. They are not confidence intervals."
    nested = [fit.parameters[:, ::2].tolist(), fit.intervals.tolist()]
    intervals = draw_intervals(interval_layers(fit.names, fit.parameters[:, 1].tolist(), nested), len(rows))
    parts: list[Picture | Sheet] = [
        _bands(fit, inputs, response),
        Sheet("Parameters", caution, [*headings, f"{level} jackknife"], rows, wide=True),
        Picture("Intervals", f"Each triangle's peak, its support and its cut at {alpha}.", intervals),
        _residuals(fit, response),
        *(_pareto(fit.compromises) if fit.compromises else []),
    ]
    counts = f"{len(fit.study.y):,} measurements at {len(fit.study.levels.counts):,} levels"
    heading = Section(f"{response} = {model}", f"{counts}; objective {number(fit.objective)}", parts)
    write_report(path, "fit fuzzy", data, [heading], fit.warnings)


def report_line(path: Path, data: Path, fit: FuzzyLine, method: str, source: str, response: str) -> None:
    shown = evenly(len(fit.x))
    x, y = fit.x[shown], fit.y[shown]
    grid, centres = np.array(padded(x, 0.02, 0.02)), np.c_[x[:, 1:3].mean(axis=1), y[:, 1:3].mean(axis=1)]
    observed = {"supports": boxes(x[:, ::3], y[:, ::3], dots=centres), "cores": boxes(x[:, 1:3], y[:, 1:3])}
    plot = draw_bands(
        band_layers(grid, fit.intercept + fit.slope * grid, [], **observed), source, response, 380
    )
    plot.scatter(
        [fit.anchor[0]], [fit.anchor[1]], marker="diamond", size=14, color=ACCENT, line_color="white"
    )
    misses = y[:, ::3] - fit.band(x, 0).ends[:, ::-1]
    middles = np.c_[centres[:, 0], centres[:, 1] - fit.band(x, 1).ends.mean(axis=1)]
    residuals = band_layers(grid, 0 * grid, [], supports=boxes(middles[:, [0, 0]], misses, dots=middles))
    figures = {"Slope": fit.slope, "Intercept": fit.intercept, "Objective": fit.objective}
    rows = [
        (name, f"{value:.8g}") for name, value in (figures | {"Squared error": fit.squared_error}).items()
    ]
    caption = "Each observation's support and core. The diamond is the anchor."
    parts: list[Picture | Sheet] = [
        Picture("Line", caption + f" {len(x):,} of them are drawn." * (len(x) < len(fit.x)), plot, wide=True),
        Sheet("Fit", f"The method is {method}.", ("Figure", "Value"), rows),
        Picture("Residuals", "Observed minus fitted.", draw_bands(residuals, source, "residual")),
    ]
    heading = Section(f"{response} from {source}", f"{len(fit.x):,} fuzzy observations", parts)
    write_report(path, "fit line", data, [heading], fit.warnings)


def _bands(fit: FuzzyFit, inputs: Sequence[str], response: str) -> Picture:
    levels = fit.study.levels
    shown = evenly(len(levels.counts), 500)
    at, triangles = levels.x[..., shown], levels.triangles[shown]
    if len(inputs) == 1:
        x, label = at.ravel(), inputs[0]
        # The levels may be spaced by ratios, so the grid is as dense between each two of them.
        grid = at = np.interp(np.linspace(0, len(x) - 1, max(len(x), 300)), np.arange(len(x)), x)
    else:
        x, label = fit.predict(at), f"fitted {response}"
        grid, at = np.sort(x), at[:, np.argsort(x)]
    replicates = boxes(np.c_[x, x], triangles[:, ::2], dots=np.c_[x, triangles[:, 1]])
    layers = band_layers(
        grid, fit.predict(at), [fit.band(at, 0).ends, fit.band(at).ends], replicates=replicates
    )
    caption = (
        f"The model at the peaks, and its range over cuts at α = {fit.alpha:.3g} (dark) and at 0 (light). "
        "Bars span each level's replicates, with a dot at the median."
    )
    return Picture("Fuzzy bands", caption, draw_bands(layers, label, response, 380), wide=True)


def _residuals(fit: FuzzyFit, response: str) -> Picture:
    shown = evenly(len(fit.study.y))
    fitted, plot = fit.predict(fit.study.x[..., shown]), new_figure(f"fitted {response}", "residual")
    plot.hspan(y=[0], color=MUTED, line_dash="dashed")
    plot.scatter(fitted, fit.study.y[shown] - fitted, color=INK, alpha=0.6, size=5, line_color=None)
    return Picture("Residuals", "Measurement minus the model at the peaks.", plot)


def _pareto(found: Compromises) -> list[Picture]:
    plot, alphas = new_figure("f₁", "f₂", 340), new_figure("α", "f₁ + f₂", 340)
    fronts = [found.fronts[run] for run in evenly(len(found.fronts), _MOST_FRONTS)]
    fronts = [front[evenly(len(front), 70)] for front in fronts]
    plot.multi_line([f[:, 0] for f in fronts], [f[:, 1] for f in fronts], color=MUTED, alpha=0.2)
    shown = evenly(len(found.alphas))
    for cluster, (name, colour) in enumerate(_CLUSTERS.items()):
        runs = shown[found.clusters[shown] == cluster]
        look: dict[str, Any] = {"color": colour, "size": 6, "alpha": 0.8, "line_color": None}
        label = f"{name}: {found.sizes[cluster]:,} runs near {found.centres[cluster]:.2f}"
        plot.scatter(*found.costs[runs].T, legend_label=label, **look)
        alphas.scatter(found.alphas[runs], found.costs[runs].sum(axis=1), **look)
        alphas.vspan(x=[found.centres[cluster]], color=colour, line_dash="dashed")
    # A front's far ends can be orders of magnitude worse than its compromise.
    for axis, costs in zip((plot.x_range, plot.y_range), found.costs.T, strict=True):
        start, end = padded(costs, 0.4, 1)
        axis.update(start=max(0, start), end=end)
    plot.legend.update(label_text_font=FONT, label_text_font_size="12px", border_line_color=None, margin=30)
    caption = "Grey lines are the runs' fronts, and dots their compromises by TOPSIS."
    return [
        Picture("Pareto fronts", caption, plot),
        Picture("Clusters", "The compromises by α. The intervals are the middle cluster's medians.", alphas),
    ]
