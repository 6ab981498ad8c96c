"""`streamest init`: a first config from sample data."""

import dataclasses
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import check_output
from streamest_adapters.cli.table_options import reads_table
from streamest_adapters.console import err, out
from streamest_adapters.drafts import write_text

if TYPE_CHECKING:
    from streamest_adapters.tables import TableOptions


@reads_table
def init(
    data: Annotated[Path, typer.Argument(help="A table, a robot's log, or one payload in a .json file.")],
    config: Annotated[
        Path | None,
        typer.Option("--out", help="The file to write, or - to print.", show_default="DATA's stem + .toml"),
    ] = None,
    target: Annotated[str | None, typer.Option(help="The signal to estimate.")] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", help="A signal to estimate it from. Repeat for more.")
    ] = None,
    kind: Annotated[Literal["tracker", "piecewise", "tol"] | None, typer.Option(help="The method.")] = None,
    y_error: Annotated[float | None, typer.Option(help="For tol: the bound on the target's error.")] = None,
    time: Annotated[str | None, typer.Option(help="The column or field that holds the time.")] = None,
    key: Annotated[str | None, typer.Option(help="The column that tells devices apart, or 'no'.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the config if it exists.")] = False,
    *,
    table_options: "TableOptions",
) -> None:
    """Write a commented config for a table or a sample payload."""
    from streamest.engine.config import parse_config
    from streamest_adapters.starter.plan import make_plan
    from streamest_adapters.starter.sample import read_sample
    from streamest_adapters.starter.template import config_text, level
    from streamest_adapters.tables.names import NO_KEY

    if (kind == "tol") != (y_error is not None):
        raise UserError("--kind tol and --y-error go together: tol needs the bound on the target's error")
    sample = read_sample(data, table_options, time, key, [*filter(None, [target]), *(inputs or [])])
    plan = make_plan(sample, target, inputs or [], kind)
    printing = str(config) == "-"
    name = level((data if config is None or printing else config).stem)
    text = config_text(name, sample, plan, y_error)
    parse_config(text)
    for note in sample.notes:
        err.out(f"Note: {note}")
    if plan.on_change:
        err.out(
            f"Note: taken as written only on change, so their readings stand: {', '.join(plan.on_change)}"
        )
    if printing:
        out.out(text, end="")
        return
    config = config or Path(f"{name}.toml")
    check_output("--out", config, data)
    if config.exists() and not force:
        raise UserError(f"{config} exists. Give --force to replace it, or another --out.")
    write_text(config, text)
    out.out(f"Wrote {config}: {plan.kind} estimates {plan.target} from {', '.join(plan.inputs)}.")
    if sample.readings:
        stated = {option: value for option, value in dataclasses.asdict(table_options).items() if value}
        flags = [f"--{option.replace('_', '-')}={value}" for option, value in stated.items()]
        flags += [f"--key={key}"] * (key == NO_KEY)
        err.out("Next: " + shlex.join(["streamest", "replay", str(config), str(data), *flags]))
    else:
        err.out("Set its topic, then: " + shlex.join(["streamest", "check", str(config), "--listen", "30s"]))
