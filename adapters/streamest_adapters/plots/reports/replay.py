"""The report of `replay`."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from bokeh.models import NumeralTickFormatter
from bokeh.plotting import figure

from streamest.core.estimate import Quality
from streamest.engine.engine import Engine
from streamest.engine.scoring import Score
from streamest_adapters.plots.models import view_of
from streamest_adapters.plots.reports.digest import Digest
from streamest_adapters.plots.reports.document import Picture, Section, Sheet, write_report
from streamest_adapters.plots.reports.monitor import monitor_parts
from streamest_adapters.plots.style import ACCENT, COLOURS, MUTED, new_figure, number
from streamest_adapters.plots.timeline import draw_timeline, new_time_figure, residual_layers, timeline_layers
from streamest_adapters.replay.alarms import in_short
from streamest_adapters.replay.scores import Scoreboard


def report_replay(path: Path, data: Path, engine: Engine, scoreboard: Scoreboard, notes: list[str]) -> None:
    sections = []
    for name, wiring in engine.config.estimators.items():
        score, parts = scoreboard.score(name), list[Picture | Sheet]()
        if not wiring.target:
            parts += monitor_parts(scoreboard, name)
        elif score.measurements:
            digest = Digest(partial(scoreboard.rows, name), score.measurements)
            nominal = wiring.settings.model_dump().get("coverage")
            parts += [_scores(score, digest), _qualities(digest), *_pictures(digest, wiring.target, nominal)]
        subtitle = f"{wiring.kind}: {wiring.flow}; "
        subtitle += f"{score.measurements:,} measurements" if wiring.target else in_short(scoreboard, name)
        if engine.config.is_keyed(name):
            subtitle += f" of {len(engine.keys):,} units, taken together"
        parts += _model(engine, name) if wiring.target else []
        sections.append(Section(name, subtitle, parts))
    write_report(path, f"replay of {engine.config.name}", data, sections, notes, qualities=True)


def _scores(score: Score, digest: Digest) -> Sheet:
    rows = [
        (
            "This estimator",
            number(score.w),
            number(score.rmse),
            _percent(score.coverage),
            _percent(score.good),
        ),
        ("The last measurement", number(score.last_w), number(score.last_rmse), "", ""),
        ("The mean", number(math.nan if math.isnan(score.w) else 1), number(digest.mean_rmse), "", ""),
    ]
    caption = (
        "Each estimate is scored before its measurement is learned, and a missing one counts as the mean. "
        "w = Σ|y − estimate| / Σ|y − mean|, so 0 is perfect."
    )
    return Sheet("Scores", caption, ("Estimate", "w", "RMSE", "Coverage", "Good"), rows)


def _qualities(digest: Digest) -> Sheet:
    sums, counts = digest.by_quality, digest.by_quality["rows"]
    with np.errstate(invalid="ignore"):
        rmse = np.sqrt(sums["square"] / sums["valued"])
        coverage, width = sums["held"] / sums["bounded"], sums["width"] / sums["bounded"]
    rows = [
        (quality, f"{counts[at]:,.0f}", number(rmse[at]), _percent(coverage[at]), number(width[at]))
        for at, quality in enumerate(Quality)
        if counts[at]
    ]
    headings = ("Quality", "Measurements", "RMSE", "Coverage", "Mean width")
    return Sheet("By quality", "Coverage is the share of measurements within their bounds.", headings, rows)


def _pictures(digest: Digest, target: str, nominal: float | None) -> list[Picture]:
    (label, view), dated = digest.axis("measurement"), digest.dated
    *_, origin, scale = view
    estimates = draw_timeline(timeline_layers(digest.estimates, *view), label, target, dated, 320)
    residuals = draw_timeline(residual_layers(digest.residuals, *view), label, "residual", dated, 220)
    residuals.x_range = estimates.x_range

    sums = digest.by_stretch[digest.by_stretch["bounded"] > 0]
    coverage = new_time_figure(label, "within the bounds", digest.dated)
    x, shares = (sums["x"] / sums["rows"] + origin) * scale, sums["held"] / sums["bounded"]
    coverage.line(x, shares, color=ACCENT, line_width=2)
    coverage.scatter(x, shares, color=ACCENT, size=4)
    coverage.hspan(y=[nominal or 1], color=MUTED, line_dash="dashed")
    coverage.y_range.update(start=min(0.5, shares.min(initial=1) - 0.03), end=1.02)
    coverage.yaxis.formatter = NumeralTickFormatter(format="0%")
    stretch = digest.by_stretch["rows"].mean()
    return [
        Picture(
            "Estimates",
            "Each slice of time has the colour of its worst quality, and a dot for one of its measurements.",
            estimates,
            wide=True,
        ),
        Picture(
            "Residuals",
            "Measurement minus estimate, with the bounds. Wild ones are drawn at the edge.",
            residuals,
            wide=True,
        ),
        Picture(
            "Spread of the residuals", "The outermost bars hold all that lies beyond.", _histogram(digest)
        ),
        Picture("Coverage", f"For each {stretch:,.0f} measurements. The dashed line is the aim.", coverage),
    ]


def _histogram(digest: Digest) -> figure:
    plot, edges = new_figure("residual", "measurements"), digest.edges
    step = edges[1] - edges[0]
    for quality, counts, top in zip(Quality, digest.histogram, digest.histogram.cumsum(axis=0), strict=True):
        if counts.any():
            plot.vbar(
                edges[:-1] + step / 2, 0.85 * step, top, top - counts, color=COLOURS[quality], line_width=0
            )
    plot.y_range.update(start=0)
    return plot


def _model(engine: Engine, name: str) -> list[Picture]:
    """What was learned by the end. Of a fleet, the first unit's."""
    view = view_of(engine.config.estimators[name])
    for key in ("", *engine.keys):
        if view and (model := engine.model(name, key)) and (job := model.refit()):
            summary, title = job(), f"{view.title} of {key}" if key else view.title
            return [Picture(title, view.caption(summary), view.draw(summary), wide=True)]
    return []


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.1%}"
