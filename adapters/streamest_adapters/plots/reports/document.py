"""A report's parts, and its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bokeh.plotting import figure

from streamest_adapters.drafts import write_text
from streamest_adapters.plots.page import render


class Picture(NamedTuple):
    title: str
    caption: str
    plot: figure
    wide: bool = False


class Sheet(NamedTuple):
    title: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    wide: bool = False


class Section(NamedTuple):
    title: str
    subtitle: str
    parts: Sequence[Picture | Sheet]


def write_report(
    path: Path, title: str, data: Path, sections: list[Section], notes: Sequence[str], qualities: bool = False
) -> None:
    """`qualities` adds the key to their colours."""
    figures = [part.plot for section in sections for part in section.parts if isinstance(part, Picture)]
    content = {"subtitle": data.name, "sections": sections, "notes": notes, "qualities": qualities}
    write_text(path, render("report.html", title, figures, **content))
