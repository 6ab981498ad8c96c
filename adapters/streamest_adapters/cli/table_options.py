"""The options of every command that reads a table. `reads_table` adds them all to a command."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

import typer

from streamest.core.errors import nearest


def _option(name: str, text: str, **more: Any) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Where the table is ambiguous", **more)


def _known_encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise typer.BadParameter(f"{name!r} is not an encoding. Try cp1250 or cp1251.") from None
    return name


def _known_zone(name: str | None) -> str | None:
    if name is not None and name not in (zones := available_timezones()):
        raise typer.BadParameter(f"{name!r} is no time zone. The nearest is {nearest(name, zones)!r}.")
    return name


Separator = Annotated[
    str | None, _option("--separator", "What separates cells: a character, 'tab' or 'space'.")
]
Decimal = Annotated[Literal[".", ","] | None, _option("--decimal", "The decimal mark.")]
Dates = Annotated[
    Literal["dmy", "mdy", "ymd", "serial", "none"] | None,
    _option("--dates", "The order of day, month and year; or whether numbers are spreadsheet dates."),
]
Encoding = Annotated[
    str | None,
    _option("--encoding", "The encoding, if not Unicode or Windows-1252.", callback=_known_encoding),
]
HeaderLine = Annotated[int | None, _option("--header-line", "The line that names the columns.", min=1)]
LongForm = Annotated[
    str | None,
    _option(
        "--long-form", "The columns of a table with a row per reading, or 'no'.", metavar="TIME,TAG,VALUE"
    ),
]
GoodQuality = Annotated[
    str | None, _option("--good-quality", "What a quality column holds for a good reading.")
]
TimeUnit = Annotated[
    Literal["s", "ms", "us", "ns"] | None, _option("--time-unit", "The unit of numeric times.")
]
Timezone = Annotated[
    str | None, _option("--timezone", "The zone of times that state none.", callback=_known_zone)
]
Sheet = Annotated[str | None, _option("--sheet", "The sheet of a workbook.")]

_OPTIONS = {
    "separator": Separator,
    "decimal": Decimal,
    "dates": Dates,
    "encoding": Encoding,
    "header_line": HeaderLine,
    "long_form": LongForm,
    "good_quality": GoodQuality,
    "time_unit": TimeUnit,
    "timezone": Timezone,
    "sheet": Sheet,
}


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all these options. It gets one `TableOptions`, in its keyword `table_options`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        from streamest_adapters.tables import TableOptions

        options = TableOptions(**{name: arguments.pop(name) for name in _OPTIONS})
        command(**arguments, table_options=options)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "table_options"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _OPTIONS.items()
    ]
    with_options.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return with_options
