"""The text of a first config."""

import json
import re
from collections.abc import Iterable, Mapping

from streamest.engine.topics import KEY
from streamest_adapters.starter.found import Origin, Sample
from streamest_adapters.starter.plan import Plan

_KINDS = {
    "tracker": "follows the branch of a curve or loop that the process is on",
    "piecewise": "fits local models to a nonlinear process",
    "tol": "fits one linear model, with guaranteed bounds, to readings of bounded error",
}
_SOURCE_KEYS = {
    "where": "other samples are not read",
    "value": "where each tag's payload has its reading",
    "key": "each unit gets its own model",
    "timezone": "of the stamps that state none",
}


def config_text(name: str, sample: Sample, plan: Plan, y_error: float | None, url: str) -> str:
    """`name` must suit a topic level."""
    lines = [
        f"name = {_string(name)}",
        "",
        "[broker]",
        _line(f"url = {_string(url)}", "also mqtts://, ws:// and wss://"),
        *_sources(name, sample, plan),
    ]
    if plan.target not in sample.paths:
        lines += [
            "",
            "# The payload holds one signal, so the measurements to learn from need a topic of their own.",
            "[sources.measurements]",
            _line(f"topic = {_string(f'{name}/measured')}", "change this to the topic that they arrive on"),
            _line(f'signals = {{ {_string(plan.target)} = "." }}', '"." is the whole payload'),
        ]
    return "\n".join(
        [
            *lines,
            "",
            *_estimator(name, plan, y_error, "key" in sample.keys or KEY in (sample.topic or "")),
            "",
        ]
    )


def level(text: str) -> str:
    """Text as a name that is safe in a topic and as a file's stem."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:60] or "data"


def _sources(name: str, sample: Sample, plan: Plan) -> Iterable[str]:
    """One for each topic, and one for the signals that are sent on change."""
    shared = Origin(sample.topic or f"{name}/sample", sample.time, sample.time_unit)
    groups: dict[tuple[str, Origin], list[str]] = {}
    for signal in sample.paths:
        origin = sample.origins.get(signal)
        source = origin.topic if origin else "changes" if signal in plan.on_change else "samples"
        groups.setdefault((source, origin or shared), []).append(signal)
    for (source, origin), signals in groups.items():
        yield f"\n[sources.{_key(source)}]"
        yield from _source(origin, sample)
        if signals[0] in plan.on_change:
            yield _line("on_change = true", "the last reading stands until the next, however long that takes")
        elif sample.keys.get("format") != "sparkplug":
            yield _line('# max_age = "5s"', "an older input is stale; the default is five usual intervals")
        yield from _signals(source, signals, sample, plan)


def _source(origin: Origin, sample: Sample) -> Iterable[str]:
    advice = "where samples arrive" if sample.topic else "change this to the topic that samples arrive on"
    yield _line(f"topic = {_string(origin.topic)}", advice)
    if sample.samples:
        yield _line(
            f"samples = {_string(sample.samples)}", "an array of samples, where the other paths start"
        )
    if origin.time:
        yield _line(f"time = {_string(origin.time)}", "each sample's own time")
    elif not (sample.origins or "format" in sample.keys):
        yield _line('# time = "t"', "without it: the arrival time, and a table's rows are 1 s apart")
    if origin.time_unit:
        yield f"time_unit = {_string(origin.time_unit)}"
    for key, value in sample.keys.items():
        setting = f"{key} = {_value(value)}"
        yield _line(setting, _SOURCE_KEYS[key]) if key in _SOURCE_KEYS else setting


def _signals(source: str, signals: list[str], sample: Sample, plan: Plan) -> Iterable[str]:
    settings: dict[str, object] = {}
    for signal in signals:
        keys = sample.signal_keys.get(signal, {}) | (
            {"period": plan.periods[signal]} if signal in plan.periods else {}
        )
        settings[signal] = {"path": sample.paths[signal]} | keys if keys else sample.paths[signal]
    if all(signal == setting for signal, setting in settings.items()):
        yield f"signals = {_list(signals)}"
    else:
        yield "\n" + _line(f"[sources.{_key(source)}.signals]", "name = path")
        yield from (f"{_string(signal)} = {_value(setting)}" for signal, setting in settings.items())


def _estimator(name: str, plan: Plan, y_error: float | None, keyed: bool) -> Iterable[str]:
    estimator = level(plan.target)
    if plan.reason:
        yield f"# {plan.reason}"
    yield from (f"# {finding}" for finding in plan.findings)
    yield f"[estimators.{_key(estimator)}]"
    yield _line(f'kind = "{plan.kind}"', _KINDS[plan.kind])
    yield _line(f"inputs = {_list(plan.inputs)}", '"name@4s" is a signal as it was 4 s earlier')
    yield _line(f"target = {_string(plan.target)}", "the signal to estimate")
    if plan.memory:
        yield _line(f"memory = {_string(plan.memory)}", "how far back the inputs can matter")
    if plan.geographic:
        yield _line("geographic = true", "latitude and longitude in degrees; distances are in metres")
    if y_error is not None:
        yield _line(f"y_error = {y_error!r}", "the most that a measurement of the target can be off")
    else:
        yield _line("# coverage = 0.9", "the share of measurements that the bounds should hold")
    topic = f"{name}/estimate/{estimator}" + "/{key}" * keyed
    yield _line(f"publish = {_string(topic)}", "where estimates go")


def _line(setting: str, comment: str) -> str:
    return f"{setting:40}  # {comment}"


def _list(names: Iterable[str]) -> str:
    items = [_string(name) for name in names]
    inline = f"[{', '.join(items)}]"
    return inline if len(inline) <= 80 else "[\n" + "".join(f"    {item},\n" for item in items) + "]"


def _key(text: str) -> str:
    return text if re.fullmatch(r"[\w-]+", text, re.ASCII) else _string(text)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(key)} = {_value(each)}' for key, each in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _string(value) if isinstance(value, str) else json.dumps(value)


def _string(text: str) -> str:
    # A JSON string is a TOML string, except that TOML also escapes DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
