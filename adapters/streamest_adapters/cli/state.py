"""`streamest state`."""

import json
import math
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import AsJson, ConfigFile, check_output
from streamest_adapters.console import err, out

if TYPE_CHECKING:
    from streamest_adapters.controls import Command

Name = Annotated[str, typer.Argument(metavar="ESTIMATOR")]
AnyName = Annotated[str | None, typer.Argument(metavar="[ESTIMATOR]", help="By default, every one.")]
File = Annotated[Path, typer.Argument(metavar="FILE")]
Key = Annotated[str, typer.Option(help="The unit of a fleet.", show_default=False)]
AnyKey = Annotated[str | None, typer.Option(help="A unit of a fleet. By default, every one.")]

_FOR_EVER = 1e18  # seconds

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


@state.command()
def backup(config_file: ConfigFile, file: File) -> None:
    """Copy the whole state, as it is now, to a new file."""
    from streamest_adapters.store.commanding import back_up

    state_file = _state_file(config_file)
    check_output("FILE", file, config_file, state_file)
    back_up(state_file, file)
    err.out(f"Wrote {file}.")


@state.command()
def export(config_file: ConfigFile, estimator: Name, file: File, key: Key = "") -> None:
    """Write one model to a new file, which `import` and `load_estimator` read."""
    from streamest.engine.orders import model_from_text
    from streamest_adapters.controls import Export
    from streamest_adapters.store.estimators import save_model

    check_output("FILE", file, config_file, _state_file(config_file))
    model = _give(Export(estimator=estimator, key=key), config_file)
    save_model(model["terms"], model_from_text(model["text"]), file)
    err.out(f"Wrote {file}.")


@state.command("import")
def import_model(config_file: ConfigFile, estimator: Name, file: File, key: Key = "") -> None:
    """Replace one model by the one that `export` or `save_estimator` wrote."""
    from streamest.engine.orders import model_as_text
    from streamest_adapters.controls import Import, Model
    from streamest_adapters.store.estimators import load_model

    *_, terms, stored = load_model(file)
    text = model_as_text({"learned": stored.get("model.durable.measurements", 0)} | stored)
    _give(Import(models=[Model(estimator=estimator, key=key, terms=terms, text=text)]), config_file)
    err.out(f"Imported {file}.")


@state.command()
def reset(config_file: ConfigFile, estimator: Name, key: Key = "") -> None:
    """Make one model start again from nothing."""
    from streamest_adapters.controls import Reset

    _give(Reset(estimator=estimator, key=key), config_file)
    err.out(f"Reset {estimator}.")


@state.command()
def rollback(
    config_file: ConfigFile,
    day: Annotated[str, typer.Argument(metavar="DAY", help="Such as 2027-01-31, in UTC, or a backup.")],
    estimator: AnyName = None,
    key: AnyKey = None,
) -> None:
    """Put back the models as they were at the end of an earlier day."""
    from streamest_adapters.controls import Import, ListKeys, models_of
    from streamest_adapters.store.backups import copy_for, engine_in

    copy = copy_for(_state_file(config_file), day)
    wanted = {"", key, *(unit["key"] for unit in _give(ListKeys(), config_file))}  # none that was dropped
    models = [model for model in models_of(engine_in(copy), estimator, key) if model.key in wanted]
    err.out(f"Models put back from {copy}: {_give(Import(models=models), config_file):,}.")


@state.command()
def forget(
    config_file: ConfigFile,
    estimator: Name,
    key: Key = "",
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="The start of a stretch.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Its end.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The time of one measurement.")] = None,
    sample: Annotated[list[int] | None, typer.Option(metavar="N", help="One of Tol's at_fault.")] = None,
) -> None:
    """Relearn without a stretch of time, or without one bad measurement."""
    from streamest_adapters.controls import Dismiss, Forget

    if sum(map(bool, (start or end, at, sample))) != 1:
        raise UserError("give one of: --from or --to or both, --at, or --sample")
    command: Command
    if sample:
        command = Dismiss(estimator=estimator, key=key, samples=sample)
    elif at:
        command = Forget(estimator=estimator, key=key, start=_seconds(at))
    else:
        first, last = _seconds(start) if start else -_FOR_EVER, _seconds(end) if end else _FOR_EVER
        command = Forget(estimator=estimator, key=key, start=first, end=last)
    err.out(f"Samples forgotten: {_give(command, config_file):,}.")


@state.command()
def acknowledge(config_file: ConfigFile, estimator: AnyName = None, key: AnyKey = None) -> None:
    """Mark alarms as seen."""
    from streamest_adapters.controls import Acknowledge

    err.out(f"Alarms acknowledged: {_give(Acknowledge(estimator=estimator, key=key), config_file):,}.")


def _seconds(text: str) -> float:
    """
    >>> _seconds("12.5"), _seconds("2027-01-01T01:00+01:00")
    (12.5, 1798761600.0)
    """
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time.timestamp()
    raise UserError(f"{text!r} is no time: give seconds, or a time with its zone, such as 2027-01-31T14:00Z")


def _state_file(config_file: Path) -> Path:
    from streamest_adapters.config_file import load_config

    return Path(load_config(config_file).state_file)


def _give(command: "Command", config_file: Path) -> Any:
    state_file = _state_file(config_file)
    from streamest_adapters.store.commanding import give

    return give(command, state_file)
