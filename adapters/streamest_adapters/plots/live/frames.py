"""What the page shows at one moment, as plain values for the browser."""

import math
import re
import time
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

from pydantic_core import from_json

from streamest.core.estimate import Quality
from streamest.engine.published import EstimateMessage
from streamest.engine.tally import REJECTIONS
from streamest.engine.topics import KEY
from streamest_adapters.plots.live.board import Board, Latest
from streamest_adapters.plots.models import ModelView, Present, Summary, view_of
from streamest_adapters.plots.style import Layers, number, span
from streamest_adapters.plots.timeline import residual_layers, timeline_layers

_SEVERITY = list(Quality).index
_LONGEST_TEXT = 500


class Frames:
    def __init__(self, board: Board) -> None:
        self._board = board
        self.views = {name: view_of(wiring) for name, wiring in board.config.estimators.items()}
        self._read_model = lru_cache(4 * len(self.views))(_read_model)

    def frame(self, now: float, unit: str, seconds: int, drawn: Sequence[str] = ()) -> dict[str, Any]:
        """`drawn` has the marks of the models that the browser already shows."""
        board, trouble = self._board, self._board.trouble(now)
        if trouble:
            board.expire_all(now)
        keys = sorted(filter(None, board.units), key=_naturally)
        unit = unit if unit in keys else keys[0] if keys else ""
        board.follow(unit)
        return {
            "state": trouble[0] if trouble else "online",
            "alerts": [trouble[1]] if trouble else self._alerts(),
            "unit": unit,
            "units": [[key, self._worst(key, now)] for key in keys],
            "sources": [self._source(name, now) for name in board.config.sources],
            "cards": [self._card(name, board.owner(name, unit), now, seconds, drawn) for name in self.views],
        }

    def _standing(self, latest: Latest, now: float) -> tuple[Quality, str, EstimateMessage | None]:
        """The one place that decides whether an estimate may still be shown as it was sent."""
        estimate = latest.estimate
        if trouble := self._board.trouble(now):
            return Quality.STALE, trouble[1], None
        if not estimate:
            return Quality.STALE, "no estimate has arrived since this page began to listen", None
        if now >= latest.expires and (estimate.value is not None or estimate.quality is Quality.GOOD):
            return Quality.STALE, f"the last estimate expired {_length(now - latest.expires)} ago", None
        return estimate.quality, (estimate.reason or "")[:_LONGEST_TEXT], estimate

    def _worst(self, unit: str, now: float) -> Quality:
        qualities = (self._standing(latest, now)[0] for latest in self._board.units[unit].values())
        return max(qualities, key=_SEVERITY, default=Quality.STALE)

    def _card(self, name: str, unit: str, now: float, seconds: int, drawn: Sequence[str]) -> dict[str, Any]:
        board, view = self._board, self.views[name]
        latest, trace = board.units[unit].get(name, Latest()), board.pasts[unit].traces.get(name)
        quality, reason, estimate = self._standing(latest, now)
        mark = f"{name}/{crc32(latest.model)}"
        card: dict[str, Any] = {
            "quality": quality,
            "reason": reason,
            "topic": board.config.topic_of(name).replace(KEY, unit or KEY),
            "mark": mark,
            "episodes": [],
            "layers": {},
        } | _figures(estimate)
        if trace:
            wall = time.time() - time.monotonic()
            local = wall + time.localtime().tm_gmtoff  # Bokeh shows every time as UTC
            (estimates, residuals), shown = trace.over(seconds), (now - seconds, now, local, 1000)
            card["layers"]["time"] = timeline_layers(estimates, *shown)
            if board.config.estimators[name].target:
                card["layers"]["residual"] = residual_layers(residuals, *shown)
            card["episodes"] = [
                [time.strftime("%X", time.localtime(e.began + wall)), e.quality, f"×{e.count:,}", e.reason]
                for e in reversed(trace.episodes)
            ]
        if view:
            summary, layers, card["caption"] = self._read_model(view, latest.model)
            present = view.present(summary, Present(estimate, board.inputs(name, unit)) if estimate else None)
            card["layers"]["model"] = present | ({} if mark in drawn else layers)
        return card

    def _source(self, name: str, now: float) -> list[str]:
        board = self._board
        source = board.status.sources.get(name) if board.status else None
        if not source:
            return ["–"] * 4 + [""]
        rate = age = "–"
        if not board.trouble(now):
            age = "never heard" if source.age is None else _length(source.age)
            if len(counts := board.counts.get(name, deque())) > 1 and source.age is not None:
                (first, before), (last, after) = counts[0], counts[-1]
                each = (last - first) / (after - before) or math.inf
                rate = _rate(0 if source.age > max(1, 5 * each) else 1 / each)
        causes = sorted(source.reasons, key=lambda cause: (cause not in REJECTIONS, -source.reasons[cause]))
        details = (f"{source.reasons[c]:,} {c}: {source.examples.get(c, '')}" for c in causes)
        return [rate, age, f"{source.received:,}", f"{source.rejected:,}", "\n".join(details)]

    def _alerts(self) -> list[str]:
        status = self._board.status
        assert status
        alerts = [f"storage: {status.storage}"] * (status.storage not in ("ok", None))
        alerts += [f"{name}: its saved model no longer fits its settings" for name in status.set_aside]
        alerts += [f"fleet: {status.fleet}"] * (status.fleet not in ("ok", None))
        alerts += status.broker.values()
        alerts += [
            f"{name}: {own.alarms.active:,} in alarm, {own.alarms.unacknowledged:,} unacknowledged"
            for name, own in status.estimators.items()
            if own.alarms.active
        ]
        alerts += [f"overload has cost {count:,} ({cause})" for cause, count in status.shed.items()]
        return alerts + [
            f"{name}: {count:,} {cause}; the last: {estimator.examples.get(cause, '')}"
            for name, estimator in status.estimators.items()
            for cause, count in estimator.reasons.items()
        ]


