"""What `fit fuzzy` and `fit line` share: how replicates are picked from a table, and a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamest_adapters.cli.arguments import named
from streamest_adapters.cli.console import err

if TYPE_CHECKING:
    from streamest_adapters.replicates import Measured
    from streamest_adapters.tables import TableOptions

Data = Annotated[Path, typer.Argument(help="A table with a row for each measurement, or for each level.")]
Responses = Annotated[
    list[str] | None,
    typer.Option("--y", help="The response's column. Repeat for replicates side by side.", metavar="COLUMN"),
]
Where = Annotated[
    list[str] | None, typer.Option(help="Use only rows with this text in a column.", metavar="COLUMN=TEXT")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def read(
    data: Path, x: list[str] | None, y: list[str] | None, where: list[str] | None, options: "TableOptions"
) -> "Measured":
    from streamest_adapters.replicates import read_replicates
    from streamest_adapters.tables import open_table

    measured = read_replicates(open_table(data, options), x or [], y or [], named("--where", where))
    for note in measured.notes:
        err.out(f"Note: {note}")
    return measured


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, which pulses until it is told the work done and the work in all."""
    from rich.progress import Progress

    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("Fitting", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
