"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import errno
import sys
from typing import Annotated

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.check import check
from streamest_adapters.cli.demo import demo
from streamest_adapters.cli.fit_fuzzy import fuzzy
from streamest_adapters.cli.fit_line import line
from streamest_adapters.cli.fit_tol import tol
from streamest_adapters.cli.init import init
from streamest_adapters.cli.play import play
from streamest_adapters.cli.replay import replay
from streamest_adapters.cli.run import run
from streamest_adapters.cli.schema import schema
from streamest_adapters.cli.sim import sim
from streamest_adapters.cli.state import state
from streamest_adapters.cli.watch import watch

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (demo, init, check, replay, run, watch, play, sim, schema):
    app.command()(command)
fit = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="One-off fits of a table.")
for command in (tol, fuzzy, line):
    fit.command()(command)
app.add_typer(fit, name="fit")
app.add_typer(state, name="state")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"streamest {version('streamest')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Streaming estimation for control loops: an estimate, its bounds, and whether to trust it."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="streamest")
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        typer.echo(
            f"Error: there is no room for {error.filename or 'a temporary file'}: {error.strerror}", err=True
        )
        sys.exit(2)
