"""`streamest init`: a first config from sample data."""

import dataclasses
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import check_output, duration
from streamest_adapters.cli.table_options import reads_table
from streamest_adapters.console import err, out
from streamest_adapters.drafts import write_text

if TYPE_CHECKING:
    from streamest_adapters.tables import TableOptions


@reads_table
def init(
    data: Annotated[str, typer.Argument(help="A table, a robot's log, a sample payload, or a broker's URL.")],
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
    topic: Annotated[str, typer.Option(help="For a broker: the topics to listen to.")] = "#",
    listen: Annotated[str, typer.Option(help="For a broker: how long to listen.")] = "10s",
    passive: Annotated[bool, typer.Option("--passive", help="Ask no Sparkplug node for a rebirth.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the config if it exists.")] = False,
    *,
    table_options: "TableOptions",
) -> None:
    """Write a commented config for a table, a sample payload, or what is heard at a broker."""
    from streamest.engine.config import Broker, parse_config
    from streamest_adapters.starter.memory import try_memory
    from streamest_adapters.starter.plan import make_plan
    from streamest_adapters.starter.sample import read_sample
    from streamest_adapters.starter.template import config_text, level
    from streamest_adapters.tables.names import NO_KEY

    if (kind == "tol") != (y_error is not None):
        raise UserError("--kind tol and --y-error go together: tol needs the bound on the target's error")
    chosen, is_live = [*filter(None, [target]), *(inputs or [])], "://" in data
    if is_live:
        from streamest_adapters.starter.payloads.topics import from_topics

        sample = from_topics(
            _hear(data, topic, duration("--listen", listen) / 1e9, passive), time, key, chosen
        )
        if passive and sample.keys.get("format") == "sparkplug":
            sample.keys["passive"] = True
    else:
        sample = read_sample(Path(data), table_options, time, key, chosen)
    plan = make_plan(sample, target, inputs or [], kind)
    trial = try_memory(sample, plan)
    plan = plan._replace(memory=trial.memory, findings=trial.findings)
    printing = str(config) == "-"
    name = level(config.stem if config and not printing else "service" if is_live else Path(data).stem)
    text = config_text(name, sample, plan, y_error, data if is_live else Broker().url)
    parse_config(text)
    for note in sample.notes:
        err.out(f"Note: {note}")
    for finding in plan.findings:
        err.out(finding)
    if plan.on_change:
        err.out(
            f"Note: taken as written only on change, so their readings stand: {', '.join(plan.on_change)}"
        )
    if printing:
        out.out(text, end="")
        return
    config = config or Path(f"{name}.toml")
    check_output("--out", config, Path(data))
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
        check = shlex.join(["streamest", "check", str(config), "--listen", "30s"])
        err.out(f"{'Next' if is_live else 'Set its topic, then'}: {check}")


def _hear(url: str, topic: str, seconds: float, passive: bool) -> dict[str, list[bytes]]:
    from pydantic import TypeAdapter, ValidationError

    from streamest.engine.config import Broker
    from streamest.engine.topics import Pattern
    from streamest_adapters.cli.process import run_until_signal
    from streamest_adapters.starter.payloads.listening import Listener

    try:
        broker, listener = Broker(url=url), Listener(TypeAdapter(Pattern).validate_python(topic))
    except ValidationError as error:
        raise UserError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    with err.status(f"Listening for {seconds:g} s"):
        run_until_signal(listener.listen(broker, seconds, passive))
    return listener.heard
