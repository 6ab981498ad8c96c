"""Figures and text as one HTML page that needs nothing else."""

from collections.abc import Sequence
from typing import Any

from bokeh.embed import components
from bokeh.plotting import figure
from bokeh.resources import Resources
from jinja2 import Environment, PackageLoader, StrictUndefined

from streamest_adapters.plots.style import COLOURS

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, title: str, figures: Sequence[figure], **content: Any) -> str:
    """The template places a figure with `places[figure]`. All other content is escaped."""
    script, places = components(list(figures)) if figures else ("", ())
    return _TEMPLATES.get_template(template).render(
        title=title,
        bokeh=Resources("inline", components=["bokeh"], log_level="warn").render_js() if figures else "",
        script=script,
        places=dict(zip(figures, places, strict=True)),
        colours=COLOURS,
        **content,
    )
