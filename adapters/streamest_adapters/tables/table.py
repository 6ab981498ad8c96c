"""A table, whatever its format, as chunks of numbers, texts and times."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from streamest.core.arrays import Floats, Ints
from streamest.core.errors import UserError
from streamest.engine.time.stamps import TimeUnit
from streamest_adapters.tables import names
from streamest_adapters.tables.blocks import Source
from streamest_adapters.tables.delimited import Delimited
from streamest_adapters.tables.long_form import LongForm, long_form_roles
from streamest_adapters.tables.numbers import NumberReader
from streamest_adapters.tables.options import TableOptions
from streamest_adapters.tables.records import JsonLines, Parquet
from streamest_adapters.tables.split_times import SplitTimes
from streamest_adapters.tables.times import TimeReader


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive rows. Columns are keyed by the names that they were asked for by."""

    numbers: dict[str, Floats]
    """NaN is no reading."""
    texts: dict[str, list[str | None]]
    times: Ints | None
    """Nanoseconds."""
    spelled: pl.Series | None
    """The times as they were written."""
    lines: Ints
    done: float
    """The share of the file read so far."""
    faulty: dict[str, Ints] = field(default_factory=dict)
    """The rows whose cell tells of a fault, for the columns that have any."""

    def __len__(self) -> int:
        return len(self.lines)


class Table:
    """`names` are the columns, or the tags of a long-form table, whose time column is then `time`."""

    def __init__(self, path: Path, source: Source, options: TableOptions) -> None:
        self.path, self._options = path, options
        semicolons = isinstance(source, Delimited) and source.separator == ";"
        self._numbers = NumberReader(options.decimal, semicolons)
        self.unreadable = self._numbers.unreadable
        self._hint = ""  # for a name that is not found
        if isinstance(source, Delimited):
            self._hint = " If the header is on another line, give --header-line."
        self._source: Source = SplitTimes(source)
        self.time: str | None = None
        self._tag_notes: list[str] = []
        if roles := long_form_roles(self._source, options.long_form):
            self._source, self.time = LongForm(self._source, roles, options, self._numbers), roles.time
            self._hint = f" These are the tags in the column {roles.tag!r}; --long-form no reads the columns."
        self.names = self._source.names

    def find(self, name: str) -> str | None:
        """The column that a name means, despite spaces and letter case."""
        with _naming(self.path):
            return names.find(name, self._columns)

    def chunks(
        self,
        numbers: Sequence[str],
        *,
        time: str | None = None,
        time_unit: TimeUnit | None = None,
        texts: Sequence[str] = (),
    ) -> Iterator[Chunk]:
        """The rows from the start of the file, in bounded memory. No chunk is empty."""
        with _naming(self.path):
            wanted = [*numbers, *texts, *([] if time is None else [time])]
            columns = {name: names.require(name, self._columns, hint=self._hint) for name in wanted}
        if self.time:
            # P and p may be two tags, so other spellings are reported and not merged.
            unread = sorted(set(self.names) - set(columns.values()))
            self._tag_notes = [
                f"{tag}: rows tagged {names.listed(others)} were taken for another tag, and not read"
                for tag in dict.fromkeys(columns.values())
                if (others := names.lookalikes(tag, unread))
            ]
        return self._chunks(columns, numbers, texts, time, time_unit)

    def read(
        self,
        numbers: Sequence[str],
        *,
        time: str | None = None,
        time_unit: TimeUnit | None = None,
        texts: Sequence[str] = (),
    ) -> Chunk:
        """All the rows at once."""
        chunks = list(self.chunks(numbers, time=time, time_unit=time_unit, texts=texts))
        times = [chunk.times for chunk in chunks if chunk.times is not None]
        spelled = [chunk.spelled for chunk in chunks if chunk.spelled is not None]
        return Chunk(
            {name: np.concatenate([chunk.numbers[name] for chunk in chunks]) for name in numbers},
            {name: [cell for chunk in chunks for cell in chunk.texts[name]] for name in texts},
            np.concatenate(times) if times else None,
            pl.concat(spelled) if spelled else None,
            np.concatenate([chunk.lines for chunk in chunks]),
            done=1.0,
        )

    def notes(self) -> list[str]:
        """A sentence for each column that had unreadable cells, and each tag that is spelled in two ways."""
        return self._tag_notes + [
            f"{name}: {count:,} unreadable {'cell' if count == 1 else 'cells'} taken as no reading, "
            f"such as {self._numbers.examples[name]}"
            for name, count in self.unreadable.items()
        ]

    @property
    def _columns(self) -> list[str]:
        return self.names if self.time is None else [self.time, *self.names]

    def _chunks(
        self,
        columns: dict[str, str],
        numbers: Sequence[str],
        texts: Sequence[str],
        time: str | None,
        unit: TimeUnit | None,
    ) -> Iterator[Chunk]:
        self.unreadable.clear()
        source, rows, faulty = self._source, 0, self._numbers.faulty
        numeric = dict.fromkeys(columns[name] for name in numbers)
        if time is not None:
            clock = TimeReader(source, columns[time], unit, self._options, self._numbers)
        with _naming(self.path):
            for block in source.blocks(list(dict.fromkeys(columns.values()))):
                read = {column: self._numbers.read(block, column) for column in numeric}
                times = None if time is None else clock.read(block)
                if not rows and times is not None and len(times) > 2 and (np.diff(times) < 0).all():
                    raise UserError("the rows run newest first. Sort them by time, oldest first.")
                rows += len(block.lines)
                yield Chunk(
                    {name: read[columns[name]] for name in numbers},
                    {name: block.text(columns[name]).str.normalize("NFC").to_list() for name in texts},
                    times,
                    None if time is None else block.text(columns[time]),
                    block.lines,
                    block.done,
                    {name: faulty[columns[name]] for name in numbers if columns[name] in faulty},
                )
            if not rows:
                raise UserError("the table has no rows")


def open_table(path: Path | str, options: TableOptions = TableOptions()) -> Table:  # noqa: B008
    """Open Parquet or JSON Lines, known by the file's extension, or else delimited text."""
    path = Path(path)
    with _naming(path):
        if path.exists() and not path.is_file():
            raise UserError("a table must be a regular file")
        match path.suffix.lower():
            case ".parquet" | ".pq":
                return Table(path, Parquet(path), options)
            case ".jsonl" | ".ndjson" | ".json":
                return Table(path, JsonLines(path, options.encoding), options)
            case ".xlsx" | ".xls" | ".ods" | ".gz" | ".zip":
                raise UserError("this format is not read. Save or unpack it as CSV, Parquet or JSON Lines.")
            case _:
                return Table(path, Delimited(path, options), options)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn what can go wrong with a file into a message that starts with its name."""
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {getattr(error, 'encoding', 'such')} text. Give its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None
    except (UserError, csv.Error, pl.exceptions.ComputeError) as error:
        raise UserError(f"{path}: {error}") from None
