"""`run --record`: appending the service's events to a recording."""

import asyncio
import errno
import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from streamest.core.errors import UserError
from streamest.engine.engine import Engine
from streamest.engine.messages import Event
from streamest.engine.state.recording import MARK, event_line, start_line_in_pieces
from streamest_adapters.errors import PassingFault

log = logging.getLogger("streamest")


class Recorder:
    def __init__(self, path: Path, engine: Engine) -> None:
        try:
            self._file = path.open("a+b")
            self._file.seek(0)
            head = self._file.read(len(MARK))
        except OSError as error:
            raise (PassingFault if error.errno == errno.ENOSPC else UserError)(
                f"cannot record to {path}: {error.strerror}"
            ) from None
        if head and head != MARK:
            self._file.close()
            raise UserError(f"{path} exists and is not a recording")
        self._writer = ThreadPoolExecutor(1, "streamest-record")
        self._lines: list[bytes] = []
        parts = chain(engine.export_shared(), chain.from_iterable(map(engine.export_key, ("", *engine.keys))))
        # The newline ends a line that a crash cut short.
        self._write(chain([b"\n" * bool(head)], start_line_in_pieces(parts)))

    def append(self, event: Event) -> None:
        self._lines.append(event_line(event))

    async def run(self) -> None:
        while True:
            lines, self._lines = self._lines, []
            await asyncio.shield(asyncio.wrap_future(self._writer.submit(self._write, lines)))
            await asyncio.sleep(0.05)

    def close(self) -> None:
        self._writer.shutdown()
        self._write(self._lines)
        self._file.raw.close()

    def _write(self, lines: Iterable[bytes]) -> None:
        if self._file.closed:
            return
        try:
            self._file.writelines(lines)
            self._file.flush()
        except OSError as error:
            # A recording with a hole would replay to other estimates, so it ends here.
            log.error("the recording has stopped", extra={"file": self._file.name, "cause": error.strerror})
            self._file.raw.close()
