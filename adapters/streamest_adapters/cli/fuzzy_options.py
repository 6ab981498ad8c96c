"""What `fit fuzzy` and `fit line` share: how replicates are picked from a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamest_adapters.cli.arguments import named
from streamest_adapters.console import err

if TYPE_CHECKING:
    from streamest_adapters.tables import TableOptions
    from streamest_adapters.tables.replicates import Measured

Data = Annotated[Path, typer.Argument(help="A table with a row for each measurement, or for each level.")]
Responses = Annotated[
    list[str] | None,
    typer.Option("--y", help="The response's column. Repeat for replicates side by side.", metavar="COLUMN"),
]
Where = Annotated[
    list[str] | None, typer.Option(help="Use only rows with this text in a column.", metavar="COLUMN=TEXT")
]


def read(
    data: Path, x: list[str] | None, y: list[str] | None, where: list[str] | None, options: "TableOptions"
) -> "Measured":
    from streamest_adapters.tables import open_table
    from streamest_adapters.tables.replicates import read_replicates

    measured = read_replicates(open_table(data, options), x or [], y or [], named("--where", where))
    for note in measured.notes:
        err.out(f"Note: {note}")
    return measured
