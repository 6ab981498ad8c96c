"""The demo's terminal view, and its summary."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from streamest.core.estimate import Quality
from streamest.engine.published import EstimateMessage

_COLOURS = {
    Quality.GOOD: "green",
    Quality.EXTRAPOLATING: "yellow",
    Quality.AMBIGUOUS: "yellow",
    Quality.WARMING: "cyan",
}
_BARS = "▁▂▃▄▅▆▇█"
_TRACE = 72


@dataclass
class Panel:
    """What one estimator has said so far."""

    caption: str = ""
    recent: deque[tuple[float, EstimateMessage]] = field(default_factory=lambda: deque(maxlen=_TRACE))
    qualities: Counter[Quality] = field(default_factory=Counter)
    squared_error: float = 0.0  # over the good estimates, as is `held`
    held: int = 0

    def add(self, truth: float, estimate: EstimateMessage) -> None:
        self.recent.append((truth, estimate))
        self.qualities[estimate.quality] += 1
        if estimate.quality is Quality.GOOD and estimate.value is not None:
            self.squared_error += (estimate.value - truth) ** 2
            lower, upper = estimate.lower, estimate.upper
            self.held += lower is not None and upper is not None and lower <= truth <= upper


def live_view(panels: dict[str, Panel]) -> RenderableType:
    lines: list[RenderableType] = []
    for name, panel in panels.items():
        lines.append(Text.assemble("\n", (name, "bold"), "  ", (panel.caption, "dim")))
        if panel.recent:
            truth, estimate = panel.recent[-1]
            value, lower, upper = map(_number, (estimate.value, estimate.lower, estimate.upper))
            figures = f"  truth {_number(truth)}   estimate {value}   bounds {lower} to {upper}   "
            lines.append(Text.assemble(figures, (estimate.quality, f"bold {_colour(estimate)}")))
            lines += [
                _trace(panel),
                Text(f"  {estimate.reason or ''}", "dim", no_wrap=True, overflow="ellipsis"),
            ]
    return Group(*lines)


def summary(panels: dict[str, Panel]) -> Table:
    table = Table("estimator", "estimates", "RMS error when good", "truth within bounds", box=box.SIMPLE_HEAD)
    for name, panel in panels.items():
        counts = "\n".join(f"{count:,} {quality}" for quality, count in panel.qualities.most_common())
        good = panel.qualities[Quality.GOOD]
        figures = [f"{math.sqrt(panel.squared_error / good):.3g}", f"{panel.held / good:.1%}"] if good else []
        table.add_row(name, counts, *figures)
    return table


def _trace(panel: Panel) -> Text:
    """The recent estimates, coloured by quality."""
    values = [estimate.value for _, estimate in panel.recent if estimate.value is not None] or [0]
    low, span = min(values), (max(values) - min(values)) or 1
    trace = Text("  ")
    for _, estimate in panel.recent:
        bar = (
            "·" if estimate.value is None else _BARS[round((estimate.value - low) / span * (len(_BARS) - 1))]
        )
        trace.append(bar, _colour(estimate))
    return trace


def _colour(estimate: EstimateMessage) -> str:
    return _COLOURS.get(estimate.quality, "red")


def _number(value: float | None) -> str:
    return f"{'-':>7}" if value is None else f"{value:7.2f}"
