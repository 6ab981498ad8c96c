"""GPX, through gpxpy: a row for each point of its tracks, or of its routes if it has no track."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import gpxpy
import numpy as np
import polars as pl
from gpxpy.gpx import GPXRoutePoint, GPXTrackPoint

from streamest.core.errors import UserError
from streamest_adapters.tables.blocks import Block, Source, check_column_count, check_size, text_encoding
from streamest_adapters.tables.logs.log import reading

LARGEST_GPX = 100 * 10**6
_FIELDS = ("latitude", "longitude", "elevation", "speed", "course", "horizontal_dilution", "satellites")


class Gpx(Source):
    def __init__(self, path: Path) -> None:
        check_size(path, LARGEST_GPX, "a GPX file")
        with reading("a GPX file"):
            document = gpxpy.parse(path.read_text(text_encoding(path)))
        tracks = [[point for part in track.segments for point in part.points] for track in document.tracks]
        routes = [route.points for route in document.routes]
        paths: Sequence[Sequence[GPXTrackPoint | GPXRoutePoint]] = tracks if any(tracks) else routes
        rows = [_row(point, number) for number, points in enumerate(paths, start=1) for point in points]
        if not rows:
            raise UserError("the file has no track or route")
        timed = [row for row in rows if "time" in row]
        names = dict.fromkeys(name for row in timed or rows for name in row)
        check_column_count(len(names))
        super().__init__(list(names))
        self._cells = {name: pl.Series([row.get(name) for row in timed or rows]) for name in names}
        if 0 < len(timed) < len(rows):
            self.notes.append(f"points that have no time are left out: {len(rows) - len(timed):,}")

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        yield Block(dict(self._cells), 1 + np.arange(len(self._cells["track"])), 1.0)


def _row(point: GPXTrackPoint | GPXRoutePoint, track: int) -> dict[str, object]:
    row = {"time": point.time and point.time.isoformat(), "track": f"track {track}"}
    row |= {field: getattr(point, field, None) for field in _FIELDS}
    for leaf in (leaf for extension in point.extensions for leaf in extension.iter() if not len(leaf)):
        if row.get(name := leaf.tag.rpartition("}")[2]) is None:
            row[name] = leaf.text
    cells = {name: cell for name, cell in row.items() if cell is not None}
    # An exponent shows that the point in 733.623 is no thousands mark.
    return {name: f"{cell:.16e}" if isinstance(cell, float) else str(cell) for name, cell in cells.items()}