def _read_model(view: ModelView, payload: bytes) -> tuple[Summary, Layers, str]:
    if not payload:
        return {}, view.layers({}), "No model has been published yet"
    try:
        summary = from_json(payload, allow_inf_nan=False)
        return summary, view.layers(summary), view.caption(summary)
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}, view.layers({}), "The published model is not of this kind, or has other inputs"


def _naturally(key: str) -> str:
    """
    >>> sorted(["r10", "r9", "dock"], key=_naturally)
    ['dock', 'r9', 'r10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), key)


def _figures(estimate: EstimateMessage | None) -> dict[str, str]:
    if not estimate or estimate.value is None:
        return {"value": "–", "bounds": ""}
    if (alarm := getattr(estimate, "alarm", None)) is not None:
        lists = (
            ("suspects", getattr(estimate, "suspects", None)),
            ("no reading", getattr(estimate, "missing", None)),
        )
        words = [
            f"{what}: {', '.join(map(str, tags))}" for what, tags in lists if tags and isinstance(tags, list)
        ]
        verdict = " · ".join(["ALARM" if alarm else "no alarm", *words])
        return {"value": number(estimate.value), "bounds": verdict[:_LONGEST_TEXT]}
    lower, upper, tol = estimate.lower, estimate.upper, getattr(estimate, "tol", None)
    width = math.inf if lower is None or upper is None else upper - lower
    bounds = "no bounds" if lower is None and upper is None else span(lower, upper)
    extra = f" · Tol {number(tol)}" if isinstance(tol, float) else ""
    return {"value": number(estimate.value, width), "bounds": bounds + extra}


def _length(seconds: float) -> str:
    """
    >>> _length(0.0123), _length(4.26), _length(600)
    ('12 ms', '4.3 s', '10.0 min')
    """
    if seconds < 1:
        return f"{1000 * max(0, seconds):.0f} ms"
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:,.1f} {unit}"


def _rate(per_second: float) -> str:
    """
    >>> _rate(1000.2), _rate(0), _rate(0.1), _rate(1 / 1800)
    ('1,000/s', '0.0/s', '6.0/min', '2.0/h')
    """
    size, unit = (1, "s") if not 0 < per_second < 0.5 else (60, "min") if per_second > 0.01 else (3600, "h")
    return f"{per_second * size:,.{0 if per_second >= 20 else 1}f}/{unit}"
