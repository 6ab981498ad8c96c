"""The text of a first config."""

import json
import re
from collections.abc import Iterable

from streamest_adapters.starter.found import Sample
from streamest_adapters.starter.plan import Plan

_KINDS = {
    "tracker": "follows the branch of a curve or loop that the process is on",
    "piecewise": "fits local models to a nonlinear process",
    "tol": "fits one linear model, with guaranteed bounds, to readings of bounded error",
}


def config_text(name: str, sample: Sample, plan: Plan, y_error: float | None) -> str:
    """`name` must suit a topic level."""
    lines = [
        f"name = {_string(name)}",
        "",
        "[broker]",
        _line('url = "mqtt://127.0.0.1:1883"', "also mqtts://, ws:// and wss://"),
        "",
        *_source(name, sample),
    ]
    if plan.target not in sample.paths:
        lines += [
            "",
            "# The payload holds one signal, so the measurements to learn from need a topic of their own.",
            "[sources.measurements]",
            _line(f"topic = {_string(f'{name}/measured')}", "change this to the topic that they arrive on"),
            _line(f'signals = {{ {_string(plan.target)} = "." }}', '"." is the whole payload'),
        ]
    return "\n".join([*lines, "", *_estimator(name, plan, y_error), ""])


def level(text: str) -> str:
    """Text as a name that is safe in a topic and as a file's stem."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:60] or "data"


def _source(name: str, sample: Sample) -> Iterable[str]:
    yield "[sources.samples]"
    yield _line(f"topic = {_string(f'{name}/sample')}", "change this to the topic that samples arrive on")
    if sample.samples:
        yield _line(
            f"samples = {_string(sample.samples)}", "an array of samples, where the other paths start"
        )
    if sample.time:
        yield _line(f"time = {_string(sample.time)}", "each sample's own time")
    else:
        yield _line('# time = "t"', "without it: the arrival time, and a table's rows are 1 s apart")
    if sample.time_unit:
        yield f"time_unit = {_string(sample.time_unit)}"
    yield _line('# max_age = "5s"', "an older input is stale; the default is five usual intervals")
    if all(signal == path for signal, path in sample.paths.items()):
        yield f"signals = {_list(sample.paths)}"
    else:
        yield "\n" + _line("[sources.samples.signals]", "name = path")
        yield from (f"{_string(signal)} = {_string(path)}" for signal, path in sample.paths.items())


def _estimator(name: str, plan: Plan, y_error: float | None) -> Iterable[str]:
    estimator = level(plan.target)
    if plan.reason:
        yield f"# {plan.reason}"
    yield f"[estimators.{estimator if estimator.isascii() else _string(estimator)}]"
    yield _line(f'kind = "{plan.kind}"', _KINDS[plan.kind])
    yield _line(f"inputs = {_list(plan.inputs)}", '"name@4s" is a signal as it was 4 s earlier')
    yield _line(f"target = {_string(plan.target)}", "the signal to estimate")
    if y_error is not None:
        yield _line(f"y_error = {y_error!r}", "the most that a measurement of the target can be off")
    else:
        yield _line("# coverage = 0.9", "the share of measurements that the bounds should hold")
    yield _line(f"publish = {_string(f'{name}/estimate/{estimator}')}", "where estimates go")


def _line(setting: str, comment: str) -> str:
    return f"{setting:40}  # {comment}"


def _list(names: Iterable[str]) -> str:
    items = [_string(name) for name in names]
    inline = f"[{', '.join(items)}]"
    return inline if len(inline) <= 80 else "[\n" + "".join(f"    {item},\n" for item in items) + "]"


def _string(text: str) -> str:
    # A JSON string is a TOML string, except that TOML also escapes DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
