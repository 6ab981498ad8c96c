"""Serving the page, and the frames that it asks for, to this machine alone.

The browser asks for each frame when it has drawn the last, so a slow or hidden tab builds up no queue.
"""

import re
import time
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from bokeh.models import ColumnDataSource
from bokeh.plotting import figure
from pydantic_core import to_json
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest_adapters.plots.buckets import Buckets
from streamest_adapters.plots.live.board import Board
from streamest_adapters.plots.live.frames import Frames
from streamest_adapters.plots.live.guest import keep_up
from streamest_adapters.plots.live.trace import SPANS
from streamest_adapters.plots.monitor import SCORE_LABEL, with_limit
from streamest_adapters.plots.page import render
from streamest_adapters.plots.timeline import draw_timeline, residual_layers, timeline_layers

# Any port, so that an SSH tunnel works. A foreign name that resolves to this machine does not.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)


async def serve(config: Config, port: int, announce: Callable[[str], object]) -> None:
    """Runs until it is cancelled. `announce` is given the address."""
    board, instance = Board(config), uuid4().hex
    frames = Frames(board)
    routes: list[Any] = [("/", _Page), ("/frame", _Frame)]
    page = _render_page(config, frames, instance)
    server = HTTPServer(
        Application(routes, page=page, frames=frames, instance=instance, log_function=lambda _: None),
        max_body_size=0,
    )
    try:
        sockets = bind_sockets(port, "127.0.0.1")
    except OSError as error:
        raise UserError(f"cannot serve on port {port}: {error.strerror}; try --port 0") from None
    server.add_sockets(sockets)
    try:
        announce(f"http://127.0.0.1:{sockets[0].getsockname()[1]}/")
        await keep_up(board)
    finally:
        server.stop()
        await server.close_all_connections()


class _Local(RequestHandler):
    def prepare(self) -> None:
        host, origin = self.request.headers.get("Host", ""), self.request.headers.get("Origin")
        if not _OWN_HOST.fullmatch(host) or origin not in (None, f"http://{host}"):
            raise HTTPError(403)
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("X-Frame-Options", "DENY")


class _Page(_Local):
    def get(self) -> None:
        self.write(self.settings["page"])


class _Frame(_Local):
    def get(self) -> None:
        seconds = SPANS.get(self.get_argument("span", "1 min"))
        if not seconds:
            raise HTTPError(400, reason=f"span must be one of {', '.join(SPANS)}")
        unit, drawn = self.get_argument("unit", "", strip=False), self.get_arguments("drawn", strip=False)
        frame = self.settings["frames"].frame(time.monotonic(), unit, seconds, drawn)
        frame["instance"] = self.settings["instance"]
        self.set_header("Content-Type", "application/json")
        self.write(to_json(frame, inf_nan_mode="null", fallback=lambda array: array.tolist()))


def _render_page(config: Config, frames: Frames, instance: str) -> str:
    cards, figures = [], list[figure]()
    for at, (name, wiring) in enumerate(config.estimators.items()):
        view, nothing = frames.views[name], (Buckets(1, 1), 0, 60)
        charts: dict[str, figure] = {
            "time": draw_timeline(
                timeline_layers(*nothing),
                "",
                wiring.target or SCORE_LABEL,
                dated=True,
                height=185 if wiring.target else 290,
            ),
            "residual": draw_timeline(residual_layers(*nothing), "", "residual", dated=True, height=105),
        }
        if wiring.target:
            charts["time"].xaxis.visible = False
        else:
            charts = {"time": with_limit(charts["time"])}
        charts |= {"model": view.draw({})} if view else {}
        for kind, chart in charts.items():
            chart.toolbar.active_drag = chart.toolbar_location = None  # a zoom would stop it following
            for source in chart.select({"type": ColumnDataSource}):
                source.name = source.name and f"{at}/{kind}/{source.name}"
        cards.append({"name": name, "wiring": wiring, "view": view} | charts)
        figures += charts.values()
    return render(
        "live.html", config.name, figures, config=config, cards=cards, spans=SPANS, instance=instance
    )
