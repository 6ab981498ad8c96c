"""`streamest sim`."""

import math
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamest.core.errors import UserError
from streamest_adapters.cli.arguments import Speed, check_output
from streamest_adapters.console import err, out

if TYPE_CHECKING:
    from streamest_sim.catalogue import Entry

MOST_SAMPLES = 10_000_000
_TABLE_SAMPLES = 1000
_BLOCK = 10_000


def sim(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Without it, list the plants.")] = None,
    out_file: Annotated[Path | None, typer.Option("--out", help="Write a CSV instead of publishing.")] = None,
    samples: Annotated[
        int | None,
        typer.Option(min=1, max=MOST_SAMPLES, help="How many steps.", show_default="1,000 rows, or no end"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same samples.")] = 0,
    noise: Annotated[float | None, typer.Option(help="The size of the measurement error.")] = None,
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where to publish.", show_default="mqtt://127.0.0.1:1883"),
    ] = None,
    config_file: Annotated[
        Path | None, typer.Option("--config", help="Use this config's broker, topics and payload shapes.")
    ] = None,
    speed: Speed = 1.0,
) -> None:
    """Publish a simulated plant to a broker, or write it to a table."""
    from streamest_sim.catalogue import look_up

    if name is None:
        _list_plants()
        return
    entry = look_up(name)
    if noise is not None:
        if not 0 <= noise < math.inf:
            raise UserError(f"--noise must be finite and not negative, but it is {noise:g}")
        entry = entry._replace(noise=noise)
    if out_file is None:
        _publish(name, entry, samples, seed, broker, config_file, speed)
    elif broker or config_file or speed != 1:
        raise UserError("--out publishes nothing, so --broker, --config and --speed do not apply")
    else:
        _write(entry, samples or _TABLE_SAMPLES, seed, out_file)


def _list_plants() -> None:
    from rich import box
    from rich.table import Table

    from streamest_sim.catalogue import CATALOGUE

    table = Table("name", "plant", "period", "noise", box=box.SIMPLE_HEAD, show_edge=False)
    for name, entry in CATALOGUE.items():
        table.add_row(name, entry.about, entry.period, f"{entry.noise:g}")
    out.print(table)


def _write(entry: "Entry", samples: int, seed: int, path: Path) -> None:
    from streamest_adapters.tables import ResultWriter

    check_output("--out", path)
    with ResultWriter(path) as writer:
        for columns in entry.table(samples, seed, _BLOCK):
            writer.write(columns)
    err.out(f"Wrote {samples:,} rows to {path}.")


def _publish(
    name: str,
    entry: "Entry",
    samples: int | None,
    seed: int,
    url: str | None,
    config_file: Path | None,
    speed: float,
) -> None:
    from pydantic import ValidationError

    from streamest.core.durations import to_duration
    from streamest.engine.config import Broker, Source
    from streamest_adapters.cli.process import run_until_signal
    from streamest_adapters.config_file import load_config
    from streamest_adapters.mqtt.connection import visit
    from streamest_adapters.pacing import Publisher, check_speed
    from streamest_sim.catalogue import ENDLESS
    from streamest_sim.simulation import Simulation, check_signals, in_sending_order

    config = load_config(config_file) if config_file else None
    check_speed(speed, config)
    broker, signals = config.broker if config else Broker(), entry.signals()
    try:
        broker = Broker.model_validate(broker.model_dump(exclude_unset=True) | {"url": url or broker.url})
    except ValidationError as error:
        raise UserError(f"--broker: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
    if config:
        check_signals(signals, config)
        sources = in_sending_order(config)
    else:
        sources = {name: Source.model_validate({"topic": f"{name}/sample", "time": "t", "signals": signals})}
    plant = entry.build(samples or ENDLESS, entry.noise, seed)
    simulation = Simulation(plant, sources, to_duration(entry.period), seed)

    async def publish() -> None:
        async with visit(broker, "sim") as transport:
            err.out(f"Publishing to {', '.join(simulation.topics)} at {broker.url}")
            publisher = Publisher(transport, simulation, speed)
            try:
                for _ in range(samples) if samples else count():
                    simulation.step(None)
                    await publisher.pass_period()
            finally:
                err.print(f"Sent {publisher.sent:,} messages.")

    run_until_signal(publish())
