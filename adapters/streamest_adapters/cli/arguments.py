"""Arguments that several commands share."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from streamest.core.errors import UserError

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML config.", show_default=False)]
TimeColumn = Annotated[str | None, typer.Option("--time", metavar="COLUMN", help="The sample times.")]
KeyColumn = Annotated[
    str | None, typer.Option("--key", metavar="COLUMN", help="Each row's unit, for a fleet, or 'no'.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Speed = Annotated[float, typer.Option(help="Times real time. inf is as fast as the broker goes.")]

_PRECIOUS = {
    b"SQLite format 3\0": "a state file or another database",
    b'{"streamest_recording":': "a recording",
}


def check_output(option: str, path: Path | None, *own_files: Path | None) -> None:
    """Refuse, before the work is done, to write over an input or over what a service has stored."""
    if not path:
        return
    if any(_same_file(path, own) for own in own_files if own):
        raise UserError(f"{option} {path} would overwrite one of this command's own files")
    name = re.sub("-(journal|wal|shm)$", "", str(path.resolve()))  # SQLite's side files are part of it
    for mark, kind in _PRECIOUS.items():
        if _begins_with(Path(name), mark):
            raise UserError(f"{option} {path} would overwrite {kind}; choose another name")


def _same_file(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )


def _begins_with(path: Path, mark: bytes) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(mark)) == mark
    return False


def duration(option: str, text: str) -> int:
    """Nanoseconds, from text such as "30s", or a number of seconds."""
    from streamest.core.durations import to_duration

    try:
        return to_duration(f"{text}s" if text[-1:].isdigit() else text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def named(option: str, entries: list[str] | None) -> dict[str, str]:
    """The values of a repeated option that is written NAME=VALUE."""
    values: dict[str, str] = {}
    for entry in entries or ():
        name, equals, value = (part.strip() for part in entry.partition("="))
        if not equals or name in values:
            raise UserError(f"{option} takes NAME=VALUE, once for each name, not {entry!r}")
        values[name] = value
    return values


def bounds(entries: list[str] | None) -> dict[str, tuple[float, float]]:
    """The limits that each `--bound NAME=LOW:HIGH` gives. An end that is left out is infinite."""
    limits = {}
    for name, text in named("--bound", entries).items():
        try:
            low, high = text.split(":")
            limits[name] = float(low or "-inf"), float(high or "inf")
        except ValueError:
            raise UserError(f"--bound takes NAME=LOW:HIGH with numbers, not {text!r}") from None
    return limits
