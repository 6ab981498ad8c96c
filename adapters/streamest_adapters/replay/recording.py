"""Replaying what `run --record` kept."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from streamest.core.errors import UserError
from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest.engine.messages import Adoption, Answer
from streamest.engine.state.recording import MARK, read_lines
from streamest.engine.state.snapshot import misfits, restore_parts
from streamest_adapters.replay.results import Results
from streamest_adapters.replay.scores import Scoreboard

_BLOCK = 10_000


def is_recording(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(len(MARK)) == MARK
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


class RecordingReplay:
    """With `afresh`, the models start empty and refit for themselves, so other settings can be tried."""

    def __init__(self, config: Config, path: Path, scoreboard: Scoreboard, afresh: bool = False) -> None:
        self.engine, self._path, self._scoreboard, self._afresh = Engine(config), path, scoreboard, afresh
        scoreboard.follow(self.engine)

    def run(self) -> Iterator[tuple[dict[str, Any], float]]:
        """Blocks of `--out` columns, with a row for each time that was answered, and the share done."""
        rows: list[list[Answer]] = []
        with self._path.open("rb") as file:
            for entry in read_lines(file):
                if isinstance(entry, list):
                    if not self._afresh:
                        if changed := misfits(self.engine.config, entry):
                            raise UserError(
                                f"{changed[0]!r} had other settings when this was recorded; give --afresh"
                            )
                        self.engine = Engine(self.engine.config)
                        restore_parts(self.engine, entry)
                        self._scoreboard.follow(self.engine)
                    continue
                if isinstance(entry, Adoption) and self._afresh:
                    continue
                answers = self.engine.apply(entry)
                for adoption in self.engine.adoptions() if self._afresh else ():
                    answers += self.engine.apply(adoption)
                rows += self._rows(answers)
                if len(rows) >= _BLOCK:
                    yield self._columns(rows), file.tell() / self._path.stat().st_size
                    rows = []
        rows += self._rows(self.engine.finish())
        yield self._columns(rows), 1.0

    def _rows(self, answers: list[Answer]) -> list[list[Answer]]:
        self._scoreboard.see(answers)
        return [list(same) for _, same in groupby(answers, lambda answer: (answer.time, answer.key))]

    def _columns(self, rows: list[list[Answer]]) -> dict[str, Any]:
        plans = self.engine.plans
        results = Results(self.engine.config.estimators, len(rows))
        for row, answers in enumerate(rows):
            for answer in answers:
                results.put(answer.estimator, row, answer.estimate)
        stamps = [answers[0].t for answers in rows]
        names = {"t": [t if isinstance(t, str) else json.dumps(t) for t in stamps]}
        if any(plan.keyed for plan in plans.values()):
            names["key"] = [answers[0].key for answers in rows]
        return names | results.columns()
