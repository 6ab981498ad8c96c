"""`streamest watch`."""

from typing import Annotated

import typer

from streamest_adapters.cli.arguments import ConfigFile


def watch(
    config_file: ConfigFile,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes a free one.")] = 8765,
) -> None:
    """Serve a live, read-only page of a service's estimates."""
    from streamest_adapters.cli.process import run_until_signal
    from streamest_adapters.config_file import load_config
    from streamest_adapters.extras import require
    from streamest_adapters.logs import log_to_stderr

    require("plot")
    config = load_config(config_file)
    log_to_stderr()

    async def show() -> None:
        from streamest_adapters.plots.live.server import serve

        await serve(config, port, lambda address: typer.echo(f"Live page: {address}"))

    run_until_signal(show())
