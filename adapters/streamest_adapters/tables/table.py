"""A table, whatever its format, as chunks of numbers, texts and times."""

import csv
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from streamest.core.arrays import Floats, Ints
from streamest.core.errors import UserError
from streamest.engine.time.stamps import TimeUnit
from streamest_adapters.tables import devices, headings, names, wide_form
from streamest_adapters.tables.blocks import Block, Source
from streamest_adapters.tables.delimited import Delimited
from streamest_adapters.tables.formats import open_source
from streamest_adapters.tables.long_form import LongForm, Roles, long_form_roles
from streamest_adapters.tables.numbers import NumberReader
from streamest_adapters.tables.options import TableOptions
from streamest_adapters.tables.split_times import SplitTimes
from streamest_adapters.tables.stacked import stacked
from streamest_adapters.tables.times import AssumedUnit, TimeReader


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive rows. Columns are keyed by the names that they were asked for by."""

    numbers: dict[str, Floats]
    """NaN is no reading."""
    texts: dict[str, list[str | None]]
    times: Ints | None
    """Nanoseconds."""
    spelled: pl.Series | None
    """The times as they were written, or in UTC if their heading gives their zone."""
    lines: Ints
    done: float
    """The share of the file read so far."""
    faulty: dict[str, Ints] = field(default_factory=dict)
    """The rows whose cell tells of a fault, for the columns that have any."""

    def __len__(self) -> int:
        return len(self.lines)


class Table:
    """`names` are the columns. They are the tags in long form, and a log's fields, which both set `time`."""

    def __init__(self, path: Path, source: Source, options: TableOptions) -> None:
        self.path, self.options, self.topics = path, options, source.topics
        semicolons = isinstance(source, Delimited) and source.separator == ";"
        self._numbers = NumberReader(options.decimal, semicolons)
        self.unreadable = self._numbers.unreadable
        self._hint = ""  # for a name that is not found
        if isinstance(source, Delimited):
            self._hint = " If the header is on another line, give --header-line."
        self._file_notes, self._tag_notes = source.notes, list[str]()
        self._source, self.names, self.time = source, source.names, source.time
        self.time_parts: list[str] = []
        self._clock: TimeReader | None = None  # of the last reading
        self._long: LongForm | None = None
        self._devices: dict[tuple[str | None, ...], list[str]] = {}
        if source.time:
            return
        roles: Roles | None
        self._source = joined = SplitTimes(source)
        self.names, self.time_parts = joined.names, joined.parts
        if not options.long_form and (pairs := stacked(joined)):
            self._source, roles = pairs, pairs.roles
        else:
            roles = long_form_roles(joined, options.long_form)
        if roles:
            self._long = LongForm(
                self._source, roles, options.good_quality, lambda: self._rough_clock(roles.time)
            )
            self.names, self.time = self._long.tags, roles.time
            self._hint = " The table is read as tags and their values; --long-form no reads its columns."

    @property
    def assumed_unit(self) -> AssumedUnit | None:
        """Of the times that were last read."""
        return self._clock.assumed if self._clock else None

    def time_columns(self) -> list[str]:
        """The columns that could be the time, the likeliest first."""
        with _naming(self.path):
            return [self.time] if self.time else headings.time_columns(self.names, self._head)

    def device_columns(self, time: str | None, known: Sequence[str] = ()) -> list[str]:
        """The columns that tell devices apart which the columns `known` do not, the finest first."""
        if self.topics:
            return []
        with _naming(self.path):
            time = time and names.require(time, self._columns, hint=self._hint)
            if (time, *known) not in self._devices:
                self._devices[time, *known] = self._look_for_devices(time, known)
        return self._devices[time, *known]

    def refuse_devices(self, time: str | None, known: Sequence[str]) -> None:
        if found := self.device_columns(time, known):
            raise UserError(
                f"{self.path}: the column {found[0]!r} tells devices apart, whose series must not be merged. "
                "Make it the source's key, as init does, or pick one with where. To pool them, give --key no."
            )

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
        timezone: str | None = None,
        texts: Sequence[str] = (),
        one_device: bool = False,
    ) -> Iterator[Chunk]:
        """The rows from the start of the file, in bounded memory. No chunk is empty.

        `time_unit` and `timezone` are for times whose file states none. In long form, several devices'
        readings are refused unless the column that tells them apart is in `texts`, or they are `one_device`.
        """
        with _naming(self.path):
            wanted = [*numbers, *texts, *([] if time is None else [time])]
            columns = {name: names.require(name, self._columns, hint=self._hint) for name in wanted}
            if self.time and time is not None and columns[time] != self.time:
                raise UserError(f"its times are {self.time!r}, so {time!r} cannot be.{self._hint}")
            labels = [columns[name] for name in texts if not self._long or columns[name] in self._long.others]
        if self._long:
            if not one_device:
                self.refuse_devices(self.time, labels)
            self._tag_notes = _other_spellings([*dict.fromkeys(columns.values())], self.names)
        self._clock = None
        if time is not None and not self._source.time:
            with _naming(self.path):
                self._clock = TimeReader(
                    self._source, columns[time], self.options, self._numbers, time_unit, timezone
                )
        blocks = self._blocks([*dict.fromkeys(columns.values())], labels)
        return self._chunks(columns, numbers, texts, time, blocks)

    def read(
        self,
        numbers: Sequence[str],
        *,
        time: str | None = None,
        time_unit: TimeUnit | None = None,
        texts: Sequence[str] = (),
        one_device: bool = False,
        most: float = math.inf,
    ) -> Chunk:
        """All the rows at once, or those up to the chunk that brings them to `most`."""
        chunks, rows = [], 0
        for chunk in self.chunks(numbers, time=time, time_unit=time_unit, texts=texts, one_device=one_device):
            chunks.append(chunk)
            if (rows := rows + len(chunk)) >= most:
                break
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

    def doubts(self) -> list[str]:
        """What was left out or in doubt when the table was last read, a sentence each."""
        notes = [*self._file_notes, *self._tag_notes, *(self._clock.notes if self._clock else ())]
        if (assumed := self.assumed_unit) and assumed.doubtful:
            notes.append(f"{assumed.words}. If that is wrong, give --time-unit.")
        return notes

    def notes(self) -> list[str]:
        """The `doubts`, and a sentence for each column that had unreadable cells."""
        return self.doubts() + [
            f"{name}: {count:,} unreadable {'cell' if count == 1 else 'cells'} taken as no reading, "
            f"such as {self._numbers.examples[name]}"
            for name, count in self.unreadable.items()
        ]

    @property
    def _columns(self) -> list[str]:
        return [*filter(None, [self.time]), *self.names, *(self._long.others if self._long else ())]

    @cached_property
    def _head(self) -> Block:
        if (head := next(self._source.blocks(self._source.names), None)) is None:
            raise UserError("the table has no rows")
        return head

    def _rough_clock(self, column: str) -> TimeReader:
        """Only the order of its times matters, so their unit and zone need not be known."""
        return TimeReader(self._source, column, self.options, self._numbers, zone="UTC", order_only=True)

    def _look_for_devices(self, time: str | None, known: Sequence[str]) -> list[str]:
        columns, head = self._long.others if self._long else self.names, self._head.cells
        others = [
            name for name, count in Counter(columns).items() if count == 1 and name not in (time, *known)
        ]
        if not (candidates := [name for name in others if devices.could_name_devices(name, head[name])]):
            return []
        series = [self._long.roles.tag, *known] if self._long else [*known]
        blocks = self._source.blocks([*filter(None, [time]), *series, *candidates])
        if time:
            clock = self._rough_clock(time)
            blocks = (block._replace(times=clock.as_written(block)) for block in blocks)
        return devices.device_columns(blocks, candidates, series)

    def _blocks(self, columns: list[str], labels: list[str]) -> Iterator[Block]:
        if self._long:
            return self._long.blocks(columns, self._clock or self._rough_clock(self._long.roles.time))
        if self._clock:
            return wide_form.timed_blocks(self._source, columns, self._clock, labels)
        return self._source.blocks(columns)

    def _chunks(
        self,
        columns: dict[str, str],
        numbers: Sequence[str],
        texts: Sequence[str],
        time: str | None,
        blocks: Iterator[Block],
    ) -> Iterator[Chunk]:
        self.unreadable.clear()
        numeric, empty = dict.fromkeys(columns[name] for name in numbers), True
        zoned = self._clock and self._clock.headed_zone
        with _naming(self.path):
            for block in blocks:
                read, empty = {column: self._numbers.read(block, column) for column in numeric}, False
                spelled = None if time is None else _in_utc(block) if zoned else block.text(columns[time])
                yield Chunk(
                    {name: read[columns[name]][0] for name in numbers},
                    {name: block.text(columns[name]).str.normalize("NFC").to_list() for name in texts},
                    None if time is None else block.times,
                    spelled,
                    block.lines,
                    block.done,
                    {name: rows for name in numbers if len(rows := read[columns[name]][1])},
                )
            if empty:
                raise UserError("the table has no rows")


def open_table(path: Path | str, options: TableOptions = TableOptions()) -> Table:  # noqa: B008
    """The format goes by the file's extension, and is delimited text if that is no known one."""
    path = Path(path)
    with _naming(path):
        return Table(path, open_source(path, options), options)


def _in_utc(block: Block) -> pl.Series:
    """Times whose zone is in their heading would lose it if they were passed on as written."""
    return pl.Series(block.times).cast(pl.Datetime("ns")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")


def _other_spellings(read: list[str], tags: list[str]) -> list[str]:
    """P and p may be two tags, so other spellings are reported and not merged."""
    unread = names.by_likeness(set(tags) - set(read))
    return [
        f"{tag}: rows tagged {names.listed(others)} were taken for another tag, and not read"
        for tag in read
        if (others := unread.get(names.likeness(tag)))
    ]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn what can go wrong with a file into a message that starts with its name."""
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {getattr(error, 'encoding', 'such')} text. Give its encoding, "
            "such as --encoding cp1251 or --encoding shift_jis."
        ) from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None
    except (UserError, csv.Error, pl.exceptions.ComputeError) as error:
        raise UserError(f"{path}: {error}") from None
