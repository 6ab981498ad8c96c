"""`streamest demo`."""

from typing import Annotated

import typer


def demo(
    seconds: Annotated[float, typer.Option(min=0, max=86400, help="How long to run.")] = 45,
    as_json: Annotated[bool, typer.Option("--json", help="Print each estimate as a line instead.")] = False,
) -> None:
    """Watch three estimators learn a simulated robot and plant, through an embedded broker."""
    from streamest_adapters.cli.process import run_until_signal
    from streamest_adapters.demo.show import show

    run_until_signal(show(seconds, as_json))
