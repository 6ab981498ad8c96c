"""What each input of a soft sensor does to its target: in words, and as step responses."""

from typing import Any

import numpy as np
from bokeh.plotting import figure

from streamest.core.durations import SECOND, to_duration
from streamest.core.estimator import Summary
from streamest_adapters.plots.style import ACCENT, FONT, INK, Layers, new_figure, number, sources

_MOST_SHOWN = 6
_POINTS = 100
_SETTLED = 4  # time constants
_FIGURES = (("importance", ""), ("gain", ""), ("dead_time", " s"), ("time_constant", " s"))


def describe_inputs(summary: Summary) -> list[str]:
    """A sentence for each of the most important inputs, with 95% intervals, after the summary's note."""
    sentences = [f"{note[0].upper()}{note[1:]}." for note in [summary.get("note")] if note]
    for each in _most_important(summary):
        figures = [_in_words(name, each[name], unit) for name, unit in _FIGURES if each[name]]
        sentences.append(f"{each['name']}: {', '.join(figures)}.")
    return sentences


def response_layers(summary: Summary, memory: str) -> Layers:
    """Each curve ends at the input's importance, so that inputs in different units compare."""
    timed = [each for each in _most_important(summary) if each["gain"] and each["dead_time"]]
    lags = [(each["dead_time"]["value"], each["time_constant"]["value"]) for each in timed]
    shortest = to_duration(memory) / SECOND / _POINTS
    times = np.linspace(0, max([shortest, *(dead + _SETTLED * lag for dead, lag in lags)]), _POINTS)
    ends = [float(np.copysign(each["importance"]["value"], each["gain"]["value"])) for each in timed]
    curves = [
        (end * (1 - np.exp(-(times - dead).clip(0) / max(lag, times[1] / _POINTS)))).tolist()
        for end, (dead, lag) in zip(ends, lags, strict=True)
    ]
    labels = {"x": [times[-1]] * len(timed), "y": ends, "name": [each["name"] for each in timed]}
    return {"curves": {"xs": [times.tolist()] * len(timed), "ys": curves}, "labels": labels}


def draw_responses(layers: Layers) -> figure:
    data, plot = sources(layers), new_figure("seconds after the step", "standard deviations")
    plot.multi_line("xs", "ys", source=data["curves"], color=ACCENT, line_width=2)
    words: dict[str, Any] = {"text_font": {"value": FONT}, "text_font_size": "11px", "text_align": "right"}
    plot.text("x", "y", "name", source=data["labels"], text_color=INK, y_offset=-3, **words)
    plot.y_range.update(range_padding=0.25)
    return plot


def _in_words(name: str, interval: dict[str, float], unit: str) -> str:
    value, lower, upper = (number(interval[end]) for end in ("value", "lower", "upper"))
    return f"{name.replace('_', ' ')} {value}{unit} ({lower} to {upper})"


def _most_important(summary: Summary) -> list[Summary]:
    known = [each for each in summary.get("inputs", []) if each["importance"]]
    return sorted(known, key=lambda each: -each["importance"]["value"])[:_MOST_SHOWN]
