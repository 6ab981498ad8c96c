"""`streamest state`."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamest_adapters.cli.arguments import AsJson, ConfigFile
from streamest_adapters.console import err, out

if TYPE_CHECKING:
    from streamest_adapters.controls import Command

state = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="See and change what a service has learned, running or not.",
)


@state.command("list")
def list_keys(config_file: ConfigFile, as_json: AsJson = False) -> None:
    """Show each key, when it was last heard, and the measurements that each estimator has learned for it."""
    from rich import box
    from rich.table import Table

    from streamest_adapters.controls import ListKeys

    units = _give(ListKeys(), config_file)
    if as_json:
        out.out(json.dumps(units))
        return
    names = list(dict.fromkeys(name for unit in units for name in unit["learned"]))
    table = Table("key", "last heard (UTC)", *names, box=box.SIMPLE_HEAD, show_edge=False)
    table.columns[0].overflow = "fold"
    for unit in units:
        heard = f"{datetime.fromtimestamp(unit['heard'], UTC):%Y-%m-%d %H:%M:%S}" if unit["heard"] else "-"
        learned = (f"{unit['learned'][name]:,}" if name in unit["learned"] else "" for name in names)
        table.add_row(unit["key"] or "(none)", heard, *learned)
    out.print(table)


@state.command()
def drop(config_file: ConfigFile, keys: Annotated[list[str], typer.Argument(metavar="KEY...")]) -> None:
    """Forget all that some units of a fleet have taught, and free their places."""
    from streamest_adapters.controls import DropKeys

    _give(DropKeys(keys=keys), config_file)
    err.out(f"Dropped {', '.join(keys)}.")


def _give(command: "Command", config_file: Path) -> Any:
    from streamest_adapters.config_file import load_config

    state_file = Path(load_config(config_file).state_file)
    from streamest_adapters.store.commanding import give

    return give(command, state_file)
