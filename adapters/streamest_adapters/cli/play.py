"""`streamest play`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamest_adapters.cli.arguments import ConfigFile, KeyColumn, Speed, TimeColumn
from streamest_adapters.cli.table_options import reads_table
from streamest_adapters.console import err

if TYPE_CHECKING:
    from streamest_adapters.tables import TableOptions


@reads_table
def play(
    config_file: ConfigFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table or a log.", show_default=False)],
    speed: Speed = 1.0,
    time: TimeColumn = None,
    key: KeyColumn = None,
    *,
    table_options: "TableOptions",
) -> None:
    """Publish a table to the broker, as if its sensors were live."""
    from streamest_adapters.cli.process import run_until_signal
    from streamest_adapters.config_file import load_config
    from streamest_adapters.mqtt.connection import visit
    from streamest_adapters.pacing import check_speed
    from streamest_adapters.playback import play_table
    from streamest_adapters.replay.columns import Columns
    from streamest_adapters.tables import open_table

    config, table = load_config(config_file), open_table(data, table_options)
    check_speed(speed, config)
    columns = Columns(config, table, time, key, delays={})

    async def publish() -> None:
        async with visit(config.broker, "play") as transport:
            err.out(f"Publishing {data} to {config.broker.url}")
            err.print(f"Sent {await play_table(transport, config, columns, speed):,} messages.")

    run_until_signal(publish())
    for note in [*columns.notes, *table.notes()]:
        err.out(note)
