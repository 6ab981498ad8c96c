"""The report of `fit tol`."""

from itertools import combinations, islice
from pathlib import Path

import numpy as np

from streamest.core.arrays import Floats, Ints
from streamest.tol.solution import TolFit
from streamest_adapters.plots.bands import band_layers, boxes, draw_bands
from streamest_adapters.plots.intervals import draw_intervals, interval_layers
from streamest_adapters.plots.models import VERDICTS
from streamest_adapters.plots.reports.document import Picture, Section, Sheet, write_report
from streamest_adapters.plots.reports.tolerable_set import IntervalTable, section
from streamest_adapters.plots.style import ACCENT, ALARM, INK, MUTED, evenly, new_figure, number, padded, span

_MOST_SECTIONS = 6


def report_tol(
    path: Path, data: Path, fit: TolFit, table: IntervalTable, names: list[str], lines: Ints, notes: list[str]
) -> None:
    """`names` are those of the table's columns, and `lines` are its rows' lines in the file."""
    summary, output = fit.summary(), names[-1]
    shown = np.union1d(evenly(len(lines)), fit.critical_rows)
    verdict = f"max Tol is {number(fit.tol)}: {VERDICTS[fit.verdict]}"
    if fit.verdict == "empty":
        verdict += f". Every output's error would have to grow by {number(fit.widening)}"
    layers = interval_layers(names[:-1], summary["coef"], [None, summary["hull"], summary["inner_box"]])
    intervals = draw_intervals(layers, len(fit.coef))
    caption = "The maximiser" + ", the set's hull, and in dark a box within the set" * bool(summary["hull"])
    parts: list[Picture | Sheet] = [
        _observations(fit, table, names, shown),
        _coefficients(fit, names),
        Picture("Intervals", f"{caption}. Each row has its own scale.", intervals),
        _margins(fit, lines, shown),
        *_sections(fit, table, names),
    ]
    heading = Section(f"{output} from {len(lines):,} rows", verdict, parts)
    write_report(path, "fit tol", data, [heading], notes)


def _coefficients(fit: TolFit, names: list[str]) -> Sheet:
    rows = [
        [name, number(coef, hull[1] - hull[0]), span(*hull), span(*inner), "yes" if zero else "no"]
        for name, coef, hull, inner, zero in zip(
            names[:-1], fit.coef, fit.hull, fit.inner_box, fit.could_be_zero, strict=True
        )
    ]
    headings = ["Coefficient", "Maximiser"]
    if fit.verdict != "empty":
        headings += ["Hull", "Inner box", "Could be 0"]
    caption = "Every point of the set fits all rows within their intervals."
    return Sheet("Coefficients", caption, headings, [row[: len(headings)] for row in rows], wide=True)


def _observations(fit: TolFit, table: IntervalTable, names: list[str], shown: Ints) -> Picture:
    ends = np.stack([table.lower[shown], table.upper[shown]], axis=-1)
    inputs = np.flatnonzero((ends[:, :-1] != 1).any(axis=(0, 2)))
    bands, caption = [], "The fit rests on the red rows."
    if len(inputs) == 1:
        x, label = ends[:, inputs[0]], names[inputs[0]]
        grid = np.linspace(*padded(x, 0.02, 0.02), 200)
        design = np.where(np.arange(len(fit.coef)) == inputs[0], grid[:, None], 1)
        line = design @ fit.coef
        if len(fit.coef) == 2 and fit.verdict != "empty" and fit.bounded:
            reach = design @ np.vstack([fit.coef, *section(table, fit.coef, (0, 1), fit.hull)]).T
            bands = [np.c_[reach.min(axis=1), reach.max(axis=1)]]
            caption += " The band holds every line of the set."
    else:
        x, label = np.sort(ends[:, :-1] * fit.coef[:, None]).sum(axis=1), f"fitted {names[-1]}"
        grid = line = np.array(padded(x, 0.02, 0.02))
    critical, y = np.isin(shown, fit.critical_rows), ends[:, -1]
    layers = band_layers(
        grid,
        line,
        bands,
        rows=boxes(x[~critical], y[~critical]),
        critical=boxes(x[critical], y[critical], ALARM),
    )
    caption += f" {len(shown):,} of the rows are drawn." * (len(shown) < len(table.weak))
    return Picture("Interval boxes", caption, draw_bands(layers, label, names[-1], 380), wide=True)


def _margins(fit: TolFit, lines: Ints, shown: Ints) -> Picture:
    margins, plot = fit.margins(fit.coef), new_figure("line in the file", "margin", 320)
    plot.hspan(y=[0], color=MUTED, line_dash="dashed")
    places = lines.astype(np.float64)
    plot.scatter(places[shown], margins[shown], color=INK, alpha=0.6, size=5, line_color=None)
    plot.scatter(places[fit.critical_rows], margins[fit.critical_rows], color=ALARM, size=8)
    critical = ", ".join(map(str, lines[fit.critical_rows]))
    caption = "Each row's room at the maximiser. Tol is the least of them."
    return Picture("Margins", caption + f" Lines that it rests on: {critical}." * bool(critical), plot)


def _sections(fit: TolFit, table: IntervalTable, names: list[str]) -> list[Picture]:
    if fit.verdict == "empty":
        return []
    pictures = []
    for pair in islice(combinations(range(len(fit.coef)), 2), _MOST_SECTIONS):
        plane, plot = list(pair), new_figure(names[pair[0]], names[pair[1]], 320)
        polygons = section(table, fit.coef, pair, _finite(fit.hull, fit.coef)[plane])
        xs, ys = ([polygon[:, axis].tolist() for polygon in polygons] for axis in (0, 1))
        plot.patches(xs, ys, color=ACCENT, fill_alpha=0.25, line_width=1.5)
        (left, right), (bottom, top) = _finite(fit.inner_box, fit.coef)[plane]
        plot.quad([left], [right], [top], [bottom], color=ACCENT, alpha=0.7)
        plot.scatter(
            fit.coef[pair[0]], fit.coef[pair[1]], marker="diamond", size=14, color=INK, line_color="white"
        )
        caption = "With the inner box and the maximiser."
        if len(fit.coef) > 2:
            caption += " A section through the maximiser, with the other coefficients held."
        if np.isinf(fit.hull[plane]).any():
            caption += " The set is unbounded, so it is cut off."
        pictures.append(Picture("Tolerable set", caption, plot))
    return pictures


def _finite(box: Floats, coef: Floats) -> Floats:
    reach = 3 * (np.abs(coef).max() or 1)
    return np.where(np.isinf(box), coef[:, None] + [-reach, reach], box)
