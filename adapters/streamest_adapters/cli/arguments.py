"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from streamest.errors import UserError

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML config.", show_default=False)]


def duration(option: str, text: str) -> int:
    """Nanoseconds, from text such as "30s", or a number of seconds."""
    from streamest.engine.durations import to_duration

    try:
        return to_duration(f"{text}s" if text[-1:].isdigit() else text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None
