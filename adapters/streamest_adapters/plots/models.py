"""What each method has learned, drawn from the JSON of its `/model`, and where the present estimate lies."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from streamest.engine.config.wiring import Wiring
from streamest.engine.published import EstimateMessage
from streamest.monitor.settings import MOST_SUSPECTS
from streamest_adapters.plots.bands import band_layers, boxes, draw_bands
from streamest_adapters.plots.intervals import MOST_ROWS, draw_intervals, interval_layers
from streamest_adapters.plots.responses import describe_inputs, draw_responses, response_layers
from streamest_adapters.plots.style import (
    ACCENT,
    COLOURS,
    FONT,
    INK,
    Columns,
    Layers,
    evenly,
    new_figure,
    number,
    sources,
)

Summary = dict[str, Any]


class Present(NamedTuple):
    """An estimate that still stands, and the inputs that it came from, with NaN for unknown."""

    estimate: EstimateMessage
    inputs: Sequence[float]


class ModelView(ABC):
    """An empty summary is a model that has yet to be published."""

    title: str

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring

    @abstractmethod
    def layers(self, summary: Summary) -> Layers: ...

    @abstractmethod
    def caption(self, summary: Summary) -> str: ...

    @abstractmethod
    def draw(self, summary: Summary) -> figure: ...

    def present(self, summary: Summary, now: Present | None) -> Layers:
        """The layers that move with each estimate."""
        return {}


class CurveView(ModelView):
    """The target against the one input, or a map of the first two inputs."""

    title = "Learned curve"

    def layers(self, summary: Summary) -> Layers:
        curve = summary.get("curve") or {"x": [], "y": []}
        x = np.array(curve["x"], np.float64).reshape(-1, len(self.wiring.inputs))
        points = np.c_[x, np.array(curve["y"], np.float64)][evenly(len(x), 5000)]
        return band_layers(points[:, 0], points[:, 1], [])

    def caption(self, summary: Summary) -> str:
        return f"{len((summary.get('curve') or {}).get('y', [])):,} points"

    def draw(self, summary: Summary) -> figure:
        across, up, *_ = *self.wiring.inputs, self.wiring.target
        plot = draw_bands(self.layers(summary), across, up)
        return _with_position(plot, sources(self.present(summary, None))["position"])

    def present(self, summary: Summary, now: Present | None) -> Layers:
        position: Columns = {"x": [], "y": [], "colour": []}
        if now and now.estimate.value is not None:
            x, y, *_ = *now.inputs, now.estimate.value
            if np.isfinite(x + y):
                position = {"x": [x], "y": [y], "colour": [COLOURS[now.estimate.quality]]}
        return {"position": position}


class FuzzyView(CurveView):
    title = "Fuzzy band and replicates"

    def layers(self, summary: Summary) -> Layers:
        levels = summary["levels"] if summary.get("fitted") else None
        x, value, lower, upper, observed = (
            np.array(levels[name] if levels else [], np.float64)
            for name in ("x", "value", "band_lower", "band_upper", "observed")
        )
        observed = observed.reshape(-1, 3)
        replicates = boxes(np.c_[x, x], observed[:, ::2], dots=np.c_[x, observed[:, 1]])
        return band_layers(x, value, [np.c_[lower, upper]], replicates=replicates)

    def caption(self, summary: Summary) -> str:
        if not summary["fitted"]:
            return f"Not fitted: {summary['reason']}"
        peaks = ", ".join(f"{name} = {number(ends[1])}" for name, ends in summary["parameters"].items())
        return "; ".join([f"{summary['model']}, with {peaks}", *summary["warnings"]])


class SubAreaView(ModelView):
    title = "Sub-areas"

    def layers(self, summary: Summary) -> Layers:
        areas = summary.get("sub_areas", [])
        samples, error = (np.array([area[key] or 0 for area in areas], float) for key in ("samples", "error"))
        right, wide = samples.cumsum(), samples > samples.sum() / 30
        ids = [int(area["id"]) for area in areas]
        edges = {"left": right - samples, "middle": right - samples / 2, "right": right, "top": error}
        labels = [str(name) if shown else "" for name, shown in zip(ids, wide, strict=True)]
        return {"areas": edges | {"id": ids, "samples": samples, "label": labels}}

    def caption(self, summary: Summary) -> str:
        count = len(summary["sub_areas"])
        return " ".join([f"{count:,} in all, each as wide as it has samples.", *describe_inputs(summary)])

    def draw(self, summary: Summary) -> figure:
        data, plot = (
            sources(self.layers(summary) | self.present(summary, None)),
            new_figure("samples in each", "error"),
        )
        bars = plot.quad(source=data["areas"], bottom=0, color=ACCENT, fill_alpha=0.3, line_color="white")
        plot.quad(source=data["area"], bottom=0, color="colour", fill_alpha=0.6, line_color="white")
        words: dict[str, Any] = {
            "text_font": {"value": FONT},
            "text_font_size": "11px",
            "text_align": "center",
        }
        plot.text("middle", 0, "label", source=data["areas"], text_color=INK, y_offset=-4, **words)
        tips = [("sub-area", "@id"), ("samples", "@samples{0,0}"), ("error", "@top")]
        plot.add_tools(HoverTool(renderers=[bars], tooltips=tips, visible=False))
        plot.xgrid.visible = False
        plot.y_range.update(start=0, range_padding=0.3)
        return plot

    def present(self, summary: Summary, now: Present | None) -> Layers:
        areas, here = self.layers(summary)["areas"], now and getattr(now.estimate, "sub_area", None)
        rows = [row for row, name in enumerate(areas["id"]) if name == here]
        colour = [COLOURS[now.estimate.quality]] * len(rows) if now else []
        return {"area": {edge: areas[edge][rows] for edge in ("left", "right", "top")} | {"colour": colour}}


class ResponseView(ModelView):
    title = "Response to a step in each input"

    def layers(self, summary: Summary) -> Layers:
        return response_layers(summary, self.wiring.settings.model_dump()["memory"])

    def caption(self, summary: Summary) -> str:
        return " ".join(describe_inputs(summary)) or "No response is known yet."

    def draw(self, summary: Summary) -> figure:
        return draw_responses(self.layers(summary))


class CoefficientView(ModelView):
    title = "Coefficients"

    @property
    def _names(self) -> list[str]:
        return ["intercept"] * self.wiring.settings.model_dump()["intercept"] + list(self.wiring.inputs)

    def layers(self, summary: Summary) -> Layers:
        nested = [summary.get(box) for box in ("coef_bounds", "hull", "inner_box")]
        return interval_layers(self._names, summary.get("coef") or [], nested)

    def caption(self, summary: Summary) -> str:
        if not summary["verdict"]:
            return "No samples yet"
        words = [f"Max Tol is {number(summary['tol'])}: {VERDICTS[summary['verdict']]}."]
        words += ["Its hull is blue, around an inner box."] * bool(summary["hull"])
        words += ["The true values are within the pale bars."] * bool(summary["coef_bounds"])
        return " ".join(words + [f"The first {MOST_ROWS} are shown."] * (len(self._names) > MOST_ROWS))

    def draw(self, summary: Summary) -> figure:
        return draw_intervals(self.layers(summary), len(self._names))


class SuspectView(ModelView):
    title = "Suspects"

    def layers(self, summary: Summary) -> Layers:
        return {}

    def caption(self, summary: Summary) -> str:
        modes = summary["modes"]
        drifting = ", ".join(dict.fromkeys(tag for mode in modes for tag in mode["drifting"]))
        reference = f"The reference has {summary['samples']:,} samples" + f" in {len(modes)} modes" * bool(
            modes[1:]
        )
        return f"Each reading, beside what was expected. {reference}" + f"; {drifting} may drift" * bool(
            drifting
        )

    def draw(self, summary: Summary) -> figure:
        return draw_intervals(self.present(summary, None), MOST_SUSPECTS)

    def present(self, summary: Summary, now: Present | None) -> Layers:
        readings = dict(zip(self.wiring.inputs, now.inputs, strict=True)) if now else {}
        named, expected = (getattr(now and now.estimate, field, None) for field in ("suspects", "expected"))
        pairs = (
            zip(named, expected, strict=False)
            if isinstance(named, list) and isinstance(expected, list)
            else ()
        )
        rows = [
            (tag, readings[tag], value)
            for tag, value in pairs
            if isinstance(value, float) and np.isfinite(readings.get(str(tag), np.nan) + value)
        ][:MOST_SUSPECTS]
        layers = interval_layers(
            [row[0] for row in rows], [row[1] for row in rows], [[sorted(row[1:]) for row in rows]]
        )
        layers["labels"]["span"] = [f"expected {number(value, abs(value - read))}" for _, read, value in rows]
        return layers


VERDICTS = {
    "empty": "the tolerable set is empty",
    "boundary": "the tolerable set has no room to spare",
    "interior": "the tolerable set has room to spare",
}
_VIEWS: dict[str, type[ModelView]] = {
    "tracker": CurveView,
    "piecewise": SubAreaView,
    "tol": CoefficientView,
    "fuzzy": FuzzyView,
    "monitor": SuspectView,
}


def view_of(wiring: Wiring) -> ModelView | None:
    """A method needs no view: its estimates are shown all the same."""
    if wiring.kind == "piecewise" and wiring.settings.model_dump()["memory"]:
        return ResponseView(wiring)
    return _VIEWS[wiring.kind](wiring) if wiring.kind in _VIEWS else None


def _with_position(plot: figure, position: ColumnDataSource) -> figure:
    plot.scatter("x", "y", source=position, size=26, fill_color="colour", fill_alpha=0.2, line_color=None)
    plot.scatter("x", "y", source=position, size=12, fill_color="colour", line_color="white", line_width=2)
    return plot
