"""`streamest run`."""

from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any

import typer

from streamest_adapters.cli.arguments import ConfigFile
from streamest_adapters.errors import PassingFault

_TRY_AGAIN = 75  # EX_TEMPFAIL


def run(
    config_file: ConfigFile,
    record: Annotated[Path | None, typer.Option(help="Keep the messages in this file, for replay.")] = None,
    metrics: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve /metrics and /healthz, on 127.0.0.1 by default."),
    ] = None,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log a JSON object a line.")] = False,
) -> None:
    """Run the service: samples in over MQTT, estimates out."""
    import gc
    import logging
    import os
    import sys

    # The matrices are small, and a pool of threads would only spin beside the event loop.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from streamest_adapters.cli.process import run_until_signal
    from streamest_adapters.config_file import load_config
    from streamest_adapters.extras import require
    from streamest_adapters.logs import log_to_stderr

    config = load_config(config_file)
    if metrics:
        require("metrics")
    gc.set_threshold(20_000)  # messages die young, and leave no cycles
    log_to_stderr(json_logs)
    log = logging.getLogger("streamest")
    log.info("starting; the first start compiles the estimators", extra={"state": config.state_file})

    async def serve() -> None:
        from streamest_adapters.mqtt.connection import until_first_ends
        from streamest_adapters.service import Service
        from streamest_adapters.service.watchdog import feed_watchdog

        async with Service(config, record) as service:
            # Neither a sweep of numba's many objects nor a background thread should hold up an answer.
            gc.collect()
            gc.freeze()
            sys.setswitchinterval(0.0002)
            jobs: list[Coroutine[Any, Any, None]] = [service.run()]
            if metrics:
                from streamest_adapters.service.metrics import serve_metrics

                jobs.append(serve_metrics(service, metrics))
            if address := os.environ.get("NOTIFY_SOCKET"):
                jobs.append(feed_watchdog(service.runtime, address))
            await until_first_ends(*jobs)

    try:
        run_until_signal(serve())
    except PassingFault as fault:
        typer.echo(f"Error: {fault}", err=True)
        raise typer.Exit(_TRY_AGAIN) from None
    log.info("stopped")
